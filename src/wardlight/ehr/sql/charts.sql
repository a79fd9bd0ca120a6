{# An OMOP table's rows, with when each was `known`, and when its end was `closed`. #}
{% from "macros.sql" import filed, latest, moment, when_known %}
{% set cells = table.cells | join(", ") %}
WITH own AS (
  SELECT p.pid, {{ moment(table.start) }} AS moment, CAST(NULL AS BIGINT) AS known,
         {{ moment(table.end) if table.end else "CAST(NULL AS BIGINT)" }} AS finished,
         visit_occurrence_id AS visit, {{ table.billed }} AS billed,
         {% for name, type in table.cells.items() %}try_cast({{ name }} AS {{ type }}) AS {{ name }}{{ "," if not loop.last }} {% endfor %}
  FROM {{ table.name }} JOIN timelines p ON p.timeline = person_id
  WHERE p.part = {{ part }} AND p.pid IN (SELECT pid FROM wanted)
    AND {{ moment(table.start) }} BETWEEN p.earliest AND p.latest
)
{% if table.name == "visit_occurrence" %}
SELECT DISTINCT e.pid, e.moment, v.opened + 1 AS known, v.stay AS visit, e.visit AS filed, finished,
       CASE WHEN visit_type_concept_id IS DISTINCT FROM 32220 AND v.ended IS NOT NULL
            THEN greatest(v.ended, coalesce(finished, v.ended)) END AS closed, {{ cells }}
FROM own e JOIN tidied v ON v.pid = e.pid AND v.visit = e.visit
{% else %}
, filed AS ({{ filed("finished, " ~ cells, has_loose_bills, exact) }})
SELECT e.pid, e.moment, {{ when_known(exact, delay) }} AS known, coalesce(v.stay, e.visit) AS visit,
       e.visit AS filed, finished, {{ latest("finished", exact) }} AS closed, {{ cells }}
FROM filed e LEFT JOIN visits v ON v.pid = e.pid AND v.visit = e.visit
{% endif %}
