"""Why a prediction is not judged."""

import polars as pl

from wardlight.study.timing import AFTER_THE_EVENT

PENDING = "the horizon has not passed"
TOO_LATE = "a score made within the gap before the event"
UNASKED = "no outcomes were given"
BY_DESIGN = (PENDING, AFTER_THE_EVENT, TOO_LATE, UNASKED)


def excluding(rows: pl.DataFrame, where: pl.Expr, reason: str) -> pl.DataFrame:
    """A row keeps the first reason that it is given."""
    return rows.with_columns(why=pl.col("why").fill_null(pl.when(where).then(pl.lit(reason))))
