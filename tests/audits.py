"""Runs the analyses on arrays, without files or models."""

import numpy as np
import polars as pl
from scipy.special import expit

from wardlight.analyses import AuditSettings, analyse
from wardlight.cohort import Cohort, ModelInfo, Outcome, Predictions, Source


def risks(rng, n, base=-1.5):
    """Outcomes, and their true risks."""
    risk = expit(base + 1.3 * rng.normal(size=n))
    return rng.random(n) < risk, risk


def assembled(truth, scores, by=None, inputs=None, patient=None, weight=None, scales=None):
    n = len(truth)
    rows = pl.DataFrame({"row": np.arange(n)})
    if patient is not None:
        rows = rows.with_columns(patient=pl.Series(patient).cast(pl.String))
    if weight is not None:
        rows = rows.with_columns(weight=weight)
    cohort = Cohort.assemble(
        rows=rows,
        truth=pl.DataFrame({"y": np.asarray(truth, bool)}),
        outcome=Outcome("y"),
        source=Source("generated", ""),
        attributes=pl.DataFrame(by or {}, nan_to_null=True),
        inputs=pl.DataFrame(inputs or {}, nan_to_null=True),
    )
    table = pl.concat(
        rows.select("row", model=pl.lit(name), split=pl.lit("all"), score=np.asarray(score, float))
        for name, score in scores.items()
    )
    models = {
        name: ModelInfo("column", (scales or {}).get(name, "risk"), inputs=tuple(inputs or ()))
        for name in scores
    }
    return cohort, Predictions.assemble(table, models)


def analysed(
    truth, scores, by=None, inputs=None, patient=None, weight=None, scales=None, seed=0, **settings
):
    data = assembled(truth, scores, by, inputs, patient, weight, scales)
    return analyse(*data, AuditSettings(**{"resamples": 256, **settings}), seed)


def rows(results, **equal):
    """Columns about groups and pairs are empty unless they are named."""
    wanted = dict.fromkeys(("versus", "group", "reference")) | equal
    return results.filter(pl.col(name).eq_missing(value) for name, value in wanted.items())


def one(results, **equal):
    (found,) = rows(results, **equal).to_dicts()
    return found
