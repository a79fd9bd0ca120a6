{% from "macros.sql" import claims, names_death, no_parents %}
{% set vitals = ["temperature", "heartrate", "resprate", "o2sat", "sbp", "dbp", "pain"] %}
{% set icd = "'//ICD//' || icd_version || '//' || icd_code" %}
{# MIMIC has one field for race and ethnicity, with origins after a dash or slash. #}
{% set race = "CASE WHEN upper(race) LIKE 'WHITE%' OR upper(race) = 'PORTUGUESE' THEN 'White'
  WHEN upper(race) LIKE 'BLACK%' THEN 'Black' WHEN upper(race) LIKE 'ASIAN%' THEN 'Asian'
  WHEN upper(race) LIKE 'HISPANIC%' OR upper(race) = 'SOUTH AMERICAN' THEN 'Hispanic or Latino'
  WHEN upper(race) LIKE 'AMERICAN INDIAN%' THEN 'American Indian or Alaska Native'
  WHEN upper(race) LIKE 'NATIVE HAWAIIAN%' THEN 'Pacific Islander'
  WHEN upper(race) IN ('UNKNOWN', 'UNABLE TO OBTAIN', 'PATIENT DECLINED TO ANSWER') THEN 'Unknown'
  WHEN race IS NOT NULL THEN 'Other' END" %}
{% set ethnicity = "CASE " ~ race ~ " WHEN 'Hispanic or Latino' THEN 'Hispanic or Latino'
  WHEN 'Unknown' THEN 'Unknown' ELSE 'Not recorded as Hispanic' END" %}

{{ view }} source_patients AS
{{ patients("p.subject_id", person="p.subject_id", sex="gender", birth_year="anchor_year - anchor_age",
   birth_month="1", birth_day="1") }}
FROM patients p;

{# `dod` is a bare date, which mostly repeats a `deathtime`. #}
{{ view }} source_deaths AS
{{ deaths("subject_id", moment="deathtime") }} FROM admissions WHERE deathtime IS NOT NULL
UNION ALL
{{ deaths("p.subject_id", moment="dod") }}
FROM patients p
LEFT JOIN (SELECT subject_id, max(deathtime) AS death FROM admissions GROUP BY subject_id) d
  ON d.subject_id = p.subject_id
WHERE dod > coalesce(d.death, -{{ FOREVER }});

{{ view }} source_visits AS
{{ visits("a.subject_id", visit="a.hadm_id", kind="'inpatient'", began="admittime", ended="dischtime",
   settled="dischtime", 
   died="coalesce(hospital_expire_flag = 1, nullif(" ~ names_death("discharge_location") ~ ", false))",
   department="s.service.name",
   placed="s.service.moment", admission_type="admission_type", arrival="admission_location",
   urgent="upper(admission_type) NOT IN ('ELECTIVE', 'SURGICAL SAME DAY ADMISSION')",
   insurance="insurance", race=race, ethnicity=ethnicity, discharged_to="discharge_location") }}
FROM admissions a
LEFT JOIN (SELECT hadm_id, min({'moment': transfertime, 'name': curr_service}) AS service
           FROM services GROUP BY hadm_id) s ON s.hadm_id = a.hadm_id
UNION ALL
{{ visits("i.subject_id", visit="'icu-' || stay_id", stay="i.hadm_id", kind="'icu'", began="intime",
   ended="outtime", department="first_careunit", admission_type="admission_type",
   arrival="admission_location", insurance="insurance", race=race, ethnicity=ethnicity) }}
FROM icustays i LEFT JOIN admissions a ON a.hadm_id = i.hadm_id
UNION ALL
{{ visits("e.subject_id", visit="'ed-' || e.stay_id", kind="'emergency'", began="intime",
   ended="outtime", settled="outtime", died="upper(disposition) = 'EXPIRED'", department="'Emergency'",
   arrival="arrival_transport", race=race, ethnicity=ethnicity, discharged_to="disposition",
   complaint="chiefcomplaint") }}
FROM edstays e LEFT JOIN triage t ON t.stay_id = e.stay_id;

{{ view }} source_events AS
{{ events("d.subject_id", origin="'diagnoses_icd'", visit="d.hadm_id", moment="dischtime",
   code="'DIAGNOSIS' || " ~ icd, billed="true") }}
FROM diagnoses_icd d LEFT JOIN admissions a ON a.hadm_id = d.hadm_id
UNION ALL
{{ events("p.subject_id", origin="'procedures_icd'", visit="p.hadm_id",
   moment="coalesce(chartdate, dischtime)", code="'PROCEDURE' || " ~ icd, billed="true") }}
FROM procedures_icd p LEFT JOIN admissions a ON a.hadm_id = p.hadm_id
UNION ALL
{{ events("d.subject_id", origin="'diagnosis'", visit="'ed-' || d.stay_id", moment="outtime",
   code="'DIAGNOSIS' || " ~ icd, billed="true") }}
FROM diagnosis d LEFT JOIN edstays e ON e.stay_id = d.stay_id
UNION ALL
{{ events("subject_id", origin="'prescriptions'", visit="hadm_id", moment="starttime",
   code="'MEDICATION//' || drug") }}
FROM prescriptions
UNION ALL
{{ events("subject_id", origin="'omr'", moment="chartdate", known="chartdate + " ~ DAY,
   code="'OMR//' || result_name", value="try_cast(split_part(result_value, '/', 1) AS DOUBLE)") }}
FROM omr
UNION ALL
{% for table, kind, moment, value in [
  ("labevents", "LAB", "charttime", "valuenum"), ("chartevents", "LAB", "charttime", "valuenum"),
  ("outputevents", "OUTPUT", "charttime", "value"), ("inputevents", "INFUSION", "starttime", "NULL"),
  ("procedureevents", "ICU_PROCEDURE", "starttime", "NULL"),
] %}
{{ events("subject_id", origin="'" ~ table ~ "'", visit="hadm_id", moment=moment, known="storetime",
   code="'" ~ kind ~ "//' || itemid", value=value,
   unit="CASE WHEN " ~ value ~ " IS NOT NULL THEN valueuom END" if value != "NULL" else "NULL") }}
FROM {{ table }}
UNION ALL
{% endfor %}
{% for table, kind in [("medrecon", "HOME_MEDICATION"), ("pyxis", "ED_MEDICATION")] %}
{{ events("subject_id", origin="'" ~ table ~ "'", visit="'ed-' || stay_id", moment="charttime",
   code="'" ~ kind ~ "//' || name") }}
FROM {{ table }}
UNION ALL
{% endfor %}
{% for name in vitals + ["acuity"] %}
{# Pain is free text, such as 'denies' or '0/10'. #}
{% set value = "try_cast(split_part(pain, '/', 1) AS DOUBLE)" if name == "pain" else name %}
{{ events("t.subject_id", origin="'triage'", visit="'ed-' || t.stay_id", moment="intime",
   code="'TRIAGE//" ~ name ~ "'", value=value) }}
FROM triage t LEFT JOIN edstays e ON e.stay_id = t.stay_id WHERE {{ value }} IS NOT NULL
UNION ALL
{% if name in vitals %}
{{ events("subject_id", origin="'vitalsign'", visit="'ed-' || stay_id", moment="charttime",
   code="'ED//" ~ name ~ "'", value=value) }}
FROM vitalsign WHERE {{ value }} IS NOT NULL
UNION ALL
{% endif %}
{% endfor %}
{% if "edstays" not in present %}
{# Only those who were admitted, so these are history and never a task's rows. #}
{{ events("subject_id", visit="hadm_id", moment="edregtime", known="admittime", code="'VISIT//emergency'") }}
FROM admissions WHERE edregtime IS NOT NULL
UNION ALL
{% endif %}
{{ claims("hadm_id") }};

{{ view }} source_notes AS
{% for table in ["discharge", "radiology"] %}
{{ notes("subject_id", visit="hadm_id", kind="'" ~ table ~ "'", moment="charttime",
   known="coalesce(storetime, charttime + " ~ DAY ~ ")", text="text") }}
FROM {{ table }} {{ "UNION ALL" if not loop.last else "" }}
{% endfor %};

{{ view }} source_names AS
SELECT 'LAB//' || itemid AS code, label || ', ' || fluid AS name FROM d_labitems
{% for kind in ["LAB", "OUTPUT", "INFUSION", "ICU_PROCEDURE"] %}
UNION ALL SELECT '{{ kind }}//' || itemid, label FROM d_items
{% endfor %}
UNION ALL SELECT 'DIAGNOSIS' || {{ icd }}, long_title FROM d_icd_diagnoses
UNION ALL SELECT 'PROCEDURE' || {{ icd }}, long_title FROM d_icd_procedures;

{{ view }} source_parents AS {{ no_parents() }};
