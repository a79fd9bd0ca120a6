"""One model's ranked scores, and panels of models on the same rows."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from wardlight.analyses.groups import Group
from wardlight.analyses.ladder import Ladder
from wardlight.analyses.results import Row
from wardlight.analyses.shield import MOST_LEVELS_SOLVABLE
from wardlight.analyses.thresholds import MOST_DISTINCT_SCORES, curve_cuts, round_steps, sign
from wardlight.analyses.veil import Veil
from wardlight.base.arrays import Bools, Floats
from wardlight.stats.discrimination import patient_influence
from wardlight.stats.measures import (
    Key,
    Measures,
    add_within_fold_discrimination,
    measure,
    summarize_sites,
)
from wardlight.stats.sample import Sample

if TYPE_CHECKING:
    from wardlight.analyses.judged import Judged

_MOST_ROWS_SIDE_BY_SIDE = 1_000_000  # beyond this, memory matters more than idle moments


def distinct(masks: Iterable[Bools]) -> list[Bools]:
    return list({np.packbits(mask).tobytes(): mask for mask in masks}.values())


class Scoring:
    """One model's scores for one label, on the rows where `score` is a number."""

    def __init__(
        self,
        judged: Judged,
        model: str,
        label: str | None,
        score: Floats,
        part_of: Scoring | None = None,
    ) -> None:
        self.judged, self.model, self.label, self.score = judged, model, label, score
        self._whole = part_of
        self.scale = judged.models[model].scale
        self.scored: Bools = ~np.isnan(score)
        self.order = np.argsort(-score)[: self.scored.sum()]  # NaN sorts last
        cohort = judged.cohort
        self.sample = Sample.in_order(
            self.order, judged.truth(label), score, cohort.weights, cohort.patients, judged.folds
        )
        self.cuts, self.depth = judged.cuts(model, label), cache(self._depth)
        # A model's own labels are made to agree with each other, so a few differ from its cut's.
        self.called: Bools | None = None
        if judged.is_multilabel and not judged.given[model]:
            self.called = judged.calls(model)[:, judged.labels.index(label)]

    def within(self, rows: Bools) -> Scoring:
        if np.array_equal(rows, self.scored):
            return self
        return self._on(rows, part_of=self)

    def _on(self, rows: Bools, part_of: Scoring | None = None) -> Scoring:
        score = np.where(rows, self.score, np.nan)
        return Scoring(self.judged, self.model, self.label, score, part_of)

    @cached_property
    def _gaps(self) -> list[Bools]:
        """The rows by which other published figures exceed these."""
        wider = (rows for rows in self.judged.row_sets if rows[self.scored].all())
        return [gap for rows in wider if (gap := rows & ~self.scored).any()]

    @cached_property
    def _rests(self) -> list[Scoring]:
        """The rows left out of this part, whose flags follow from its own and a wider one's."""
        if not (whole := self._whole):
            return []
        rests = distinct(gap & whole.scored for gap in self._gaps)
        return [whole._on(rows) for rows in rests if rows.any()]

    @cached_property
    def _levels(self) -> int:
        """How many values the score has, on all of the model's rows."""
        return self._whole._levels if self._whole else len(self.sample.tie_ends())

    @cached_property
    def steps(self) -> list[float]:
        """The explorer's thresholds. Only a model on all the rows that it scored has any."""
        if self not in self.judged.scorings or not self.can_step:
            return []
        alike = (
            self.judged.risk_steps(self.label)
            if self.scale == "risk"
            else round_steps([self.sample])
        )
        return sorted({*alike, *self.cuts})

    @property
    def can_step(self) -> bool:
        return not (self.judged.is_multilabel or self.sample.lacking or self._hides_all)

    @cached_property
    def curve_cuts(self) -> Floats:
        return curve_cuts(self.sample)

    def _depth(self, cut: float) -> int:
        """How many rows the cut flags."""
        if self.called is not None:
            return int(self.called[self.order].sum())
        return int(self.sample.flagged(np.array([cut]))[0])

    def withholds(self, group: Group | None, key: Key = ("", None)) -> bool:
        hides_calls = self.judged.label_shield.hides_calls(self.model, group, key[1])
        return hides_calls or self.veils(group, key)

    def veils(self, group: Group | None, key: Key) -> bool:
        """Whether the figure is withheld whatever the other labels show."""
        if self._hides_all or self.veil.covers(group):
            return True
        metric, cut = key
        shows_flags = cut is not None or self._levels <= MOST_LEVELS_SOLVABLE
        if shows_flags and any(rest.veils(group, key) for rest in self._rests):
            return True
        depths = self.ladder.levels.get(self, []) if cut is None else [self.depth(cut)]
        return any(self.ladder.veil.covers(group, metric, depth) for depth in depths)

    @cached_property
    def veil(self) -> Veil:
        """What is withheld whatever the threshold."""
        gaps = [np.flatnonzero(gap) for gap in self._gaps]
        return self.judged.shield_of(self.label).veil(self.order, self.sample.score, gaps)

    @property
    def is_solvable(self) -> bool:
        """Whether exact overall figures would give away the counts at each value of the score."""
        if self._levels > MOST_DISTINCT_SCORES:
            return False
        shield = self.judged.shield_of(self.label)
        # Comparisons on shared rows bring those that they leave out within reach too.
        left_out = (self.order[~rows[self.order]] for rows in self.judged.row_sets)
        return any(shield.leaves_few_unknowns(r, self.score[r]) for r in (self.order, *left_out))

    @cached_property
    def ladder(self) -> Ladder:
        return self.judged.ladders.get(self) or Ladder([self])

    @cached_property
    def _hides_all(self) -> bool:
        return self.judged.hides_label(self.label) or self.veil.covers(None)

    @cached_property
    def overall(self) -> Measures:
        return self._measure(self.sample, self.scored)

    def measure(self, group: Group) -> Measures:
        rows = group.holds(group.grouping.codes)
        return self._measure(self.sample.where(rows[self.order]), rows & self.scored)

    def counterpart(self, key: Key, other: Scoring) -> Key | None:
        """What `other` sets against this metric: the same threshold, or each one's only one."""
        metric, cut = key
        if cut is None or (cut in other.cuts and self.scale == other.scale):
            return key
        # Net benefit weighs errors by the threshold, so two thresholds give two currencies.
        if len(self.cuts) == len(other.cuts) == 1 and metric != "net_benefit":
            return metric, other.cuts[0]
        return None

    def columns(self, measures: Measures, cut: float | None = None) -> Row:
        """What every row about this scoring says."""
        return {
            "model": self.model,
            "label": self.label,
            "threshold": None if cut is None else sign(self.scale) * cut + 0.0,
            "n": measures.n,
            "events": measures.events,
        }

    def _measure(self, sample: Sample, rows: Bools) -> Measures:
        judged, flags = self.judged, None
        if self.called is not None:
            flagged = np.where(self.called, self.cuts[0], -1.0)
            order = np.flatnonzero(rows)[np.argsort(-flagged[rows], kind="stable")]
            cohort, truth = judged.cohort, judged.truth(self.label)
            flags = Sample.in_order(order, truth, flagged, cohort.weights, cohort.patients)
        measures = self.measure_sample(sample, flags)
        source = self.ranking_source
        if source is None or source is self:
            return measures
        ranked = source.measure_sample(source.sample.where(rows[source.order]))
        return replace(measures, metrics=measures.metrics | ranked.only(("auroc", "auprc")).metrics)

    @property
    def is_pooled(self) -> bool:
        """Whether this is a fixed score under cross-validation, and so comparable between folds."""
        judged = self.judged
        is_fixed = judged.models[self.model].is_fixed
        return is_fixed and judged.folds is not None and not judged.is_site_cross_validation

    @cached_property
    def ranking_source(self) -> Scoring | None:
        """The model whose discrimination this one reports, since both rank every fold alike.

        A fixed score comes first. A fitted model serves only where folds are too small for
        `fold_ranks`, since the average precision then depends on each fold's scale.
        """
        if self.is_pooled:
            return self
        if self._whole:
            source = self._whole.ranking_source
            return source and source.within(self.scored)
        scorings = self.judged.scorings
        if self.judged.folds is None or self not in scorings or not len(self.sample):
            return None
        candidates = [other for other in scorings if other.is_pooled]
        if self.sample.fold_ranks is None:
            candidates += scorings[: scorings.index(self)]
        ranks = self.compute_fold_ranks()
        matches = (
            other
            for other in candidates
            if other.label == self.label
            and np.array_equal(other.compute_fold_ranks(), ranks, equal_nan=True)
        )
        return next(matches, None)

    def compute_fold_ranks(self) -> Floats:
        """Return each evaluation row's rank within its fold, from -1 up to 0; NaN if unscored."""
        ranks = np.full(len(self.score), np.nan)
        ranks[self.order] = -self.sample.compute_fold_flag_rates()
        return ranks

    def compute_influence(self, *, is_pooled: bool) -> Floats:
        """Return each patient's influence on the AUROC, over all pairs or those within folds."""
        if is_pooled and self.ranking_source:
            return patient_influence(replace(self.ranking_source.sample, folds=None))
        return patient_influence(self.sample)

    def measure_sample(self, sample: Sample, flags: Sample | None = None) -> Measures:
        """Measure `sample` by this model's scale and thresholds, and the study's design."""
        judged = self.judged
        is_risk = self.scale == "risk"
        measures = measure(
            replace(sample, folds=None) if self.is_pooled else sample,
            self.cuts,
            judged.resampler,
            is_risk=is_risk,
            is_label=judged.is_multilabel,
            flags=flags,
        )
        if self.is_pooled:
            return add_within_fold_discrimination(measures, sample, judged.resampler)
        if judged.is_site_cross_validation:
            return summarize_sites(measures, sample, judged.resampler, is_risk=is_risk)
        return measures


@dataclass(frozen=True)
class Panel:
    """Models on the same rows. They are its `own` if no scored row was left out to make it."""

    scorings: Sequence[Scoring]
    is_own: bool

    def measure(self, group: Group) -> list[Measures]:
        # Two at a time: one's compiled loops fill the cores while the other runs Python.
        crowded = len(self.scorings[0].score) > _MOST_ROWS_SIDE_BY_SIDE
        with ThreadPoolExecutor(1 if crowded else 2) as pool:
            return list(pool.map(lambda scoring: scoring.measure(group), self.scorings))

    def pairs(self) -> Iterator[tuple[int, int]]:
        return combinations(range(len(self.scorings)), 2)
