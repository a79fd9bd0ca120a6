"""A file with a row for each patient or note, which only its owner can read."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from wardlight.base.cache import sha256_of_file
from wardlight.base.errors import InputError
from wardlight.study.drafts import check_file, new_file
from wardlight.study.folder import is_shared
from wardlight.tables.writing import write_csv


@dataclass(frozen=True)
class Listing:
    """With a `command`, it replaces that command's unmodified output; otherwise, no file.

    A hidden file beside the output records the command and the output's SHA-256.
    """

    path: Path
    command: str | None = None

    def check(self, inputs: Sequence[Path] = ()) -> None:
        """Raise now what would otherwise stop `write` after the long work."""
        out = self.path
        if out.suffix.lower() not in (".csv", ".parquet"):
            raise InputError(
                f"Cannot tell which format to write to {out}. End it in .csv or .parquet."
            )
        if is_shared(out):
            raise InputError(f"{out} is part of a report that gets shared. Choose another file.")
        if out.exists() and any(file.exists() and out.samefile(file) for file in inputs):
            raise InputError(f"The scores would overwrite their input, {out}. Choose another file.")
        is_replaceable = self._is_replaceable()
        if out.is_file() and self.command and not is_replaceable:
            raise InputError(
                f"{out} already exists, and is not an unmodified output of `{self.command}`. "
                "Move it, or name a new file."
            )
        check_file(out, replace=is_replaceable)

    def write(self, rows: pl.DataFrame) -> None:
        with new_file(self.path, replace=self._is_replaceable()) as draft:
            (write_csv if self._is_csv else pl.DataFrame.write_parquet)(rows, draft)
            draft.chmod(0o600)
            checksum = self._format_checksum(draft)
        if self.command:
            with new_file(self._checksum_path, replace=True) as draft:
                draft.write_bytes(checksum)
                draft.chmod(0o600)

    @property
    def _is_csv(self) -> bool:
        return self.path.suffix.lower() == ".csv"

    @property
    def _checksum_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}.wardlight")

    def _format_checksum(self, file: Path) -> bytes:
        return f"{self.command} {sha256_of_file(file)}\n".encode()

    def _is_replaceable(self) -> bool:
        """Return whether `path` is an output of `command` that has not been modified since."""
        with suppress(OSError):
            return self._checksum_path.read_bytes() == self._format_checksum(self.path)
        return False
