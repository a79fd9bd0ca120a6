{% from "macros.sql" import known %}
SELECT pid, visit AS filed_under, kind AS note_type, note_class, note_class_id, moment,
       {{ known(exact) }} AS signed
FROM gathered_notes e WHERE part = {{ part }} AND text IS NOT NULL AND moment IS NOT NULL
