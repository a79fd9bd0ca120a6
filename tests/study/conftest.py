import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def stays():
    """600 stays of 300 patients, with a calibrated `risk`."""
    rng = np.random.default_rng(0)
    marker = rng.normal(size=600)
    risk = 1 / (1 + np.exp(1 - 1.5 * marker))
    return pl.DataFrame(
        {
            "mrn": [f"MRN{77_000 + row // 2}" for row in range(600)],
            "sex": np.repeat(rng.choice(["F", "M"], 300), 2),
            "age": np.repeat(rng.integers(20, 90, 300), 2),
            "ward": rng.integers(1, 4, 600),
            "marker": marker,
            "risk": risk.round(4),
            "died": (rng.random(600) < risk).astype(int),
        }
    )


@pytest.fixture
def study(stays):
    """A study of `stays` as a mapping, with further keys for its task."""

    def study(data=None, task=None, **sections):
        return {
            "data": stays if data is None else data,
            "task": {"outcome": "died", "patient": "mrn"} | (task or {}),
            "audit": {"resamples": 50},
        } | sections

    return study
