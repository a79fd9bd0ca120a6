"""The output folder, which is replaced whole or not at all.

The manifest lists each file that a run wrote, with its hash. Only a file that still matches that
list is ever replaced or removed, and a trained model is archived instead.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from wardlight.base.cache import Cache, has_digest, sha256_of_file
from wardlight.base.errors import InputError
from wardlight.study.disk import absent, locked, make_private, move_all, needing_room, remove_empty
from wardlight.study.disk import writing_to as writing_to

MANIFEST = "manifest.json"
PRIVATE = "private"
MODELS = f"{PRIVATE}/models"
ARCHIVED_MODELS = f"{PRIVATE}/earlier-models"

_WRITTEN_BY = "wardlight"
_ALWAYS_WRITTEN = ("report.html", "results.csv", MANIFEST)
_WRITTEN_AGAIN = ("figures/", "evidence/")  # which people edit, for a paper or a committee
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)\w[\w-]{0,63}", re.ASCII | re.I)


@dataclass(frozen=True)
class OutputFolder:
    """A locked folder. Write the new output under `draft`, then publish it."""

    path: Path
    inputs: Collection[Path]

    @cached_property
    def cache(self) -> Cache:
        """What outlasts a killed run, and spares the next its finished stages."""
        return Cache(self.path / PRIVATE / "cache")

    @property
    def scratch(self) -> Path:
        return self.path / PRIVATE / ".unfinished"

    @property
    def draft(self) -> Path:
        return self.scratch / "new"

    @property
    def backup(self) -> Path:
        """The directory to which `publish` moves the files that it replaces."""
        return self.scratch / "old"

    def publish(self, manifest: Mapping[str, object]) -> None:
        """Put the draft in place of the earlier output."""
        drafted = sorted(file for file in self.draft.rglob("*") if file.is_file())
        hashes = {file.relative_to(self.draft).as_posix(): sha256_of_file(file) for file in drafted}
        listing = {"written_by": _WRITTEN_BY, **manifest, "files": hashes}
        (self.draft / MANIFEST).write_text(json.dumps(listing, indent=2) + "\n", encoding="utf-8")

        earlier = self._own_files()
        changed = {
            _get_replacement_unit(name)
            for name in {*hashes, *earlier}
            if name not in hashes or not has_digest(self.path, name, hashes[name])
        }
        new = [name for name in hashes if _get_replacement_unit(name) in changed]
        stale = [name for name in earlier if _get_replacement_unit(name) in changed]
        self._require_room([MANIFEST, *new], earlier)
        # The manifest changes between the two, so even a killed run leaves no unlisted file.
        move_all(
            [(self.path / name, self.backup / name) for name in stale]
            + [(self.draft / name, self.path / name) for name in (MANIFEST, *new)]
        )
        remove_empty(self.path / parent for name in stale for parent in Path(name).parents[:-1])
        self.cache.prune()

    def recover(self) -> None:
        """Complete or roll back an interrupted `publish`, archive old models and delete `scratch`.

        The manifest is the commit record: whichever one is in place gets all of its files.
        """
        if not self.scratch.exists():
            return
        if (self.backup / MANIFEST).exists() and not (self.path / MANIFEST).exists():
            (self.backup / MANIFEST).replace(self.path / MANIFEST)
        digests = (_read_manifest(self.path / MANIFEST) or {}).get("files", {})
        # After the commit the backup must stay whole, although some of its files equal new ones.
        is_committed = (self.backup / MANIFEST).exists()
        for source in (self.draft,) if is_committed else (self.backup, self.draft):
            move_all(
                (source / name, self.path / name)
                for name, digest in digests.items()
                if not os.path.lexists(self.path / name) and has_digest(source, name, digest)
            )
        self._archive_models()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _archive_models(self) -> None:
        """Move the replaced models, with their manifest, to a directory named by the UTC time."""
        models = self.backup / MODELS
        if not any(path.is_file() for path in models.rglob("*")):
            return
        if (self.backup / MANIFEST).exists():
            (self.backup / MANIFEST).rename(models / MANIFEST)
        archive = self.path / ARCHIVED_MODELS
        archive.mkdir(exist_ok=True)
        timestamp = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        candidates = (archive / f"{timestamp}-{index}" for index in count(1))
        models.rename(next(path for path in candidates if not path.exists()))

    def check(self, trains: bool) -> None:
        """Raise now what would otherwise stop the output after the long work."""
        earlier = self._own_files()
        listed = (_read_manifest(self.path / MANIFEST) or {}).get("files", ())
        again = [name for name in listed if name.startswith(_WRITTEN_AGAIN)]
        again = [name for name in again if not self._is_input(self.path / name)]
        self._require_room([*_ALWAYS_WRITTEN, *again], earlier)
        if not trains and any(name.startswith(f"{MODELS}/") for name in earlier):
            raise InputError(
                f"{self.path} holds trained models, which this would archive without training "
                f"others. Choose another output folder, or move {self.path / MODELS} away."
            )

    def _own_files(self) -> list[str]:
        """What an earlier run wrote and nobody has changed, except the inputs of this one."""
        manifest = _read_manifest(self.path / MANIFEST)
        if manifest is None:
            return []
        digests = manifest["files"].items()
        unchanged = [name for name, digest in digests if has_digest(self.path, name, digest)]
        return [name for name in (*unchanged, MANIFEST) if not self._is_input(self.path / name)]

    def _is_input(self, file: Path) -> bool:
        return file.exists() and any(p.exists() and file.samefile(p) for p in self.inputs)

    def _require_room(self, names: Iterable[str], earlier: Collection[str]) -> None:
        for file in (self.path / name for name in names if name not in earlier):
            if self._is_input(file):
                raise InputError(
                    f"The output would overwrite its input, {file}. Choose another output folder."
                )
            if file.exists() or file.is_symlink():
                raise InputError(
                    f"The output would overwrite {file}, which Wardlight did not write or which "
                    "has been changed since. Move it, or choose another output folder."
                )


@contextmanager
def output_folder(
    path: Path, *, inputs: Collection[Path] = (), trains: bool = False
) -> Iterator[OutputFolder]:
    """Check and lock the folder. Unless the draft is published, only its cache changes."""
    folder = OutputFolder(path, inputs)
    private = path / PRIVATE
    with ExitStack() as cleanup:
        with writing_to(path):
            cleanup.callback(remove_empty, [*absent(private), private / "cache"])
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
            cleanup.enter_context(locked(private / ".lock", path))
            folder.recover()  # after a killed run
            folder.check(trains)
            make_private(private)
            cleanup.callback(writing_to(path)(folder.recover))
            make_private(folder.draft / PRIVATE)
        with needing_room(path):
            yield folder


def is_shared(file: Path) -> bool:
    """Whether this is one of a report's public files."""
    file = file.resolve()
    return any(
        file.relative_to(folder).as_posix() in manifest["files"]
        for folder in file.parents[:2]
        if (manifest := _read_manifest(folder / MANIFEST)) and PRIVATE not in file.parent.parts[-1:]
    )


def model_folders(names: Collection[str]) -> dict[str, str]:
    """Where each model is saved. A name that some file system would mistake is recoded."""
    folded = [name.lower() for name in names]

    def safe(name: str) -> str:
        if _PLAIN_NAME.fullmatch(name) and folded.count(name.lower()) == 1:
            return name
        words = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:40] or "model"
        return f"{words}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"

    return {name: f"{MODELS}/{safe(name)}" for name in names}


def _get_replacement_unit(name: str) -> tuple[str, ...]:
    """Return the path parts of what is replaced as a whole: the file, or its model's directory."""
    parts = Path(name).parts
    return parts[:3] if name.startswith(f"{MODELS}/") else parts


def _read_manifest(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case {"written_by": author, "files": dict()} as manifest if author == _WRITTEN_BY:
                return dict(manifest)
    return None
