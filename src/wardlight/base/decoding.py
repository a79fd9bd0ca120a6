"""Decoding bytes to text, for every input of the product."""

import codecs
from collections.abc import Iterator
from typing import IO, NamedTuple

DEFAULT_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BLOCK_BYTES = 2**22


class DecodedText(NamedTuple):
    text: str
    encoding: str  # Python's codec name, such as utf_8


def decode_text(data: bytes, encoding: str | None = None) -> DecodedText:
    """Decode `data` as `encoding`, or as the first of `DEFAULT_ENCODINGS` in which it is valid.

    A byte-order mark is removed. Raises `UnicodeError` if `data` is invalid in the encoding, or if
    `encoding` is not a character set.
    """
    from charset_normalizer import from_bytes

    # chunk_size=0 disables the library's prose heuristics, which take some valid UTF-8 for cp1252.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=0,
        cp_isolation=[encoding.removesuffix("-sig")] if encoding else DEFAULT_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise UnicodeError(f"not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}")
    return DecodedText(str(match), match.encoding)


def transcode_to_utf8(stream: IO[bytes], encoding: str | None = None) -> Iterator[bytes]:
    """Yield `stream` as blocks of UTF-8, in constant memory.

    ASCII is the same in UTF-8 and cp1252, so `decode_text` receives the first non-ASCII block.
    """
    block = _read_block(stream)
    while block and not encoding and block.isascii():
        yield block
        block = _read_block(stream)
    decoder = codecs.getincrementaldecoder(encoding or decode_text(block).encoding)()
    while block:
        yield decoder.decode(block).encode()
        block = _read_block(stream)
    yield decoder.decode(b"", final=True).encode()


def _read_block(stream: IO[bytes]) -> bytes:
    """Read up to a character boundary, which follows two ASCII bytes in each default encoding."""
    block = bytearray(stream.read(BLOCK_BYTES))
    while not block[-2:].isascii() and len(block) < 2 * BLOCK_BYTES and (tail := stream.read(2)):
        block += tail
    return bytes(block)
