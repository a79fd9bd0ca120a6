{# The source's events by part, each with its patient and whatever is wrong with it. #}
SELECT coalesce(p.part, 0) AS part, p.pid, origin, code, moment, known, value, unit, visit, billed,
       CASE WHEN p.pid IS NULL THEN 'orphan'
            WHEN moment IS NULL THEN 'undated'
            WHEN greatest(moment, coalesce(known, moment)) > {{ now }} THEN 'future'
            WHEN moment < p.earliest AND moment <> {{ ALWAYS }} THEN 'early'
            WHEN moment > p.latest AND code NOT LIKE 'CLAIM//%' THEN 'posthumous'
            WHEN code IS NULL THEN 'uncoded' END AS fault
FROM source_events e LEFT JOIN timelines p ON p.timeline = e.timeline
