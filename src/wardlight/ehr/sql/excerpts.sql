{# The table that is `wanted`, for each row `r` as it stood at its time. #}
{% from "macros.sql" import other_than_itself, visible %}
{% macro dated(stem, moment) -%}
  CAST(make_timestamp({{ moment }}) AS DATE) AS {{ stem }}_date, make_timestamp({{ moment }}) AS {{ stem }}_datetime
{%- endmacro %}
{% macro once_closed(column) %}CASE WHEN e.closed <= r.t THEN e.{{ column }} END{% endmacro %}
{% macro cells(table) -%}
  {{ dated(table.start, "e.moment") }},
  {% if table.end %}{{ dated(table.end, once_closed("finished")) }},{% endif %}
  {% for name in table.cells %}
    {# An emergency visit that will become a stay must look like any other. #}
    {% if name in ("visit_concept_id", "admitted_from_concept_id") %}
      CASE WHEN e.visit_concept_id IN (262, 9203, 8870) AND NOT coalesce(e.closed <= r.t, false)
           THEN {{ 9203 if name == "visit_concept_id" else "NULL" }} ELSE e.{{ name }} END
    {% else %}{{ once_closed(name) if table.is_later(name) else "e." ~ name }}{% endif %} AS {{ name }}{{ "," if not loop.last }}
  {% endfor %}
{%- endmacro %}

{% if wanted == "visits" %}
SELECT row_number() OVER (ORDER BY person_id, visit_start_datetime, visit_end_datetime,
         {{ table.cells | join(", ") }}, filed) AS visit_occurrence_id, *
FROM (
  SELECT r.person_id, r.part, e.filed, {{ cells(table) }}
  FROM visit_occurrence e JOIN wanted r ON r.pid = e.pid
  WHERE {{ visible() }} OR (e.moment <= r.t AND (e.filed = r.stay
    OR r.visit IN (e.filed, 'ed-' || e.filed, 'icu-visit-' || e.filed)))
)
{% else %}
{% if wanted == "visit_occurrence" %}
SELECT * EXCLUDE (filed), admitted_from_concept_id AS admitting_source_concept_id,
       discharged_to_concept_id AS discharge_to_concept_id
FROM shown_visits
{% elif table %}
SELECT 0 AS serial, r.person_id, r.part, {{ cells(table) }}, v.visit_occurrence_id
FROM {{ wanted }} e JOIN wanted r ON r.pid = e.pid
LEFT JOIN shown_visits v ON v.person_id = r.person_id AND v.filed = e.filed
WHERE {{ visible() }}
{% elif wanted == "events" %}
SELECT r.person_id, r.part, make_timestamp(nullif(e.moment, {{ ALWAYS }})) AS time, code, value
FROM events e JOIN wanted r ON r.pid = e.pid WHERE {{ visible() }} AND {{ other_than_itself() }}
{% elif wanted == "prediction_times" %}
SELECT person_id, part, {{ dated("prediction", "t") }} FROM wanted
{% elif wanted == "person" %}
SELECT r.person_id, r.part, e.* EXCLUDE (pid),
       try_cast(printf('%04d-%02d-%02d', year_of_birth, coalesce(month_of_birth, 7),
         coalesce(day_of_birth, 1)) AS TIMESTAMP) AS birth_datetime
FROM person e JOIN wanted r ON r.pid = e.pid
{% elif wanted == "observation_period" %}
{# Everyone is observed up to the prediction. A real end, or its absence, would tell of what followed. #}
SELECT 0 AS serial, r.person_id, r.part,
       CAST(make_timestamp(least(min(e.began), r.t)) AS DATE) AS observation_period_start_date,
       CAST(make_timestamp(r.t) AS DATE) AS observation_period_end_date
FROM wanted r LEFT JOIN observation_period e ON r.pid = e.pid GROUP BY r.person_id, r.part, r.t
{% elif wanted == "death" %}
SELECT r.person_id, r.part, {{ dated("death", "died_on") }}
FROM death e JOIN wanted r ON r.pid = e.pid WHERE died_on <= r.decided
{% elif wanted == "concept_ancestor" %}
SELECT *, 0 AS part FROM concept_ancestor WHERE descendant_concept_id IN (SELECT id FROM used)
{% elif wanted == "concept" %}
SELECT *, 0 AS part FROM concept WHERE concept_id IN (
  SELECT id FROM used UNION
  SELECT ancestor_concept_id FROM concept_ancestor WHERE descendant_concept_id IN (SELECT id FROM used))
{% endif %}
ORDER BY ALL
{% endif %}
