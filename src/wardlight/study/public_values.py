"""Decides which cell values that a user typed in a setting may appear in public output."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from wardlight.analyses.groups import MISSING
from wardlight.base.errors import InputError, listed
from wardlight.tables import Table
from wardlight.tables.categories import keys, keys_of
from wardlight.tables.events import mark_declared_missing, replace_markers
from wardlight.tables.names import may_name_patients
from wardlight.tables.text import loose_name
from wardlight.tables.unknown_values import may_mean_unknown

SUPPRESSED = "(suppressed)"

_SINGLE_TOKEN_MARKER = re.compile(r"(?:\w+=)?(?P<value>-?[^\W_]+|\W+)")
_GENERIC_CODE = re.compile(r"0|-1|-?9{1,4}")


def redact_markers(markers: Sequence[str]) -> list[str]:
    """Return `missing` markers for a manifest, where no table is at hand to count patients in."""
    return [marker if _is_generic(marker) else SUPPRESSED for marker in markers]


def _is_generic(marker: str) -> bool:
    """A phrase is never generic, since it can go on to name someone."""
    match = _SINGLE_TOKEN_MARKER.fullmatch(marker)
    if match is None:
        return False
    return may_mean_unknown(match["value"]) or _GENERIC_CODE.fullmatch(match["value"]) is not None


@dataclass(frozen=True, eq=False)
class PublicValues:
    """A value is public if at least `min_cell` patients of `table` share it."""

    table: Table
    patient: str | None
    min_cell: int
    identifiers: Sequence[str | None] = ()  # columns whose values are never public

    def select(self, name: str, values: Sequence[str]) -> list[str]:
        """Return those of `values` that are public in the column `name`."""
        shared_keys = set(keys_of([MISSING]))
        if values and not self._is_identifier(name):
            rows = pl.DataFrame({"key": keys(self.table.column(name)), "patient": self._patients})
            counts = rows.drop_nulls().group_by("key").agg(pl.col("patient").n_unique())
            shared_keys.update(counts.filter(pl.col("patient") >= self.min_cell)["key"])
        return [v for v, key in zip(values, keys_of(values), strict=True) if key in shared_keys]

    def describe(self, name: str, values: Sequence[str]) -> list[str]:
        """Return a phrase that lists the public `values`, and one for any that are not."""
        public = self.select(name, values)
        descriptions = [listed(public, most=len(public))] if public else []
        if len(public) < len(values):
            descriptions.append("values too rare to name")
        return descriptions

    def redact(self, name: str, values: Sequence[str]) -> list[str]:
        public = set(self.select(name, values))
        return [value if value in public else SUPPRESSED for value in values]

    def redact_markers(self, markers: Sequence[str]) -> list[str]:
        """Return `missing` markers, each of which applies to every column or is COLUMN=VALUE."""
        return [
            marker if _is_generic(marker) or self._is_shared_marker(marker) else SUPPRESSED
            for marker in markers
        ]

    def _is_shared_marker(self, marker: str) -> bool:
        prefix, _, value = marker.rpartition("=")
        names = [name for name in self.table.columns if loose_name(name) == loose_name(prefix)]
        for name in names or self.table.columns:
            with suppress(InputError):  # an unreadable column is an error only if it is used
                column = replace_markers(self.table.column(name), (value if names else marker,))
                is_marked = mark_declared_missing(column)
                if not self._is_identifier(name) and self._is_shared(is_marked):
                    return True
        return False

    def _is_identifier(self, name: str) -> bool:
        declared = map(self.table.resolve, filter(None, (self.patient, *self.identifiers)))
        return self.table.resolve(name) in declared or may_name_patients(name)

    def _is_shared(self, has_value: pl.Series) -> bool:
        return self._patients.filter(has_value).drop_nulls().n_unique() >= self.min_cell

    @cached_property
    def _patients(self) -> pl.Series:
        return self.table.identifiers(self.patient) if self.patient else self.table.positions
