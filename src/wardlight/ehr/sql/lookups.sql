{% from "macros.sql" import visible, other_than_itself %}
{% set anchor = "CASE WHEN s.from_visit THEN r.began ELSE r.t END" %}
SELECT r.row_id, s.lookup, count(*) AS count, min(value) AS min, max(value) AS max, avg(value) AS mean,
       (min({'moment': latest, 'value': value}) FILTER (WHERE value IS NOT NULL)).value AS first,
       (max({'moment': latest, 'value': value}) FILTER (WHERE value IS NOT NULL)).value AS last
FROM facts e JOIN selections s ON s.code = e.code JOIN wanted r ON r.pid = e.pid
WHERE {{ visible() }} AND {{ other_than_itself() }} AND (
  (s.whole_visit AND (r.visit IS NULL OR e.visit = r.stay))
  OR (e.latest > {{ anchor }} - s.since AND e.moment <= {{ anchor }} - s.until)
)
GROUP BY r.row_id, s.lookup
