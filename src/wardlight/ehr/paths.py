"""Which files hold a table: one file, numbered shards, or a folder of them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from wardlight.base.errors import InputError, listed
from wardlight.tables.text import loose_name

MOST_FILES, DEEPEST = 100_000, 20

_TABLE = r"\.(csv|tsv|psv|txt|parquet|pq|xlsx|sas7bdat)(\.(gz|zip|zst|bz2|xz))?"
_READ = re.compile(rf"(.+?)(\.(snappy|zstd|gz|lz4))?{_TABLE}", re.IGNORECASE)
# Read unless the table is also there in a format above, of which this may be the original.
_SECONDARY = re.compile(
    r"(.+?)(\.(xls[mb]?|xpt|dta|z?sav|feather|arrow|jsonl|ndjson)(\.(gz|zip))?|\.zip)",
    re.IGNORECASE,
)
# What may hold a table, and would otherwise leave it absent without a word.
_UNREAD = re.compile(
    r"(.+?)(\.(csv|tsv|txt|parquet)\.(?!md5|sha|crc|lock|bak|log|json).+"
    r"|\.(ods|dat|tab|por|rds|avro|orc|gz|7z))",
    re.IGNORECASE,
)
_BARE_SHARD = re.compile(r"([^.]*\d[^.]*)(\.gz)?", re.IGNORECASE)  # as Hive and Redshift write them
_NUMBERED = re.compile(r"[-.(]*(part|chunk|shard)?-?\d")
_SHARD = re.compile(r"[-.]?((part|chunk|shard)-?)?\d+(-of-\d+)?")
_DATED = re.compile(r"\D*(19|20)\d\d(\d{2,})?")  # which may be a whole copy, and not a shard
_SKIPPED = (".", "_", "~$", "$", "README", "LICENSE", "SHA256", "LOST+FOUND", "SYSTEM VOLUME")
# These formats keep the files of earlier versions beside those of the present one.
_VERSIONS = {"Delta Lake": "_delta_log/*.json", "Iceberg": "metadata/snap-*.avro"}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class _File:
    path: Path
    place: Path  # the path without its ending
    stem: str  # a loose name, as are the keys below
    folders: dict[str, Path]  # those that it lies in
    is_read: bool
    is_bare: bool  # without an ending, so that only its folder says that it is a table
    is_secondary: bool

    @classmethod
    def of(cls, path: Path, folders: dict[str, Path]) -> Self | None:
        forms = (_READ, _SECONDARY, *[_BARE_SHARD] * bool(folders), _UNREAD)
        for form in forms:
            if found := form.fullmatch(path.name):
                place, stem = path.with_name(found[1]), loose_name(found[1])
                is_read = form is not _UNREAD
                return cls(
                    path, place, stem, folders, is_read, form is _BARE_SHARD, form is _SECONDARY
                )
        return None


class Folder:
    """Finds tables at any depth and in any letter case."""

    def __init__(self, root: Path, listing: Iterable[Path] | None = None) -> None:
        """`listing` has the files' paths relative to `root`, if that is not a local directory."""
        if listing is not None:
            self.root, self._files = root, list(_index_listing(root, listing))
            return
        if not root.is_dir():
            raise InputError(
                f"{root} is not a folder of tables or a DuckDB file. Check data.path, and unpack "
                "an archive first."
            )
        self.root, self._files = root, _files_in(root)

    def find(self, names: Sequence[str]) -> list[Path]:
        for name in names:
            copies: dict[Path, list[_File]] = defaultdict(list)
            unread, key = list[_File](), loose_name(name)
            matches = [(copy, file) for file in self._files if (copy := _copy_of(key, file))]
            has_primary = any(file.is_read and not file.is_secondary for _, file in matches)
            for copy, file in matches:
                is_read = file.is_read and not (has_primary and file.is_secondary)
                (copies[copy] if is_read else unread).append(file)
            shards = [file for files in copies.values() for file in files]
            places = Counter(file.place for file in shards)
            if len(copies) > 1 or len(places) < len(shards):
                twice = [file for file in shards if places[file.place] > 1]
                raise InputError(
                    f"{self.root} holds {name} more than once: "
                    f"{self._listed(twice or [files[0] for files in copies.values()])}. Keep one "
                    f"copy or, if they are parts of it, put them in one folder named {name}."
                )
            for copy in copies:
                _refuse_old_versions(copy)
            # Another format of a file that is read, such as its zipped original, is passed over.
            stems = {file.stem for file in shards} | ({key} if shards else set())
            if lost := [file for file in unread if file.stem not in stems]:
                raise InputError(
                    f"{self.root}: {self._listed(lost)} may hold {name}, in a form that is not "
                    "read, or not read beside its other parts. Unpack it, save it as CSV or "
                    "Parquet with that ending, or move it away."
                )
            if shards:
                return [file.path for file in shards]
        return []

    def _listed(self, files: Sequence[_File]) -> str:
        return listed(file.path.relative_to(self.root).as_posix() for file in files)


def label_files(labels: object) -> list[Path]:
    """A file, or the shards in a folder. ACES writes Parquet, with its logs beside it."""
    if not isinstance(labels, Path):
        return []
    if not labels.is_dir():
        return [labels]
    tables = [file for file in _files_in(labels) if file.is_read and not file.is_bare]
    files = [file.path for file in [file for file in tables if not file.is_secondary] or tables]
    return [file for file in files if file.suffix.lower() in (".parquet", ".pq")] or files


def partitions(file: Path) -> dict[str, str | None]:
    """The columns that the folders just above a file stand for, as in `site=North/`."""
    names = takewhile(lambda name: "=" in name, (folder.name for folder in file.parents))
    pairs = (map(unquote, name.split("=", 1)) for name in names)
    return {key: None if value == _NO_VALUE else value for key, value in pairs}


def _copy_of(name: str, file: _File) -> Path | None:
    """What the files of one copy of the table have in common, if this is one of them."""
    if name in file.folders:
        return file.folders[name]
    if file.is_bare or not file.stem.startswith(name):
        return None
    rest = file.stem.removeprefix(name)
    if _SHARD.fullmatch(rest) and not _DATED.fullmatch(rest):
        return file.path.with_name(name)
    return file.path if not rest or _NUMBERED.match(rest) else None


def _refuse_old_versions(table: Path) -> None:
    for kind, pattern in _VERSIONS.items():
        if len(list(islice(table.glob(pattern), 2))) > 1:
            raise InputError(
                f"{table} is a {kind} table that has been changed, so its files may hold deleted "
                "rows. Export it as plain Parquet, or read it from its catalog with engine: spark."
            )


def _is_a_manifest(file: Path) -> bool:
    """Iceberg's and Athena's lists of a table's files."""
    return file.name.endswith("-manifest.csv") or file.match("metadata/*.avro")


def _files_in(root: Path) -> list[_File]:
    try:
        files = list(islice(_walk(root, {}, (root.resolve(),)), MOST_FILES + 1))
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. It may hold a table, so allow it to "
            "be read, or move it away."
        ) from error
    if len(files) > MOST_FILES:
        raise InputError(f"{root} holds over {MOST_FILES:,} tables. Name a subfolder.")
    return files


def _index_listing(root: Path, listing: Iterable[Path]) -> Iterator[_File]:
    for relative in sorted(listing):
        if _is_a_manifest(relative) or any(p.upper().startswith(_SKIPPED) for p in relative.parts):
            continue
        # Of two directories with one name, the outer one holds the table.
        parents = relative.parents[:-1]
        directories = {loose_name(parent.name.split(".")[0]): root / parent for parent in parents}
        if file := _File.of(root / relative, directories):
            yield file


def _walk(folder: Path, folders: dict[str, Path], above: tuple[Path, ...]) -> Iterator[_File]:
    if len(above) > DEEPEST + 1:
        raise InputError(f"{folder} lies over {DEEPEST} folders deep. Name a subfolder.")
    for entry in sorted(folder.iterdir()):
        if entry.name.upper().startswith(_SKIPPED) or _is_a_manifest(entry):
            continue
        if entry.is_dir():
            # A study's output may be saved beside its data, and a link may lead back up.
            is_output = entry.name == "private" or (entry / "private").is_dir()
            if not is_output and (real := entry.resolve()) not in above:
                own = {loose_name(entry.name.split(".")[0]): entry}
                yield from _walk(entry, own | folders, (*above, real))
        elif file := _File.of(entry, folders):
            yield file
