import numpy as np
import polars as pl

import wardlight

VENDOR = {"vendor": {"kind": "column", "column": "risk"}}


def make_scores(row_count=400, seed=0):
    """Return one row per patient, with a calibrated `risk`."""
    rng = np.random.default_rng(seed)
    risk = (1 / (1 + np.exp(1 - rng.normal(size=row_count)))).round(3)
    return pl.DataFrame({"risk": risk, "died": (rng.random(row_count) < risk).astype(int)})


def build_cohort(data, models=VENDOR, sections=None, **task):
    study = {"data": data, "task": {"outcome": "died"} | task, "models": models}
    return wardlight.build_cohort(study | (sections or {}))


def count_exclusions(cohort):
    return {exclusion.reason: exclusion.rows for exclusion in cohort.exclusions}
