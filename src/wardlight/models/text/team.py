"""Under `accelerate launch`, one process runs the command and the others help it to train."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from accelerate import Accelerator
from torch import distributed

from wardlight.models.devices import select_device

_groups: list[Any] = []  # over which work is handed out, while there is a team


@cache
def accelerator() -> Accelerator:
    """In mixed precision wherever the device has it."""
    uses_gpu = select_device() == "cuda"
    if uses_gpu:
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    else:
        abilities = torch.cpu.get_capabilities()
        precision = "bf16" if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else "no"
    return Accelerator(
        cpu=not uses_gpu,
        mixed_precision=os.environ.get("WARDLIGHT_PRECISION", precision),
    )


@contextmanager
def team() -> Iterator[bool]:
    """Gives whether this process leads. Any other has helped until the leader was done."""
    is_leader = accelerator().is_main_process
    # Helpers wait while the leader builds a cohort, which may take longer than NCCL would wait.
    _groups.append(distributed.new_group(backend="gloo", timeout=timedelta(days=30)))
    try:
        while not is_leader and (work := from_leader(None)):
            work()
        yield is_leader
    finally:
        if is_leader:
            from_leader(None)
        _groups.clear()


def together[T](work: Callable[[], T]) -> T:
    """Do this in every process, and return the leader's result."""
    from_leader(work)
    try:
        return work()
    except BaseException:
        _groups.clear()  # the helpers are inside the work, and the launcher will end them
        raise


def from_leader[T](value: T) -> T:
    values = [value]
    if _groups:
        distributed.broadcast_object_list(values, 0, _groups[0])
    return values[0]
