"""JSON Lines, or one JSON array of objects. Each object is a row."""

import json
import re
from collections.abc import Iterator, Sequence

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.limits import check_shape
from wardlight.tables.sheet import Sheet
from wardlight.tables.text import EXACT_BELOW

_WHITESPACE = re.compile(r"[\s\ufeff\x1a]*")


def read_json_records(name: str, data: bytes, notes: Sequence[str]) -> Sheet:
    """Read UTF-8 `data`. Polars' reader rejects Python's NaN, and rounds long identifiers."""
    records = list(_parse_records(name, data.decode()))
    keys = list({key: None for record in records for key in record})
    check_shape(name, len(records), len(keys))
    try:
        columns = [_make_column([record.get(key) for record in records]) for key in keys]
    except UnicodeError as error:
        raise InputError(f"{name} has an unpaired surrogate escape. Export it again.") from error
    if len(records) == 1 and all(cells.dtype == pl.Binary for cells in columns):
        raise InputError(
            f"{name} is one nested JSON object. Save it with one object for each row, as "
            "pandas does with orient='records'."
        )
    return Sheet.assemble(name, keys, columns, notes=notes)


def _parse_records(name: str, text: str) -> Iterator[dict[str, object]]:
    decoder = json.JSONDecoder(object_pairs_hook=_make_object)
    start = _skip_whitespace(text, 0)
    while start < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
            records = value if isinstance(value, list) else [value]
            if not all(isinstance(record, dict) for record in records):
                raise ValueError("expected an object for each row")
        except (ValueError, RecursionError) as error:
            line_number = text.count("\n", 0, getattr(error, "pos", start)) + 1
            raise InputError(
                f"{name}, line {line_number}: invalid JSON ({getattr(error, 'msg', error)}). "
                "Correct it, or export the file again if it was cut short."
            ) from error
        yield from records
        start = _skip_whitespace(text, end)


def _make_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _skip_whitespace(text: str, start: int) -> int:
    match = _WHITESPACE.match(text, start)
    return match.end() if match else start


def _make_column(values: list[object]) -> pl.Series:
    """Return numbers where no digit is lost, bytes for nested values, and otherwise text."""
    types = set(map(type, values)) - {type(None)}
    if types & {list, dict}:
        return pl.Series([json.dumps(value).encode() for value in values], dtype=pl.Binary)
    if types <= {int, float} and all(abs(v) < EXACT_BELOW for v in values if isinstance(v, int)):
        return pl.Series(values, dtype=pl.Float64 if float in types else pl.Int64)
    if types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
