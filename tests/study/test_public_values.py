import numpy as np
import polars as pl
import pytest

import wardlight
from tests.study.factories import build_cohort, make_scores

pytestmark = pytest.mark.usefixtures("no_figures")

ROW = pl.int_range(pl.len())


def test_only_values_that_min_cell_patients_share_are_public(tmp_path):
    source = ["Zed's cottage"] * 12 + ["hospice"] * 20 + ["withheld"] * 20 + ["home"] * 348
    table = make_scores().with_columns(
        mrn=pl.when(ROW < 12).then(0).otherwise(ROW) + 86_420_000,
        source=pl.Series(source),
        remark=pl.when(ROW == 60).then(pl.lit("ask Zed")),
    )
    wardlight.audit(
        table,
        outcome="died",
        score="risk",
        patient="mrn",
        exclude={"source": ["hospice", "Zed's cottage", "Zed's boat"]},
        missing=["withheld", "ask Zed", "unable to reach Zed", "mrn=86420077", "?"],
        resamples=50,
        out=tmp_path,
    )
    public_files = [path for path in tmp_path.rglob("*.*") if path.parent.name != "private"]
    assert not [path for path in public_files if "Zed" in path.read_text()]
    manifest = (tmp_path / "manifest.json").read_text()
    assert "86420077" not in manifest
    assert all(value in manifest for value in ("'hospice'", '"withheld"', '"?"'))


def test_rare_outcome_values_are_not_public(tmp_path):
    status = make_scores()["died"].replace_strict({1: "Dead", 0: "Alive"}).to_list()
    status[-2:] = ["Drowned at Zed Lake", "Sailed to Zed Island"]
    wardlight.audit(
        make_scores().with_columns(died=pl.Series(status)),
        outcome="died",
        event=["Dead", "Drowned at Zed Lake"],
        non_event="Sailed to Zed Island",
        score="risk",
        resamples=50,
        out=tmp_path,
    )
    public_files = [path for path in tmp_path.rglob("*.*") if path.parent.name != "private"]
    assert not [path for path in public_files if "Zed" in path.read_text()]
    assert '"Dead"' in (tmp_path / "manifest.json").read_text()


def test_sole_event_value_of_one_patient_is_not_public():
    status = ["Drowned at Zed Lake", *np.resize(["Alive", "Transferred"], 399)]
    table = make_scores().with_columns(died=pl.Series(status))
    cohort = build_cohort(table, event=status[0], non_event=["Alive", "Transferred"])
    assert cohort.outcome.event == ("(suppressed)",)
