"""Does one model do better than another, on the rows that both scored?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.thresholds import sign
from wardlight.cohort.bands import plain
from wardlight.stats.contrasts import (
    align_folds,
    auroc_lead,
    paired,
    percentile_p_value,
    resamples_won,
    win_ratio,
)
from wardlight.stats.estimate import Estimate
from wardlight.stats.measures import Key

_NOT_COMPARED = ("outcome_rate", "case_mix_auroc")


def comparison(judged: Judged) -> Iterator[Row]:
    for panel in judged.panels():
        if len(panel.scorings) < 2:
            continue
        compute_influence = cache(Scoring.compute_influence)
        for i, j in panel.pairs():
            first, second = panel.scorings[i], panel.scorings[j]
            for key, a in first.overall.metrics.items():
                metric, theirs = key[0], first.counterpart(key, second)
                if theirs is None or metric in _NOT_COMPARED:
                    continue
                b = second.overall.metrics[theirs]
                difference = between_models(a, b, second, key, theirs)
                columns = first.columns(first.overall, key[1]) | {
                    "analysis": "comparison",
                    "versus": second.model,
                    "withheld": first.withholds(None, key) or second.withholds(None, theirs),
                }
                if metric == "auroc" and math.isfinite(difference.se):
                    if not a.strata:  # resampling patients leaves out the variation between sites
                        yield from wins(*align_folds(a, b), columns)
                    is_pooled = bool(a.within_folds and b.within_folds)
                    influences = (
                        compute_influence(s, is_pooled=is_pooled) for s in (first, second)
                    )
                    difference = auroc_lead(a, b, *influences)
                yield tested(metric, difference, **columns)


def between_models(a: Estimate, b: Estimate, versus: Scoring, key: Key, theirs: Key) -> Estimate:
    difference = paired(a, b)
    if theirs[1] is None or theirs == key or not difference.defined:
        return difference
    threshold = plain(sign(versus.scale) * theirs[1])
    return replace(difference, note=f"the other model is at its own threshold, {threshold}")


def wins(first: Estimate, second: Estimate, columns: Row) -> Iterator[Row]:
    """The share of resamples won, and the DREAM Challenge's "Bayes factor", which is its odds."""
    won, total = resamples_won(first, second)
    lost = total - won
    if not total:
        return
    share = Estimate(won / total, method="paired bootstrap of AUROC; a tie counts half")
    p_value = percentile_p_value(won, total, min(first.df, second.df))
    yield row(
        "resamples_won",
        replace(share, note="a share of resamples; no interval"),
        p_value=p_value if first.testable and second.testable else None,
        **columns,
    )
    note = "the ratio of resamples won to lost, not a true Bayes factor; no interval"
    if not (won and lost):
        note = f"a bound, since every resample was {'won' if won else 'lost'}; {note}"
    yield row("bayes_factor", replace(share, value=win_ratio(won, total), note=note), **columns)
