"""Detects a site's results that were made with a lower `min_cell` than the pooled report's."""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.report.disclosure import has_small_count

_SERIES_KEY = ("model", "label", "attribute", "group", "metric")
_INTEGER_TOLERANCE = 1e-5


def raise_if_small_count(rows: pl.DataFrame, min_cell: int) -> None:
    """Raise `InputError` if `rows` show, or their rates imply, a count under `min_cell`.

    Suppressing those rows here would not be enough: the others would still reveal them.
    """
    exposed = pl.concat(
        [rows.filter(has_small_count(min_cell)), _find_small_confusion_cells(rows, min_cell)]
    )
    if exposed.is_empty():
        return
    row = exposed.row(0, named=True)
    group = f" for a group of {row['attribute']!r}" if row["attribute"] else ""
    raise InputError(
        f"its {row['metric']!r}{group} reveals a count under {min_cell}, which the pooled report "
        f"would publish. Run that site's study again with --min-cell {min_cell}. If every site "
        "allows smaller counts, give pool that --min-cell."
    )


def _find_small_confusion_cells(rows: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """Return the rates with a small count on one side of a threshold, or between two."""
    is_sensitivity = pl.col("metric") == "sensitivity"
    total = pl.when(is_sensitivity).then("events").otherwise(pl.col("n") - pl.col("events"))
    exact_count = pl.col("estimate") * total
    count = exact_count.round()
    increment = count.diff().fill_null(count).over(_SERIES_KEY, order_by="estimate")
    return rows.filter(
        pl.col("analysis").is_in(["performance", "subgroup"]),
        is_sensitivity | (pl.col("metric") == "specificity"),
        pl.col("versus").is_null() & pl.col("reference").is_null(),
        (exact_count - count).abs() < _INTEGER_TOLERANCE,  # a weighted rate is not a count
    ).filter(increment.is_between(1, min_cell - 1) | (total - count).is_between(1, min_cell - 1))
