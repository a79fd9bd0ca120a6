{# The concepts that are not mapped to the ICU, though most of their rows are named like one. #}
{% set name = "lower(concat_ws(' ', concept_name, care_site_name))" %}
SELECT d.concept, CAST(sum(visit_count) AS BIGINT) AS visit_count
FROM (
  SELECT coalesce(visit_detail_concept_id, '0') AS concept, care_site_id, count(*) AS visit_count
  FROM visit_detail GROUP BY visit_detail_concept_id, care_site_id
) d
LEFT JOIN visit_kinds k ON k.concept = d.concept
LEFT JOIN concept c ON c.concept_id = d.concept
LEFT JOIN care_site s ON s.care_site_id = d.care_site_id
WHERE k.kind IS DISTINCT FROM 'icu'
GROUP BY d.concept
HAVING 2 * sum(CASE WHEN regexp_matches({{ name }}, '(intensive|critical) care|(^|[^a-z])[a-z]{0,3}icu([^a-z]|$)')
                     AND NOT regexp_matches({{ name }}, 'step.?down|intermediate')
                    THEN visit_count ELSE 0 END) > sum(visit_count)
