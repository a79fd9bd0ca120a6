"""Recognising a file's format from its first bytes."""

import re
from typing import Literal

from wardlight.base.errors import InputError

Format = Literal["text", "json", "workbook", "parquet", "arrow", "xport", "sas", "spss", "stata"]

_SIGNATURES: dict[Format, bytes] = {
    "parquet": rb"PAR1[^\t -~\r\n]",
    "arrow": rb"ARROW1\0|FEA1\0|\xff{4}",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas": rb"\0{12}\xc2\xea\x81\x60",
    "spss": rb"\$FL[23]",
    # Before Stata 13: the release (104 to 115), the byte order and the file type.
    "stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
}
_UNSUPPORTED_SIGNATURES = {
    rb"%PDF": "a PDF",
    rb"X\n\0{3}|RDX[23]\n": "an R data file",
    rb"SQLite format": "an SQLite database",
    rb"\*\*COMPRESSED\*\*": "a SAS CPORT file",
    rb"(?s).{40}ASCII SPSS PORT FILE": "an SPSS portable file",
    rb"\x1f\x8b": "compressed twice",
    rb"7z\xbc\xaf": "a 7-Zip archive",
    rb"(?s).{257}ustar(\0|  \0)": "a tar archive",
    rb"<\?xml": "XML",
    rb"<!DOCTYPE|<html": "a web page",
}
# An object or an array of them, after any byte-order mark. UTF-16 adds the NUL bytes.
_JSON = re.compile(rb'[\xef\xbb\xbf\xfe\xff\s\0]*(\[[\s\0]*)?\{[\s\0]*"')


def detect_format(name: str, head: bytes) -> Format:
    """Return the format of a file that starts with `head`, or raise if it is not supported."""
    for file_format, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return file_format
    for signature, description in _UNSUPPORTED_SIGNATURES.items():
        if re.match(signature, head):
            raise InputError(f"{name} is {description}. Save it as CSV, Parquet or plain .xlsx.")
    return "json" if _JSON.match(head) else "text"
