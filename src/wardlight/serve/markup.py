"""The text of an attachment that is plain text, HTML or RTF."""

from email.message import Message

from wardlight.base.decoding import decode_text
from wardlight.base.errors import InputError
from wardlight.base.markup import convert_html, extract_text
from wardlight.serve.faults import RefusedError

_HTML_TYPES = ("text/html", "application/xhtml+xml", "application/xhtml")
_READABLE_TYPES = ("text/plain", *_HTML_TYPES, "text/rtf", "application/rtf")
_MAX_CONTENT_TYPE_LENGTH = 200


def get_format_rank(content_type: str) -> int | None:
    """Return 0 for the most preferred format of a note, or None for one that is not read."""
    media_type = content_type.partition(";")[0].strip().lower()
    return _READABLE_TYPES.index(media_type) if media_type in _READABLE_TYPES else None


def read_attachment(data: bytes, content_type: str, default_charset: str | None = None) -> str:
    """Markup is recognised by its content, because senders label RTF and HTML as plain text."""
    headers = Message()
    headers["content-type"] = " ".join(content_type[:_MAX_CONTENT_TYPE_LENGTH].split())
    try:
        source = decode_text(data, headers.get_content_charset(default_charset)).text
        source.encode()  # UTF-7 can decode to a lone surrogate, which cannot be stored
    except ValueError:
        raise RefusedError(
            "The note's text is not in the character set that it states or, if it states none, "
            "in UTF-8, UTF-16 or Windows-1252."
        ) from None
    text = extract_text(source)
    try:
        is_html_fragment = text == source and headers.get_content_type() in _HTML_TYPES
        return convert_html(source) if is_html_fragment else text
    except InputError as error:
        raise RefusedError(str(error)) from None
