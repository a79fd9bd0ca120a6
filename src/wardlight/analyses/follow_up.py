"""Sensitivity analysis for rows whose observation period ends before their horizon.

Such a period either marks loss to follow-up, or merely ends with the patient's last record. Until
`data.censoring` says which, the main results count those rows' outcomes as recorded. This analysis
repeats the outcome rate and calibration with those rows censored.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from wardlight.analyses.families import withdraw_verdicts
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.verdicts import IDEAL, with_verdict
from wardlight.base.arrays import Bools, Floats
from wardlight.stats.censoring import CENSORING_WEIGHT
from wardlight.stats.contrasts import gap
from wardlight.stats.estimate import Estimate
from wardlight.stats.measures import Measures, measure
from wardlight.stats.sample import Sample
from wardlight.stats.small_cells import is_small

UNCENSORED = "censoring: false"
CENSORED = "censoring: true"
DEPENDS_ON_CENSORING = "the verdict depends on data.censoring, which is not set"


def analyze_follow_up(judged: Judged) -> Iterator[Row]:
    """Yield the count of rows with incomplete follow-up, and the estimates under each setting."""
    if (weights := _get_censoring_weights(judged)) is None:
        return
    incomplete_count = int((judged.whole.measures[CENSORING_WEIGHT] == 0).sum())
    yield {
        "analysis": "flow",
        "metric": "incomplete_follow_up",
        "estimate": float(incomplete_count),
        "n": incomplete_count,
        "note": "an exact count",
    }
    cohort = judged.cohort
    truth = judged.truth(None)
    everyone = np.ones(len(cohort), bool)
    columns = {"n": len(cohort), "events": int(truth.sum()), "analysis": "follow_up"}
    for stratum, row_weights in (UNCENSORED, cohort.weights), (CENSORED, weights):
        sample = Sample.ranked(truth, np.zeros(len(cohort)), row_weights, cohort.patients)
        measures = measure(sample.where(sample.weight > 0), [], judged.resampler, is_risk=False)
        is_suppressed = judged.hides_label(None) or _is_below_min_cell(judged, weights, everyone)
        rate = measures.metrics["outcome_rate", None]
        yield row("outcome_rate", rate, stratum=stratum, withheld=is_suppressed, **columns)
    for scoring in judged.scorings:
        if scoring.scale != "risk":
            continue
        censored = _measure_censored(scoring, weights)
        is_suppressed = _is_below_min_cell(judged, weights, scoring.scored)
        for stratum, measures in (UNCENSORED, scoring.overall), (CENSORED, censored):
            for metric in IDEAL:
                yield row(
                    metric,
                    measures.metrics[metric, None],
                    analysis="follow_up",
                    stratum=stratum,
                    withheld=is_suppressed or scoring.withholds(None, (metric, None)),
                    **scoring.columns(scoring.overall),
                )


def gate_calibration_verdicts(results: pl.DataFrame, judged: Judged) -> pl.DataFrame:
    """Make each calibration verdict inconclusive unless censoring would give the same one."""
    if (weights := _get_censoring_weights(judged)) is None:
        return results
    scorings = {scoring.model: scoring for scoring in judged.scorings}
    groups = {
        (grouping.attribute, group.name): group
        for grouping in judged.groupings
        for group in judged.groups(grouping)
    }

    @cache
    def estimate_calibration(model: str, attribute: str | None, name: str) -> dict[str, Estimate]:
        group = None if attribute is None else groups[attribute, name]
        is_member = True if group is None else group.holds(group.grouping.codes)
        metrics = _measure_censored(scorings[model], weights * is_member).metrics
        return {metric: metrics[metric, None] for metric in IDEAL}

    def is_confirmed(result: Row) -> bool:
        metric = result["metric"]
        ideal = IDEAL[metric]
        key = result["model"], result["attribute"]
        estimate = estimate_calibration(*key, result["group"])[metric]
        if result["reference"] is not None:
            reference = estimate_calibration(*key, result["reference"])[metric]
            estimate = gap(estimate, reference, overlap=judged.has_repeats)
            ideal = 0.0
        verdict = with_verdict(row(metric, estimate), estimate, judged.settings.margins, ideal)
        is_same_side = (estimate.value > ideal) == (result["estimate"] > ideal)
        return bool(
            verdict["verdict"] == result["verdict"]
            and (is_same_side or result["verdict"] == "within")
        )

    decided = results.with_row_index().filter(
        pl.col("analysis").is_in(["performance", "subgroup"]),
        pl.col("metric").is_in(list(IDEAL)),
        pl.col("verdict").is_in(["within", "beyond"]),
    )
    indices = [result["index"] for result in decided.to_dicts() if not is_confirmed(result)]
    return withdraw_verdicts(results, pl.int_range(pl.len()).is_in(indices), DEPENDS_ON_CENSORING)


def _get_censoring_weights(judged: Judged) -> Floats | None:
    weights = judged.cohort.measures.get_column(CENSORING_WEIGHT, default=None)
    return None if weights is None else weights.to_numpy()


def _measure_censored(scoring: Scoring, weights: Floats) -> Measures:
    """Measure the model with `weights`, without the rows whose weight is 0."""
    sample = replace(scoring.sample, weight=weights[scoring.order] / weights.max(initial=1.0))
    return scoring.measure_sample(sample.where(sample.weight > 0))


def _is_below_min_cell(judged: Judged, weights: Floats, rows: Bools) -> bool:
    """Whether the two estimates would differ by what under `min_cell` of `rows` contribute."""
    cells = np.bincount((2 * (weights == 0) + judged.truth(None))[rows])
    return bool(is_small(cells, judged.settings.min_cell))
