"""Models that read reports by rule, ask a language model or run in a container."""

import shutil

import polars as pl
import pytest

import wardlight
from tests import reports, servers
from tests.sandbox.entries import BY_AGE, written
from tests.serve.clients import ILL, WELL, document, mdm, serving
from tests.serve.conftest import TABLE, rows_of, saved
from wardlight.models.llm import connection

pytestmark = pytest.mark.xdist_group("serve")


def test_labels_of_reports_equal_those_of_predict(tmp_path):
    kinds = {name: {"kind": name} for name in ("rules", "tfidf")}
    study = reports.study(reports.reports(200), kinds, audit={"resamples": 50})
    data = reports.reports(20, seed=1)
    for name, model in wardlight.run(study).models.items():
        model.save(tmp_path / name)
        expected, labels = wardlight.predict(model, data), model.card.labels
        with serving(tmp_path / name, tmp_path / f"{name}.sqlite") as running:
            answer = running.predict(*rows_of(data)).json()
            running.predict({"report": "A big heart.", "patient": "p1"})
            assert running.logged["patient"].to_list() == [*data["mrn"], "p1"]
        for label in labels:
            scores = [each[label] for each in answer["scores"]]
            assert scores == pytest.approx(expected[f"score_{label}"].to_list(), abs=1e-12)
            is_given = [label in each for each in answer["labels"]]
            assert is_given == expected[f"flagged_{label}"].to_list()


@pytest.fixture(scope="module")
def prompted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prompted")
    with servers.serving() as server:
        kinds = {"table": server.model(shots=2), "notes": server.model(text=True, inputs=[])}
        saved(folder, {"outcome": "event"}, kinds, TABLE.head(120))
        yield server, folder


@pytest.mark.parametrize("name", ["table", "notes"])
def test_a_language_model_is_asked_what_predict_asks(prompted, log, name):
    server, folder = prompted
    data = TABLE.tail(6).with_columns(pl.when(pl.int_range(6) > 0).then("lactate"))
    server.prompts.clear()
    with serving(folder / name, log) as running:
        answer = running.predict(*rows_of(data)).json()
    asked = len(server.prompts)
    assert asked > 3
    assert answer["scores"] == wardlight.predict(folder / name, data)["score"].to_list()
    assert len(server.prompts) == asked  # each prompt was the same, so its answer was known
    with serving(folder / name, log) as running:
        assert running.service.served.version == answer["version"]


def test_a_note_that_the_language_model_failed_on_is_scored_when_sent_again(
    prompted, log, monkeypatch
):
    server, folder = prompted
    monkeypatch.setattr(connection, "FIRST_WAIT", 0.001)
    resource, message = document("d1", f"{ILL} Cold."), mdm("d2", f"{WELL} Warm.", "p2")
    with serving(folder / "notes", log, mllp=0) as running:
        with monkeypatch.context() as patch:
            patch.setattr(server, "script", lambda _: servers.error(500, "down"))
            assert running.fhir(resource).status_code == 503
            assert str(running.hl7(message)[1]) == "AR"
        assert running.fhir(resource).status_code == 201
        assert str(running.hl7(message)[1]) == "AA"
        assert running.logged.filter(state="current")["score"].to_list() == [0.8, 0.1]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_container_of_a_table_scores_rows_and_its_log_stays_private(tmp_path, log):
    not_two = "[[ $(wc -l < /infer/inputs.csv) != 3 ]] || { echo Secret; exit 1; }"
    entry = written(tmp_path / "entry", f"{not_two}; {BY_AGE}", train="exit 1")
    kinds = {"acme": {"kind": "container", "entry": entry, "pretrained": True}}
    saved(tmp_path, {"outcome": "event", "text": None, "inputs": ["age"]}, kinds, TABLE.head(120))
    with serving(tmp_path / "acme", log) as running:
        apart = running.predict({"patient": "a", "age": 40}, {"patient": "a", "age": 60})
        together = running.predict({"patient": "a", "age": 40}, {"patient": "b", "age": 60})
    assert apart.json()["scores"] == pytest.approx([0.2, 0.3])
    assert (together.status_code, "Secret" in together.text) == (503, False)
