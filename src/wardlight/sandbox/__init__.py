"""Runs an untrusted model on private rows, and believes nothing that it writes."""

from importlib import import_module
from typing import TYPE_CHECKING

from wardlight.sandbox.entry import SHIPPED, Entry, shipped
from wardlight.sandbox.failures import Failure, NoSandboxError
from wardlight.sandbox.settings import Sandbox

if TYPE_CHECKING:
    from wardlight.sandbox.running import Run, check, run_entry
    from wardlight.sandbox.staging import Staged, stage_inference, stage_training

__all__ = [
    "SHIPPED",
    "Entry",
    "Failure",
    "NoSandboxError",
    "Run",
    "Sandbox",
    "Staged",
    "check",
    "run_entry",
    "shipped",
    "stage_inference",
    "stage_training",
]


def __getattr__(name: str) -> object:
    """Taking an entry in needs no data frame, so it does not wait for their import."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = "staging" if name.lower().startswith("stage") else "running"
    return getattr(import_module(f"{__name__}.{home}"), name)
