"""From a path or a data frame to a table. A file's content decides its format."""

import hashlib
import os
from pathlib import Path

from wardlight.base.cache import sha256_of_file
from wardlight.base.settings import local_path
from wardlight.tables.compression import read_content
from wardlight.tables.delimited import read_delimited, to_utf8
from wardlight.tables.formats import detect_format
from wardlight.tables.json_records import read_json_records
from wardlight.tables.options import ReadOptions
from wardlight.tables.sheet import Sheet
from wardlight.tables.statistical import read_statistical
from wardlight.tables.table import Table
from wardlight.tables.typed import content_hash, read_arrow, read_frame, read_parquet

_DEFAULTS = ReadOptions()


def read_table(
    source: object, options: ReadOptions = _DEFAULTS, *, keep_empty_rows: bool = False
) -> Table:
    """Read a file, or a pandas, Polars or Arrow table.

    A row of a text file or workbook with nothing in any cell is skipped, unless
    `keep_empty_rows` is set because some output must line up with the source row for row.
    """
    if not isinstance(source, str | os.PathLike):
        sheet = read_frame(source)
        return Table.of(sheet, content_hash(sheet.cells), options)

    path = local_path(source)
    sheet, sha256 = _read_file(path, options, keep_empty_rows)
    return Table.of(sheet, sha256, options)


def _read_file(path: Path, options: ReadOptions, keep_empty_rows: bool) -> tuple[Sheet, str]:
    name = path.name
    content_name, data = read_content(path)
    sha256 = _hash_file(path, data)
    file_format = detect_format(name, data)
    if file_format == "text" and content_name.lower().endswith((".json", ".jsonl", ".ndjson")):
        file_format = "json"  # which then names the line that is invalid
    match file_format:
        case "parquet":
            sheet = read_parquet(name, data)
        case "arrow":
            sheet = read_arrow(name, data)
        case "workbook":
            from wardlight.tables.workbook import read_workbook

            sheet = read_workbook(name, data, options, keep_empty_rows)
        case "json":
            sheet = read_json_records(name, *to_utf8(name, data, options.encoding))
        case "text":
            data, notes = to_utf8(name, data, options.encoding)
            may_be_spaced = not content_name.lower().endswith((".csv", ".tsv"))
            sheet = read_delimited(name, data, notes, keep_empty_rows, may_be_spaced)
        case _:
            sheet = read_statistical(name, data, file_format, options.encoding)
    return sheet, sha256


def _hash_file(path: Path, content: bytes) -> str:
    """Hash the bytes as they are stored. A pipe cannot be read twice, so `content` stands in."""
    return sha256_of_file(path) if path.is_file() else hashlib.sha256(content).hexdigest()
