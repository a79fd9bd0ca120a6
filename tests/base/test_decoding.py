import io

import pytest

from wardlight.base import decoding
from wardlight.base.decoding import decode_text, transcode_to_utf8

TEXT = "id,site\n" + "1,Leeds\n" * 20 + "2,Zürich \u2013 Süd\n" * 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_decode_text_reads_each_default_encoding(encoding):
    assert decode_text(TEXT.encode(encoding)).text == TEXT
    assert decode_text(TEXT.encode(encoding), encoding).text == TEXT


@pytest.mark.parametrize("text", ["Ã", "畴池扩蛔畴", "№ 5 ℃"])
def test_decode_text_prefers_utf8_whatever_the_text(text):
    assert decode_text(text.encode()) == (text, "utf_8")


@pytest.mark.parametrize(
    ("data", "encoding"), [(b"\x81\x8d", None), (b"\xe9", "utf-8"), (b"a", "punycode")]
)
def test_decode_text_raises_on_invalid_data_or_encoding(data, encoding):
    with pytest.raises(UnicodeError, match="not text in"):
        decode_text(data, encoding)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("block_bytes", range(8, 40, 2))
def test_transcode_to_utf8_is_independent_of_block_size(monkeypatch, encoding, block_bytes):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block_bytes)
    assert b"".join(transcode_to_utf8(io.BytesIO(TEXT.encode(encoding)))) == TEXT.encode()
