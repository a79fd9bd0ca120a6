"""The SQL in the folder `sql`. Only the package's own names and numbers are written into it.

Whatever a user or a record says reaches a query as rows of a table.
"""

from collections.abc import Mapping
from functools import cache, partial

import jinja2

from wardlight.ehr import cdm, clock

_TEXT, _TIME, _NUMBER, _FLAG = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN"

VISIT_FACTS = (
    *("site", "department", "admission_type", "arrival", "insurance"),
    *("race", "ethnicity", "discharged_to", "complaint"),
)

# What every format maps to. `timeline` keys one run of time: a patient or, in eICU, a unit stay.
_SHAPES = {
    "patients": {
        **dict.fromkeys(("person", "sex", "race", "ethnicity"), _TEXT),
        **dict.fromkeys(("birth_year", "birth_month", "birth_day"), _NUMBER),
        **dict.fromkeys(("birth", "sex_known", "race_known", "ethnicity_known"), _TIME),
    },
    "deaths": {"moment": _TIME},  # null if the death has no date
    "visits": {
        # `stay` is the visit that facts are filed under, if this one is a part of another.
        **dict.fromkeys(("visit", "stay", "kind", *VISIT_FACTS), _TEXT),
        # `placed` is when kind and department were known, and `settled` when `died` was.
        **dict.fromkeys(("began", "ended", "placed", "settled"), _TIME),
        **dict.fromkeys(("urgent", "died", "is_unit"), _FLAG),  # a unit is a part of some stay
    },
    "events": {
        **dict.fromkeys(("origin", "code", "visit", "unit"), _TEXT),
        **dict.fromkeys(("moment", "known"), _TIME),
        "value": _NUMBER,
        "billed": _FLAG,  # coded only after the visit, whatever date it bears
    },
    "notes": {
        **dict.fromkeys(("visit", "kind", "note_class", "note_class_id", "text"), _TEXT),
        **dict.fromkeys(("moment", "known"), _TIME),
    },
    "periods": {"began": _TIME, "ended": _TIME, "enrolment": _FLAG},
}


def sql(name: str, **constants: object) -> str:
    return _templates().get_template(f"{name}.sql").render(constants)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("wardlight.ehr", "sql"), undefined=jinja2.StrictUndefined
    )
    templates.globals |= {name: partial(_select, shape) for name, shape in _SHAPES.items()}
    templates.globals |= {name: value for name, value in vars(clock).items() if name.isupper()}
    templates.globals["CODED"] = cdm.CODED
    templates.globals["view"] = "CREATE OR REPLACE TEMPORARY VIEW"
    return templates


def _select(shape: Mapping[str, str], timeline: str, **given: str) -> str:
    """A SELECT of the shape's columns, in which those not given are empty."""
    columns = [f"CAST({given.pop(name, 'NULL')} AS {of}) AS {name}" for name, of in shape.items()]
    assert not given, given
    return f"SELECT {timeline} AS timeline, {', '.join(columns)}"
