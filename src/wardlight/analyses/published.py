"""Procedures that overstate significance. They run only on request, to reproduce a paper.

Brown et al. treat 30 resamples as if they were 30 studies. The DREAM Challenge sets each group's
resamples against each other's, with no correction for how many pairs there are.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from wardlight.analyses.curves import calibration_grid, steps
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.subgroups import MOST_GROUPS_PAIRED
from wardlight.base.arrays import Floats, Singles
from wardlight.stats.contrasts import resamples_won, win_ratio
from wardlight.stats.estimate import Estimate, wald
from wardlight.stats.resampling import Resampler

REPLICATES = 30
CAVEAT = "as published: resamples are treated as independent data, which overstates significance"
_BETTER = {"auroc": "greater", "brier": "less"}


def as_published(judged: Judged) -> Iterator[Row]:
    if not judged.settings.as_published:
        return
    from scipy.stats import ttest_ind  # slow to import, and seldom needed

    for label in judged.labels:
        scorings = [s for s in judged.scorings if s.label == label and not s.sample.lacking]
        for scoring in scorings:
            yield from _averaged_curves(scoring)
            yield from _bayes_factors(scoring)
        for metric, better in _BETTER.items():
            draws = {s: s.overall.metrics[metric, None].draws[:REPLICATES] for s in scorings}
            usable = {s: d for s, d in draws.items() if np.ptp(d) > 0}
            for scoring, own in usable.items():
                yield _row(metric, _mean(own), scoring)
                for other in (other for other in usable if other is not scoring):
                    welch = ttest_ind(own, usable[other], equal_var=False, alternative=better)
                    lead = float(own.mean() - usable[other].mean())
                    estimate = Estimate(lead, method="one-sided Welch test", note=CAVEAT)
                    yield _row(metric, estimate, scoring, other) | {
                        "versus": other.model,
                        "p_value": float(welch.pvalue),
                    }
            if test := anova([scoring.overall.metrics[metric, None] for scoring in usable]):
                yield _row(f"{metric}_anova", test[0], *usable) | {
                    "model": None,
                    "p_value": test[1],
                }


def anova(estimates: Sequence[Estimate]) -> tuple[Estimate, float] | None:
    """The statistic and its p-value, if there are two estimates that resampling moves."""
    from scipy.stats import f_oneway

    draws = [each.draws[:REPLICATES] for each in estimates if np.ptp(each.draws[:REPLICATES]) > 0]
    if len(draws) < 2:
        return None
    test = f_oneway(*draws)
    return Estimate(float(test.statistic), method="one-way ANOVA", note=CAVEAT), float(test.pvalue)


def _averaged_curves(scoring: Scoring) -> Iterator[Row]:
    cuts, shown = steps(scoring)
    resampler = Resampler(REPLICATES, scoring.judged.resampler.seed)
    everything = np.array([np.inf, *cuts[shown], -np.inf])
    wasted, found = resampler.ranking(scoring.sample, everything).cells[:, :2].transpose(1, 2, 0)
    grid = np.arange(21) / 20
    heights = np.array(
        [
            np.interp(grid, x / x[-1], y / y[-1])
            for x, y in zip(wasted, found, strict=True)
            if x[-1] and y[-1]
        ]
    )
    for x, draws in zip(grid.tolist(), heights.T, strict=False):
        yield _row("averaged_roc_curve", _mean(draws), scoring) | {"x": x}
    if curve := scoring.overall.calibration_curve:
        risks = calibration_grid(curve.risks)
        for x, point in zip(risks.tolist(), curve.at(risks), strict=True):
            estimate = _mean(point.draws[:REPLICATES])
            yield _row("averaged_calibration_curve", estimate, scoring) | {"x": x}


def _bayes_factors(scoring: Scoring) -> Iterator[Row]:
    note = "as published: uncorrected, so equal groups often give ratios over 10"
    for grouping in scoring.judged.groupings:
        if len(grouping.groups) > MOST_GROUPS_PAIRED:
            continue
        areas = {group: scoring.measure(group).metrics["auroc", None] for group in grouping.groups}
        for pair in combinations(areas, 2):
            won, total = resamples_won(*(areas[group] for group in pair))
            if total:
                ratio = Estimate(win_ratio(won, total), method="resamples won to lost", note=note)
                yield _row("bayes_factor", ratio, scoring) | {
                    "attribute": grouping.attribute,
                    "group": pair[0].name,
                    "reference": pair[1].name,
                    "withheld": any(map(scoring.withholds, (None, *pair))),
                }


def _mean(draws: Floats | Singles) -> Estimate:
    mean, se = float(draws.mean()), float(draws.std(ddof=1)) / math.sqrt(len(draws))
    limits = wald(mean, se, len(draws) - 1)
    return Estimate(mean, se, limits, f"mean of {REPLICATES} resamples", note=CAVEAT)


def _row(metric: str, estimate: Estimate, *scorings: Scoring) -> Row:
    withheld = any(scoring.withholds(None) for scoring in scorings)
    columns = scorings[0].columns(scorings[0].overall)
    return row(metric, estimate, analysis="as_published", withheld=withheld, **columns)
