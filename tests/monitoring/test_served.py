"""The log of a model of several classes."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import wardlight
from tests.audits import one
from tests.monitoring.feeds import day, discharges
from tests.serve.clients import serving

pytestmark = pytest.mark.usefixtures("no_figures")


def test_the_served_class_is_judged_against_its_own_baseline(tmp_path):
    fate = pl.when("back").then(pl.lit("back")).when(pl.col("temperature") > 37)
    rows = discharges(np.random.default_rng(0), 1600).select(
        "mrn", "at", "risk", "sex", fate=fate.then(pl.lit("home")).otherwise(pl.lit("care"))
    )
    early, late = (rows.filter((pl.col("at") < day(365)) == side) for side in (True, False))
    task = {"outcome": "fate", "classes": ["back", "home", "care"], "patient": "mrn", "time": "at"}
    study = {"task": task, "models": {"m": {"kind": "logistic"}}, "audit": {"resamples": 64}}
    trained = wardlight.run(study | {"data": early}, out=tmp_path / "run")
    sent = late.select("risk", "sex", patient="mrn", time=pl.col("at").dt.to_string("%FT%T"))
    log = tmp_path / "log"
    with serving(tmp_path / "run/private/models/m", log, label="back", rate=1e5) as service:
        service.predict(*sent.rows(named=True))
        area = roc_auc_score(late["fate"] == "back", service.logged["score"])
    labels = {"outcomes": late, "on": "patient=mrn", "outcome": "fate", "event": "back"}
    labels["non_event"] = ["home", "care"]
    for outcomes in labels, {"outcomes": study | {"data": late}}:
        results = wardlight.monitor(
            log, **outcomes, horizon="30 days", as_of=day(800), resamples=64, min_cell=0
        ).results
        assert one(results, analysis="performance", metric="auroc")["estimate"] == pytest.approx(
            area
        )
        assert one(results, analysis="baseline", metric="auroc")["estimate"] == pytest.approx(
            one(trained.results, analysis="performance", metric="auroc", label="back")["estimate"]
        )
