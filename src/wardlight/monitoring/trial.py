"""The prospective rows, and the baseline that they are set against."""

import math
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from wardlight.analyses import AuditSettings
from wardlight.analyses.judged import Judged
from wardlight.analyses.settings import Alerts
from wardlight.analyses.thresholds import given_thresholds
from wardlight.base.arrays import Bools, Ints
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort, Predictions
from wardlight.monitoring.baseline import Baseline
from wardlight.monitoring.charts import FEWEST_PATIENTS
from wardlight.monitoring.comparisons import against_study, within_feed
from wardlight.monitoring.drift import Comparison
from wardlight.monitoring.periods import Periods, named
from wardlight.monitoring.scored import SPLIT, Scored
from wardlight.monitoring.settings import midnight
from wardlight.study.auditing import thresholds_of
from wardlight.study.loading import as_option, validated

_IN_BASELINE = "kept as the baseline"
_TOO_FEW_YET = "the latest period is still open, and too small to show"


@dataclass(frozen=True, eq=False)
class Trial:
    scored: Scored
    baseline: Baseline | None
    cohort: Cohort  # empty until a prediction has matured
    predictions: Predictions

    @classmethod
    def of(cls, scored: Scored) -> Self:
        watch, why, baseline = scored.feed.watch, scored.rows["why"], None
        if watch.baseline is not None:
            baseline = Baseline.read(Path(watch.baseline), scored.predictions, scored.feed.label)
        elif watch.since:
            is_early = scored.rows["time"] < midnight(watch.since)
            if is_early.all() or not is_early.any():
                side = "on or after" if is_early.all() else "before"
                raise InputError(f"No score was made {side} {watch.since}. Give another --since.")
            earlier, predictions = scored.cohort(_also(why, ~is_early, SPLIT))
            if len(earlier):
                what = f"the scores made before {watch.since}"
                baseline = Baseline(earlier, predictions, what, AuditSettings())
            why = _also(why, is_early, _IN_BASELINE)
        if baseline:
            why = _also(why, _too_few_yet(scored, baseline, why.is_null()), _TOO_FEW_YET)
        return cls(scored, baseline, *scored.cohort(why, (_IN_BASELINE, _TOO_FEW_YET)))

    @cached_property
    def given(self) -> dict[str, tuple[float, ...]]:
        watch = self.scored.feed.watch
        content = {"thresholds": thresholds_of(watch.threshold, list(watch.score))}
        settings = validated(AuditSettings, content, as_option)
        return given_thresholds(settings, self.predictions.models)

    @cached_property
    def chosen(self) -> dict[str, tuple[float, ...]]:
        """The baseline's thresholds, for the models that were given none."""
        if self.baseline is None or all(self.given.values()):
            return {}
        usual = self.baseline.thresholds(self.scored.feed.watch.min_cell)
        return {name: usual[name] for name, own in self.given.items() if not own}

    @cached_property
    def audit(self) -> AuditSettings:
        """Groups are as in the study of the outcomes, if there is one."""
        watch, study = self.scored.feed.watch, self.scored.outcomes.audit
        bands = study.bands | self.scored.feed.bands
        return AuditSettings(
            **study.model_dump(include={"intersections", "against_rest", "reference", "margins"}),
            by=tuple(self.cohort.attributes.columns),
            bands={name: bands[name] for name in self.cohort.attributes.columns if name in bands},
            thresholds=self.given | self.chosen,
            alerts=Alerts(event_time=watch.event_time, snooze=watch.snooze),
            resamples=watch.resamples,
            min_cell=watch.min_cell,
        )

    @cached_property
    def now(self) -> Judged | None:
        return self.by_period() if len(self.cohort) else None

    @cached_property
    def before(self) -> Judged | None:
        return (
            self.baseline.judged(self._plain, self.scored.feed.watch.seed)
            if self.baseline
            else None
        )

    @property
    def today(self) -> datetime:
        """Up to when the scores are complete, which may be later than the outcomes are."""
        last = self.scored.rows.select(pl.col("time").max()).item()
        return self.scored.feed.watch.end or max(
            self.scored.outcomes.end, min(last, datetime.now())
        )

    def by_period(self) -> Judged:
        """The judged rows without their groups."""
        plain = replace(self.cohort, attributes=pl.DataFrame())
        return Judged(plain, self.predictions, self._plain, self.scored.feed.watch.seed)

    def periods(self, judged: Judged) -> Periods:
        """Without a baseline nothing is tested, so no period need stay as it was."""
        times, patients, truth = (
            judged.cohort.rows["time"],
            judged.cohort.patients,
            judged.truth(None),
        )
        periods = _periods(self.scored, self.baseline, times, patients, truth)
        if self.baseline or not _is_too_small(self.scored, periods, patients, truth):
            return periods
        return periods.without_open(
            named(times.sort().tail(1), self.scored.feed.watch.period).item()
        )

    def comparisons(self) -> list[Comparison]:
        if since := self.scored.feed.watch.since:
            return within_feed(self.scored, midnight(since), self.today)
        if self.baseline and self.before:
            return against_study(self.scored, self.baseline, self.before, self.today)
        return []

    @property
    def _plain(self) -> AuditSettings:
        kept = self.audit.model_dump(include={"thresholds", "resamples", "min_cell"})
        return AuditSettings(**kept)


def _periods(
    scored: Scored, baseline: Baseline | None, times: pl.Series, patients: Ints, truth: Bools
) -> Periods:
    watch, outcomes = scored.feed.watch, scored.outcomes
    fewest = max(FEWEST_PATIENTS, watch.min_cell)
    return Periods.of(
        times,
        patients,
        [truth, ~truth],
        unit=watch.period,
        until=outcomes.end - outcomes.horizon,
        fewest=fewest,
        most_rows=2 * fewest * baseline.rows_for_an_event if baseline else math.inf,
    )


def _too_few_yet(scored: Scored, baseline: Baseline, is_judged: pl.Series) -> pl.Series:
    found, rows = np.zeros(len(is_judged), bool), np.flatnonzero(is_judged)
    if len(rows):
        truth, patients = scored.rows["truth"][rows].to_numpy(), scored.patients[rows]
        periods = _periods(scored, baseline, scored.rows["time"][rows], patients, truth)
        if _is_too_small(scored, periods, patients, truth):
            found[rows[periods.codes == len(periods.closed)]] = True
    return pl.Series(found)


def _is_too_small(scored: Scored, periods: Periods, patients: Ints, truth: Bools) -> bool:
    """Whether the total less the closed periods would give a small count."""
    is_open = periods.codes == len(periods.closed)
    sizes = [len(np.unique(patients[is_open & side])) for side in (truth, ~truth)]
    return bool(periods.closed) and any(sizes) and min(sizes) < scored.feed.watch.min_cell


def _also(why: pl.Series, where: pl.Series, reason: str) -> pl.Series:
    return why.fill_null(pl.select(pl.when(where).then(pl.lit(reason))).to_series())
