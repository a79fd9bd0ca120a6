{# For each visit concept: its kind, its visits, and those that span two or more midnights. #}
SELECT visit_concept_id AS concept, kind, count(*) AS visit_count,
       count(CASE WHEN ended // {{ DAY }} - began // {{ DAY }} >= 2 AND ended <= {{ now }} THEN 1 END) AS multiday_count
FROM stays GROUP BY visit_concept_id, kind
