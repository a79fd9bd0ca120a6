"""Opening a file that may be compressed, or a zip archive of one table."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple
from zipfile import ZipFile, ZipInfo

from wardlight.base.errors import InputError, listed
from wardlight.tables import limits
from wardlight.tables.damage import unless_damaged

_BLOCK_BYTES = 2**20
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}
_AUXILIARY_MEMBER = re.compile(r"(^|/)(\.|__MACOSX/|~\$|thumbs\.db$|readme|licen[cs]e)", re.I)


def _open_zstd(file: IO[bytes]) -> Any:
    from compression import zstd  # an optional module of CPython

    return zstd.open(file)


_CODECS: dict[str, tuple[bytes, Callable[[IO[bytes]], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", _open_zstd),
}


class Content(NamedTuple):
    name: str  # without a compression suffix; in a zip archive, the member's
    stream: IO[bytes]
    size: int | None  # uncompressed bytes, where the file declares them


@contextmanager
def open_content(path: Path) -> Iterator[Content]:
    """Open the uncompressed content of `path`. An error in reading it becomes `InputError`."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("rb"))
            signature = file.peek(10)
        except OSError as error:
            raise InputError(
                f"Cannot read {path}: {error.strerror}. Give the path of one file on this machine."
            ) from error
        for codec, (pattern, open_stream) in _CODECS.items():
            if re.match(pattern, signature):
                message = (
                    f"{path.name} is a damaged or incomplete {codec} file. Copy or export it again."
                )
                stack.enter_context(unless_damaged(message))
                name = re.sub(r"(?i)\.(gz|bz2|xz|zst)$", "", path.name)
                yield Content(name, stack.enter_context(open_stream(file)), None)
                return
        if signature.startswith(b"PK\x03\x04"):
            message = (
                f"{path.name} is not a readable Excel workbook or zip archive. Copy or export it "
                "again."
            )
            stack.enter_context(unless_damaged(message))
            archive = stack.enter_context(ZipFile(file))
            if _WORKBOOK_MEMBERS.isdisjoint(archive.namelist()):
                member = _select_member(path, archive)
                name = PurePosixPath(member.filename).name
                yield Content(name, stack.enter_context(archive.open(member)), member.file_size)
                return
            file.seek(0)
        yield Content(path.name, file, path.stat().st_size)


def read_content(path: Path) -> tuple[str, bytes]:
    """Return the content's name and bytes. Content past the size limit is never held in memory."""
    with open_content(path) as (name, stream, size):
        if size is None:
            data = stream.read(limits.MAX_BUFFERED_BYTES)
            size = len(data)
            limits.check_bytes(path.name, size)
            while block := stream.read(_BLOCK_BYTES):
                size += len(block)
                limits.check_bytes(path.name, size)
            if size == len(data):
                return name, data
            del data
            stream.seek(0)
        limits.check_bytes(path.name, size)
        return name, stream.read()


def _select_member(path: Path, archive: ZipFile) -> ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not _AUXILIARY_MEMBER.search(member.filename)
    ]
    if len(members) != 1:
        names = listed(member.filename for member in members) or "no table"
        raise InputError(
            f"{path.name} is a zip archive that holds {names}. Unpack it, and give the one file "
            "that is the table."
        )
    if members[0].flag_bits & 1:
        raise InputError(f"{path.name} is a password-protected zip archive. Unpack it first.")
    return members[0]
