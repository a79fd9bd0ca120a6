"""Sizes past which a file is refused before it can exhaust the machine."""

from wardlight.base.errors import InputError

MAX_BYTES = 4 * 2**30
MAX_BUFFERED_BYTES = 2**27  # more is decompressed into memory only once its size has been checked
MAX_CELL_BYTES = 16 * 2**20
MAX_CELLS = 500_000_000
MAX_COLUMNS = 20_000


def check_bytes(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than {MAX_BYTES / 2**30:g} GiB of uncompressed data. "
            "Export only the rows and columns that you need."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Export only the columns that you need."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(
            f"{name} spans {rows:,} rows by {columns:,} columns, and the limit is {MAX_CELLS:,} "
            "cells. Export only the rows and columns that you need."
        )
