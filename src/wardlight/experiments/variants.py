"""Fitting a study's models again under other conditions."""

from collections.abc import Mapping, Sequence

import polars as pl

from wardlight.base.cache import Cache
from wardlight.base.errors import TooLittleDataError
from wardlight.cohort import Cohort
from wardlight.cohort.predictions import PREDICTIONS
from wardlight.cohort.splits import Plan
from wardlight.cohort.storage import conform
from wardlight.models import Model, cross_fit
from wardlight.models.trainer import with_members


def refitted(
    models: Mapping[str, Model],
    cohort: Cohort,
    plan: Plan,
    seed: int,
    cache: Cache | None,
    unfit: Mapping[str, str] | None = None,
    names: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Held-out predictions of the models with these `names`, or all.

    A model that is `unfit`, or cannot be fitted, gives its reason for every row instead.
    """
    unfit = unfit or {}
    reasons = dict(unfit)
    for name in models.keys() - unfit.keys():
        # A score column is still of use as a member, where a learner with no input is not.
        if lacking := [m for m in with_members(name, models) & unfit.keys() if models[m].trains]:
            reasons[name] = unfit[min(lacking)]

    def fitted(wanted: Sequence[str]) -> list[pl.DataFrame]:
        """Together, so that an ensemble's members are fitted once; apart, if one of them fails."""
        needed = set[str]().union(*(with_members(name, models) for name in wanted))
        parts = {part: models[part] for part in models if part in needed}
        try:
            table = cross_fit(parts, cohort, plan, seed, cache, explain=False).table
        except TooLittleDataError:
            if len(wanted) > 1:
                return [table for name in wanted for table in fitted([name])]
            reasons[wanted[0]] = "too little data to fit it"
            return []
        return [table.filter(model=name) for name in wanted]

    wanted = [name for name in (models if names is None else names) if name not in reasons]
    tables = [PREDICTIONS.to_frame(), *fitted(wanted)]
    for name in filter(reasons.__contains__, models):
        for number, fold in enumerate(plan.folds):
            rows = cohort.rows.select("row")[fold.test].with_columns(
                model=pl.lit(name),
                split=pl.lit(fold.split),
                fold=number,
                reason=pl.lit(reasons[name]),
            )
            tables.append(conform(rows, PREDICTIONS))
    return pl.concat(tables)
