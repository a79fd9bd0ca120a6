"""How often 95% intervals hold the population's value."""

import gc
from collections import defaultdict

import numpy as np

from tests import reference
from wardlight.stats.contrasts import gap, odds_gaps, paired
from wardlight.stats.discrimination import delong, patient_influence
from wardlight.stats.measures import measure
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample

GAPS = ("auroc", "calibration_intercept", "calibration_slope", "sensitivity", "ppv", "net_benefit")
DIFFERENCES = ("auroc", "auprc", "brier", "sensitivity", "net_benefit")


def population_values(world, rng, rows):
    """From other libraries on a huge sample. Groups are drawn alike, so their gaps are zero."""
    study = world.draw(rng, rows // world.visits)
    score = world.overconfident(study)
    first, second = (
        reference.metrics(study.truth, each, world.threshold, study.weight)
        for each in (score, world.noisy(study, rng))
    )
    return {
        **first,
        "ici": np.average(np.abs(score - study.risk), weights=study.weight),
        **{f"gap in {name}": 0.0 for name in (*GAPS, "equalised_odds")},
        **{f"difference in {name}": first[name] - second[name] for name in DIFFERENCES},
    }


def estimates(world, rng, resampler):
    study = world.draw(rng)

    def sample(score):
        return Sample.ranked(study.truth, score, study.weight, study.patients)

    def measured(sample):
        metrics = measure(sample, [world.threshold], resampler).metrics
        return {name: estimate for (name, _), estimate in metrics.items()}

    samples = sample(world.overconfident(study)), sample(world.noisy(study, rng))
    first, second = map(measured, samples)
    differences = {name: paired(first[name], second[name]) for name in DIFFERENCES}
    if not samples[0].lacking:
        differences["auroc"] = delong(differences["auroc"], *map(patient_influence, samples))

    in_group = rng.random(len(study.truth)) < 0.5  # by row, so that a patient may be in both
    group, rest = measured(samples[0].where(in_group)), measured(samples[0].where(~in_group))
    overlap = world.visits > 1
    gaps = {name: gap(group[name], rest[name], overlap=overlap) for name in (*GAPS, "specificity")}
    gaps["equalised_odds"] = odds_gaps(gaps["sensitivity"], gaps["specificity"], overlap=overlap)[0]
    return {
        **first,
        **{f"gap in {name}": estimate for name, estimate in gaps.items()},
        **{f"difference in {name}": estimate for name, estimate in differences.items()},
    }


def coverage(world, runs, resamples=2000, population=6_000_000, seed=0):
    """The share covered, among the runs that gave an interval."""
    rng = np.random.default_rng(seed)
    values = population_values(world, rng, population)
    gc.collect()  # statsmodels leaves the population's fits in reference cycles
    covered = defaultdict(list)
    for run in range(runs):
        found = estimates(world, rng, Resampler(resamples, run))
        for name, value in values.items():
            lower, upper = found[name].interval
            if not np.isnan(lower):
                covered[name].append(lower <= value <= upper)
    return {name: np.mean(covered[name]) for name in values}
