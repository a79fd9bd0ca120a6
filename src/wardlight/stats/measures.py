"""Every binary metric of one sample, from two passes of the resampler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from wardlight.stats import calibration, decisions, label_sets
from wardlight.stats.discrimination import (
    case_mix_auroc,
    discrimination,
    estimate_auroc,
    estimate_average_precision,
)
from wardlight.stats.estimate import Estimate, undefined
from wardlight.stats.resampling import Ranking, Resampler
from wardlight.stats.sample import Sample
from wardlight.stats.scales import get_scale
from wardlight.stats.sites import split_sites, summarize_strata
from wardlight.stats.smoothing import CalibrationCurve

Key = tuple[str, float | None]  # a metric, and its threshold if it has one

NOT_A_RISK = undefined("not applicable: the score is not a probability")
_RISK_METRICS = (*calibration.METRICS, "case_mix_auroc")
_SITE_METRICS = (
    "auroc",
    "auprc",
    "brier",
    "scaled_brier",
    "oe_ratio",
    "calibration_intercept",
    "calibration_slope",
)


@dataclass(frozen=True)
class Measures:
    n: int
    events: int
    metrics: dict[Key, Estimate]
    calibration_curve: CalibrationCurve | None = None

    def only(self, names: Sequence[str]) -> Measures:
        kept = {key: estimate for key, estimate in self.metrics.items() if key[0] in names}
        return Measures(self.n, self.events, kept)


def measure(
    sample: Sample,
    thresholds: Sequence[float],
    resampler: Resampler,
    *,
    is_risk: bool = True,
    is_label: bool = False,
    flags: Sample | None = None,
) -> Measures:
    """`flags` are the same rows under the score that thresholds apply to, if that is another."""
    rates = (*decisions.RATES, "net_benefit", *label_sets.RATES * is_label)
    if not len(sample):
        keys: list[Key] = [(name, None) for name in ("outcome_rate", "auroc", "auprc")]
        keys += [(name, None) for name in _RISK_METRICS]
        keys += [(name, t) for t in thresholds for name in rates]
        return Measures(0, 0, dict.fromkeys(keys, undefined(sample.lacking)))

    cuts = np.array([np.inf, *thresholds])
    ranking = resampler.ranking(sample, cuts)
    cells = ranking.cells if flags is None else resampler.ranking(flags, cuts).cells
    nobody_flagged, *tables = decisions.confusions(flags or sample, cuts, cells)
    overall = {"outcome_rate": nobody_flagged.outcome_rate()}
    overall |= measure_discrimination(sample, ranking, resampler)
    curve = None
    if is_risk:
        calibrated, curve = calibration.calibration(sample, resampler)
        overall |= calibrated | {"case_mix_auroc": case_mix_auroc(sample)}
    else:
        overall |= dict.fromkeys(_RISK_METRICS, NOT_A_RISK)

    metrics: dict[Key, Estimate] = {(name, None): value for name, value in overall.items()}
    for threshold, table in zip(thresholds, tables, strict=True):
        metrics |= {(name, threshold): rate for name, rate in table.rates().items()}
        metrics["net_benefit", threshold] = table.net_benefit(threshold) if is_risk else NOT_A_RISK
        if is_label:
            own = metrics["ppv", threshold], metrics["sensitivity", threshold], table.f1()
            metrics |= {(name, threshold): x for name, x in zip(label_sets.RATES, own, strict=True)}
    return Measures(len(sample), int(sample.truth.sum()), metrics, curve)


def measure_discrimination(
    sample: Sample, ranking: Ranking, resampler: Resampler
) -> dict[str, Estimate]:
    """Return the AUROC over within-fold pairs, and the average precision of the merged folds."""
    if len(sample.fold_indices) == 1:
        return discrimination(sample, ranking)
    merged = sample.merge_folds()
    return {
        "auroc": estimate_auroc(sample, ranking),
        "auprc": estimate_average_precision(merged, resampler.ranking(merged, np.empty(0))),
    }


def add_within_fold_discrimination(
    measures: Measures, sample: Sample, resampler: Resampler
) -> Measures:
    """Set `within_folds` on the AUROC and average precision of `measures`, from `sample`."""
    if sample.lacking:
        return measures
    metrics = dict(measures.metrics)
    ranking = resampler.ranking(sample, np.empty(0))
    for name, estimate in measure_discrimination(sample, ranking, resampler).items():
        metrics[name, None] = replace(metrics[name, None], within_folds=estimate)
    return replace(measures, metrics=metrics)


def summarize_sites(
    measures: Measures, sample: Sample, resampler: Resampler, *, is_risk: bool
) -> Measures:
    """Replace discrimination and calibration in `measures` by random-effects summaries.

    Each fold of `sample` is a site, scored by its own model. Rates at a threshold stay totals over
    all rows, so they agree with the counts and curves.
    """
    strata = split_sites(sample)
    if len(strata) < 2:
        return measures
    by_stratum = {
        sites: measure(stratum, (), resampler, is_risk=is_risk).metrics
        for sites, stratum in strata.items()
    }
    metrics = dict(measures.metrics)
    for name in _SITE_METRICS:
        estimates = {sites: results[name, None] for sites, results in by_stratum.items()}
        if summary := summarize_strata(estimates, get_scale(name)):
            metrics[name, None] = replace(summary, unstratified=metrics[name, None])
    return replace(measures, metrics=metrics)
