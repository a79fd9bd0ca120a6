"""Whether the arms can be compared at all: overlap, balance and what the weights leave."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wardlight.analyses.groups import rounded
from wardlight.analyses.results import DESCRIPTIVE, Row, row
from wardlight.base.arrays import Floats
from wardlight.experiments.treatment.trial import Trial
from wardlight.stats.causal import standardised_difference
from wardlight.stats.estimate import Estimate

_MOST_STEPS = 20
_MOST_LEVELS = 12


def diagnostics(trial: Trial) -> Iterator[Row]:
    rows = [*_arms(trial)]
    for arm in trial.contrasts:
        found = (*_overlap(trial, arm), *_balance(trial, arm))
        rows += (each | {"contrast": trial.levels[arm]} for each in found)
    yield from ({"analysis": "treatment_diagnostics"} | each for each in rows)


def _described(metric: str, value: float, **columns: object) -> Row:
    return row(metric, Estimate(value, note=DESCRIPTIVE), **columns)


def _arms(trial: Trial) -> Iterator[Row]:
    # One arm's size follows from the others', so one small arm hides them all.
    withheld = any(trial.is_few(trial.arms == arm) for arm in range(len(trial.levels)))
    for arm, level in enumerate(trial.levels):
        where = {"stratum": level, "withheld": withheld}
        yield _described("rows", int((trial.arms == arm).sum()), **where)
        yield _described(
            "effective_patients",
            round(trial.aipw().effective_patients(arm, trial.everyone)),
            **where,
        )


def _overlap(trial: Trial, arm: int) -> Iterator[Row]:
    aipw = trial.aipw()
    clipped = aipw.is_clipped(arm)
    yield _described(
        "clipped", int(clipped.sum()), withheld=trial.is_few(clipped) or trial.is_few(~clipped)
    )
    for side in (arm, 0):
        chances = aipw.propensity[trial.arms == side, arm]
        # Quantiles, rounded and well apart, show the shape without a bin's count.
        steps = min(_MOST_STEPS, len(chances) // max(trial.audit.min_cell, 1))
        shares = np.arange(1, steps) / steps
        for share, chance in zip(shares, rounded(np.quantile(chances, shares), 2), strict=True):
            yield _described(
                "overlap", share, analysis="curve", stratum=trial.levels[side], x=chance
            )


def _balance(trial: Trial, arm: int) -> Iterator[Row]:
    aipw = trial.aipw()
    sides = [aipw.weights * (trial.arms == side) for side in (arm, 0)]
    weighted = [aipw.weights * aipw.inverse[:, side] for side in (arm, 0)]
    withheld = any(trial.is_few(side > 0) for side in sides)
    for column in trial.cohort.inputs:
        gaps = []
        for values in _indicators(column):
            means = [np.average(values, weights=side) for side in sides]
            squares = [
                np.average((values - m) ** 2, weights=s) for m, s in zip(means, sides, strict=True)
            ]
            scale = float(np.sqrt(np.mean(squares))) or float(values.std())
            if scale > 1e-12:
                gaps.append(
                    [standardised_difference(values, a, b, scale) for a, b in (sides, weighted)]
                )
        for stratum, worst in zip(
            ("before", "after"), np.abs(gaps).max(axis=0) if gaps else (), strict=False
        ):
            yield _described(
                "balance", round(worst, 2), feature=column.name, stratum=stratum, withheld=withheld
            )


def _indicators(column: pl.Series) -> Iterator[Floats]:
    """A number and its being missing, or each of the commonest categories."""
    if column.dtype == pl.String:
        counts = column.alias("value").value_counts().sort("count", "value", descending=True)
        yield from (
            column.eq_missing(v).to_numpy() * 1.0 for v in counts["value"].head(_MOST_LEVELS)
        )
    elif column.count():
        yield column.fill_null(strategy="mean").to_numpy()
        yield column.is_null().to_numpy() * 1.0
