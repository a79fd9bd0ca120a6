"""A request's rows, read as `wardlight predict` would read them from a file.

Setting up a table costs more than scoring a row. So a column whose cells need no reading is taken
as it is, and only the others go through the readers of tables.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache
from itertools import chain
from typing import Any

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.models import Predictor
from wardlight.models.column import read_scores
from wardlight.serve.case import LONGEST_IDENTIFIER, Case, Subject
from wardlight.serve.faults import RefusedError
from wardlight.serve.settings import Serving
from wardlight.tables import ReadOptions, Table
from wardlight.tables.names import may_name_patients
from wardlight.tables.sheet import Sheet
from wardlight.tables.text import MISSING, loose_name

Row = Mapping[str, Any]

_ROLES = ("patient", "encounter", "clinician", "time")
_SIMPLE = re.compile(r"\w[\w-]*", re.ASCII)
_SOURCE = "The request"
_NUMBERS = (int, float)  # as exact types, which leaves out true and false


@dataclass(frozen=True, eq=False)
class _Field:
    name: str
    is_plain: Callable[[Any], bool]  # whether reading would leave this cell as it is
    read: Callable[[Table, str], pl.Series]
    is_needed: bool = True
    other_name: str = ""


def table_of(columns: Mapping[str, Sequence[str | None]], options: ReadOptions) -> Table:
    cells = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
    rows = pl.int_range(1, cells.height + 1, eager=True)
    return Table.of(Sheet(_SOURCE, cells, rows, (), cells), "", options)


class RowReader:
    def __init__(
        self,
        predictor: Predictor,
        settings: Serving,
        validate_case: Callable[[Case], None] | None = None,
    ) -> None:
        self._validate_case = validate_case
        card, trained = predictor.card, predictor.trained
        self.options = ReadOptions(missing=(*settings.missing, *card.missing))
        markers = [marker.rpartition("=")[2].strip().lower() for marker in self.options.missing]
        self._words = {*markers, *map(str.lower, MISSING)}
        self._numbers = set(pl.Series(markers, dtype=pl.String).cast(pl.Float64, strict=False))
        self._has_records, self._is_of_records = bool(settings.records), card.recipe is not None

        self._values = [self._input(predictor, name) for name in card.inputs]
        self._values += [self._score(name, card.percentages) for name in trained.score_columns]
        self._texts = [_Field(name, _is_text, Table.text) for name in trained.text_columns]
        if self._has_records:
            self._values, self._texts = [], []
        self._own = [self._identifier(name, is_needed=False) for name in card.identifiers]

        taken = {loose_name(field.name) for field in self._values + self._texts}
        self._free = [role for role in _ROLES if role not in taken]
        usual = {role: role for role in self._free}
        if patient := card.patient or next(filter(may_name_patients, card.identifiers), None):
            usual["patient"] = patient
        chosen = {role: name for role in _ROLES if (name := getattr(settings, role)) is not None}
        self.roles = {role: name for role, name in (usual | chosen).items() if name}
        needed = {*chosen, *(("patient",) if self._has_records else ())}
        self._needed_roles = needed & self.roles.keys()
        self._fields = [*map(self._role, _ROLES), *self._own, *self._values, *self._texts]

        self._keys = lru_cache(32)(self._find_keys)
        self._read_cell = lru_cache(20_000)(lambda f, cell: self._read(f, [cell]))

    @property
    def needed(self) -> list[str]:
        return [field.name for field in self._fields if field.is_needed]

    def __call__(self, rows: Sequence[Row]) -> list[Case]:
        if not rows:
            return []
        present = rows[0] if len(rows) == 1 else dict.fromkeys(chain.from_iterable(rows))
        keys, fields = self._keys(tuple(present)), self._fields
        table = [list(map(row.get, keys)) for row in rows]
        unread = {
            place
            for cells in table
            for place, cell in enumerate(cells)
            if cell is not None and not fields[place].is_plain(cell)
        }
        for place in sorted(unread):
            column = self._column(fields[place], [cells[place] for cells in table])
            for cells, cell in zip(table, column, strict=True):
                cells[place] = cell
        return list(map(self._case, table))

    def _case(self, cells: list[Any]) -> Case:
        patient, encounter, clinician, time = cells[: len(_ROLES)]
        if self._has_records and not patient:
            raise RefusedError("Each row needs its patient.")
        values = len(_ROLES) + len(self._own)
        texts = values + len(self._values)
        own = cells[:2] if self._is_of_records else cells[len(_ROLES) : values]
        subject = Subject.of(patient, encounter, clinician, _time(time))
        case = Case(subject, cells[values:texts], cells[texts:], own, is_time_omitted=not time)
        if self._validate_case:
            self._validate_case(case)
        return case

    def _column(self, field: _Field, cells: list[Any]) -> list[Any]:
        if any(type(cell) in (list, dict) for cell in cells):
            raise RefusedError(f"{field.name!r} must be a number, text, true, false or null.")
        written: list[Any] = [_as_written(cell) for cell in cells]
        if all(cell is None or field.is_plain(cell) for cell in written):  # a code sent as 7
            return written
        if len(written) == 1 and len(written[0]) <= LONGEST_IDENTIFIER:
            return self._read_cell(field, written[0])
        return self._read(field, written)

    def _read(self, field: _Field, cells: Sequence[str | None]) -> list[Any]:
        try:
            return field.read(table_of({field.name: cells}, self.options), field.name).to_list()
        except InputError as error:
            raise RefusedError(str(error)) from None

    def _find_keys(self, present: tuple[str, ...]) -> list[Any]:
        """Each field's key in the rows, or None where they have none."""
        alike: dict[str, list[str]] = {}
        for key in present:
            alike.setdefault(loose_name(key), []).append(key)
        found = []
        for field in self._fields:
            keys = [field.name] if field.name in present else alike.get(loose_name(field.name), [])
            if not keys and field.other_name:
                keys = alike.get(field.other_name, [])
            if len(keys) > 1:
                raise RefusedError(f"Several keys could be {field.name!r}. Give the exact name.")
            if field.is_needed and not keys:
                raise RefusedError(
                    f"The rows have no {field.name!r}. Give it, as null where it is missing. "
                    f"The model needs {listed(self.needed)}."
                )
            found.append(keys[0] if keys and field.name else None)
        return found

    def _input(self, predictor: Predictor, name: str) -> _Field:
        each = predictor.card.inputs[name]
        if each.spellings is None:
            return _Field(name, self._is_number, each.read_from)
        read = each.read_from(table_of({name: each.spellings}, self.options), name)
        same = {given for given, got in zip(each.spellings, read, strict=True) if given == got}
        return _Field(name, lambda cell: type(cell) is str and cell in same, each.read_from)

    def _score(self, name: str, percentages: Sequence[str]) -> _Field:
        def read(table: Table, name: str) -> pl.Series:
            return read_scores(table, [name], percentages).to_series()

        return _Field(name, (lambda _: False) if name in percentages else self._is_number, read)

    def _role(self, role: str) -> _Field:
        name, is_needed = self.roles.get(role, ""), role in self._needed_roles
        if role == "time":
            return _Field(name, _is_text, Table.text, is_needed)
        field = self._identifier(name, is_needed=is_needed)
        return field if is_needed or role not in self._free else replace(field, other_name=role)

    def _identifier(self, name: str, *, is_needed: bool) -> _Field:
        return _Field(name, self._is_identifier, Table.identifiers, is_needed)

    def _is_number(self, cell: Any) -> bool:
        return type(cell) in _NUMBERS and cell not in self._numbers

    def _is_identifier(self, cell: Any) -> bool:
        if type(cell) is not str or not _SIMPLE.fullmatch(cell) or cell.lower() in self._words:
            return False
        return not (cell.isdecimal() and float(cell) in self._numbers)


def _is_text(cell: Any) -> bool:
    """Text is read cell by cell, so that is left until the rows are in a batch."""
    return type(cell) is str


def _as_written(cell: Any) -> str | None:
    """As a CSV file would hold it."""
    return None if cell is None else str(cell).lower() if type(cell) is bool else str(cell)


def _time(written: str | None) -> datetime | None:
    if not written:
        return None
    with suppress(ValueError):
        return datetime.fromisoformat(written.strip())
    raise RefusedError(
        f"The time {written[:40]!r} is not in ISO 8601. Write it as 2027-01-31T14:05:00-05:00, "
        "or start the service with --time naming another key, or '' for none."
    )
