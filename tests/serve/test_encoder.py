import polars as pl
import pytest

import wardlight
from tests.models.wards import TINY, noted
from tests.serve.clients import serving
from wardlight.models.text import forms

pytestmark = pytest.mark.xdist_group("text")

NOTES = pl.DataFrame({"note": ["Shock.", "No fever overnight. " * 300, "", *noted(9)["note"]]})


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    study = {
        "data": noted(150),
        "task": {"outcome": "event", "text": "note"},
        "split": {"kind": "random"},
        "models": {"m": {"kind": "encoder", "pretrained": TINY, "epochs": 1}},
        "audit": {"resamples": 50},
    }
    wardlight.run(study).models["m"].save(folder := tmp_path_factory.mktemp("encoder"))
    return folder


def test_the_faster_form_is_used_only_if_it_gives_the_same_scores(model, log, monkeypatch):
    def by_a_clock_that_favours_onnx(predict, notes):
        return predict(notes), 1 if isinstance(predict.__self__, forms.Sessions) else 2

    monkeypatch.setattr(forms, "_timed", by_a_clock_that_favours_onnx)
    expected = wardlight.predict(model, NOTES)["score"].to_list()
    with serving(model, log) as running:
        assert "runs as ONNX" in running.service.served.forms[0]
        together = running.predict(*NOTES.to_dicts()).json()["scores"]
        alone = running.predict(NOTES.row(0, named=True)).json()["scores"]
    assert together == pytest.approx(expected, abs=1e-6)
    assert alone == pytest.approx(expected[:1], abs=1e-6)
    assert log.with_name("log.sqlite.cache").stat().st_mode & 0o077 == 0

    real = forms.Sessions.logits
    monkeypatch.setattr(forms.Sessions, "logits", lambda *given: real(*given) + 1e-3)
    monkeypatch.setattr(forms, "_write", None)  # the graph is kept from the first start
    with serving(model, log) as running:
        assert "a logit moved by 0.001" in running.service.served.forms[0]
        assert running.predict(*NOTES.to_dicts()).json()["scores"] == pytest.approx(expected)
