"""The fastest form of an encoder that gives the scores of the saved one.

As ONNX, each core reads a window of its own, with no padding and no waiting for the others.
Quantised forms are not tried: they move scores.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import torch

from wardlight.base.arrays import Floats
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError
from wardlight.models.model import Fitted
from wardlight.models.text.cutting import Note, Window, belonging
from wardlight.models.text.export import onnx_runtime, traced
from wardlight.models.text.finetuning import FineTuned
from wardlight.models.text.network import Classifier, pooled

MOST_MOVED = 4e-5  # in a logit, which is at most 1e-5 in a probability

_SAVED = "The encoder runs as it was saved"
_WITH_ATTENTION = 23  # the first ONNX that has it as one operator


class _OneWindow(torch.nn.Module):
    def __init__(self, network: Classifier) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: torch.Tensor) -> Any:
        return self.network.head(self.network.backbone(input_ids=ids).last_hidden_state.mean(dim=1))


class Sessions(Classifier):
    """Scores as the network that it was made from, and does nothing else."""

    def __init__(self, path: Path, network: Classifier) -> None:
        torch.nn.Module.__init__(self)
        self.head, self._cores = network.head, torch.get_num_threads()
        self._narrow, self._wide = _session(path, 1), _session(path, self._cores)
        self._threads = ThreadPoolExecutor(self._cores, "wardlight-encoder")

    def logits(self, notes: Sequence[Note]) -> torch.Tensor:
        windows = [window for note in notes for window in note]
        order = sorted(range(len(windows)), key=lambda place: -len(windows[place]))
        is_few = 2 * len(windows) <= self._cores
        session, each = (self._wide, map) if is_few else (self._narrow, self._threads.map)

        def read(place: int) -> Any:
            return session.run(None, {"ids": windows[place][None].astype(np.int64)})[0]

        said = np.vstack(list(each(read, order)))
        return pooled(torch.from_numpy(said), torch.from_numpy(belonging(notes)[:, order]))


def quickest(model: Fitted, cache: Cache, key: object) -> tuple[Fitted, str]:
    """With a sentence on the choice. It is checked and timed at each start, on this machine."""
    assert isinstance(model, FineTuned)
    network, notes = model.network, _trial_notes(model)
    if not network.head.weight.is_cpu:
        return model, f"{_SAVED}, on the GPU."
    try:
        onnx_runtime()
        other = cache.stage(
            key,
            lambda folder: _write(network, folder / "network.onnx"),
            lambda folder: Sessions(folder / "network.onnx", network),
        )
        found, after = _timed(other.predict, notes)
    except InputError as error:
        return model, f"{_SAVED}. ONNX may be faster, but {error}"
    except Exception as error:  # the runtime's errors share no other base
        return model, f"{_SAVED}: as ONNX, it failed with {type(error).__name__}."
    expected, before = _timed(network.predict, notes)
    if not (moved := np.abs(found - expected).max()) <= MOST_MOVED:
        return model, f"{_SAVED}: as ONNX, a logit moved by {moved:.1g}."
    if after >= before:
        return model, f"{_SAVED}: ONNX is no faster here."
    return replace(model, network=other), (
        f"The encoder runs as ONNX, which was faster and moved no logit by over {moved:.0e}."
    )


def _write(network: Classifier, path: Path) -> None:
    program = traced(
        _OneWindow(network).eval(),
        (torch.ones(1, 7, dtype=torch.int64),),
        input_names=["ids"],
        dynamic_shapes=[{1: torch.export.Dim.DYNAMIC}],
        opset_version=_WITH_ATTENTION,
    )
    program.save(path)


def _session(path: Path, threads: int) -> Any:
    runtime = onnx_runtime()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_mem_pattern = False  # it would keep a plan for each length of window
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _trial_notes(model: FineTuned) -> list[Note]:
    """Seeded tokens, from one to a full window and several windows. No patient's are at hand."""
    tokenizer, random = model.cutter.tokenizer, np.random.default_rng(0)
    assert tokenizer.truncation
    longest = tokenizer.truncation["max_length"]
    known = np.setdiff1d(np.arange(tokenizer.get_vocab_size()), [model.cutter.pad])

    def window(share: float) -> Window:
        return random.choice(known, max(round(share * longest), 1)).astype(np.int32)

    shares = (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6)
    return [*([window(share)] for share in shares), [window(1), window(0.25)]]


def _timed(
    predict: Callable[[Sequence[Note]], Floats], notes: Sequence[Note]
) -> tuple[Floats, float]:
    seconds = []
    for _ in range(3):
        started = perf_counter()
        logits = predict(notes)
        seconds.append(perf_counter() - started)
    return logits, min(seconds)
