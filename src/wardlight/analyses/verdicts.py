"""Verdicts against a margin: within, beyond or inconclusive."""

import math

import polars as pl

from wardlight.analyses.results import Row
from wardlight.analyses.settings import Margins
from wardlight.stats.estimate import Estimate
from wardlight.stats.sample import Sample

IDEAL = {"oe_ratio": 1.0, "calibration_intercept": 0.0, "calibration_slope": 1.0}
WORKING = {"p_beyond": pl.Float64()}


def margin_of(metric: str, margins: Margins) -> float:
    alike = {"benefit_slope": "calibration_slope"}
    margin: float = getattr(margins, alike.get(metric, metric), margins.rate)
    return margin


def with_verdict(result: Row, estimate: Estimate, margins: Margins, ideal: float = 0.0) -> Row:
    """Add the verdict of the row's own interval. `adjust_tests` may later withdraw a `beyond`."""
    margin = margin_of(result["metric"], margins)
    verdict, p_beyond = "inconclusive", None
    if estimate.testable:
        lower, upper = result["lower"] - ideal, result["upper"] - ideal
        p_beyond = 1.0
        if -margin <= lower and upper <= margin:
            verdict = "within"
        elif lower > margin or upper < -margin:
            verdict, p_beyond = "beyond", estimate.p_value(ideal + math.copysign(margin, lower))
    return result | {"margin": margin, "verdict": verdict, "p_beyond": p_beyond}


def withdraw_events_only_verdict(result: Row, scored_rows: Sample) -> Row:
    """Give no calibration verdict if `scored_rows` are all events, and so selected by outcome."""
    if (
        result["metric"] not in IDEAL
        or not scored_rows.class_sizes[1]
        or scored_rows.class_sizes[0]
    ):
        return result
    return result | {"verdict": "inconclusive", "p_beyond": None, "note": scored_rows.lacking}
