"""Plain text of notes that are stored as RTF or HTML, recognised by their content."""

import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl
from lxml import etree
from striprtf.striprtf import rtf_to_text

from wardlight.base.errors import InputError

MAX_HTML_DEPTH = 1000  # the parser silently drops deeper content

# These patterns are valid for both `re` and Polars.
# Group 1 is the backslash, which JSON and SQL dumps double and HL7 v2 writes as \E\.
_RTF_HEADER = re.compile(r"\{(\\|\\\\|\\E\\)u?rtf[1\\ ]")
_HTML_START = (
    r"(?is:^\W*?(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html\b|"
    r"(?:head|body|div|p|pre|table|[ou]l|h[1-6]|span|font|b|strong)(?:\s[^<>]*)?>.*<(?:/\w+>|br|p>)))"
)
_PDF_HEADER = r"^\W*?%PDF-"
MARKUP_PATTERN = f"{_RTF_HEADER.pattern}|{_HTML_START}|{_PDF_HEADER}"

_RTF_TOKEN = re.compile(
    r"\\(?P<word>[a-zA-Z]+)(?P<value>-?\d{1,10})? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL
)
_RTF_HIDING_WORDS = {"v", "deleted", "strike", "striked"}

_HIDDEN_TAGS = {"script", "style", "title", "template", "del", "s", "strike"}
_HIDING_STYLE = re.compile(r"line-through|display\s*:\s*none", re.IGNORECASE)
_CELL_TAGS = {"td", "th"}
_BLOCK_TAG = re.compile(
    r"br|hr|p|div|h[1-6]|[uod]l|li|d[td]|table|caption|tr|pre|blockquote|section|article|header|"
    r"footer|address|body"
)
_LINE_BREAK = "\0"


def extract_texts(notes: pl.Series) -> pl.Series:
    """Apply `extract_text` to each note that has markup. A note that yields no text is null."""
    indices = notes.str.contains(MARKUP_PATTERN).arg_true()
    if indices.is_empty():
        return notes
    texts = [extract_text(note) or None for note in notes[indices]]
    return notes.clone().scatter(indices, pl.Series(texts, dtype=pl.String))


def extract_text(note: str) -> str:
    """Return the visible text of `note`, which may be plain text, RTF or HTML.

    Plain text is returned unchanged. The result is empty for a PDF and for markup that cannot be
    decoded, so that a model gives such a note no score.
    """
    with suppress(InputError, UnicodeError, LookupError):
        if re.match(_PDF_HEADER, note):
            return ""
        if header := _RTF_HEADER.search(note):
            return _convert_rtf(note.replace(header[1], "\\"))
        return convert_html(note) if re.match(_HTML_START, note) else note
    return ""


def _convert_rtf(note: str) -> str:
    """Convert each RTF document in `note`, and keep the plain text around the documents.

    `rtf_to_text` stops at the end of the first document, which would drop an addendum.
    """
    parts = []
    position = 0
    while header := _RTF_HEADER.search(note, position):
        parts.append(note[position : header.start()])
        document, position = _read_rtf_document(note, header.start())
        # Polars cannot store the unpaired surrogate of a malformed \u escape.
        parts.append(rtf_to_text(document).encode(errors="replace").decode())
    parts.append(note[position:])
    texts = (part.replace("\N{SOFT HYPHEN}", "").strip("\0\ufeff \t\r\n") for part in parts)
    return "\n\n".join(filter(None, texts))


def _read_rtf_document(source: str, position: int) -> tuple[str, int]:
    """Return the document that starts at `position` in `source`, and the position after it.

    Hidden, deleted and struck-out runs are removed, because `rtf_to_text` would keep them.
    """
    tokens = []
    hiding_words: list[frozenset[str]] = []  # those in effect in each open group
    while token := _RTF_TOKEN.match(source, position):
        position = token.end()
        word = token["word"]
        if token[0] == "{":
            hiding_words.append(hiding_words[-1] if hiding_words else frozenset())
        elif token[0] == "}":
            hiding_words.pop()
            if not hiding_words:
                break
        elif word == "bin":  # raw bytes, which may include braces
            position += max(int(token["value"] or 0), 0)
            continue
        elif word == "plain":
            hiding_words[-1] = frozenset()
        elif word in _RTF_HIDING_WORDS:
            hiding_words[-1] -= {word}
            hiding_words[-1] |= set() if token["value"] == "0" else {word}
        elif hiding_words[-1] and word in (None, "u"):
            continue
        # A delimiter keeps a control word apart from the text that follows a removed run.
        tokens.append(f"{token[0].rstrip()} " if word else token[0])
    return "".join(tokens) + "}", position


def convert_html(html: str) -> str:
    """Return one line for each block element, without hidden or struck-out text.

    Raises `InputError` if elements are nested deeper than `MAX_HTML_DEPTH`.
    """
    parser = etree.HTMLParser(
        target=_VisibleTextCollector(), encoding="utf-8", no_network=True, huge_tree=True
    )
    parser.feed(f" {html}".replace(_LINE_BREAK, "").encode())
    lines = (" ".join(line.split()) for line in parser.close().split(_LINE_BREAK))
    return "\n".join(filter(None, lines))


class _VisibleTextCollector:
    """An lxml parser target. The parser calls `end` for unclosed elements too."""

    def __init__(self) -> None:
        self._fragments: list[str] = []
        self._is_visible = [True]  # at the root, and then in each open element
        self._pre_depth = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        is_hidden = "hidden" in attributes or _HIDING_STYLE.search(attributes.get("style", ""))
        self._is_visible.append(self._is_visible[-1] and tag not in _HIDDEN_TAGS and not is_hidden)
        self._append_boundary(tag, depth_change=1)
        if len(self._is_visible) > MAX_HTML_DEPTH:
            raise InputError(f"The note's HTML is over {MAX_HTML_DEPTH} tags deep.")

    def end(self, tag: str) -> None:
        self._is_visible.pop()
        self._append_boundary(tag, depth_change=-1)

    def data(self, text: str) -> None:
        if self._is_visible[-1]:
            self._fragments.append(text.replace("\n", _LINE_BREAK) if self._pre_depth else text)

    def close(self) -> str:
        return "".join(self._fragments)

    def _append_boundary(self, tag: str, depth_change: int) -> None:
        self._pre_depth += depth_change * (tag == "pre")
        separator = " " * (tag in _CELL_TAGS)
        self._fragments.append(_LINE_BREAK if _BLOCK_TAG.fullmatch(tag) else separator)
