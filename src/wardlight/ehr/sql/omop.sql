{% from "macros.sql" import claims, moment, names_death %}
{% macro diagnosis(code) %}'DIAGNOSIS//ICD//' || version || '//' || replace({{ code }}, '.', ''){% endmacro %}
{# An unfamiliar unit concept, such as a site's own, says less than the text that it came from. #}
{% set unit = "CASE WHEN value_as_number IS NULL THEN NULL
  WHEN unit_concept_id IN ('" ~ unit_concepts | join("', '") ~ "') THEN unit_concept_id
  ELSE coalesce(unit_source_value, nullif(unit_concept_id, '0')) END" %}

{{ view }} source_patients AS
{{ patients("p.person_id", person="p.person_id", birth_year="year_of_birth",
   birth_month="month_of_birth", birth_day="day_of_birth",
   sex="CASE gender_concept_id WHEN '8507' THEN 'Male' WHEN '8532' THEN 'Female'
        ELSE gender_source_value END",
   race="CASE race_concept_id WHEN '8527' THEN 'White' WHEN '8516' THEN 'Black'
         WHEN '8515' THEN 'Asian' WHEN '8657' THEN 'American Indian or Alaska Native'
         WHEN '8557' THEN 'Pacific Islander' WHEN '0' THEN race_source_value
         ELSE coalesce(r.concept_name, race_source_value, race_concept_id) END",
   ethnicity="CASE ethnicity_concept_id WHEN '38003563' THEN 'Hispanic or Latino'
              WHEN '38003564' THEN 'Not Hispanic or Latino' END") }}
FROM person p LEFT JOIN concept r ON r.concept_id = p.race_concept_id;

{{ view }} source_deaths AS {{ deaths("person_id", moment=moment("death")) }} FROM death;

{{ view }} places AS
SELECT care_site_id, coalesce(care_site_name, care_site_id) AS department,
       coalesce(location_source_value, c.location_id) AS site
FROM care_site c LEFT JOIN location l ON l.location_id = c.location_id;

{# Visit concepts form a hierarchy, and a site may use any that rolls up to the familiar ones. #}
{{ view }} visit_kinds AS
SELECT concept, kind FROM visit_concepts
UNION ALL
SELECT descendant_concept_id,
       CASE WHEN bool_or(ancestor_concept_id = '32037') THEN 'icu'
            WHEN bool_or(ancestor_concept_id = '9201') THEN 'inpatient'
            WHEN bool_or(ancestor_concept_id = '9203') THEN 'emergency'
            ELSE 'outpatient' END
FROM concept_ancestor
WHERE ancestor_concept_id IN ('9201', '9202', '9203'{{ ", '32037'" if mapping_version > 1 else "" }})
  AND descendant_concept_id NOT IN (SELECT concept FROM visit_concepts)
GROUP BY descendant_concept_id;

{{ view }} stays AS
SELECT v.*, site, department, {{ moment("visit_start") }} AS began,
       {# 32220 marks a stay that was still open, and bears the extract's date as its end. #}
       CASE WHEN visit_type_concept_id IS DISTINCT FROM '32220' THEN {{ moment("visit_end") }} END AS ended,
       CASE WHEN k.kind = 'icu' THEN 'inpatient' ELSE coalesce(k.kind, 'other') END AS kind,
       k.kind = 'icu' AS is_icu, k.kind = 'inpatient' AND visit_concept_id = '262' AS via_emergency,
       (SELECT min(payer_source_value) FROM payer_plan_period p
        WHERE p.person_id = v.person_id AND v.visit_start_date
          BETWEEN payer_plan_period_start_date AND payer_plan_period_end_date) AS insurance
FROM visit_occurrence v LEFT JOIN places ON places.care_site_id = v.care_site_id
LEFT JOIN visit_kinds k ON k.concept = coalesce(visit_concept_id, '0');

{# Each discharge disposition that means death, by its concept, its name or its source value. #}
{{ view }} fatal_discharges AS
SELECT DISTINCT concept, source
FROM (SELECT DISTINCT coalesce(discharged_to_concept_id, '0') AS concept,
             coalesce(discharged_to_source_value, '') AS source FROM visit_occurrence) dispositions
LEFT JOIN concept ON concept_id = concept
LEFT JOIN fatal_dispositions ON disposition IN (concept, lower(source))
WHERE disposition IS NOT NULL OR {{ names_death("concept_name") }} OR {{ names_death("source") }};

{{ view }} source_visits AS
{# 262 is an emergency visit that became a stay. Nothing says when, so that is known at its end,
   and until then it must look like any other emergency visit. Its origin is the stay's, so no
   emergency visit shows one. #}
{% set arrival = "CASE WHEN admitted_from_concept_id <> '0' AND kind <> 'emergency'
  THEN coalesce(a.concept_name, admitted_from_concept_id) END" %}
{# No matching concept, Other, No information and Unknown leave it to the date of death. #}
{% set uninformative = "('0', '44814649', '44814650', '44814653')" %}
{{ visits("person_id", visit="visit_occurrence_id", kind="kind", began="began", ended="ended",
   settled="CASE WHEN kind IN ('inpatient', 'emergency') THEN ended END",
   placed="CASE WHEN via_emergency THEN coalesce(ended, " ~ FOREVER ~ ") END",
   site="site", department="CASE WHEN kind = 'emergency' THEN 'Emergency' ELSE department END",
   insurance="insurance", arrival=arrival, is_unit="is_icu",
   urgent="CASE WHEN kind = 'inpatient' AND (via_emergency OR admitted_from_concept_id = '8870') THEN true END",
   discharged_to="CASE WHEN discharged_to_concept_id <> '0' THEN coalesce(d.concept_name, discharged_to_concept_id) END",
   died="CASE WHEN f.concept IS NOT NULL THEN true
         WHEN discharged_to_concept_id NOT IN " ~ uninformative ~ " AND coded.deaths > 0 THEN false END") }}
FROM stays
LEFT JOIN concept a ON a.concept_id = admitted_from_concept_id
LEFT JOIN concept d ON d.concept_id = discharged_to_concept_id
LEFT JOIN fatal_discharges f ON f.concept = coalesce(discharged_to_concept_id, '0')
  AND f.source = coalesce(discharged_to_source_value, '')
CROSS JOIN (SELECT count(*) AS deaths FROM fatal_discharges WHERE concept <> '0') coded
UNION ALL
{{ visits("person_id", visit="'ed-' || visit_occurrence_id", stay="visit_occurrence_id",
   kind="'emergency'", began="began", ended="ended", site="site", department="'Emergency'",
   insurance="insurance") }}
FROM stays WHERE via_emergency
UNION ALL
{{ visits("person_id", visit="'icu-visit-' || visit_occurrence_id", stay="visit_occurrence_id",
   kind="'icu'", began="began", ended="ended", site="site", department="department") }}
FROM stays WHERE is_icu
UNION ALL
{{ visits("person_id", visit="'icu-' || visit_detail_id", stay="visit_occurrence_id", kind="'icu'",
   began=moment("visit_detail_start"), ended=moment("visit_detail_end"), site="site",
   department="department") }}
FROM visit_detail d LEFT JOIN places ON places.care_site_id = d.care_site_id
JOIN visit_kinds k ON k.concept = coalesce(visit_detail_concept_id, '0') WHERE k.kind = 'icu';

{{ view }} icd_concepts AS
SELECT concept_id, concept_name, {{ diagnosis("concept_code") }} AS diagnosis
FROM concept JOIN icd_vocabularies ON vocabulary = vocabulary_id WHERE version <> 'none';

{{ view }} source_events AS
{% for each in CODED %}
{% set table, stem, time, billed = each.name, each.concepts.split()[0], each.start, each.billed %}
{% set value = "value_as_number" if "value_as_number" in each.cells else "NULL" %}
{{ events("person_id", origin="'" ~ table ~ "'", visit="visit_occurrence_id", moment=moment(time),
   value=value, unit=unit if value != "NULL" else "NULL", billed=billed,
   code="coalesce('OMOP//' || nullif(" ~ stem ~ "_concept_id, '0'), '" ~ stem.upper() ~ "//' || " ~ stem ~ "_source_value)"
     ~ (" || coalesce('//' || nullif(value_as_concept_id, '0'), '')" if value != "NULL" else "")) }}
FROM {{ table }}
UNION ALL
{% endfor %}
{# The vocabulary files a diagnosis by its standard concept's domain, so metastases are measurements
   and many Z codes are observations or procedures. #}
{% for each in CODED %}
{% set source_concept = each.concepts.split()[0] ~ "_source_concept_id" %}
{% if source_concept in columns[each.name] and (mapping_version > 1 or each.name == "condition_occurrence") %}
{{ events("person_id", visit="visit_occurrence_id", moment=moment(each.start), billed="true",
   code="diagnosis") }}
FROM {{ each.name }} JOIN icd_concepts ON concept_id = {{ source_concept }}
UNION ALL
{% endif %}
{% endfor %}
{% if has_icd_source_values %}
{{ events("person_id", visit="visit_occurrence_id", moment=moment("condition_start"), billed="true",
   code=diagnosis("condition_source_value")) }}
FROM condition_occurrence JOIN icd_vocabularies ON vocabulary = 'condition_source_value'
LEFT JOIN concept ON concept_id = nullif(condition_source_concept_id, '0')
WHERE concept_id IS NULL AND condition_source_value IS NOT NULL
UNION ALL
{% endif %}
{# So that its orphans and impossible dates are counted like any other table's. #}
{{ events("person_id", origin="'death'", code="'DEATH'", moment=moment("death")) }} FROM death
UNION ALL
{{ claims("visit_occurrence_id") }};

{{ view }} source_notes AS
{# Some pipelines write a note's class as its type. #}
{% set note_class = "CASE WHEN note_class_concept_id IN ('3020091', '44814637') THEN 'Discharge summary'
  WHEN note_class_concept_id IN ('40770449', '44814638') THEN 'Admission note'
  ELSE coalesce(concept_name, nullif(note_class_concept_id, '0'),
    CASE WHEN note_type_concept_id IN ('32824', '44814637') THEN 'Discharge summary'
         WHEN note_type_concept_id = '44814638' THEN 'Admission note' END) END"
  if mapping_version > 1 else "NULL" %}
{{ notes("person_id", visit="visit_occurrence_id", kind="coalesce(note_title, " ~ note_class ~ ")",
   note_class=note_class, note_class_id="nullif(note_class_concept_id, '0')", moment=moment("note"),
   text="note_text") }}
FROM note LEFT JOIN concept ON concept_id = nullif(note_class_concept_id, '0');

{{ view }} source_periods AS
{{ periods("person_id", began="observation_period_start_date", ended="observation_period_end_date",
   enrolment="period_type_concept_id IN ('32813', '44814722', '44814723')") }}
FROM observation_period;

{{ view }} source_names AS
SELECT 'OMOP//' || concept_id AS code, concept_name AS name FROM concept
UNION ALL
SELECT diagnosis, concept_name FROM icd_concepts;

{{ view }} source_parents AS
SELECT 'OMOP//' || descendant_concept_id AS code, 'OMOP//' || ancestor_concept_id AS parent,
       min_levels_of_separation AS levels
FROM concept_ancestor WHERE ancestor_concept_id <> descendant_concept_id;
