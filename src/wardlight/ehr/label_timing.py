"""Infers how ready-made labels are timed relative to visits, so that scoring can do the same.

Otherwise a model whose labels were all at discharge would, a second later, score a row that has
no visit.
"""

import polars as pl

from wardlight.ehr.task import Definition

LABEL_TIMING = "label timing"  # a column of a cohort's measures

_IN_VISIT = "during"
_MIN_ANCHORED_SHARE = 0.95  # of labels; the others match no visit, as when its dates are impossible


def describe_label_times() -> pl.Expr:
    """Return `start KIND`, `end KIND` or `during KIND` for each row, or null without a visit."""
    t = pl.col("t")
    position = (
        pl.when(t == pl.col("ended"))
        .then(pl.lit("end"))
        .when(t == pl.col("began"))
        .then(pl.lit("start"))
        .otherwise(pl.lit(_IN_VISIT))
    )
    return pl.concat_str(position, "kind", separator=" ")


def infer_label_timing(descriptions: pl.Series) -> str | None:
    """Return the description that the labels share, `during` if it varies, or None.

    None means that the labels do not depend on a visit being in progress.
    """
    if descriptions.count() < _MIN_ANCHORED_SHARE * len(descriptions):
        return None
    shared, *others = descriptions.drop_nulls().unique()
    return _IN_VISIT if others else str(shared)


def apply_label_timing(task: Definition, timing: str | None) -> Definition:
    """Return `task` with the rule for rows that `infer_label_timing` found in training."""
    if timing is None:
        return task
    position, _, kind = timing.partition(" ")
    if position == _IN_VISIT:
        return task.model_copy(update={"require": (*task.require, "visit_type")})
    return task.model_copy(update={"labels": None, "at": position, "visits": (kind,)})
