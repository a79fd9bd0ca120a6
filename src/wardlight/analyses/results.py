"""Results: the one tidy table from which every figure, sentence and export is drawn."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from wardlight.stats.estimate import Estimate

Row = dict[str, Any]

_TEXT, _NUMBER, _COUNT = pl.String(), pl.Float64(), pl.Int64()
RESULTS = pl.Schema(
    {
        **dict.fromkeys(("analysis", "model", "versus", "split"), _TEXT),
        **dict.fromkeys(("attribute", "group", "reference", "stratum"), _TEXT),
        **dict.fromkeys(("label", "outcome", "contrast", "feature"), _TEXT),
        "x": _NUMBER,
        "metric": _TEXT,
        **dict.fromkeys(("threshold", "estimate", "se", "lower", "upper"), _NUMBER),
        **dict.fromkeys(("p_value", "p_adjusted"), _NUMBER),
        "method": _TEXT,
        "margin": _NUMBER,
        "verdict": _TEXT,
        **dict.fromkeys(("n", "events"), _COUNT),
        "note": _TEXT,
        **dict.fromkeys(("prediction_lower", "prediction_upper"), _NUMBER),  # at a new site
        "withheld": pl.Boolean(),  # whether small-cell control keeps the figures out of public view
        "rounded": pl.Boolean(),  # whether it shows them to a few digits only
    }
)
SHOWS_EVENTS = "shows events"  # marks an experiment's row from which its groups' events follow
DESCRIPTIVE = "describes these rows; no interval"


def row(metric: str, estimate: Estimate, **columns: Any) -> Row:
    """An estimate as a row of results."""
    lower, upper = estimate.interval
    note = estimate.note
    if not note and not (math.isfinite(lower) and math.isfinite(upper)):
        note = "no interval: too few patients"
    return {
        "metric": metric,
        "estimate": estimate.value,
        "se": estimate.se,
        "lower": lower,
        "upper": upper,
        "method": estimate.method or None,
        "note": note or None,
        "prediction_lower": estimate.prediction[0],
        "prediction_upper": estimate.prediction[1],
        **columns,
    }


def tested(metric: str, difference: Estimate, **columns: Any) -> Row:
    """A difference as a row of results, with the test that it is zero where one can be trusted."""
    p_value = difference.p_value() if difference.testable else None
    result = row(metric, difference, p_value=p_value, **columns)
    if p_value is None and not result["note"]:
        result["note"] = "too few patients for a test"
    return result


def table(rows: Iterable[Row], **extra: pl.DataType) -> pl.DataFrame:
    """Rows as a frame of results, with any `extra` working columns."""
    frame = pl.from_dicts(list(rows), schema={**RESULTS, **extra}, strict=False)
    numbers = pl.col(pl.Float64)
    return frame.with_columns(
        pl.when(numbers.is_finite()).then(numbers), pl.col(pl.Boolean).fill_null(False)
    )


def holm(p_value: str, family: list[str]) -> pl.Expr:
    """Holm's adjusted p-values within each family of rows."""
    p = pl.col(p_value)
    remaining = p.count() - p.cum_count() + 1
    return (p * remaining).cum_max().clip(upper_bound=1).over(family, order_by=p_value)
