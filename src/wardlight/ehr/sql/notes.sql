{% from "macros.sql" import known, visible %}
WITH dated AS (
  SELECT pid, visit, kind, note_class, note_class_id, text, moment, {{ known(exact) }} AS known
  FROM gathered_notes e WHERE part = {{ part }} AND text IS NOT NULL
)
SELECT r.row_id, e.known, e.kind, e.text, e.note_class, e.note_class_id
FROM dated e JOIN wanted r ON r.pid = e.pid
WHERE {{ visible() }} AND
{% if since is none %}
  (r.visit IS NULL OR e.visit = r.stay OR e.moment >= r.began)
{% else %}
  r.t - e.known < {{ since }}
{% endif %}
