{# Sums for each row, code and bin of time. Bin 0 is the latest. #}
{% from "macros.sql" import visible, other_than_itself %}
WITH binned AS (
  SELECT r.row_id, e.code,
         CAST(CASE {% for edge in edges %}WHEN r.t - e.latest < {{ edge }} THEN {{ loop.index0 }} {% endfor %}END AS TINYINT) AS bin,
         CAST(count(*) AS INTEGER) AS count, CAST(count(value) AS INTEGER) AS valued,
         {% for name in ("sum", "min", "max") if name in needs %}coalesce({{ name }}(value), 0) AS {{ name }}, {% endfor %}
         {% if "last" in needs %}
         coalesce((max({'moment': latest, 'value': value}) FILTER (WHERE value IS NOT NULL)).value, 0) AS last
         {% endif %}
  FROM facts e JOIN wanted r ON r.pid = e.pid
  WHERE {{ visible() }} AND {{ other_than_itself() }} AND r.t - e.latest < {{ edges[-1] }}
    AND r.row_id BETWEEN {{ first }} AND {{ last }} AND e.pid BETWEEN {{ pids[0] }} AND {{ pids[-1] }}
    AND e.code < {{ learnable }}
  GROUP BY r.row_id, e.code, 3
)
SELECT * FROM binned
{% if roll_up %}
UNION ALL
SELECT row_id, ancestor, bin, CAST(sum(count) AS INTEGER), 0{% for name in needs %}, 0{% endfor %}
FROM binned b JOIN lineage l ON l.code = b.code GROUP BY row_id, ancestor, bin
{% endif %}
