"""Coverage of discrimination intervals when each fold's scores have their own monotone map."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit
from sklearn.metrics import average_precision_score, roc_auc_score

from wardlight.stats.contrasts import auroc_lead, paired
from wardlight.stats.discrimination import patient_influence
from wardlight.stats.measures import measure_discrimination
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample

METRICS = {"auroc": roc_auc_score, "auprc": average_precision_score}


def assign_folds(study, fold_count, rng):
    """Stratified by each patient's number of events, as in a study."""
    event_counts = np.bincount(study.patients, study.truth)
    order = np.lexsort((rng.random(len(event_counts)), event_counts))
    return (np.argsort(order) % fold_count)[study.patients]


def estimate_discrimination(world, fold_count, rng, resampler):
    study = world.draw(rng)
    folds = assign_folds(study, fold_count, rng)
    shifted = expit(logit(study.risk) + rng.normal(size=fold_count)[folds])
    samples = [
        Sample.ranked(study.truth, scores, study.weight, study.patients, folds)
        for scores in (shifted, world.noisy(study, rng))
    ]
    first, second = (
        measure_discrimination(sample, resampler.ranking(sample, np.empty(0)), resampler)
        for sample in samples
    )
    influences = map(patient_influence, samples)
    return first | {
        "difference in auroc": auroc_lead(first["auroc"], second["auroc"], *influences),
        "difference in auprc": paired(first["auprc"], second["auprc"]),
    }


def simulate_fold_coverage(world, runs, fold_count=5, resamples=256, population=2_000_000):
    rng = np.random.default_rng(0)
    study = world.draw(rng, population // world.visits)
    noisy = world.noisy(study, rng)
    expected = {}
    for name, metric in METRICS.items():
        expected[name] = metric(study.truth, study.risk, sample_weight=study.weight)
        noisy_value = metric(study.truth, noisy, sample_weight=study.weight)
        expected[f"difference in {name}"] = expected[name] - noisy_value
    covered = defaultdict(list)
    for run in range(runs):
        estimates = estimate_discrimination(world, fold_count, rng, Resampler(resamples, run))
        for name, value in expected.items():
            lower, upper = estimates[name].interval
            if not np.isnan(lower):
                covered[name].append(lower <= value <= upper)
    return {name: np.mean(covered[name]) for name in expected}
