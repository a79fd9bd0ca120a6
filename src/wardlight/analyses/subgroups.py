"""For whom does each model work, and is one model more even than another?"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from wardlight.analyses.comparison import between_models
from wardlight.analyses.curves import calibration_curve
from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.judged import Judged
from wardlight.analyses.performance import measured
from wardlight.analyses.results import Row, tested
from wardlight.analyses.scoring import Panel, Scoring
from wardlight.analyses.verdicts import IDEAL, with_verdict, withdraw_events_only_verdict
from wardlight.base.progress import track
from wardlight.stats.contrasts import gap, odds_gaps
from wardlight.stats.estimate import Estimate
from wardlight.stats.measures import Key, Measures

GAPS = (
    *("auroc", "oe_ratio", "calibration_intercept", "calibration_slope"),
    *("sensitivity", "specificity", "ppv", "npv", "flag_rate", "net_benefit", "f1"),
)
PAIRWISE = ("auroc", "calibration_intercept", "sensitivity")
MOST_GROUPS_PAIRED = 12
_NEED_A_RISK = (*IDEAL, "net_benefit")


def subgroups(judged: Judged) -> Iterator[Row]:
    for panel in judged.panels():
        for grouping in judged.groupings:
            yield from _Attribute(judged, panel, grouping).rows()


class _Attribute:
    """Works through one attribute a group at a time, so that few resamples are held at once."""

    def __init__(self, judged: Judged, panel: Panel, grouping: Grouping) -> None:
        self.judged, self.panel, self.grouping = judged, panel, grouping
        self.reference = grouping.groups[grouping.reference]
        patients = judged.cohort.patients
        one_group_of = np.zeros(patients.max() + 1, np.int64)
        one_group_of[patients] = grouping.codes
        self.overlap = bool((one_group_of[patients] != grouping.codes).any())

    def rows(self) -> Iterator[Row]:
        scorings, groups = self.panel.scorings, self.judged.groups(self.grouping)
        baselines = self.panel.measure(self.reference)
        largest = self._largest(groups)
        kept: dict[Group, list[Measures]] = {}
        for group in track(groups, f"Auditing {self.grouping.attribute}"):
            measures = baselines if group == self.reference else self.panel.measure(group)
            if self.panel.is_own:
                for scoring, own in zip(scorings, measures, strict=True):
                    yield from self._levels(scoring, own, group)
            if self.grouping.reference in group.codes:
                continue
            gaps = [self._gaps(*both) for both in zip(measures, baselines, strict=True)]
            yield from self._between_models(group, measures[0], gaps)
            if self.panel.is_own:
                for scoring, own, own_gaps in zip(scorings, measures, gaps, strict=True):
                    yield from self._from_reference(scoring, group, own, own_gaps)
                if group in largest:
                    kept[group] = [each.only(PAIRWISE) for each in measures]
        for first, second in combinations(kept, 2):
            if not set(first.codes) & set(second.codes):
                for scoring, a, b in zip(scorings, kept[first], kept[second], strict=True):
                    yield from self._between_groups(scoring, (first, second), a, b)

    def _largest(self, groups: list[Group]) -> list[Group]:
        sizes = np.bincount(self.grouping.codes)
        by_size = sorted(groups, key=lambda group: -sizes[list(group.codes)].sum())
        return by_size[:MOST_GROUPS_PAIRED]

    def _levels(self, scoring: Scoring, measures: Measures, group: Group) -> Iterator[Row]:
        where = {"attribute": self.grouping.attribute, "group": group.name}
        yield from measured(scoring, measures, group, analysis="subgroup", **where)
        yield from calibration_curve(scoring, measures, group, **where)

    def _gaps(self, group: Measures, reference: Measures) -> dict[Key, Estimate]:
        gaps = {
            key: gap(estimate, reference.metrics[key], overlap=self.overlap)
            for key, estimate in group.metrics.items()
            if key[0] in GAPS
        }
        for cut in [cut for metric, cut in gaps if metric == "sensitivity"]:
            rates = gaps["sensitivity", cut], gaps["specificity", cut]
            both = odds_gaps(*rates, overlap=self.judged.has_repeats)
            gaps["equalised_odds", cut], gaps["average_absolute_odds", cut] = both
        return gaps

    def _from_reference(
        self, scoring: Scoring, group: Group, measures: Measures, gaps: dict[Key, Estimate]
    ) -> Iterator[Row]:
        for key, difference in gaps.items():
            columns = self._columns(scoring, (group, self.reference), measures, key)
            result = tested(key[0], difference, analysis="subgroup", **columns)
            if scoring.scale == "risk" or key[0] not in _NEED_A_RISK:
                result = with_verdict(result, difference, self.judged.settings.margins)
                result = withdraw_events_only_verdict(result, scoring.sample)
            yield result

    def _between_groups(
        self, scoring: Scoring, groups: tuple[Group, Group], first: Measures, second: Measures
    ) -> Iterator[Row]:
        for key, estimate in first.metrics.items():
            difference = gap(estimate, second.metrics[key], overlap=self.overlap)
            columns = self._columns(scoring, groups, first, key)
            yield tested(key[0], difference, analysis="subgroup_pairs", **columns)

    def _between_models(
        self, group: Group, measures: Measures, gaps: list[dict[Key, Estimate]]
    ) -> Iterator[Row]:
        groups = group, self.reference
        for i, j in self.panel.pairs():
            first, second = self.panel.scorings[i], self.panel.scorings[j]
            for key, own in gaps[i].items():
                if theirs := first.counterpart(key, second):
                    columns = self._columns(first, groups, measures, key)
                    columns["withheld"] |= any(second.withholds(each, theirs) for each in groups)
                    difference = between_models(own, gaps[j][theirs], second, key, theirs)
                    columns |= {"analysis": "comparison", "versus": second.model}
                    yield tested(key[0], difference, **columns)

    def _columns(
        self, scoring: Scoring, groups: tuple[Group, Group], measures: Measures, key: Key
    ) -> Row:
        return scoring.columns(measures, key[1]) | {
            "attribute": self.grouping.attribute,
            "group": groups[0].name,
            "reference": groups[1].name,
            "withheld": any(scoring.withholds(group, key) for group in groups),
        }
