"""Triton's Python API. As a script, it scores standard input with an exported repository."""

import importlib
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def stand_in_for_triton(session):
    """Its Python back end's calls, with ONNX Runtime behind them as in the server."""

    def tensor(name, array):
        return SimpleNamespace(name=name, as_numpy=lambda: array)

    def response(output_tensors):
        return SimpleNamespace(tensors=output_tensors, has_error=lambda: False)

    def request(inputs, requested_output_names, **_):
        (risks,) = session.run(requested_output_names, {t.name: t.as_numpy() for t in inputs})
        return SimpleNamespace(exec=lambda: response([tensor("risks", risks)]))

    def named(holder, name):
        return next(each for each in holder.tensors if each.name == name)

    return SimpleNamespace(
        Tensor=tensor,
        InferenceRequest=request,
        InferenceResponse=response,
        PreferredMemory=int,
        TRITONSERVER_MEMORY_CPU=0,
        get_input_tensor_by_name=named,
        get_output_tensor_by_name=named,
    )


def score_notes(repository, texts, label_count):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    triton = stand_in_for_triton(onnxruntime.InferenceSession(repository / "network/1/model.onnx"))
    sys.modules["triton_python_backend_utils"] = triton
    sys.path.insert(0, str(repository / "notes/1"))
    model = importlib.import_module("model").TritonPythonModel()
    model.initialize({"model_config": json.dumps({"output": [{"dims": [-1, label_count]}]})})
    tensor = triton.Tensor("text", np.array([text.encode() for text in texts], object))
    (response,) = model.execute([triton.InferenceResponse([tensor])])
    return {output.name: output.as_numpy().tolist() for output in response.tensors}


if __name__ == "__main__":
    outputs = score_notes(Path(sys.argv[1]), json.load(sys.stdin), int(sys.argv[2]))
    json.dump(outputs | {"python": sys.version_info[:2]}, sys.stdout)
