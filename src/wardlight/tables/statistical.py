"""SAS, SPSS and Stata files."""

import io
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.damage import unless_damaged
from wardlight.tables.formats import Format
from wardlight.tables.limits import check_shape
from wardlight.tables.options import option
from wardlight.tables.sheet import Sheet
from wardlight.tables.value_labels import apply_value_labels

_PRODUCTS = {"xport": "SAS", "sas": "SAS", "spss": "SPSS", "stata": "Stata"}
_XPORT_RECORD_BYTES = 80


def read_statistical(name: str, data: bytes, file_format: Format, encoding: str | None) -> Sheet:
    """pyreadstat returns SPSS's user-missing values, and `.a` to `.z`, as nulls by default."""
    import pyreadstat

    readers: dict[Format, Callable[..., Any]] = {
        "xport": pyreadstat.read_xport,
        "sas": pyreadstat.read_sas7bdat,
        "spss": pyreadstat.read_sav,
        "stata": pyreadstat.read_dta,
    }
    read = readers[file_format]
    if file_format == "xport" and len(data) % _XPORT_RECORD_BYTES:  # the reader would stop early
        raise InputError(f"{name} is an incomplete SAS file. Copy or export it again.")
    with unless_damaged(
        f"{name} is not a readable {_PRODUCTS[file_format]} file. Export it again or, if its text "
        f"is the trouble, name its encoding, as in {option('encoding', 'cp1252')}."
    ):
        _, metadata = read(
            io.BytesIO(data), encoding=encoding, output_format="dict", metadataonly=True
        )
        check_shape(name, metadata.number_rows or 0, metadata.number_columns or 0)
        frame, metadata = read(io.BytesIO(data), encoding=encoding, output_format="polars")

    # Widened to 64 bits, Stata's default `float` 0.7 would be 0.69999999, below a threshold of 0.7.
    columns = [
        cells.cast(pl.Float32)
        if cells.dtype.is_float() and metadata.readstat_variable_types[cells.name] == "float"
        else cells
        for cells in pl.DataFrame(frame)
    ]
    labelled = [
        apply_value_labels(cells, metadata.variable_value_labels.get(cells.name, {}))
        for cells in columns
    ]
    notes = [note for column in labelled for note in column.notes]
    names = [cells.name for cells in columns]
    sheet = Sheet.assemble(name, names, [column.cells for column in labelled], notes=notes)
    codes = {key: column.codes for key, column in zip(names, labelled, strict=True) if column.codes}
    return replace(sheet, label_codes=codes)
