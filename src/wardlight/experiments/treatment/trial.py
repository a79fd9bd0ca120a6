"""The rows of a treatment audit, with their arms, groups and doubly robust scores."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from wardlight.analyses.groups import Group, Grouping, audited_groupings
from wardlight.analyses.settings import AuditSettings
from wardlight.analyses.shield import Shield
from wardlight.base.arrays import Bools, Floats
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError, suggestion
from wardlight.cohort import Cohort
from wardlight.experiments.treatment.nuisance import Nuisance
from wardlight.experiments.treatment.settings import Treatment
from wardlight.stats.causal import Aipw, has_events
from wardlight.stats.estimate import FEWEST_PATIENTS
from wardlight.tables.categories import keys_of
from wardlight.tables.text import loose_name

MOST_LEVELS = 8


class Trial:
    """The trial that the data stand in for. Its cohort's inputs are the covariates."""

    def __init__(
        self,
        cohort: Cohort,
        settings: Treatment,
        audit: AuditSettings,
        seed: int,
        cache: Cache | None,
    ) -> None:
        if cohort.outcome.kind != "binary":
            raise InputError("A treatment's effect needs an outcome of two classes.")
        self.settings, self.audit, self.seed, self.whole = settings, audit, seed, cohort
        self.is_included = is_included(cohort)
        self.whole_groupings = audited_groupings(cohort, audit)
        cohort = cohort.take(np.flatnonzero(self.is_included))
        self.levels = _levels(cohort.rows["treatment"], settings.control)
        self.arms = (
            cohort.rows["treatment"].replace_strict(self.levels, range(len(self.levels))).to_numpy()
        )
        self.groupings = [_among(each, self.is_included) for each in self.whole_groupings]
        # An effect within a group is only right if both models know the group.
        known = set(map(loose_name, cohort.inputs.columns))
        unknown = [column for column in cohort.attributes if loose_name(column.name) not in known]
        self.cohort = replace(cohort, inputs=pl.DataFrame([*cohort.inputs, *unknown]))
        if not self.cohort.inputs.width:
            raise InputError("There are no covariates. Name some in treatment.covariates.")
        self.truth = cohort.truth.to_series().to_numpy()
        self.everyone = np.ones(len(cohort), bool)
        classes = np.column_stack([~self.truth, self.truth])
        self._shield = Shield(
            self.groupings, classes, cohort.patients, audit.min_cell, weights=cohort.weights
        )
        self.nuisance = Nuisance(self.cohort, self.arms, settings, seed, cache)
        self._by_grouping: dict[Grouping | None, Aipw] = {}

    @property
    def contrasts(self) -> range:
        return range(1, len(self.levels))

    @cached_property
    def chosen(self) -> int:
        """The arm that is recommended and rationed."""
        named = self.settings.level
        return 1 if named is None else 1 + _place(named, self.levels[1:], "level")

    def aipw(self, grouping: Grouping | None = None) -> Aipw:
        """With outcome models for each of the groups, if the study asks for those."""
        grouping = (
            (grouping or next(iter(self.groupings), None)) if self.settings.per_group else None
        )
        if grouping not in self._by_grouping:
            risks = self.nuisance.risks(grouping.codes if grouping else None)
            shares = np.bincount(self.arms) / len(self.arms)
            self._by_grouping[grouping] = Aipw(
                self.truth,
                self.arms,
                self._propensity,
                risks,
                self.cohort.weights,
                self.cohort.patients,
                clip=np.minimum(self.settings.clip, shares / 10),
            )
        return self._by_grouping[grouping]

    def rows(self, group: Group | None) -> Bools:
        return self.everyone if group is None else group.holds(group.grouping.codes)

    def in_whole(self, group: Group) -> Group:
        """The same group among all the cohort's rows, with or without a treatment."""
        grouping = self.whole_groupings[self.groupings.index(group.grouping)]
        return grouping.groups[grouping.names.index(group.name)]

    def hides(self, arm: int, *groups: Group | None) -> bool:
        """Whether some treatment and outcome, in one of the groups, has only a few patients.

        Means add up, so a group is also hidden where subtraction would show a tiny one.
        """
        cells = (
            self.rows(group) & (self.arms == each) & (self.truth == side)
            for group in groups
            for each in (0, arm)
            for side in (False, True)
        )
        return any(map(self._shield.hides_size, groups)) or any(map(self.is_few, cells))

    def has_events(self, arm: int, group: Group) -> bool:
        return has_events(self.truth, self.arms, arm, self.rows(group), self.cohort.patients)

    def is_few(self, rows: Bools) -> bool:
        return (
            0 < int(np.count_nonzero(np.bincount(self.cohort.patients[rows]))) < self.audit.min_cell
        )

    @cached_property
    def _propensity(self) -> Floats:
        return self.nuisance.propensity()


def is_included(cohort: Cohort) -> Bools:
    """A treatment that only a few had cannot be modelled, and its name may be theirs alone."""
    rows = cohort.rows.select("treatment", patient=pl.Series(cohort.patients))
    if (levels := rows["treatment"].drop_nulls().n_unique()) > 5 * MOST_LEVELS:
        raise InputError(
            f"The treatment has {levels:,} levels, and needs 2 to {MOST_LEVELS}. Merge some."
        )
    is_common = pl.col("patient").n_unique().over("treatment") >= FEWEST_PATIENTS
    return rows.select(is_common & pl.col("treatment").is_not_null()).to_series().to_numpy()


def _among(grouping: Grouping, rows: Bools) -> Grouping:
    codes = grouping.codes[rows]
    reference = grouping.names[grouping.reference] if grouping.reference in codes else None
    return Grouping.of(grouping.attribute, grouping.names, codes, reference)


def _levels(treatment: pl.Series, control: str) -> list[str]:
    """The control, and then the others by name."""
    levels = treatment.unique().sort().to_list()
    if not 2 <= len(levels) <= MOST_LEVELS:
        raise InputError(
            f"The treatment has {len(levels)} level(s) with at least {FEWEST_PATIENTS} patients, "
            f"and needs 2 to {MOST_LEVELS}. Use more patients, or merge some levels."
        )
    return [levels.pop(_place(control, levels, "control")), *levels]


def _place(named: str, levels: list[str], key: str) -> int:
    (wanted,), known = keys_of([named]), keys_of(levels)
    if wanted not in known:
        raise InputError(f"treatment.{key}: no row has {named!r}. {suggestion(named, levels)}")
    return known.index(wanted)
