{# For each row, the first of its outcome's events, and the first that settles the question. #}
{% from "macros.sql" import visible, other_than_itself %}
SELECT r.row_id, min(moment) FILTER (WHERE is_outcome) AS occurred, min(known) AS resolved,
       bool_or({{ visible() }}) AS was_known
FROM facts e JOIN targets s ON s.code = e.code JOIN wanted r ON r.pid = e.pid
WHERE {{ other_than_itself() }} AND
{% if same_visit %}
  e.visit = r.stay
{% else %}
  NOT {{ visible() }} AND e.latest >= r.t
  {% if at_end %}AND NOT (e.visit IS NOT DISTINCT FROM r.stay AND e.moment <= r.t){% endif %}
{% endif %}
GROUP BY r.row_id
