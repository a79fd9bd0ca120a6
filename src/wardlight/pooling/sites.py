"""Reading each site's results.csv."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from wardlight.base.errors import InputError
from wardlight.base.settings import several
from wardlight.pooling.small_counts import raise_if_small_count
from wardlight.tables import Table, read_table
from wardlight.tables.text import loose_name

MOST_SITES = 200
POOLED = "(pooled)"
NAMES = (
    *("analysis", "model", "versus", "attribute", "group", "reference"),
    *("stratum", "label", "outcome", "contrast", "metric"),
)
_OPTION = re.compile(r" --[a-z]")
_TEXTS = (*NAMES, "split", "method", "note")
_NUMBERS = ("threshold", "estimate", "se", "lower", "upper", "n", "events")


@dataclass(frozen=True, eq=False)
class Site:
    name: str
    sha256: str
    rows: pl.DataFrame

    @classmethod
    def read(cls, name: str, source: object, min_cell: int) -> Self:
        try:
            table = read_table(source)
            rows = _rows(table)
        except InputError as error:
            raise InputError(f"Site {name!r}: {_remove_read_options(str(error))}") from error
        try:
            raise_if_small_count(rows, min_cell)
        except InputError as error:
            raise InputError(f"Site {name!r}: {error}") from error
        return cls(name, table.sha256, rows)

    @property
    def control(self) -> str | None:
        """The level of treatment that is counted, but compared with no other."""
        compared = set(self.rows["contrast"])
        return next((level for level in self._arms["stratum"] if level not in compared), None)

    @property
    def rows_in_arms(self) -> int | None:
        """Those that a treatment's overall effect describes, unless an arm's are withheld."""
        sizes = self._arms["estimate"]
        return None if sizes.is_empty() or sizes.has_nulls() else round(sum(sizes))

    @property
    def _arms(self) -> pl.DataFrame:
        return self.rows.filter(analysis="treatment_diagnostics", metric="rows")


def named(results: Any, names: Sequence[str]) -> dict[str, object]:
    """Each site's file or frame. A path stands for its own name, unless one is given."""
    if isinstance(results, Mapping):
        results, names = list(results.values()), names or [str(name) for name in results]
    is_several = isinstance(results, list | tuple)
    sources = [_located(each) for each in (results if is_several else [results])]
    if not 2 <= len(sources) <= MOST_SITES:
        raise InputError(f"Give the results of 2 to {MOST_SITES} sites, not {len(sources):,}.")
    names = several(names) or [_name_of(each, place) for place, each in enumerate(sources, 1)]
    if len(names) != len(sources):
        raise InputError(f"There are {len(sources)} sites, so give --name that many times.")
    (commonest, uses), *_ = Counter([*names, POOLED]).most_common()
    if uses > 1:
        raise InputError(f"The name {commonest!r} is taken. Give each site its own, with --name.")
    return dict(zip(names, sources, strict=True))


def read_sites(sources: Mapping[str, object], min_cell: int) -> list[Site]:
    sites = [Site.read(name, source, min_cell) for name, source in sources.items()]
    seen: dict[object, Site] = {}
    for site in sites:
        if (first := seen.setdefault(_fingerprint(site.rows), site)) is not site:
            raise InputError(
                f"{first.name!r} and {site.name!r} hold the same results, and would count the "
                "same patients twice. Give each site once."
            )
    return sites


def _remove_read_options(message: str) -> str:
    """Replace the advice to use an option such as `--missing`, which `pool` does not have."""
    if not (match := _OPTION.search(message)):
        return message
    cause, separator, _ = message[: match.start()].rpartition(". ")
    diagnosis = cause if separator else message[: match.start()].rpartition(",")[0]
    return f"{diagnosis}. Give the site's results.csv as Wardlight wrote it."


def _located(source: object) -> object:
    if not isinstance(source, str | PathLike):
        return getattr(source, "results", source)
    path = Path(source).expanduser().absolute()
    return path / "results.csv" if path.is_dir() else path


def _name_of(source: object, place: int) -> str:
    if not isinstance(source, Path):
        return f"Site {place}"
    return source.resolve().parent.name if source.name == "results.csv" else source.stem


def _rows(table: Table) -> pl.DataFrame:
    columns = set(map(loose_name, table.columns))
    if lacking := [name for name in (*_TEXTS, *_NUMBERS) if name not in columns]:
        raise InputError(
            f"{table.name} has no column {lacking[0]!r}. Give the results.csv of a run or audit."
        )
    if "withheld" in columns:
        raise InputError(
            f"{table.name} is the exact file from private/, with its small counts. Give the "
            "results.csv that lies beside report.html."
        )
    if loose_name("i_squared") in columns:
        raise InputError(f"{table.name} is pooled already. Give its sites' own files.")
    rows = pl.DataFrame([*map(table.verbatim, _TEXTS), *map(table.numbers, _NUMBERS)])
    # A study that held out sites in turn also has rows for each, and a file may have been sorted.
    split = pl.col("split")
    whole = split.filter(pl.col("analysis") == "flow").mode().min().fill_null(split.mode().min())
    return rows.filter(split.eq_missing(whole)).with_columns(
        pl.col(_TEXTS).str.strip_prefix("'"),  # which kept a spreadsheet from running it
        pl.col("n", "events").cast(pl.Int64, strict=False),
    )


def _fingerprint(rows: pl.DataFrame) -> object:
    """The same for a file that was saved again, or a study that was run again."""
    figures = rows.filter(pl.col("analysis").is_in(["performance", "treatment"]))["estimate"]
    return tuple(figures.drop_nulls().round(4).sort()) or object()
