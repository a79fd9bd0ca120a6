import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import wardlight
from tests.models.wards import CLASSES, noted
from tests.serve.clients import serving

TABLE = noted(400).with_columns(
    points=(pl.col("risk") * -20).round() + 25, percent=(pl.col("risk") * 100).round(1)
)
INPUTS = ["age", "lactate", "unit"]


def saved(folder, task, models, table=TABLE):
    study = {
        "data": {"path": table, "missing": ["?", "lactate=-1"]},
        "task": {"patient": "patient", "text": "note", "inputs": INPUTS} | task,
        "split": {"kind": "random"},
        "models": models,
        "audit": {"resamples": 50},
    }
    for name, model in wardlight.run(study).models.items():
        model.save(folder / name)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """A folder of saved models, each named for what it is."""
    folder = tmp_path_factory.mktemp("models")
    binary = {
        "boosted": {"kind": "boosted"},
        "logistic": {"kind": "logistic", "recalibrate": "isotonic"},
        "notes": {"kind": "tfidf", "recall": 0.8},
        "both": {"kind": "tfidf", "inputs": ["age", "unit"]},
        "mean": {"kind": "ensemble", "of": ["logistic", "notes"]},
        "percent": {"kind": "column", "column": "percent", "percent": True},
        "points": {"kind": "column", "column": "points", "lower_is_riskier": True},
    }
    saved(folder, {"outcome": "event"}, binary)
    saved(folder, {"outcome": "destination", "classes": CLASSES}, {"classes": {"kind": "tfidf"}})
    saved(folder, {"outcome": "destination", "label_separator": "|"}, {"labels": {"kind": "tfidf"}})
    return folder


@pytest.fixture(scope="session")
def record_models(hospital, tmp_path_factory):
    folder = tmp_path_factory.mktemp("record-models")
    study = {
        "data": {"format": "omop", "path": hospital},
        "task": {"name": "notes-readmission", "preset": "standard"},
        "split": {"kind": "random"},
        "models": {"notes": {"kind": "tfidf"}, "history": {"kind": "logistic"}},
        "audit": {"resamples": 50},
    }
    for name, model in wardlight.run(study).models.items():
        model.save(folder / name)
    return folder


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.sqlite"


@pytest.fixture
def reader(models, log):
    """A service that reads discharge summaries, by FHIR and MLLP."""
    with serving(models / "notes", log, mllp=0, note_type="discharge") as running:
        yield running


@pytest.fixture
def elsewhere():
    """A web server that keeps what it is sent, and answers with its `statuses` and then 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            server.requests.append((self.path, self.headers, body))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("location", "/moved")
            self.end_headers()

        do_GET = do_HEAD = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def score_of(models):
    """What `wardlight predict` says of a text."""
    model = wardlight.load_model(models / "notes")
    return lambda text: pytest.approx(model.predict(pl.DataFrame({"note": [text]}))["score"][0])


def rows_of(table):
    return json.loads(table.write_json())
