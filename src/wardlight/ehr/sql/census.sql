SELECT origin, code, coalesce(unit, '') AS unit, fault, count(*) AS n, count(value) AS value_count,
       coalesce(bool_or(billed), false) AS billed,
       coalesce(bool_or(billed AND visit IS NULL), false) AS loose
FROM gathered GROUP BY origin, code, gathered.unit, fault
UNION ALL
SELECT 'visits', NULL, '', fault, count(*), 0, false, false
FROM (SELECT CASE WHEN pid IS NULL THEN 'orphan' WHEN began > {{ now }} THEN 'future' END AS fault
      FROM gathered_visits) checked
GROUP BY fault
