{% from "macros.sql" import no_parents %}
{# eICU has no dates. Each unit stay is a timeline of its own, which starts on 1 January 2100. #}
{% macro at(offset) %}{{ 47482 * DAY }} + CAST({{ offset }} AS BIGINT) * {{ MINUTE }}{% endmacro %}
{% macro fact(table, code, offset, known=none, value="NULL", unit="NULL", counted=true) %}
{{ events("patientunitstayid", origin="'" ~ table ~ "'" if counted else "NULL",
   visit="patientunitstayid", code=code, moment=at(offset), known=at(known or offset), value=value,
   unit=unit) }}
{% endmacro %}
{% set left_hospital = at("greatest(hospitaldischargeoffset, unitdischargeoffset)") %}

{{ view }} source_patients AS
{{ patients("patientunitstayid", person="uniquepid", sex="gender", birth_month="1", birth_day="1",
   birth_year="2100 - CASE WHEN age LIKE '>%' THEN 90 ELSE try_cast(age AS DOUBLE) END",
   race="ethnicity",
   ethnicity="CASE WHEN lower(ethnicity) = 'hispanic' THEN 'Hispanic or Latino'
              WHEN ethnicity IS NOT NULL THEN 'Not recorded as Hispanic' END") }}
FROM patient;

{{ view }} source_deaths AS
{{ deaths("patientunitstayid", moment=left_hospital ~ " + 1") }}
FROM patient WHERE lower(hospitaldischargestatus) = 'expired';

{{ view }} source_visits AS
{{ visits("patientunitstayid", visit="patientunitstayid", kind="'icu'", began=at(0),
   ended=at("unitdischargeoffset"), died="lower(hospitaldischargestatus) = 'expired'",
   settled="CASE WHEN lower(hospitaldischargestatus) IN ('alive', 'expired') THEN " ~ left_hospital ~ " END",
   site="hospitalid", department="unittype", arrival="unitadmitsource",
   admission_type="hospitaladmitsource") }}
FROM patient;

{{ view }} source_events AS
{# APACHE takes the worst values of the first day, so they are known when it ends. -1 is missing. #}
{% for name in columns.apacheApsVar if name != "patientunitstayid" %}
{{ fact("apacheApsVar", "'APS//" ~ name ~ "'", 1440, value=name) }}
FROM apacheApsVar WHERE {{ name }} <> -1
UNION ALL
{% endfor %}
{{ fact("apachePatientResult", "'SCORE//apache_iva'", 1440, value="predictedhospitalmortality") }}
FROM apachePatientResult WHERE lower(apacheversion) = 'iva' AND predictedhospitalmortality >= 0
UNION ALL
{{ fact("admissionDx", "'ADMITTED_FOR//' || admitdxname", "admitdxenteredoffset") }} FROM admissionDx
UNION ALL
{{ fact("diagnosis", "'PROBLEM//' || diagnosisstring", "diagnosisoffset") }} FROM diagnosis
UNION ALL
{# A cell lists ICD-9 codes and then ICD-10. Both use E and V, but ICD-9's E has three digits. #}
{{ fact("diagnosis", "'DIAGNOSIS//ICD//' || CASE WHEN regexp_matches(icd, '^([0-9]|V|E[0-9]{3})')
   THEN '9' ELSE '10' END || '//' || replace(icd, '.', '')", "diagnosisoffset", counted=false) }}
FROM (SELECT patientunitstayid, diagnosisoffset,
             unnest(string_split(replace(icd9code, ' ', ''), ',')) AS icd FROM diagnosis) listed
WHERE icd <> ''
UNION ALL
{{ fact("treatment", "'TREATMENT//' || treatmentstring", "treatmentoffset") }} FROM treatment
UNION ALL
{{ fact("pastHistory", "'HISTORY//' || pasthistoryvalue", "pasthistoryoffset", "pasthistoryenteredoffset") }}
FROM pastHistory
UNION ALL
{{ fact("medication", "'MEDICATION//' || drugname", "drugorderoffset") }} FROM medication
UNION ALL
{% for name in ["systolic", "diastolic", "mean"] %}
{{ fact("vitalAperiodic", "'CUFF//" ~ name ~ "'", "observationoffset", value="noninvasive" ~ name) }}
FROM vitalAperiodic WHERE noninvasive{{ name }} IS NOT NULL
UNION ALL
{% endfor %}
{{ fact("lab", "'LAB//' || labname", "labresultoffset", "labresultrevisedoffset", "labresult",
   "CASE WHEN labresult IS NOT NULL THEN labmeasurenamesystem END") }}
FROM lab;

{{ view }} source_notes AS
{{ notes("patientunitstayid", visit="patientunitstayid", kind="notetype", text="notetext",
   moment=at("noteoffset"), known=at("noteenteredoffset")) }}
FROM note;

{{ view }} source_names AS SELECT '' AS code, '' AS name WHERE false;
{{ view }} source_parents AS {{ no_parents() }};
