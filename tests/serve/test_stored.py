"""A log that an earlier release wrote, with what that release read from it, and its model."""

import subprocess
import sys
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

from tests.audits import one
from tests.serve.clients import ILL, WELL, document, mdm, serving, updated
from wardlight.serve.log import read_log

# As a machine that has only the core.
MONITOR = """
import sys
absent = "fastapi fhir hl7 httpx2 jwt orjson prometheus_client starlette uvicorn torch"
class ImportBlocker:
    def find_spec(name, path, target=None):
        if name in absent.split():
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, ImportBlocker)
import wardlight
options = dict(outcome="event", on="patient", horizon="30 days", as_of="2026-06-30")
found = wardlight.monitor("log.sqlite", outcomes="outcomes.csv", resamples=64, **options)
found.exact_results.write_parquet("results.parquet")
"""


@pytest.fixture(params=sorted(Path(__file__).parent.glob("log-*.tar.xz")), ids=lambda p: p.name)
def stored(request, tmp_path):
    with tarfile.open(request.param) as packed:
        packed.extractall(tmp_path, filter="data")
    return tmp_path


def test_serve_carries_on_with_it(stored):
    before = pl.read_parquet(stored / "predictions.parquet")
    assert_frame_equal(
        read_log(stored / "log.sqlite").inputs, pl.read_parquet(stored / "inputs.parquet")
    )
    with serving(stored / "notes", stored / "log.sqlite", mllp=0) as running:
        row = {"patient": "k1", "note": WELL, "time": "2026-03-01T09:00:00"}
        assert running.predict(row, **{"Idempotency-Key": "k"}).json()["ids"] == [64]
        amended = running.fhir(document("d1", ILL, docStatus="amended", meta=updated(9)))
        assert (amended.status_code, len(running.card("p1"))) == (200, 1)
        assert_frame_equal(running.logged[before.columns], before)
        running.hl7(mdm("d4", ILL, "p3", "e3", event="T06", parent="d3"))
        assert running.states[-2:] == [(WELL, "superseded"), (f"{WELL}\n\n{ILL}", "current")]
        assert running.service.served.version == before["version"][-1]


def test_monitor_judges_it_without_the_serve_extra(stored):
    subprocess.run([sys.executable, "-c", MONITOR], cwd=stored, check=True)
    logged = pl.read_parquet(stored / "predictions.parquet")
    rows = logged.filter(version=logged["version"][-1], state="current").join(
        pl.read_csv(stored / "outcomes.csv", schema_overrides={"patient": pl.String}), "patient"
    )
    area = one(pl.read_parquet(stored / "results.parquet"), analysis="performance", metric="auroc")
    assert area["n"] == len(rows)
    assert area["estimate"] == pytest.approx(roc_auc_score(rows["event"], rows["score"]))
