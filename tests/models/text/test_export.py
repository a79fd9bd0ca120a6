import importlib.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from google.protobuf import json_format, text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

import wardlight
from tests.models.text import triton_stub
from tests.models.wards import noted
from wardlight.models.text import export

pytestmark = [pytest.mark.xdist_group("text"), pytest.mark.usefixtures("no_figures")]

TABLE = noted(150)


@pytest.fixture(scope="module")
def model(tmp_path_factory, slim, no_figures):
    study = {
        "data": TABLE,
        "task": {"outcome": "destination", "classes": ["home", "ward", "icu"], "text": "note"},
        "split": {"kind": "random"},
        "models": {
            "m": {"kind": "encoder", "pretrained": slim, "epochs": 1},
            "bag": {"kind": "tfidf"},
        },
        "audit": {"resamples": 50},
    }
    wardlight.run(study, out=(out := tmp_path_factory.mktemp("run")))
    return out / "private/models/m"


@pytest.fixture(scope="module", autouse=True)
def traced_once(tmp_path_factory):
    """Tracing takes seconds, and every export here is of one model."""

    def once(model, path):
        if not graph.exists():
            trace(model, graph)
        shutil.copyfile(graph, path)

    graph, trace = tmp_path_factory.mktemp("traced") / "model.onnx", export._to_onnx
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "_to_onnx", once)
        yield


def test_the_repository_gives_the_saved_models_scores(model, tmp_path, monkeypatch):
    wardlight.export(model, out=tmp_path)
    assert json.loads((tmp_path / "about.json").read_bytes())["labels"] == ["home", "ward", "icu"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    graph = tmp_path / "network/1/model.onnx"
    assert sys.prefix.encode() not in graph.read_bytes()
    session = importlib.import_module("onnxruntime").InferenceSession(graph)
    network, notes = (
        text_format.Parse((tmp_path / name / "config.pbtxt").read_text(), ModelConfig())
        for name in ("network", "notes")
    )
    assert [each.name for each in network.input] == [each.name for each in session.get_inputs()]
    assert network.output[0].dims[1] == session.get_outputs()[0].shape[1] == 3

    triton = triton_stub.stand_in_for_triton(session)
    monkeypatch.setitem(sys.modules, "triton_python_backend_utils", triton)
    monkeypatch.syspath_prepend(tmp_path / "notes/1")
    served = importlib.import_module("model").TritonPythonModel()
    served.initialize({"model_config": json.dumps(json_format.MessageToDict(notes))})
    texts = ["Walking well.", "In shock. " * 400, "a", ""]
    given = triton.Tensor("text", np.array([text.encode() for text in texts], object))
    ((risks, reasons),) = (
        each.tensors for each in served.execute([triton.InferenceResponse([given])])
    )
    expected = wardlight.predict(model, pl.DataFrame({"note": texts}))
    assert risks.as_numpy() == pytest.approx(expected[:, :3].to_numpy(), abs=1e-5, nan_ok=True)
    assert reasons.as_numpy().tolist() == expected["reason"].fill_null("").to_list()


@pytest.mark.slow
def test_repository_scores_plain_text_under_tritons_python(model, tmp_path):
    def run(*command, **options):
        environment = os.environ | {"PYENV_VERSION": "3.12", "PYTHONPATH": ""}
        return subprocess.check_output(command, env=environment, text=True, **options)

    repository = tmp_path / "repository"
    wardlight.export(model, out=repository)
    try:
        run("python3.12", "-m", "venv", tmp_path / "venv")
    except FileNotFoundError, subprocess.CalledProcessError:
        pytest.skip("needs python3.12")
    python = tmp_path / "venv/bin/python"
    requirements = repository / "notes/requirements.txt"
    run(python, "-m", "pip", "install", "--no-compile", "-r", requirements, "onnxruntime")
    texts = ["Walking well.", "In shock. " * 400, r"{\rtf1 In shock.}"]
    outputs = json.loads(
        run(python, "-P", triton_stub.__file__, repository, "3", input=json.dumps(texts))
    )
    expected = wardlight.predict(model, pl.DataFrame({"note": texts[:2]}))[:, :3].to_numpy()
    assert outputs["python"] == [3, 12]
    assert np.array(outputs["risks"][:2]) == pytest.approx(expected, abs=1e-5)
    assert np.isnan(outputs["risks"][2]).all()
    assert outputs["reason"] == ["", "", "it is RTF, HTML or PDF, and must be sent as plain text"]


def test_a_quantised_model_is_kept_only_if_it_passes(model, tmp_path, monkeypatch):
    done = wardlight.export(model, out=tmp_path / "passes", notes=TABLE, quantise=True)
    assert 1e-6 < done.largest_change <= 0.02
    assert done.largest_change_by_batch < 1e-5
    assert b"MatMulNBits" in (tmp_path / "passes/network/1/model.onnx").read_bytes()

    from onnxruntime.quantization import quantize_dynamic

    def by_batch(source, target):
        quantize_dynamic(source, target, op_types_to_quantize=["MatMul"])

    monkeypatch.setattr(export, "_quantise", by_batch)
    with pytest.raises(wardlight.InputError, match="fails its check"):
        wardlight.export(model, out=tmp_path / "fails", notes=TABLE, quantise=True)
    assert not (tmp_path / "fails").exists()


def test_what_cannot_be_exported_or_checked_is_refused(model, tmp_path):
    with pytest.raises(wardlight.InputError, match="Only an `encoder`"):
        wardlight.export(model.with_name("bag"), out=tmp_path)
    with pytest.raises(wardlight.InputError, match="needs 50"):
        wardlight.export(model, out=tmp_path, notes=TABLE[:9], quantise=True)
