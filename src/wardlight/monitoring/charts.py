"""Performance period by period, against limits around the baseline's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from wardlight.analyses.groups import Grouping
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.verdicts import IDEAL
from wardlight.base.progress import track
from wardlight.monitoring.period_suppression import PeriodSuppression
from wardlight.monitoring.periods import PER_YEAR, WINDOWS, Periods
from wardlight.monitoring.settings import Period, Tolerances
from wardlight.stats.contrasts import gap
from wardlight.stats.control import Limits, charted, control_limits
from wardlight.stats.decisions import confusions, share
from wardlight.stats.estimate import Estimate, wald
from wardlight.stats.measures import Key, Measures
from wardlight.stats.sample import Sample

FALSE_ALARMS = 0.04  # the chance of any in a year, over one model's metrics at one threshold
FEWEST_PATIENTS = 20  # with the event and without it, in a period

_COMPARED = ("outcome_rate", "auroc", "auprc", "brier", "oe_ratio", "calibration_slope")
_AT_A_THRESHOLD = ("flag_rate", "sensitivity", "ppv")


def beside_baseline(now: Judged, before: Judged) -> Iterator[Row]:
    """The retrospective figures, and the change from them."""
    for ours, theirs in zip(now.scorings, before.scorings, strict=True):
        for key, then in theirs.overall.metrics.items():
            metric, cut = key
            if metric in (*_COMPARED, *_AT_A_THRESHOLD, "specificity"):
                hidden = theirs.withholds(None, key)
                columns = theirs.columns(theirs.overall, cut) | {"analysis": "baseline"}
                yield row(metric, then, withheld=hidden, **columns)
                yield row(
                    metric,
                    gap(ours.overall.metrics[key], then, overlap=False),
                    withheld=hidden or ours.withholds(None, key),
                    reference="baseline",
                    **columns | ours.columns(ours.overall, cut),
                )


def over_time(
    now: Judged,
    by_attribute: Judged,
    before: Judged | None,
    unit: Period,
    periods: Periods,
    tolerances: Tolerances,
) -> Iterator[Row]:
    """`now` takes the periods as its groups. `by_attribute` has the audited ones."""
    names = [periods.name(place, place) for place in range(periods.codes.max() + 1)]
    now.groupings = [Grouping("period", tuple(names), periods.codes)]
    suppression = PeriodSuppression(now, by_attribute)
    for place, scoring in enumerate(now.scorings):
        # Each model is its own test family, so that adding a model or threshold removes no alarm.
        sides = sum(1 + (metric in IDEAL) for metric in dict(_keys(scoring)))
        z = -float(ndtri(FALSE_ALARMS / (PER_YEAR[unit] * len(WINDOWS) * sides)))
        baseline = before.scorings[place] if before else None
        chart = _Chart(scoring, periods, baseline, z, tolerances, suppression)
        for last in track(range(len(names)), "Charting periods"):
            yield from chart.period(last)


def _keys(scoring: Scoring) -> list[Key]:
    """What has limits. Points have no calibration, so the worth of their alerts stands in."""
    if scoring.scale == "risk":
        return [("auroc", None), ("oe_ratio", None), ("calibration_slope", None)]
    return [("auroc", None), *(("ppv", cut) for cut in scoring.cuts)]


def _estimate(key: Key, sample: Sample) -> Estimate:
    metric, cut = key
    if cut is None:
        return charted(metric, sample) if len(sample) else Estimate(note=sample.lacking)
    flagged = sample.where(sample.score >= cut)
    return share(flagged.truth, flagged.weight, flagged.patients)


@dataclass
class _Chart:
    scoring: Scoring
    periods: Periods
    baseline: Scoring | None
    z: float
    tolerances: Tolerances
    suppression: PeriodSuppression

    def __post_init__(self) -> None:
        self._codes, self._keys = self.periods.codes[self.scoring.order], _keys(self.scoring)
        before = self.baseline
        self._usual: dict[Key, Estimate] = {}
        if before and min(before.sample.class_sizes) >= FEWEST_PATIENTS / 2:
            self._usual = {key: _estimate(key, before.sample) for key in self._keys}

    def period(self, last: int) -> Iterator[Row]:
        is_tested = bool(self._usual) and last < len(self.periods.closed)
        windows = self.periods.windows(last) if is_tested else {1: last}
        by_key: dict[Key, list[list[Row]]] = {key: [] for key in self._keys}
        for length, first in windows.items():
            sample = self.scoring.sample.where((self._codes >= first) & (self._codes <= last))
            for key in self._keys:
                columns = self._columns(sample, first, last, key)
                columns["group"] = f"last {length}" if length > 1 else None
                rows = self._tested(key, _estimate(key, sample), columns, is_tested)
                yield from rows
                span = {"analysis": "control", "stratum": self.periods.name(first, last)}
                by_key[key].append([each | span | {"group": None} for each in rows])
            if length == 1 and len(sample):
                yield from self._rates(sample, last)
        if is_tested and last == len(self.periods.closed) - 1:
            for found in by_key.values():  # the latest news if there is any, or the most evidence
                yield from next((rows for rows in found if rows[0].get("verdict")), found[-1])

    def _tested(self, key: Key, estimate: Estimate, columns: Row, is_tested: bool) -> list[Row]:
        metric = key[0]
        result = row(metric, estimate, **columns)
        if not is_tested or self.baseline is None:
            return [result]
        limits = self._limits(metric, estimate, self._usual[key])
        of_limits = columns | {
            "withheld": columns["withheld"] or self.baseline.withholds(None, key),
            "note": "a control limit",
        }
        return [
            result | {"verdict": "beyond" if limits.exclude(estimate.value) else None},
            *(
                {"metric": f"{metric}_{side}_limit", "estimate": limit, **of_limits}
                for side, limit in (("lower", limits.lower), ("upper", limits.upper))
                if math.isfinite(limit)
            ),
        ]

    def _limits(self, metric: str, now: Estimate, usual: Estimate) -> Limits:
        """A change for the better is no alarm."""
        tolerance = getattr(self.tolerances, metric) * (usual.value if metric == "oe_ratio" else 1)
        limits = control_limits(now, usual, self.z, tolerance)
        if metric not in IDEAL:
            return replace(limits, upper=math.nan)
        exactly = Estimate(IDEAL[metric], 0.0, wald(IDEAL[metric], 0.0, math.inf), support=math.inf)
        ideal = control_limits(now, exactly, self.z, tolerance)
        return Limits(min(limits.lower, ideal.lower), max(limits.upper, ideal.upper))

    def _rates(self, sample: Sample, last: int) -> Iterator[Row]:
        nobody, *tables = confusions(sample, np.array([np.inf, *self.scoring.cuts]))
        rates: dict[Key, Estimate] = {("outcome_rate", None): nobody.outcome_rate()}
        for cut, table in zip(self.scoring.cuts, tables, strict=True):
            rates |= {(name, cut): table.rates()[name] for name in _AT_A_THRESHOLD}
        for key in (key for key in rates if key not in self._keys):
            yield row(key[0], rates[key], **self._columns(sample, last, last, key))

    def _columns(self, sample: Sample, first: int, last: int, key: Key) -> Row:
        """A window that holds a withheld period is withheld, or subtraction would show that."""
        scoring, grouping = self.scoring, self.scoring.judged.groupings[0]
        counts = Measures(len(sample), int(sample.truth.sum()), {})
        return scoring.columns(counts, key[1]) | {
            "analysis": "over_time",
            "stratum": grouping.names[last],
            "withheld": any(
                self.suppression.is_suppressed(scoring, index, key)
                for index in range(first, last + 1)
            ),
        }
