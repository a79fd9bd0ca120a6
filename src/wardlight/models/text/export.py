"""A fine-tuned encoder as an ONNX graph in a Triton model repository, checked against itself."""

import json
import logging
import os
import shutil
import warnings
from dataclasses import asdict, dataclass
from importlib.metadata import version
from importlib.resources import as_file, files
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl
import torch
from jinja2 import Template

from wardlight.base.arrays import Floats
from wardlight.base.errors import InputError, import_extra
from wardlight.base.markup import MARKUP_PATTERN
from wardlight.models.model import Fitted
from wardlight.models.text.cutting import Note, feed
from wardlight.models.text.finetuning import FineTuned
from wardlight.models.text.network import Classifier, pooled

UNCHANGED = 1e-4
MOST_MOVED_BY_QUANTISING = 0.02
CHECKED_NOTES = 200
FEWEST_NOTES_TO_QUANTISE = 50
_NOTES_A_BATCH = 8
_INPUTS = ("input_ids", "attention_mask", "belongs")
_TEMPLATES = {
    "model.py.txt": "notes/1/model.py",
    "notes.pbtxt": "notes/config.pbtxt",
    "network.pbtxt": "network/config.pbtxt",
}


@dataclass(frozen=True)
class Exported:
    notes: int  # that it was checked on
    quantised: bool
    largest_change: float  # in any probability, from the saved model's
    largest_change_by_batch: float


class _Graph(torch.nn.Module):
    def __init__(self, network: Classifier) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor, mask: torch.Tensor, belongs: torch.Tensor) -> torch.Tensor:
        logits = pooled(self.network.read(ids, mask), belongs) + self.get_buffer("intercepts")
        return logits.softmax(dim=1) if self.network.exclusive else logits.sigmoid()


def onnx_runtime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import_extra("onnxscript", "export")
    runtime = import_extra("onnxruntime", "export")
    runtime.disable_telemetry_events()
    return runtime


def write_repository(
    model: Fitted, texts: pl.Series, out: Path, scratch: Path, *, quantise: bool
) -> Exported:
    assert isinstance(model, FineTuned)
    if model.reading.graph:
        raise InputError(
            "This encoder also reads a label graph's matches, which its network alone lacks. "
            "Train it with `matches: false` to export it."
        )
    onnx_runtime()
    notes = _notes_to_check(model, texts, FEWEST_NOTES_TO_QUANTISE if quantise else 1)
    expected = model.reading.risks(model.network.predict(notes) + model.base.intercepts)

    path = out / "network" / "1" / "model.onnx"
    path.parent.mkdir(parents=True)
    _to_onnx(model, scratch / path.name if quantise else path)
    if quantise:
        _quantise(scratch / path.name, path)
    alone, batched = (_scores(path, notes, size, model.network.pad) for size in (1, _NOTES_A_BATCH))
    moved, by_batch = (float(np.abs(alone - other).max()) for other in (expected, batched))
    limit = MOST_MOVED_BY_QUANTISING if quantise else UNCHANGED
    if not (moved <= limit and by_batch <= UNCHANGED):
        raise InputError(
            f"The export fails its check, so it was not kept: a probability moved by {moved:.2g} "
            f"(at most {limit:g} is allowed), and by {by_batch:.2g} with its batch (at most "
            f"{UNCHANGED:g}).{' Export it without --quantise.' * quantise}"
        )
    exported = Exported(len(notes), quantise, moved, by_batch)
    _write_triton(model, out, expected.shape[1])
    (out / "network" / "check.json").write_text(
        json.dumps(asdict(exported), indent=2), encoding="utf-8"
    )
    return exported


def _notes_to_check(model: FineTuned, texts: pl.Series, fewest: int) -> list[Note]:
    """A seeded sample, with the shortest and the longest."""
    distinct = texts.drop_nulls().unique().sort()
    by_length = distinct.gather(distinct.str.len_bytes().arg_sort())
    sample = [by_length.head(1), by_length.tail(1), distinct.shuffle(0).head(CHECKED_NOTES - 2)]
    cut = model.cutter(pl.concat(sample).unique(maintain_order=True).to_list())
    notes: list[Note] = [note for note in cut if not isinstance(note, str)]
    if len(notes) < fewest:
        raise InputError(
            f"The check needs {fewest} or more different, readable notes. Give them with --notes."
        )
    return notes


def _to_onnx(model: FineTuned, path: Path) -> None:
    graph = _Graph(model.network.cpu()).eval()
    graph.register_buffer("intercepts", torch.tensor(model.base.intercepts, dtype=torch.float32))
    window = np.ones(7, np.int32)
    example = map(
        torch.from_numpy, feed([[window, window[:5]], [window]], model.network.pad).values()
    )
    free = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    options = {"input_names": _INPUTS, "output_names": ["risks"]}
    traced(graph, tuple(example), dynamic_shapes=[free] * len(_INPUTS), **options).save(path)


def traced(graph: torch.nn.Module, example: tuple[torch.Tensor, ...], **options: Any) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(graph, example, verbose=False, **options)
    except torch.onnx.OnnxExporterError as error:
        raise InputError("PyTorch cannot write this kind of network as ONNX.") from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, which name this machine's folders
    return program


def _quantise(source: Path, target: Path) -> None:
    """Weights in 8 bits, by blocks. Scales that span a batch would make a score depend on it."""
    from onnxruntime.quantization import matmul_nbits_quantizer as library

    library.logger.setLevel(logging.ERROR)
    quantiser = library.MatMulNBitsQuantizer(str(source), bits=8, block_size=128, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(target))


def _scores(path: Path, notes: list[Note], size: int, pad: int) -> Floats:
    session = onnx_runtime().InferenceSession(path, providers=["CPUExecutionProvider"])
    starts = range(0, len(notes), size)
    return np.vstack([session.run(None, feed(notes[at : at + size], pad))[0] for at in starts])


def _write_triton(model: FineTuned, out: Path, labels: int) -> None:
    (reader := out / "notes" / "1").mkdir(parents=True)
    model.cutter.save(reader)
    needed = f"tokenizers=={version('tokenizers')}\n"
    (reader.parent / "requirements.txt").write_text(needed, encoding="utf-8")
    with as_file(files(__package__)) as package:
        shutil.copyfile(package / "cutting.py", reader / "cutting.py")
        for source, target in _TEMPLATES.items():
            template = Template((package / "triton" / source).read_text("utf-8"))
            content = template.render(labels=labels, markup_pattern=MARKUP_PATTERN)
            (out / target).write_text(f"{content}\n", encoding="utf-8")
