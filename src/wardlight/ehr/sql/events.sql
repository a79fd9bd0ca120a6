{# One long table, MEDS or a site's own. `marked` holds its births, admissions and the like. #}
{% from "macros.sql" import claims, names_death, no_parents %}
{% macro trait(name) %}min({'known': coalesce(known, time, {{ ALWAYS }}), 'value': coalesce(detail, text, code)})
  FILTER (WHERE marker = '{{ name }}'){% endmacro %}

{{ view }} source_patients AS
{{ patients("e.patient", person="e.patient", birth="birth", sex="m.sex.value",
   sex_known="m.sex.known", race="m.race.value", race_known="m.race.known",
   ethnicity="m.ethnicity.value", ethnicity_known="m.ethnicity.known") }}
FROM (SELECT DISTINCT patient FROM events WHERE patient IS NOT NULL) e
LEFT JOIN (
  SELECT patient, min(CASE WHEN marker = 'birth' THEN time END) AS birth,
         {{ trait("sex") }} AS sex, {{ trait("race") }} AS race, {{ trait("ethnicity") }} AS ethnicity
  FROM marked GROUP BY patient
) m ON m.patient = e.patient;

{{ view }} source_deaths AS {{ deaths("patient", moment="time") }} FROM marked WHERE marker = 'death';

{# A visit ends at the next marker of its kind, if that is an end. Where an end and a start share a
   moment, the end comes first if a visit was open. #}
{{ view }} spans AS
{% set same = "PARTITION BY patient, kind, visit" %}
WITH steps AS (
  SELECT *, sum(step) OVER ({{ same }} ORDER BY time) - sum(step) OVER ({{ same }}, time) > 0 AS was_open
  FROM (
    SELECT *, row_number() OVER ({{ same }}, step ORDER BY step * time, code) AS turn
    FROM (SELECT DISTINCT * FROM marked WHERE kind IS NOT NULL) once
  ) numbered
  {# An identifier has one start and one end, but a stay may hold several spells in the ICU. #}
  WHERE turn = 1 OR visit IS NULL OR kind = 'icu'
), paired AS (
  SELECT *, lead({'step': step, 'time': time, 'detail': detail, 'late': known > time}) OVER (
           {{ same }} ORDER BY time, CASE WHEN was_open THEN step ELSE -step END, code) AS next,
         row_number() OVER (PARTITION BY patient, coalesce(visit, kind), step > 0
           ORDER BY kind <> 'inpatient', time, kind, code) AS place
  FROM steps
)
SELECT *, CASE WHEN next.step < 0 THEN next.time END AS ended,
       CASE WHEN next.step < 0 THEN next.detail END AS went_to
FROM paired WHERE step > 0;

{# Where discharges are coded as deaths at all, their word counts over a date of death. #}
{% set fatal = "(disposition IS NOT NULL OR " ~ names_death("went_to") ~ ")" %}
{{ view }} source_visits AS
{{ visits("patient", stay="visit", kind="kind", began="time", ended="ended",
   visit="CASE WHEN visit IS NOT NULL AND place = 1 THEN visit
          ELSE concat_ws('-', kind, coalesce(visit, CAST(patient AS VARCHAR)), CAST(place AS VARCHAR)) END",
   settled="CASE WHEN kind IN ('inpatient', 'emergency') THEN ended END",
   died="CASE WHEN kind IN ('inpatient', 'emergency') THEN CASE WHEN " ~ fatal ~ " THEN true
         WHEN upper(went_to) NOT IN ('UNK', 'UNKNOWN', 'NONE', 'NULL', 'OTHER', '')
           AND bool_or(" ~ fatal ~ ") OVER (PARTITION BY kind) THEN false END END",
   admission_type="CASE WHEN kind = 'inpatient' THEN detail END",
   urgent="CASE WHEN kind = 'inpatient' THEN upper(detail) NOT IN
           ('ELECTIVE', 'PLANNED', 'SURGICAL SAME DAY ADMISSION') END",
   arrival="CASE WHEN kind = 'inpatient' THEN nullif(split_part(code, '//', 3), '') END",
   department="coalesce(department, CASE WHEN kind = 'icu' THEN detail END)",
   complaint="CASE WHEN kind = 'emergency' THEN text END",
   placed="CASE WHEN known > time THEN known END",
   discharged_to="CASE WHEN next.late IS DISTINCT FROM true THEN went_to END", site="site", insurance="insurance", race="race") }}
FROM spans LEFT JOIN fatal_dispositions ON disposition = lower(went_to);

{{ view }} source_events AS
{{ events("patient", origin="'events'", code="e.code", visit="visit", known="known", value="value",
   unit="CASE WHEN value IS NOT NULL THEN unit END",
   moment="coalesce(time, " ~ ALWAYS ~ ")" if is_meds else "time", billed="m.marker = 'billed'") }}
FROM events e LEFT JOIN markers m ON m.code = e.code WHERE coalesce(m.marker, 'billed') = 'billed'
UNION ALL
{{ claims("hadm_id") }};

{{ view }} source_notes AS
{{ notes("patient", visit="visit", kind="code", moment="time", known="known", text="text") }}
FROM events WHERE text IS NOT NULL AND value IS NULL;

{{ view }} source_names AS SELECT code, description AS name FROM codes;
{{ view }} source_parents AS {{ no_parents() }};
