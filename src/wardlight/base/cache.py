"""Finished stages of a run, kept on disk under a hash of all that went into them."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from wardlight.base.errors import InputError
from wardlight.base.versions import versions

_CONTENTS = "contents.json"


class Cache:
    """A stage appears whole or not at all, so a run may be killed at any point."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._used: set[str] = set()
        for draft in folder.glob(".draft-*"):
            shutil.rmtree(draft, ignore_errors=True)

    def stage[T](
        self, key: object, write: Callable[[Path], object], read: Callable[[Path], T]
    ) -> T:
        """What `write` puts in a folder, made anew unless it is there. None is a key never met."""
        place = self.folder / sha256_of_text(json.dumps([code_hash(), key]))[:32]
        self._used.add(place.name)
        if key is not None:
            with suppress(OSError, ValueError, InputError):
                if json.loads((place / _CONTENTS).read_bytes()) == _contents(place):
                    return read(place)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        shutil.rmtree(place, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder) as scratch:
            draft = Path(scratch, "stage")
            draft.mkdir()
            write(draft)
            (draft / _CONTENTS).write_text(json.dumps(_contents(draft)), encoding="utf-8")
            draft.rename(place)
        return read(place)

    def prune(self) -> None:
        """Remove the stages that this run had no use for."""
        for place in self.folder.glob("*"):
            if place.name not in self._used and (place / _CONTENTS).is_file():
                shutil.rmtree(place, ignore_errors=True)


def sha256_of_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_digest(directory: Path, name: str, sha256: str) -> bool:
    """Return whether `name` is a file inside `directory`, behind no symlink, with this SHA-256."""
    file = directory / name
    is_inside = file.resolve() == directory.resolve() / name and not Path(name).is_absolute()
    return is_inside and file.is_file() and sha256_of_file(file) == sha256


def sha256_of_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _contents(folder: Path) -> dict[str, str]:
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != _CONTENTS)
    return {file.relative_to(folder).as_posix(): sha256_of_file(file) for file in sorted(files)}


@cache
def code_hash() -> str:
    """Other code, ours or a library's, may give other results."""
    package = Path(__file__).parents[1]
    sources = sorted(file for file in package.rglob("*") if file.suffix in (".py", ".sql", ".yaml"))
    return sha256_of_text(repr([*map(sha256_of_file, sources), versions()]))
