{# Each recorded death, dated or not, with the start of the patient's last visit and last stay. #}
SELECT DISTINCT d.timeline, d.moment, last_visit, last_stay
FROM source_deaths d LEFT JOIN (
  SELECT timeline, max(began) AS last_visit,
         max(CASE WHEN kind IN ('inpatient', 'emergency') THEN began END) AS last_stay
  FROM source_visits WHERE began <= {{ now }} GROUP BY timeline
) v ON v.timeline = d.timeline
