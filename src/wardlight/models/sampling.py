"""Scoring only a seeded sample of rows, for a model whose answers are slow or paid for."""

from collections.abc import Mapping

import numpy as np

from wardlight.base.arrays import Bools
from wardlight.cohort.predictions import NOT_SAMPLED
from wardlight.cohort.splits import Plan
from wardlight.models.model import Cases, Fitted, Model, Scores


def most_rows(model: Model, models: Mapping[str, Model]) -> int | None:
    """An ensemble scores no more rows than any of its members."""
    limits = [model.most_rows, *(most_rows(models[name], models) for name in model.members)]
    return min(filter(None, limits), default=None)


def sampled(rows: int, size: int | None, seed: int) -> Bools:
    """A smaller sample is part of every larger one, so that models share their rows."""
    if size is None:
        return np.ones(rows, bool)
    return np.asarray(np.random.default_rng([seed, rows]).permutation(rows) < size)


def in_sample(plan: Plan, rows: int, size: int | None, seed: int) -> Bools:
    """For each of a cohort's rows. Test rows are drawn from all folds at once."""
    asked = np.ones(rows, bool)
    if size is not None:
        for parts in zip(*((fold.test, fold.validation) for fold in plan.folds), strict=True):
            positions = np.unique(np.concatenate(parts))
            asked[positions] = sampled(len(positions), size, seed)
    return asked


def predict_some(model: Fitted, cases: Cases, asked: Bools) -> Scores:
    if asked.all():
        return model.predict(cases)
    positions = np.flatnonzero(asked)
    parts = [(positions, model.predict(cases.take(positions)))] if asked.any() else []
    labels = parts[0][1].values.shape[1] if parts else 1
    return Scores.gathered(parts, (len(cases), labels), NOT_SAMPLED)
