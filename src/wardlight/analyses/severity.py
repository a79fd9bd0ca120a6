"""Do groups fare differently at the same severity? A crude gap can hide that, or reverse it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wardlight.analyses.groups import MISSING, Group, Grouping, intersection, levels
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.shield import Shield
from wardlight.base.arrays import Bools, Floats
from wardlight.cohort.cohort import SEVERITY, STAY, TREATED
from wardlight.stats.calibration import calibration
from wardlight.stats.contrasts import difference
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, undefined
from wardlight.stats.influence import mean
from wardlight.stats.small_cells import is_mean_dominated
from wardlight.stats.standardising import standardised_gap

CRUDE, STANDARDISED = "crude", "standardised"
TREATMENT_RATE, LENGTH_OF_STAY = "treatment rate", "length of stay"


@dataclass(frozen=True, eq=False)
class _Outcome:
    name: str | None  # None for the study's own
    label: str | None
    values: Floats  # NaN where unknown

    @property
    def is_rate(self) -> bool:
        return self.name != LENGTH_OF_STAY


def severity(judged: Judged) -> Iterator[Row]:
    measures, settings = judged.cohort.measures, judged.settings
    if SEVERITY not in measures.columns:
        return
    bands = Grouping.of(
        SEVERITY, *levels(measures[SEVERITY], settings.bands.get(str(settings.severity)))
    )
    outcomes = [
        _Outcome(None, label, judged.truth(label).astype(np.float64)) for label in judged.labels
    ]
    outcomes += [
        _Outcome(name, None, measures[column].to_numpy())
        for column, name in ((TREATED, TREATMENT_RATE), (STAY, LENGTH_OF_STAY))
        if column in measures.columns
    ]
    for grouping in judged.groupings:
        if grouping.attribute != settings.severity:
            for outcome in outcomes:
                yield from _Comparison(judged, grouping, bands, outcome).rows()


class _Comparison:
    """One outcome across the groups of one attribute."""

    def __init__(
        self, judged: Judged, grouping: Grouping, bands: Grouping, outcome: _Outcome
    ) -> None:
        self.judged, self.grouping, self.bands, self.outcome = judged, grouping, bands, outcome
        self.reference = grouping.groups[grouping.reference]
        self.cells = intersection([grouping, bands], None, most=np.inf)
        known = ~np.isnan(outcome.values)
        is_event = (outcome.values == 1) & outcome.is_rate
        classes = np.column_stack([known & ~is_event, is_event, ~known])
        everything = [grouping, bands, self.cells]
        cohort = judged.cohort
        self.shield = Shield(
            everything, classes, cohort.patients, judged.settings.min_cell, weights=cohort.weights
        )
        self.severity = judged.cohort.measures[SEVERITY].to_numpy()
        self.known = known

    def rows(self) -> Iterator[Row]:
        for group in self.grouping.groups:
            if self.outcome.name is None:
                yield from self._calibration(group)
            if group != self.reference:
                yield from self._gaps(group)

    def _gaps(self, group: Group) -> Iterator[Row]:
        pair = group, self.reference
        first, second = map(self._rows, pair)
        is_veiled = any(map(self.judged.shield.hides_outcomes, pair))
        hidden = is_veiled or any(map(self.shield.hides_outcomes, pair))
        hidden |= self._is_dominated(first | second)
        rated = ~np.isnan(self.severity)
        yield self._gap(group, CRUDE, self._crude(first, second), hidden)
        yield self._gap(
            group, STANDARDISED, self._standardised(first & rated, second & rated), hidden
        )
        for band in self.bands.groups:
            if band.name != MISSING:
                within = band.holds(self.bands.codes)
                gap = self._crude(first & within, second & within)
                cells = filter(None, (self._cell(each, band) for each in pair))
                # A withheld group would be the sum of its bands.
                withheld = is_veiled or any(map(self.shield.hides_outcomes, cells))
                withheld |= self._is_dominated((first | second) & within)
                yield self._gap(group, band.name, gap, withheld)

    def _is_dominated(self, rows: Bools) -> bool:
        """Whether a mean length of stay over `rows` would reveal one patient's."""
        if self.outcome.is_rate or self.judged.settings.min_cell <= 1:
            return False
        cohort = self.judged.cohort
        return is_mean_dominated(self.outcome.values, cohort.weights * rows, cohort.patients)

    def _gap(self, group: Group, stratum: str, gap: Estimate, withheld: bool) -> Row:
        metric = "risk_difference" if self.outcome.is_rate else "mean_difference"
        where = self._where(group) | {"reference": self.reference.name, "stratum": stratum}
        # Only the standardised gap is tested, so that the bands do not dilute it.
        return (tested if stratum == STANDARDISED else row)(metric, gap, withheld=withheld, **where)

    def _crude(self, first: Bools, second: Bools) -> Estimate:
        cohort, values = self.judged.cohort, self.outcome.values
        if not (first.any() and second.any()):
            return undefined("no rows")
        if self.outcome.is_rate:
            rates = (
                share(values[r] == 1, cohort.weights[r], cohort.patients[r])
                for r in (first, second)
            )
            return difference(*rates)
        one, other = (
            mean(values, cohort.weights * rows, cohort.patients) for rows in (first, second)
        )
        return (one - other).estimate()

    def _standardised(self, first: Bools, second: Bools) -> Estimate:
        if not (first.any() and second.any()):
            return undefined("no rows")
        cohort, severity = self.judged.cohort, np.nan_to_num(self.severity)
        weights = cohort.weights * first, cohort.weights * second
        gap = standardised_gap(self.outcome.values, severity, *weights, cohort.patients)
        return gap.estimate() if gap else undefined("not estimable: the severities hardly overlap")

    def _calibration(self, group: Group) -> Iterator[Row]:
        for scoring in self.judged.scorings:
            if scoring.scale != "risk" or scoring.label != self.outcome.label:
                continue
            veil = self.shield.veil(scoring.order, scoring.sample.score)
            for band in self.bands.groups:
                if not (cell := self._cell(group, band)):
                    continue
                if len(sample := scoring.sample.where(cell.holds(self.cells.codes)[scoring.order])):
                    metrics, _ = calibration(sample, self.judged.resampler)
                    withheld = veil.covers(cell) or scoring.withholds(group)
                    where = self._where(group) | {"model": scoring.model, "stratum": band.name}
                    for metric in ("oe_ratio", "calibration_intercept", "calibration_slope"):
                        yield row(metric, metrics[metric], withheld=withheld, **where)

    def _rows(self, group: Group) -> Bools:
        return group.holds(self.grouping.codes) & self.known

    def _cell(self, group: Group, band: Group) -> Group | None:
        both = group.holds(self.grouping.codes) & band.holds(self.bands.codes)
        return Group(self.cells, (int(self.cells.codes[both.argmax()]),)) if both.any() else None

    def _where(self, group: Group) -> Row:
        return {
            "analysis": "severity",
            "attribute": self.grouping.attribute,
            "group": group.name,
            "outcome": self.outcome.name,
            "label": self.outcome.label,
        }
