"""Rows by period reveal no small count, and their limits do not depend on other models."""

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.monitoring.feeds import LABELLED, day, discharges

pytestmark = pytest.mark.usefixtures("no_figures")

OPTIONS = {**LABELLED, "as_of": day(800), "period": "quarter"}
ROWS = discharges(np.random.default_rng(0), 4000, base=-1).select("mrn", "at", "risk", "back")


@pytest.mark.parametrize("min_cell", [0, 11])
def test_period_auroc_of_a_score_with_few_values_is_rounded(min_cell):
    rows = ROWS.with_columns(risk=np.digitize(ROWS["risk"], [0.08, 0.2, 0.4, 0.6]) + 1)
    results = wardlight.monitor(rows, **OPTIONS, points="risk", min_cell=min_cell).results
    aurocs = results.filter(analysis="over_time", metric="auroc")["estimate"].drop_nulls()
    assert len(aurocs) == 8
    assert (aurocs == aurocs.round(3)).all() == bool(min_cell)


def test_suppressed_period_cannot_be_derived_from_a_group_of_periods():
    """The first quarters have 3 and 9 flagged events, so their sum is not small."""
    is_first_quarter = pl.col("at").dt.quarter() == 1
    is_flagged_event = is_first_quarter & pl.col("back") & (pl.col("risk") >= 0.4)
    year = pl.col("at").dt.year()
    limit = pl.when(year == 2021).then(3).otherwise(9)
    is_lowered = is_flagged_event & (is_flagged_event.cum_sum().over(year) > limit)
    rows = ROWS.with_columns(risk=pl.when(is_lowered).then(0.39).otherwise("risk"), year=year)
    results = wardlight.monitor(rows, **OPTIONS, threshold=0.4, by="year").results
    sensitivities = results.filter(pl.col("reference").is_null(), metric="sensitivity").drop_nulls(
        "estimate"
    )
    assert "2021" in sensitivities["group"]
    periods = sensitivities.filter(analysis="over_time")["stratum"]
    assert periods.str.starts_with("2021").sum() < 3


def test_control_limits_do_not_depend_on_other_models():
    rows = ROWS.with_columns(other=pl.col("risk") ** 2)

    def get_limits(*scores):
        options = OPTIONS | {"score": scores, "since": day(365)}
        results = wardlight.monitor(rows, **options).results
        return results.filter(analysis="control", model="risk")["estimate"].to_list()

    assert get_limits("risk", "other") == get_limits("risk") != []
