"""Coverage of the summaries over held-out sites, and of their prediction intervals."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, logit, ndtri

from wardlight.stats.measures import measure, summarize_sites
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample

SITE_SIZES = {
    "3 of 1,000": [1000] * 3,
    "10 of 500": [500] * 10,
    "30 of 100": [100] * 30,
    "20 of 15 to 1,000": np.geomspace(15, 1000, 20).astype(int),
    "60 of 25": [25] * 60,
}
BASE_LOGIT = -1.8
PREDICTOR_SD = 1.3
PREDICTOR_GRID = PREDICTOR_SD * ndtri((np.arange(2000) + 0.5) / 2000)


def draw_site_parameters(rng, site_count):
    """Return each site's shift in log odds, and its calibration slope."""
    return rng.normal(0, 0.3, site_count), rng.normal(1, 0.1, site_count)


def compute_true_values(shifts, slopes):
    """Return each site's metrics, by numerical integration over the predictor."""
    risks = expit(BASE_LOGIT + shifts[:, None] + slopes[:, None] * PREDICTOR_GRID)
    non_events_below = np.cumsum(1 - risks, axis=1) - (1 - risks) / 2
    return {
        "auroc": (risks * non_events_below).sum(1) / (risks.sum(1) * (1 - risks).sum(1)),
        "oe_ratio": risks.mean(1) / expit(BASE_LOGIT + PREDICTOR_GRID).mean(),
        "calibration_slope": slopes,
    }


def estimate_summaries(site_sizes, rng, resampler):
    sites = np.repeat(np.arange(len(site_sizes)), site_sizes)
    shifts, slopes = draw_site_parameters(rng, len(site_sizes))
    predictor = rng.normal(0, PREDICTOR_SD, len(sites))
    truth = rng.random(len(sites)) < expit(BASE_LOGIT + shifts[sites] + slopes[sites] * predictor)
    sample = Sample.ranked(truth, expit(BASE_LOGIT + predictor), folds=sites)
    measures = measure(sample, (), resampler)
    return summarize_sites(measures, sample, resampler, is_risk=True).metrics


def simulate_site_coverage(site_sizes, runs, resamples=128):
    """Return the coverage of the mean over sites, and the share of new sites in the prediction."""
    rng = np.random.default_rng(0)
    population = compute_true_values(*draw_site_parameters(rng, 4000))
    means = {
        "auroc": expit(logit(population["auroc"]).mean()),
        "oe_ratio": np.exp(np.log(population["oe_ratio"]).mean()),
        "calibration_slope": 1.0,
    }
    covered = defaultdict(list)
    for run in range(runs):
        summaries = estimate_summaries(site_sizes, rng, Resampler(resamples, run))
        for name, mean in means.items():
            lower, upper = summaries[name, None].interval
            covered[name].append(lower <= mean <= upper)
            lower, upper = summaries[name, None].prediction
            if not np.isnan(lower):
                is_inside = (lower <= population[name]) & (population[name] <= upper)
                covered[f"{name} at a new site"].append(is_inside.mean())
    names = [*means, *(f"{name} at a new site" for name in means)]
    return {name: np.mean(covered[name] or np.nan) for name in names}
