"""NYUTron's experiments, for any kind of model: less data, other seeds, sites and periods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import polars as pl
from pydantic import BeforeValidator, Field

from wardlight.analyses import AuditSettings
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row
from wardlight.analyses.transfer import PERIODS, SITE, periods
from wardlight.base.arrays import Ints
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError
from wardlight.base.settings import Settings, Texts, several
from wardlight.cohort import Cohort, Predictions
from wardlight.cohort.splits import Fold, Plan, absent_class, deal, nested_order, with_attribute
from wardlight.experiments.variants import refitted
from wardlight.models import Model
from wardlight.models.trainer import with_members

MOST_SITES = 12
_ONE_IN = 5  # training patients makes the random test


class Experiments(Settings):
    learning_curve: Annotated[
        tuple[Annotated[int, Field(ge=10)], ...], BeforeValidator(several), Field(max_length=12)
    ] = ()
    note_length: Annotated[
        tuple[Annotated[int, Field(ge=1, le=5000)], ...],
        BeforeValidator(several),
        Field(max_length=12),
    ] = ()
    random_test: bool = False
    sites: bool = False
    months: bool = False
    clinicians: Texts = ()

    def prepare(self, cohort: Cohort, plan: Plan) -> Cohort:
        """Check that they can be run, and add the attributes that they need."""
        splits, sites = {fold.split for fold in plan.folds}, cohort.rows["site"].drop_nulls()
        fewest = min(len(fold.train) for fold in plan.folds)
        rules = {
            f"learning_curve needs sizes below the {fewest:,} training rows": (
                all(size < fewest for size in self.learning_curve)
            ),
            "note_length needs text: give task.text or task.notes": (
                not self.note_length or cohort.texts.width
            ),
            "random_test is set against a temporal one, so give `split: {kind: temporal}`": (
                not self.random_test or splits == {"temporal"}
            ),
            f"sites needs 2 to {MOST_SITES} sites, in task.site": (
                not self.sites or 2 <= sites.n_unique() <= MOST_SITES
            ),
            "sites needs training and test rows at every site, so give another kind of split": (
                not self.sites or splits <= {"cv", "test", "temporal"}
            ),
            "months needs times, in task.time": not self.months or cohort.rows["time"].count(),
            "clinicians needs an outcome of two classes": (
                not self.clinicians or cohort.outcome.kind == "binary"
            ),
        }
        for rule in (rule for rule, holds in rules.items() if not holds):
            raise InputError(f"experiments: {rule}.")
        if self.months:
            cohort = with_attribute(
                cohort, cohort.rows["time"].dt.strftime("%m %B").alias("calendar month")
            )
        return with_attribute(cohort, cohort.rows["site"].alias(SITE)) if self.sites else cohort


@dataclass(frozen=True, eq=False)
class Refitting:
    settings: Experiments
    models: Mapping[str, Model]
    cohort: Cohort
    plan: Plan
    seed: int
    cache: Cache | None

    def variants(self) -> dict[str, pl.DataFrame]:
        """Predictions for the study's own test rows."""
        tables = {}
        for repeat in range(1, max((model.repeats for model in self.models.values()), default=1)):
            names = [name for name, model in self.models.items() if model.repeats > repeat]
            tables[f"seeds: {repeat + 1}"] = refitted(
                self.models, self.cohort, self.plan, self.seed + repeat, self.cache, names=names
            )
        for size in sorted(set(self.settings.learning_curve)):
            # Validation rows are labelled too, so a model must tune within its allowance.
            folds = [Fold(f.split, self._first(size, f.train), f.test) for f in self.plan.folds]
            tables[f"learning_curve: {size}"] = self._trained_on(folds)
        sites = self.cohort.rows["site"]
        for site in sites.drop_nulls().unique().sort() if self.settings.sites else ():
            here = sites.eq_missing(site).to_numpy()
            folds = [
                Fold(f.split, f.train[here[f.train]], f.test, f.validation[here[f.validation]])
                for f in self.plan.folds
            ]
            tables[f"sites: {site}"] = self._trained_on(folds)
        return tables

    def random_against_temporal(self, first: Predictions, audit: AuditSettings) -> Iterator[Row]:
        """One fit is tested on held-out patients of its own period, and on the later period."""
        if not self.settings.random_test:
            return
        (fold,) = self.plan.folds
        inner = deal(self.cohort.take(fold.train), _ONE_IN, self.seed)[0]
        later = np.flatnonzero(Judged(self.cohort, first, audit, self.seed).is_judged)
        test = np.sort(np.concatenate([fold.train[inner.test], later]))
        plan = replace(self.plan, folds=(Fold(fold.split, fold.train[inner.train], test),))
        table = refitted(self.models, self.cohort, plan, self.seed, self.cache)
        period = np.take(PERIODS, np.isin(np.arange(len(self.cohort)), fold.test))
        cohort = replace(self.cohort, attributes=pl.DataFrame({"test": period}))
        yield from periods(cohort, Predictions(table, first.models), audit, self.seed)

    def _first(self, size: int, rows: Ints) -> Ints:
        return np.sort(rows[nested_order(self.cohort.take(rows), self.seed)[:size]])

    def _trained_on(self, folds: list[Fold]) -> pl.DataFrame:
        models = self.models
        names = [n for n in models if any(models[part].learns for part in with_members(n, models))]
        lacking = any(absent_class(self.cohort, fold.train) for fold in folds)
        unfit = dict.fromkeys(names if lacking else (), "its training rows lack an outcome")
        plan = replace(self.plan, folds=tuple(folds))
        return refitted(models, self.cohort, plan, self.seed, self.cache, unfit, names)
