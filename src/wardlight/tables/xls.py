"""What the records of an Excel 97-2003 workbook say, and its reader does not: what is merged."""

import re
import struct
from collections.abc import Iterator

SIGNATURE = b"\xd0\xcf\x11\xe0"

# [MS-XLS] BOF: BIFF8, then a worksheet, chart sheet or macro sheet.
_SHEET_START = re.compile(rb"\x09\x08\x10\x00\x00\x06[\x10\x20\x40]\x00")
_BOF = 0x0809
_EOF = 0x000A
_MERGE_CELLS = 0x00E5


def find_merged_cells(data: bytes, sheet_index: int) -> Iterator[tuple[int, int, int]]:
    """Yield the column, first row and last row, from 0, of each cell that spans several rows."""
    offset = 0
    for index in range(sheet_index + 1):
        if not (start := _SHEET_START.search(data, offset)):
            return  # Excel 95 has no merged cells
        offset = start.start()
        depth = 0
        while offset + 4 <= len(data):
            record_type, size = struct.unpack_from("<HH", data, offset)
            body = data[offset + 4 : offset + 4 + size]
            offset += 4 + size
            depth += (record_type == _BOF) - (record_type == _EOF)  # a sheet may embed a chart
            if depth == 0:
                break
            if record_type == _MERGE_CELLS and index == sheet_index:
                for top, bottom, left, _ in struct.iter_unpack("<4H", body[2:]):
                    if bottom > top:
                        yield left, top, bottom
