{# When each row first had each code of a level of treatment, in its own stay. #}
SELECT r.row_id, s.level, min(e.moment) AS started
FROM facts e JOIN therapies s ON s.code = e.code JOIN wanted r ON r.pid = e.pid
WHERE e.visit = r.stay OR e.latest >= coalesce(r.began, r.t)
GROUP BY r.row_id, s.level, e.code
