"""The one analysis set: the held-out rows, their groups, and each model's scores on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations, permutations

import numpy as np
import polars as pl

from wardlight.analyses.groups import Group, Grouping, audited_groupings
from wardlight.analyses.inputs import input_groupings
from wardlight.analyses.label_shield import LabelShield
from wardlight.analyses.ladder import Ladder, ladders
from wardlight.analyses.scoring import Panel, Scoring, distinct
from wardlight.analyses.settings import AuditSettings
from wardlight.analyses.shield import Shield, is_small_subset
from wardlight.analyses.thresholds import (
    flagging_share,
    given_thresholds,
    round_steps,
    rounded_rate,
    sign,
)
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.cohort import Cohort, Predictions
from wardlight.cohort.calls import USUAL_CUT
from wardlight.cohort.predictions import NOT_SAMPLED, VALIDATION
from wardlight.stats.resampling import Resampler


@dataclass(eq=False)
class Series:
    """One model under each condition of an experiment."""

    rows: Bools  # of the whole cohort, those that it scored under them all
    variants: dict[str, str]  # by stratum
    absent: dict[str, str]  # why it scored nothing in the other strata


class Judged:
    """A label of `None` stands for a binary outcome."""

    def __init__(
        self, whole: Cohort, predictions: Predictions, settings: AuditSettings, seed: int
    ) -> None:
        self.whole, self.predictions, self.settings = whole, predictions, settings
        self.models = predictions.models
        self.resampler = Resampler(settings.resamples, seed)
        self.given = given_thresholds(settings, self.models)

        held_out = predictions.variant(None).filter(pl.col("split") != VALIDATION)
        splits = held_out.select("split").unique().collect().to_series()
        self.sites = splits.sort().to_list() if len(splits) > 1 else []
        self.is_held_out = self._among(held_out) | (not self.models)
        all_sites = "cv" if self.is_held_out.all() else "test"
        self.split: str = all_sites if self.sites else next(iter(splits), "all")
        self.is_judged = self._without_strays(held_out)
        self.cohort = whole if self.is_judged.all() else whole.take(np.flatnonzero(self.is_judged))
        binary = whole.outcome.kind == "binary"
        self.labels: list[str | None] = [None] if binary else [*whole.labels]
        self.is_multilabel = whole.outcome.kind == "multilabel"
        # Labels of which nearly every row has one add up to the rows, as classes do.
        odd = (self.cohort.truth.sum_horizontal() != 1).sum() if self.is_multilabel else 0
        self.is_exclusive = odd < min(settings.min_cell, len(self.cohort) / 2) or not odd
        self.calls, self.risk_steps = cache(self._calls), cache(self._risk_steps)
        self.label_shield = LabelShield(self)
        self._shields: dict[str | None, Shield] = {}

    @cached_property
    def groupings(self) -> list[Grouping]:
        return audited_groupings(self.cohort, self.settings)

    @cached_property
    def inputs(self) -> list[Grouping]:
        return input_groupings(self.cohort, self.models, self.settings.min_cell)

    @cached_property
    def series(self) -> dict[tuple[str, str], Series]:
        """By experiment and model."""
        table, found = self.predictions.table.lazy(), dict[tuple[str, str], Series]()
        held_out = table.filter(pl.col("split") != VALIDATION)
        pairs = table.select("variant", "model").drop_nulls().unique(maintain_order=True)
        for variant, model in pairs.collect().rows():
            experiment, stratum = variant.split(": ", 1)
            own = held_out.filter(model=model)
            if (experiment, model) not in found:
                given = own.filter(pl.col("variant").is_null(), pl.col("reason").is_null())
                found[experiment, model] = Series(self._among(given), {}, {})
            series, own = found[experiment, model], own.filter(variant=variant)
            if (scored := self._among(own.filter(pl.col("reason").is_null()))).any():
                series.variants[stratum], series.rows = variant, series.rows & scored
            else:
                reasons = own.select(pl.col("reason").unique().sort()).collect().to_series()
                series.absent[stratum] = next(r for r in reasons if r != NOT_SAMPLED)
        return found

    @cached_property
    def folds(self) -> Ints | None:
        """Each row's fold under cross-validation, which includes holding out each site in turn."""
        if self.split != "cv":
            return None
        held_out = self.predictions.variant(None).filter(pl.col("split") != VALIDATION)
        assigned = held_out.select("row", pl.col("fold").fill_null(0)).collect()
        folds = np.zeros(int(self.whole.rows["row"].to_numpy().max()) + 1, np.int16)
        folds[assigned["row"].to_numpy()] = assigned["fold"].to_numpy()
        return np.asarray(folds[self.cohort.rows["row"].to_numpy()])

    @property
    def is_site_cross_validation(self) -> bool:
        return bool(self.sites) and self.split == "cv"

    @cached_property
    def patient_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.cohort.patients)))

    @property
    def has_repeats(self) -> bool:
        return self.patient_count < len(self.cohort)

    @cached_property
    def classes(self) -> Ints:
        """Each row's one class. With several labels to a row, all rows are of one class."""
        truth = self.cohort.truth.to_numpy()
        if not self.is_exclusive:
            return np.zeros(len(truth), np.int64)
        return (truth[:, 0] if self.labels == [None] else truth.argmax(axis=1)).astype(np.int64)

    @cached_property
    def shield(self) -> Shield:
        return self._shield(np.eye(max(len(self.labels), 2), dtype=bool)[self.classes])

    def shield_of(self, label: str | None) -> Shield:
        """Labels that do not exclude each other are each a binary outcome."""
        if not self.is_exclusive and label not in self._shields:
            events = self.truth(label)
            self._shields[label] = self._shield(np.column_stack([~events, events]))
        return self._shields.get(label) or self.shield

    def hides_label(self, label: str | None) -> bool:
        place = 1 if label is None or not self.is_exclusive else self.labels.index(label)
        return bool(self.shield_of(label).hidden_classes[place])

    def groups(self, grouping: Grouping) -> list[Group]:
        """Its groups, and last the pool of any that are withheld."""
        pool = self.shield.pools.get(grouping)
        return [*grouping.groups, *([pool] if pool else [])]

    def truth(self, label: str | None) -> Bools:
        return _truth(self.cohort, label)

    def scores(
        self,
        model: str,
        label: str | None,
        cohort: Cohort | None = None,
        variant: str | None = None,
    ) -> Floats:
        """A score for each judged row, or each row of `cohort`; NaN where there is none."""
        rows = (cohort or self.cohort).rows["row"].to_numpy()
        own = (
            self.predictions.variant(variant)
            .filter(pl.col("model") == model, pl.col("label").eq_missing(label))
            .select("row", "score")
            .collect()
        )
        by_row = np.full(int(self.whole.rows["row"].to_numpy().max()) + 1, np.nan)
        by_row[own["row"].to_numpy()] = own["score"].to_numpy()
        return np.asarray(by_row[rows])

    def _calls(
        self, model: str, threshold: float | None = None, variant: str | None = None
    ) -> Bools:
        """`[row, label]`: the model's own choice of labels, or those that reach a `threshold`."""
        column, least = ("decision", 1) if threshold is None else ("score", threshold)
        return self.predictions.matrix(self.cohort, model, column, variant) >= least

    @cached_property
    def scorings(self) -> list[Scoring]:
        """Each model on all the rows that it scored, for each label."""
        return [
            Scoring(self, model, label, self.scores(model, label))
            for label in self.labels
            for model in self.models
        ]

    @cached_property
    def ladders(self) -> dict[Scoring, Ladder]:
        return ladders(self.scorings) if self.settings.min_cell > 1 else {}

    @cached_property
    def row_sets(self) -> list[Bools]:
        """Each set of judged rows that some figures are about."""
        return distinct([np.ones(len(self.cohort), bool), *(each.scored for each in self.scorings)])

    def panels(self) -> Iterator[Panel]:
        """The models that scored the same rows, then each other pair on the rows it shares."""
        for label in self.labels:
            own = [scoring for scoring in self.scorings if scoring.label == label]
            alike: dict[bytes, list[Scoring]] = {}
            for scoring in own:
                alike.setdefault(np.packbits(scoring.scored).tobytes(), []).append(scoring)
            yield from (Panel(scorings, is_own=True) for scorings in alike.values())
            for first, second in combinations(own, 2):
                if not np.array_equal(both := first.scored, second.scored):
                    both = both & second.scored
                    yield Panel([first.within(both), second.within(both)], is_own=False)

    @cached_property
    def guide(self) -> tuple[str, Cohort]:
        """The rows that may guide a choice, and what they are called."""
        validation = self.predictions.variant(None).filter(pl.col("split") == VALIDATION)
        for name, rows in ("validation", self._among(validation)), ("training", ~self.is_held_out):
            if rows.any():
                return name, self.whole.take(np.flatnonzero(rows))
        return "judged", self.cohort

    def guiding_truth(self, label: str | None) -> Bools:
        """Withheld classes share one rate, since their own would give their counts away."""
        alike = [*filter(self.hides_label, self.labels)] if self.hides_label(label) else [label]
        return np.array([_truth(self.guide[1], each) for each in alike]).any(axis=0)

    def cuts(self, model: str, label: str | None) -> list[float]:
        """A model's thresholds on its stored score."""
        scale = self.models[model].scale
        if self.given[model]:
            return [sign(scale) * threshold for threshold in self.given[model]]
        if own := self.models[model].thresholds:
            return [own[self.labels.index(label)]]
        if self.is_multilabel:
            return [USUAL_CUT]
        name, guide = self.guide
        rate = rounded_rate(self.guiding_truth(label), guide.weights, self.settings.min_cell)
        if scale == "risk":
            return [rate]
        scored = guide if name == "validation" else self.cohort
        return [flagging_share(self.scores(model, label, scored), scored.weights, rate)]

    def _risk_steps(self, label: str | None) -> list[float]:
        """Risks share their steps, so that their net benefits can be set side by side."""
        risks = [s for s in self.scorings if s.label == label and s.scale == "risk" and s.can_step]
        rounds = [step for step in round_steps([each.sample for each in risks]) if 0 < step < 1]
        return [*rounds, *(cut for each in risks for cut in each.cuts)]

    def _shield(self, classes: Bools) -> Shield:
        rows = self.groupings, classes, self.cohort.patients, self.settings.min_cell
        return Shield(
            *rows, weights=self.cohort.weights, described=self.inputs, pools=not self.is_multilabel
        )

    def _without_strays(self, held_out: pl.LazyFrame) -> Bools:
        """Set aside for all models the few rows that only some scored.

        Subtracting one model's figures from another's would show those patients' records.
        """
        scored = held_out.filter(pl.col("reason").is_null())
        kept = self.is_held_out
        truth = self.whole.truth.to_numpy()
        has_score = self._among(scored)
        min_cell = self.settings.min_cell
        masks = distinct([kept, *(self._among(scored.filter(model=m)) for m in self.models)])
        while strays := [
            rows
            for first, second in permutations(masks, 2)
            if is_small_subset(rows := kept & first & ~second, kept, has_score, truth, min_cell)
        ]:
            kept = kept & ~strays[0]
        return kept

    def _among(self, predictions: pl.LazyFrame) -> Bools:
        rows = predictions.select("row").collect().to_series().to_numpy()
        return np.isin(self.whole.rows["row"].to_numpy(), rows, kind="table")


def _truth(cohort: Cohort, label: str | None) -> Bools:
    return cohort.truth[cohort.labels[0] if label is None else label].to_numpy()
