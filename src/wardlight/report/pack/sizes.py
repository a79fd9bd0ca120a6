"""Looks up how large a sample the results ask for."""

from collections.abc import Iterable, Iterator, Sequence

from wardlight.analyses.adequacy import AT_THE_MARGIN as AT_THE_MARGIN
from wardlight.analyses.adequacy import NEEDS_SITES as NEEDS_SITES
from wardlight.analyses.adequacy import WIDTHS
from wardlight.report.view import Result, View
from wardlight.report.wording import quoted

Line = tuple[str, list[Result]]

_CRITERIA = [f"{metric}_events_needed" for metric in WIDTHS]
_TABLED = (
    *("oe_ratio", "calibration_intercept", "calibration_slope", "auroc", "sensitivity"),
    *("f1_samples", "exact_match", "risk_difference"),
)
_MOST_MODELS_TABLED = 3


def any_asked(whole: View, classes: Sequence[View]) -> bool:
    return any("adequacy" in view.analyses for view in (whole, *classes))


def largest(rows: Iterable[Result]) -> Result:
    return max(rows, key=lambda row: row.estimate or 0, default=Result())


def strictest(
    view: View, model: str, attribute: str | None = None, group: str | None = None
) -> Result:
    """The criterion that asks for the most events."""
    rows = view.rows("adequacy", model, attribute, group=group)
    return largest(row for row in rows if row.metric in _CRITERIA)


def needs(view: View, attribute: str | None = None, group: str | None = None) -> list[Result]:
    """The strictest criterion of each model that has one."""
    return [need for m in view.ranked if (need := strictest(view, m, attribute, group)).metric]


def training(views: Sequence[View]) -> list[Result]:
    """For each model that was trained on a table, of the class that needs the most rows."""
    key = {"metric": "training_rows_needed"}
    asked = (
        largest(row for view in views for row in view.rows("adequacy", model, None, **key))
        for model in views[0].context.tabular
    )
    return [need for need in asked if need.metric]


def is_short(need: Result) -> bool:
    had = need.events if need.metric in _CRITERIA else need.n
    return need.estimate is not None and had is not None and had < need.estimate


def enough(asked: Sequence[Result]) -> str:
    if (short := sum(map(is_short, asked))) == len(asked):
        return "no" if asked else ""
    return f"not for {short} of {len(asked)} models" if short else "yes"


def to_settle(view: View, figure: Result) -> Result:
    """What an inconclusive verdict needs."""
    name = "growth_needed" if figure.events is None else "more_events"
    same = {key: getattr(figure, key) for key in ("group", "reference", "contrast", "threshold")}
    metric = f"{figure.metric}_{name}"
    return view.one("adequacy", figure.model, figure.attribute, metric=metric, **same)


def unsettled(
    whole: View, views: Sequence[View]
) -> list[tuple[View, str | None, list[str], list[Line]]]:
    """A table of the chief verdicts, for each leading model and any treatment that needs one."""
    subjects: list[tuple[View, str | None]] = [
        (view, model)
        for view in ([whole] if whole.context.outcome.kind == "multilabel" else views)
        for model in view.ranked[:_MOST_MODELS_TABLED]
    ]
    tables = []
    for view, model in [*subjects, (whole, None)]:
        places: dict[str, dict[str, Result]] = {}
        for row in _verdicts(view, model):
            places.setdefault(_place(row), {}).setdefault(row.metric, row)  # at its first threshold
        places = {
            place: own
            for place, own in places.items()
            if any(row.verdict == "inconclusive" and not row.withheld for row in own.values())
        }
        metrics = [metric for metric in _TABLED if any(metric in own for own in places.values())]
        lines = [(place, [own.get(m, Result()) for m in metrics]) for place, own in places.items()]
        tables += [(view, model, metrics, lines)] if lines else []
    return tables


def _verdicts(view: View, model: str | None) -> Iterator[Result]:
    rows = [*view.rows("performance", model)]
    for attribute in view.attributes:
        rows += view.rows("subgroup" if model else "treatment", model, attribute)
    return (row for row in rows if row.verdict and row.metric in _TABLED)


def _place(row: Result) -> str:
    if row.attribute is None:
        return "All rows"
    gap = f": gap from {quoted(row.reference)}" if row.reference else ""
    level = f", with {quoted(row.contrast)}" if row.contrast else ""
    return f"{row.attribute} {quoted(row.group)}{gap}{level}"
