"""Screens a table's covariates for those that the outcome has already changed."""

from collections.abc import Collection, Iterator

import numpy as np
import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.cohort import Cohort
from wardlight.cohort.leakage import screen

_MIN_AUROC = 0.9
_MIN_AUROC_LOWER_LIMIT = 0.8
# Lower confidence limits. A baseline category can be a strong predictor, as shock is of death.
_MIN_MISSINGNESS_ODDS_RATIO = 4.0
_MIN_CATEGORY_ODDS_RATIO = 25.0
_MAX_LEVELS = 12
_MIN_LEVEL_SHARE = 0.05


def validate_covariates(cohort: Cohort, baseline: Collection[str]) -> None:
    """Raise `InputError` if an input that is not in `baseline` reveals the binary outcome."""
    if cohort.outcome.kind != "binary":
        return
    reasons = {name: why for name, why in _find_leaks(cohort) if name not in baseline}
    if reasons:
        name, reason = next(iter(reasons.items()))
        likewise = f" Likewise for {listed(list(reasons)[1:], 50)}." if len(reasons) > 1 else ""
        raise InputError(
            f"{cohort.source.name}: the covariate {name!r} reveals the outcome by {reason}, so it "
            "seems to be recorded after treatment, and adjusting for it would bias the effect. "
            "List it in task.ignore and not in treatment.covariates or, if it was known before "
            f"treatment, in task.baseline.{likewise}"
        )


def _find_leaks(cohort: Cohort) -> Iterator[tuple[str, str]]:
    truth = cohort.truth.to_series()
    for score in screen(cohort):
        if score.auroc.value >= _MIN_AUROC and score.auroc.interval[0] >= _MIN_AUROC_LOWER_LIMIT:
            yield score.feature, f"its values (AUROC {score.auroc.value:.2f})"
    for column in cohort.inputs:
        counts = column.alias("level").drop_nulls().value_counts()
        levels = counts.filter(pl.col("count") > 1).top_k(_MAX_LEVELS, by=["count", "level"])
        if any(
            _bound_odds_ratio(column.eq_missing(level), truth) >= _MIN_CATEGORY_ODDS_RATIO
            for level in levels["level"]
        ):
            yield column.name, "a value that nearly decides it"
        if _bound_odds_ratio(column.is_null(), truth) >= _MIN_MISSINGNESS_ODDS_RATIO:
            yield column.name, "whether it is missing"


def _bound_odds_ratio(indicator: pl.Series, truth: pl.Series) -> float:
    """Return the lower 95% limit of the odds ratio, or of its inverse if that is the greater."""
    counts = np.bincount(2 * indicator.to_numpy() + truth.to_numpy(), minlength=4).reshape(2, 2)
    # A level that few of the events and few of the non-events have cannot move the estimate.
    if (counts / counts.sum(axis=0).clip(1)).max(axis=1).min() < _MIN_LEVEL_SHARE:
        return 1.0
    corrected = counts + 1
    log_odds_ratio = np.log(corrected[0, 0] * corrected[1, 1] / (corrected[0, 1] * corrected[1, 0]))
    return float(np.exp(abs(log_odds_ratio) - 1.96 * np.sqrt((1 / corrected).sum())))
