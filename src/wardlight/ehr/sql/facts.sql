{# The one event table: when each fact happened, when it became known, and its cleaned value.
   `visit` is the stay that it is filed under, and `opens` the visit whose start it is. #}
{% from "macros.sql" import filed, known, latest, when_known %}
WITH own AS (
  SELECT e.* FROM gathered e
  {% if truncated %}JOIN cuts ON cuts.pid = e.pid AND coalesce(e.known, e.moment) <= cuts.t{% endif %}
  WHERE part = {{ part }} AND fault IS NULL
    {# Deaths come from `derived`, after their dates are reconciled. #}
    AND origin IS DISTINCT FROM 'death'
), filed AS (
  {{ filed("origin, code, value, unit", has_loose_bills, exact) }}
), converted AS (
  {% if has_conversions %}
  SELECT pid, moment, known, billed, visit, origin, coalesce(target, e.code) AS code, value,
         coalesce(factor, 1) AS factor, CASE WHEN value IS NOT NULL THEN unit_mark END AS unit_mark
  FROM filed e LEFT JOIN conversions u ON u.code = e.code AND u.unit = coalesce(e.unit, '')
  {% else %}
  SELECT *, 1 AS factor, CAST(NULL AS VARCHAR) AS unit_mark FROM filed
  {% endif %}
), dated AS (
  SELECT e.pid, c.id AS code, e.moment, {{ latest("e.moment", exact) }} AS latest,
         coalesce(v.stay, e.visit) AS visit, origin, site,
         {{ when_known(exact, delay) }} AS known,
         e.visit IS NOT NULL AND v.visit IS NULL AS is_stray,
         CASE WHEN is_temperature AND value > 50 THEN (value - 32) / 1.8 ELSE value * factor END AS number,
         CASE WHEN value IN (9999999, 999999, -999, -9999, -99999) OR NOT abs(value) < 1e30 THEN 'sentinel'
              WHEN is_temperature AND value > 50 THEN 'fahrenheit' ELSE unit_mark END AS mark,
         low, high, lowest, highest
  FROM converted e JOIN limits c ON c.code = e.code
  LEFT JOIN visits v ON v.pid = e.pid AND v.visit = e.visit
)
SELECT pid, code, moment, latest, known, visit, CAST(NULL AS VARCHAR) AS opens,
       CASE WHEN mark = 'sentinel' OR number < lowest OR number > highest THEN NULL
            WHEN number < low THEN low WHEN number > high THEN high ELSE number END AS value,
       origin, site,
       CASE WHEN mark = 'sentinel' THEN mark WHEN number < lowest OR number > highest THEN 'range'
            WHEN mark IS NOT NULL THEN mark WHEN is_stray THEN 'stray' END AS mark
FROM dated
UNION ALL
SELECT pid, code, moment, latest, known, visit, opens, value, NULL, NULL, NULL FROM derived
UNION ALL
SELECT pid, code, moment, {{ latest("moment", false) }}, {{ known(false) }}, visit, NULL,
       value, NULL, NULL, NULL
FROM extras e
