"""A table that has been read. Each column takes its type when it is asked for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import polars as pl

from wardlight.base.arrays import Bools
from wardlight.base.errors import InputError, listed, suggestion
from wardlight.tables import kinds
from wardlight.tables.categories import categories, keys, keys_of
from wardlight.tables.column import Column
from wardlight.tables.events import events
from wardlight.tables.identifiers import identifiers
from wardlight.tables.joining import check_agreement, match_rows
from wardlight.tables.non_events import FAVOURABLE, NO_FINDING
from wardlight.tables.numbers import numbers
from wardlight.tables.options import ReadOptions
from wardlight.tables.sheet import Sheet
from wardlight.tables.text import NO, YES, as_text, loose_name
from wardlight.tables.times import times
from wardlight.tables.unknown_values import may_mean_unknown

_Part = tuple[Sheet, ReadOptions]


@dataclass(frozen=True, eq=False)
class Table:
    """Accessors return a Series named as asked, null where missing, or raise `InputError`.

    `positions` counts the source's data rows from 0. `notes` say what the reader did, and are fit
    for a public report: they quote nothing from the file.
    """

    name: str
    sha256: str
    notes: tuple[str, ...]
    positions: pl.Series = field(repr=False)
    _parts: tuple[_Part, ...] = field(repr=False)  # this source, then any joined to it
    _last: dict[str, list[Column]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, sheet: Sheet, sha256: str, options: ReadOptions) -> Self:
        positions = pl.int_range(sheet.cells.height, eager=True).alias("row")
        return cls(sheet.name, sha256, sheet.notes, positions, ((sheet, options),))

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def columns(self) -> list[str]:
        return list(self._places)

    @property
    def own_cells(self) -> pl.DataFrame:
        """The cells of this source as stored, without joined columns."""
        return self._parts[0][0].cells

    def resolve(self, name: str) -> str:
        """The column's real name, forgiving case, spaces and underscores if that is unambiguous."""
        if name in self._places:
            return name
        alike = [column for column in self._places if loose_name(column) == loose_name(name)]
        if len(alike) == 1:
            return alike[0]
        files = " joined to ".join(sheet.name for sheet, _ in self._parts)
        if alike:
            raise InputError(f"In {files}, {name!r} could be {listed(alike)}. Give the exact name.")
        raise InputError(f"{files} has no column {name!r}. {suggestion(name, self._places)}")

    def column(self, name: str) -> Column:
        """Its cells as they are stored, and the options by which they are read."""
        column, *copies = self._copies(name)
        for copy in copies:
            check_agreement(column, copy)
        return column

    def identifiers(self, name: str) -> pl.Series:
        """Exact text, with leading zeros and every digit."""
        return identifiers(self.column(name)).alias(name)

    def text(self, name: str) -> pl.Series:
        """Trimmed text, as it was written."""
        return self.column(name).text.alias(name)

    def verbatim(self, name: str) -> pl.Series:
        """Trimmed text in which only a blank is missing: a code may be NA, for sodium."""
        return as_text(self.column(name).cells).alias(name)

    def numbers(self, name: str, *, percent: bool = False) -> pl.Series:
        """Finite numbers. 12% is 0.12, and so is a bare 12 if the column is in `percent`."""
        return numbers(self.column(name), percent).alias(name)

    def categories(self, name: str) -> pl.Series:
        """Text, with one spelling for each value."""
        return categories(self.column(name)).alias(name)

    def times(self, name: str) -> pl.Series:
        """Times without a zone; those that had an offset are in UTC."""
        return times(self.column(name)).alias(name)

    def values(self, name: str) -> pl.Series:
        """Numbers, times or categories, as `kind` says."""
        return kinds.values(self.column(name)).alias(name)

    def kind(self, name: str) -> kinds.Kind:
        """What the column naturally holds. No content makes this fail."""
        return kinds.kind(self._copies(name)[0])

    def dtype(self, name: str) -> pl.DataType:
        """How the source stores the column."""
        return self._copies(name)[0].cells.dtype

    def stray_words(self, name: str) -> tuple[str, ...]:
        """The text that keeps a column of numbers from being read."""
        return kinds.stray_words(self._copies(name)[0])

    def matches(self, name: str, values: Iterable[object]) -> pl.Series:
        """Whether each cell is one of `values`, compared as categories."""
        column = self.column(name)
        return keys(column).is_in(keys_of(column.label_values(_several(values)))).alias(name)

    def events(
        self, name: str, event: Sequence[str] = (), non_event: Sequence[str] = ()
    ) -> pl.Series:
        """True for `event` (by default 1, true or yes), false for a non-event, null if missing."""
        column = self.column(name)
        event_values = column.label_values(_several(event) or _get_default_event(column))
        non_event_values = column.label_values(_several(non_event))
        if sorted(column.label_codes.values()) == ["0", "1"]:
            zero, one = column.label_values([0, 1])
            is_unknown = "censor" in zero.lower() or may_mean_unknown(zero)
            if event_values == [one] and not is_unknown:
                non_event_values.append(zero)
        return events(column, event_values, non_event_values).alias(name)

    def filter(self, mask: pl.Series | Bools | Sequence[bool]) -> Self:
        """The rows where `mask` is true."""
        kept = pl.int_range(len(self), eager=True).filter(pl.Series(mask, dtype=pl.Boolean))
        return replace(self, positions=self.positions.gather(kept), _parts=self._take(kept))

    def with_cells(self, name: str, cells: pl.Series) -> Self:
        """The same table with other cells in one column."""
        (sheet, options), *joined = self._parts
        changed = replace(sheet, cells=sheet.cells.with_columns(cells.alias(self.resolve(name))))
        return replace(self, _parts=((changed, options), *joined))

    def with_constants(self, constants: Mapping[str, str | None]) -> Self:
        """Return the table with one more column for each of `constants`."""
        (sheet, options), *joined = self._parts
        columns = [pl.lit(value, pl.String).alias(name) for name, value in constants.items()]
        extended = replace(
            sheet,
            cells=sheet.cells.with_columns(columns),
            all_cells=sheet.all_cells.with_columns(columns),
        )
        return replace(self, _parts=((extended, options), *joined))

    def look_up(self, other: Table, ours: Sequence[str], theirs: Sequence[str]) -> pl.Series:
        """For each row, the position of the one row of `other` with its key, or null."""
        return match_rows([*map(self.column, ours)], [*map(other.column, theirs)])

    def join(self, other: Table, on: str | Sequence[str]) -> Self:
        """Add `other`'s columns to these rows, with nulls where it lacks their key."""
        names = [str(name) for name in _several(on)]
        found = self.look_up(other, names, names)
        key_names = [other.resolve(name) for name in names]
        added = tuple(
            (replace(sheet, cells=sheet.cells.drop(key_names, strict=False)), options)
            for sheet, options in other._take(found)
        )
        notes = (f"In the joined file: {note[0].lower()}{note[1:]}" for note in other.notes)
        return replace(self, notes=(*self.notes, *notes), _parts=self._parts + added)

    @cached_property
    def _places(self) -> dict[str, list[tuple[_Part, str]]]:
        """Where each column is. One that joined files share is in several places."""
        places: dict[str, list[tuple[_Part, str]]] = {}
        for part in self._parts:
            earlier = {loose_name(name): name for name in places}
            for name in part[0].cells.columns:
                shared = name if name in places else earlier.get(loose_name(name), name)
                places.setdefault(shared, []).append((part, name))
        return places

    def _copies(self, name: str) -> list[Column]:
        """The last column is kept, since its kind and its values are often asked for in turn."""
        if copies := self._last.get(name):
            return copies
        places = self._places[self.resolve(name)]
        if name.startswith("^") and name.endswith("$"):  # Polars takes these for patterns
            raise InputError(
                f"{self.name}: a name cannot start with ^ and end with $. Rename {name!r}."
            )
        copies = [
            Column(sheet, own, self._options_for(own, options, sheet.label_codes.get(own, {})))
            for (sheet, options), own in places
        ]
        self._last.clear()
        self._last[name] = copies
        return copies

    def _options_for(
        self, name: str, options: ReadOptions, codes: Mapping[str, str]
    ) -> ReadOptions:
        """A marker written COLUMN=VALUE applies to that column alone."""
        markers = []
        for marker in options.missing:
            column, equals, value = marker.rpartition("=")
            if equals and loose_name(column) == loose_name(name):
                markers.append(value)
            else:
                markers.append(marker)
        markers += [label for label, code in codes.items() if code in keys_of(markers)]
        return options.model_copy(update={"missing": tuple(markers)})

    def _take(self, positions: pl.Series) -> tuple[_Part, ...]:
        return tuple((sheet.take(positions), options) for sheet, options in self._parts)


def _get_default_event(column: Column) -> list[str]:
    """Of labelled codes 0 and 1, the event is 1, unless the labels say yes and no or deny it."""
    codes = column.label_codes
    if not {"0", "1"} <= set(codes.values()) or set(keys_of(codes)) & (YES | NO):
        return []
    (label,) = keys_of(column.label_values([1]))
    return [] if label in FAVOURABLE | NO_FINDING else ["1"]


def _several(values: Iterable[object]) -> Iterable[object]:
    return [values] if isinstance(values, str) else values
