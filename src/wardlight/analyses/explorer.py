"""What would each group see at other thresholds? The report's explorer steps through these."""

from collections.abc import Iterator

import numpy as np

from wardlight.analyses.groups import Group
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.thresholds import sign
from wardlight.base.progress import track
from wardlight.stats.decisions import FN, RATES, TP, confusions

WEIGHTED = "weighted, so it gives no count of rows"


def explorer(judged: Judged) -> Iterator[Row]:
    groups = [group for grouping in judged.groupings for group in judged.groups(grouping)]
    is_weighted = judged.cohort.rows["weight"].n_unique() > 1
    for scoring in track(judged.scorings, "Stepping through thresholds"):
        if scoring.steps:
            for group in None, *groups:
                yield from _steps(scoring, group, is_weighted=is_weighted)


def _steps(scoring: Scoring, group: Group | None, *, is_weighted: bool) -> Iterator[Row]:
    sample, where = scoring.sample, {}
    if group:
        sample = sample.where(group.holds(group.grouping.codes)[scoring.order])
        where = {"attribute": group.grouping.attribute, "group": group.name}
    if not len(sample):
        return
    counts = {"n": len(sample), "events": int(sample.truth.sum())}
    for step, table in zip(scoring.steps, confusions(sample, np.array(scoring.steps)), strict=True):
        figures = {
            "flag_rate_step": table.rate(*RATES["flag_rate"]),
            "miss_rate_step": table.rate(FN, TP + FN, "no events"),
        }
        if scoring.scale == "risk":
            figures["net_benefit_step"] = table.net_benefit(step)
        threshold = sign(scoring.scale) * step + 0.0
        columns: Row = {"model": scoring.model, "label": scoring.label, **where, **counts}
        columns |= {"threshold": threshold, "withheld": scoring.withholds(group, ("", step))}
        for metric, estimate in figures.items():
            result = row(metric, estimate, analysis="explorer", x=threshold, **columns)
            yield result | {"note": WEIGHTED} if is_weighted and estimate.defined else result
