"""Replacing a saved model without deleting or overwriting any file that Wardlight did not write."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from wardlight.base.cache import has_digest
from wardlight.base.errors import InputError
from wardlight.models.checksums import Checksums


def replace_model(directory: Path, write_model: Callable[[Path], None]) -> None:
    """Save a model in `directory`, which is new, is empty or holds an unmodified saved model."""
    model_files = _list_model_files(directory)
    directory.parent.mkdir(parents=True, exist_ok=True)
    # Not a TemporaryDirectory: after an error, `backup` may hold the only copy of users' files.
    work_directory = Path(tempfile.mkdtemp(prefix=f"{directory.name[:64]}.", dir=directory.parent))
    staging = work_directory / "new"
    backup = work_directory / "old"
    try:
        staging.mkdir(mode=0o700)
        write_model(staging)
        Checksums.of(staging).save(staging)
        _raise_if_overwriting(directory, staging, model_files)
        if directory.exists():
            directory.rename(backup)
        staging.rename(directory)
    finally:
        if backup.exists() and staging.exists():
            backup.rename(directory)
        elif backup.exists():
            _move_user_files(backup, directory, {backup / name for name in model_files})
        shutil.rmtree(work_directory)


def _list_model_files(directory: Path) -> set[str]:
    """Return the relative paths of the files that the checksums prove to be a saved model's."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return set()
    checksums_path = Checksums.path(directory)
    digests: dict[str, str] = {}
    with suppress(OSError, ValueError):
        digests = Checksums.read(directory).sha256
    if "finish.json" not in digests:
        raise InputError(
            f"{directory} holds something other than a model, or a model whose "
            f"{checksums_path.name} is missing or damaged. Choose a new directory."
        )
    for name, digest in digests.items():
        if os.path.lexists(directory / name) and not has_digest(directory, name, digest):
            raise _make_overwrite_error(directory / name)
    return {*digests, checksums_path.name}


def _raise_if_overwriting(directory: Path, staging: Path, model_files: Collection[str]) -> None:
    for staged in staging.rglob("*"):
        name = staged.relative_to(staging).as_posix()
        target = directory / name
        is_mergeable = staged.is_dir() and target.is_dir(follow_symlinks=False)
        if os.path.lexists(target) and not is_mergeable and name not in model_files:
            raise _make_overwrite_error(target)


def _make_overwrite_error(path: Path) -> InputError:
    return InputError(
        f"Saving the model would replace {path}, which Wardlight did not write or which has been "
        "changed since. Move it, or choose a new directory."
    )


def _move_user_files(source: Path, target: Path, model_files: Collection[Path]) -> None:
    """Move everything under `source` but `model_files` to the same relative path under `target`."""
    for path in list(source.iterdir()):
        destination = target / path.name
        if path in model_files:
            continue
        if path.is_dir(follow_symlinks=False) and (
            destination.is_dir() or any(file.is_relative_to(path) for file in model_files)
        ):
            _move_user_files(path, destination, model_files)
        else:
            target.mkdir(parents=True, exist_ok=True)
            path.rename(destination)
