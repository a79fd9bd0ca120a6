{# For each source vocabulary of conditions: its ICD version if known, its rows, those whose code has
   the form of an ICD code, and the inpatients who have no condition in an ICD vocabulary. Every stay
   is coded, whereas an outpatient may rightly have none. #}
WITH conditions AS (
  SELECT person_id, coalesce(c.vocabulary_id, '{{ source_value }}') AS vocabulary,
         coalesce(c.concept_code, condition_source_value) AS code
  FROM condition_occurrence LEFT JOIN concept c ON c.concept_id = nullif(condition_source_concept_id, '0')
), by_patient AS (
  SELECT person_id, e.vocabulary, version, count(*) AS row_count,
         count(CASE WHEN regexp_matches(code, '^([A-Za-z][0-9]{2}[.]?[0-9A-Za-z]{0,4}|[0-9]{3}[.]?[0-9]{0,2})$')
                    THEN 1 END) AS icd_like_count
  FROM conditions e LEFT JOIN icd_vocabularies v ON v.vocabulary = e.vocabulary
  GROUP BY person_id, e.vocabulary, version
)
SELECT vocabulary, version, CAST(sum(row_count) AS BIGINT) AS row_count,
       CAST(sum(icd_like_count) AS BIGINT) AS icd_like_count,
       count(CASE WHEN NOT has_icd AND inpatient IS NOT NULL THEN 1 END) AS uncoded_patient_count
FROM (SELECT *, bool_or(coalesce(version, '') IN ('9', '10')) OVER (PARTITION BY person_id) AS has_icd
      FROM by_patient) flagged
LEFT JOIN (SELECT DISTINCT person_id AS inpatient FROM stays WHERE kind = 'inpatient') i
  ON inpatient = person_id
GROUP BY vocabulary, version
