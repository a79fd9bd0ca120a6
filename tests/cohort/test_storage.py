from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.audits import assembled, risks
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort, Importance, ModelInfo, Predictions


def test_a_cohort_and_its_predictions_come_back_whole(tmp_path):
    truth, risk = risks(np.random.default_rng(0), 20)
    cohort, predictions = assembled(
        truth, {"m": risk}, {"^sex.*$": ["f", "m"] * 10}, {"row": risk}, patient=["007", "8"] * 10
    )
    cohort = cohort.exclude(np.arange(20) < 3, "too young")
    info = ModelInfo("boosted", inputs=("row",), importance=(Importance("row", 0.2, 0.01),))
    predictions = replace(predictions, models={"m": info})
    cohort.write(tmp_path / "c[1].parquet")
    predictions.write(tmp_path / "p.parquet")

    stored = Cohort.read(tmp_path / "c[1].parquet")
    for part in "rows", "truth", "attributes", "inputs":
        assert_frame_equal(getattr(stored, part), getattr(cohort, part))
    assert (stored.outcome, stored.exclusions) == (cohort.outcome, cohort.exclusions)
    assert Predictions.read(tmp_path / "p.parquet").models == {"m": info}


def test_a_file_of_another_format_is_refused(tmp_path):
    pl.DataFrame({"row": [0]}).write_parquet(tmp_path / "other.parquet")
    with pytest.raises(InputError, match="not in format 1"):
        Cohort.read(tmp_path / "other.parquet")
