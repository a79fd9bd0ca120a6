"""Pretrained models, from a folder or by their name on Hugging Face. None brings its own code."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from os import PathLike
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import BeforeValidator, PlainSerializer, SerializationInfo, ValidationInfo

from wardlight.base.cache import sha256_of_file, sha256_of_text
from wardlight.base.errors import InputError, import_extra
from wardlight.base.settings import PUBLIC

_LONGEST_WINDOW = 512


@cache
def transformers() -> Any:
    """The library, quiet, and with all turned off that would contact the hub unasked."""
    for switch in ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION"):
        os.environ[switch] = "1"
    # oneDNN keeps buffers for each shape that it meets, and notes come in every length.
    for capacity in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(capacity, "64")
    import_extra("torch", "text")
    import_extra("accelerate", "text")
    library = import_extra("transformers", "text")
    import_extra("huggingface_hub", "text").constants.HF_HUB_DISABLE_TELEMETRY = True
    library.logging.set_verbosity_error()
    library.logging.disable_progress_bar()
    return library


def load(auto_class: str, name: str | Path, **options: Any) -> Any:
    with loading(name):
        loader = getattr(transformers(), auto_class)
        return loader.from_pretrained(name, trust_remote_code=False, **options)


def network(
    auto_class: str, name: str, config: Any = None, *, fresh: bool = False, **options: Any
) -> Any:
    """Ready to be trained. A `fresh` one has the named one's layout and random weights."""
    config = config or load("AutoConfig", name)
    if config.is_encoder_decoder:
        raise InputError(f"{name!r} is an encoder with a decoder. Name a model that is only one.")
    if not fresh:
        return load(auto_class, name, config=config, dtype="float32", **options)
    with loading(name):
        return getattr(transformers(), auto_class).from_config(config, dtype="float32")


def tokenizer(name: str, **options: Any) -> Any:
    loaded = load("AutoTokenizer", name, **options)
    # Without its files, a tokenizer loads with no vocabulary and would read nothing.
    if not hasattr(loaded, "backend_tokenizer") or len(loaded) <= len(loaded.all_special_ids):
        raise InputError(f"{name!r} has no tokenizer.json or vocabulary that can be used.")
    return loaded


def window_of(config: Any) -> int:
    """How many tokens are read at once. Attention costs the square of it."""
    return min(getattr(config, "max_position_embeddings", _LONGEST_WINDOW), _LONGEST_WINDOW)


def revision(name: str) -> str:
    """What changes whenever the model does: a hash of a folder's files, or the hub's commit."""
    if not Path(name).is_dir():
        with loading(name):
            return Path(transformers().utils.cached_file(name, "config.json")).parent.name
    files = sorted(file for file in Path(name).iterdir() if file.is_file())
    return sha256_of_text(repr([(file.name, sha256_of_file(file)) for file in files]))


def public_name(name: str) -> str:
    """Without the folders, if it is a path."""
    is_path = name.startswith(("/", ".", "~")) or "\\" in name or name.endswith(".gguf")
    return PureWindowsPath(name).name if is_path else name


@contextmanager
def loading(name: str | Path) -> Iterator[None]:
    damaged = import_extra("safetensors", "text").SafetensorError
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, damaged) as error:
        raise InputError(
            f"cannot load {str(name)!r}, as a folder or as a name on Hugging Face: "
            f"{str(error).strip().splitlines()[0]}"
        ) from error


def _located(name: object, info: ValidationInfo) -> object:
    if not isinstance(name, str | PathLike) or not str(name):
        return name
    folder = Path(info.context or "", Path(name).expanduser())
    return str(folder.resolve()) if folder.is_dir() else str(name)


def _dumped(name: str, info: SerializationInfo) -> str:
    return public_name(name) if info.context == PUBLIC else name


Named = Annotated[str, PlainSerializer(_dumped)]
Pretrained = Annotated[Named, BeforeValidator(_located)]
