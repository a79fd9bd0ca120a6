"""Getting the most from the processor at hand."""

import gc
import os
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import torch

from wardlight.base.errors import InputError

_TOKENS_AT_ONCE = {"cpu": 1024, "cuda": 16_384}  # a CPU is fastest while a batch fits its caches


def select_device() -> str:
    """Return `WARDLIGHT_DEVICE`, which defaults to `cuda` if PyTorch finds a GPU, else `cpu`."""
    requested = os.environ.get("WARDLIGHT_DEVICE", "").strip().lower() or "auto"
    if requested not in ("auto", "cpu", "cuda"):
        raise InputError(f"WARDLIGHT_DEVICE is {requested!r}. Set it to auto, cpu or cuda.")
    device = "cuda" if requested != "cpu" and torch.cuda.is_available() else "cpu"
    if requested not in ("auto", device):
        raise InputError("WARDLIGHT_DEVICE is 'cuda', but PyTorch finds no GPU. Unset it.")
    return device


def cache_last_network[T](load: Callable[..., T]) -> Callable[..., T]:
    """Cache the last result of `load`, and free its memory before `load` runs again."""

    @lru_cache(1)
    def load_cached(*arguments: Hashable) -> T:
        load_cached.cache_clear()  # `lru_cache` would evict only after `load` returns
        gc.collect()  # accelerate's hooks form reference cycles with their modules
        torch.cuda.empty_cache()
        return load(*arguments)

    return load_cached


class _OneDNNLinear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        is_plain = input.is_cpu and input.dtype == self.weight.dtype == torch.float32
        is_traced = torch.is_grad_enabled() or torch.compiler.is_exporting()
        if not is_plain or is_traced or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        multiply = torch.ops.mkldnn._linear_pointwise
        return multiply(input, self.weight, self.bias, "none", [], "")  # type: ignore[no-any-return]


def with_fast_scoring[M: torch.nn.Module](network: M) -> M:
    """PyTorch multiplies single floats with MKL, which on AMD is under half as fast as oneDNN."""
    if torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch._C._has_mkldnn:
        for layer in network.modules():
            if type(layer) is torch.nn.Linear:
                layer.__class__ = _OneDNNLinear
    return network.eval()


def for_scoring[M: torch.nn.Module](network: M) -> M:
    """In single precision, in which a score does not depend on its batch."""
    return with_fast_scoring(network.to(select_device()))


@contextmanager
def needing_memory(way_out: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(f"the device ran out of memory. {way_out}") from None


def batches(lengths: Sequence[int], device: str, extra: int = 0) -> Iterator[list[int]]:
    """The places of rows of like length, the longest last. Each row takes `extra` room too."""
    room, batch, real = _TOKENS_AT_ONCE[device], list[int](), 0
    for place in sorted(range(len(lengths)), key=lengths.__getitem__):
        length = lengths[place]
        padding = length * len(batch) - real
        if batch and ((length + extra) * (len(batch) + 1) > room or padding > room / 12):
            yield batch
            batch, real = [], 0
        batch.append(place)
        real += length
    if batch:
        yield batch
