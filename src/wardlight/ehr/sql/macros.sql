{# A time of midnight is only a date, and may stand for any moment of that day. #}
{% macro latest(moment, exact) -%}
  {% if exact %}{{ moment }}
  {%- else %}({{ moment }} + CASE WHEN {{ moment }} % {{ DAY }} = 0 THEN {{ LAST_SECOND }} ELSE 0 END)
  {%- endif %}
{%- endmacro %}

{# The one cut between past and future, for a fact `e` and a row `r`. What another visit records
   at the very moment of prediction is the future: a readmission can begin as a stay ends. #}
{% macro visible() -%}
  (e.known < r.t OR (e.known = r.t AND (e.visit IS NULL OR e.visit IS NOT DISTINCT FROM r.stay)))
{%- endmacro %}

{# A row's own visit is described by its facts, and is neither its history nor its outcome. #}
{% macro other_than_itself() -%}
  (e.opens IS NULL OR e.opens IS DISTINCT FROM r.visit)
{%- endmacro %}

{% macro known(exact) -%}
  {{ latest("greatest(e.moment, coalesce(e.known, e.moment))", exact) }}
  {%- if not exact %}
    {# With no visit to tie it to, a fact of the day of discharge may be the next stay's. #}
    + CASE WHEN e.visit IS NULL AND coalesce(e.known, e.moment) % {{ DAY }} = 0 THEN 1 ELSE 0 END
  {%- endif %}
{%- endmacro %}

{# The facts of the table `own`, with these other `columns`, each under its visit. #}
{% macro filed(columns, has_loose_bills, exact) -%}
{% if has_loose_bills %}
  {# A billed code that names no visit belongs to the stay that ends then, or else is in progress. #}
  SELECT e.pid, e.moment, known, billed, {{ columns }},
         CASE WHEN billed THEN coalesce(e.visit, h.holder.visit) ELSE e.visit END AS visit
  FROM own e LEFT JOIN (
    SELECT e.pid, moment, max({'ends': v.ended = moment, 'ended': v.ended, 'visit': v.stay}) AS holder
    FROM own e JOIN visits v ON v.pid = e.pid
    WHERE billed AND e.visit IS NULL AND v.is_stay AND moment <= v.ended AND {{ latest("moment", exact) }} >= v.began
    GROUP BY e.pid, moment
  ) h ON h.pid = e.pid AND h.moment = e.moment
{% else %}
  SELECT * FROM own
{% endif %}
{%- endmacro %}

{# Of a fact `e` that is filed under the visit `v`. #}
{% macro when_known(exact, delay) -%}
  CASE WHEN e.moment = {{ ALWAYS }} THEN e.moment
       WHEN billed AND e.moment <= v.ended
         THEN greatest(v.ended, coalesce(e.known, v.ended)) + {{ delay }}
       WHEN billed THEN {{ known(exact) }} + {{ delay }}
       ELSE {{ known(exact) }} END
{%- endmacro %}

{# In OMOP the date is the required field, so a time of some other day is not believed. #}
{% macro moment(stem) -%}
  CASE WHEN abs({{ stem }}_datetime - {{ stem }}_date) > {{ 2 * DAY }} THEN {{ stem }}_date
       ELSE coalesce({{ stem }}_datetime, {{ stem }}_date) END
{%- endmacro %}

{# Whether the text of a discharge disposition says that the patient died. "Not deceased" and
   "dead or alive" do not, whereas "Expired - no autopsy" does. #}
{% macro names_death(text) -%}
  (regexp_matches(lower({{ text }}), '(^|[^a-z])(died|expired|dead|deceased|death)([^a-z]|$)|^exp$')
   AND NOT regexp_matches(lower({{ text }}),
     '(^|[^a-z])(not|no|non|or)[^a-z].*(died|expired|dead|deceased|death)|(died|expired|dead|deceased|death) or '))
{%- endmacro %}

{% macro claims(visit) -%}
  {{ events("v.timeline", origin="'claims'", visit="v.visit", moment="c.decided",
     known=latest("c.decided", false), code="CASE
       WHEN try_cast(c.denied AS DOUBLE) = 1 OR lower(c.denied) IN ('true', 't', 'yes', 'y', 'denied') THEN 'CLAIM//denied'
       WHEN try_cast(c.denied AS DOUBLE) = 0 OR lower(c.denied) IN ('false', 'f', 'no', 'n', 'paid') THEN 'CLAIM//paid'
       WHEN c.denied IS NOT NULL THEN 'CLAIM//unclear' END") }}
  FROM claims c JOIN source_visits v ON v.visit = c.{{ visit }}
{%- endmacro %}

{% macro no_parents() -%}
  SELECT '' AS code, '' AS parent, 0 AS levels WHERE false
{%- endmacro %}
