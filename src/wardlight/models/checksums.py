"""A changed digit would give wrong scores in silence, and a broken tree can crash its library."""

from pathlib import Path
from typing import Self

from wardlight.base.cache import sha256_of_file
from wardlight.base.errors import InputError
from wardlight.models.state import State

_EDITABLE_FILE = "examples.csv"  # written for review, and never loaded


class Checksums(State):
    sha256: dict[str, str]

    @classmethod
    def of(cls, folder: Path) -> Self:
        files = sorted(f for f in folder.rglob("*") if f.is_file())
        return cls(sha256={f.relative_to(folder).as_posix(): sha256_of_file(f) for f in files})

    def check(self, folder: Path) -> None:
        for name, digest in self.sha256.items():
            if Path(name).name == _EDITABLE_FILE:
                continue
            if not (folder / name).is_file() or sha256_of_file(folder / name) != digest:
                raise InputError(
                    f"its file {name} is missing, changed or damaged. Copy the whole folder again, "
                    "or run its study again."
                )
