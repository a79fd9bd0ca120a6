"""Texts as sentences, whether they are prose, lists or fields under headings."""

import polars as pl

from wardlight.models.text.fields import ANSWER

_PARAGRAPH, _BREAK, _WRAP = "\x1d", "\x1e", "\x1f"
_NONBREAKING_SPACE = "\x1c"
_BULLET = r"[\u2022\u25aa\u25cf\u25e6\u00b7]"
_ITEM_MARKER = r"\(?(?:\d{1,2}|[a-h]|i{1,3}|iv|vi{0,3})\)|\[\d{1,2}\]|#\d{1,2}\b|\d{1,2}[.:-]"
_FIRST_ITEM_MARKER = r"\(?[1ai]\)|\[1\]|#1\b|1[.:-]"
_ITEM = rf"(?:[-*]|{_BULLET}|\d+[.)]|{_ITEM_MARKER})(?:\s|\p{{L}})"
_HEADING = r"\p{Lu}[\p{L} /()]{1,40}:"
# These start a section in any case, even in the middle of a line.
_SECTION = (
    "finding|impression|conclusion|comparison|technique|complication|diagnos[ie]|assessment|plan"
    "|allergie|medication|procedure|recommendation"
)
_JOINING = "a|an|and|any|are|for|in|is|no|nor|not|of|or|the|to|with|without"
_SENTENCE_START = "There|The|Small|Large|Mild|Moderate|Severe|Stable|Tiny|Trace"
# In order. A line break within a sentence is kept aside as _WRAP.
_MARKINGS = {
    r"(?i)<br\s*/?>": "\n",
    r"(?i)\b(vs|dr|e\.g|i\.e|approx|fx|r/o)\.(?: |\b)": "${1} ",
    rf'\*\*|["\[]({ANSWER})["\]]': "${1}",
    r" -ve\b": " negative",
    rf"(\w)(?: *[._]{{3,}} *| {{2,}})({ANSWER}[ \t\r]*(?:\n|\.?$))": "${1}: ${2}",
    rf"\?\s+((?:{ANSWER}|[YN])(?:\s*(?:[.,;!\n]|$)|\s+\p{{Lu}}))": f"?{_NONBREAKING_SPACE}${{1}}",
    r"\n\s*\n": f"{_BREAK}{_PARAGRAPH}",
    rf"\n\s*({_ITEM}|{_HEADING})": f"{_BREAK}${{1}}",
    rf"\s*({_BULLET}\s*\p{{L}})": f"{_BREAK}${{1}}",
    r"([.!]|\S\?)\s+|([\u3002\uff01\uff1f])": f"${{1}}${{2}}{_BREAK}",
    r"(\p{L}\w[.!?]|\p{L}\)\.)(\p{L}[\p{L} ]|[(#]?\d)": f"${{1}}{_BREAK}${{2}}",
    rf"(?i) ((?:{_SECTION})s?:)": f"{_BREAK}${{1}}",
    r"(\p{Ll}) +(\p{Lu}{3}[\p{Lu} /]{0,40}:)": f"${{1}}{_BREAK}${{2}}",
    rf"(\p{{Ll}}{{4}}) +((?:{_SENTENCE_START}) \p{{Ll}})": f"${{1}}{_BREAK}${{2}}",
    # What was taken for a heading continues the sentence after one of these words.
    rf"(\b(?:of|for|or|the|following|is no|are no)){_BREAK}(\p{{L}}+:)": "${1} ${2}",
    rf"(?i)((?:[,:]|\b(?:{_JOINING}))[ \t\r]*)\n": f"${{1}}{_WRAP}",
    r"\n\s*(\p{Lu}\p{Ll})": f"{_BREAK}${{1}}",
    r"(?m)^([^\n]{1,50})$\n": f"${{1}}{_BREAK}{_WRAP}",
    rf"{_BREAK}{_WRAP}(\s*\p{{Ll}})": "\n${1}",
}
# For a text that has a first item, since "2)" may also end a parenthesis.
_INLINE_LIST_MARKINGS = {
    rf"(?i)\b(of|for|no|without) +((?:{_FIRST_ITEM_MARKER}) *\p{{L}})": "${1}: ${2}",
    rf"([\p{{L}},;:]) +((?:{_ITEM_MARKER}) *\p{{L}})": f"${{1}}{_BREAK}${{2}}",
    rf"{_BREAK}((?:{_ITEM_MARKER}) *(?:or|nor|and)\b|\d+-\p{{Ll}})": " ${1}",
}
# For a text that starts with such a bullet, since a hyphen may also be a dash.
_INLINE_BULLET_MARKINGS = {r"(?i)(\bno \w[^.\n]*?\w) +([-*] \p{L})": f"${{1}}{_BREAK}${{2}}"}


def sentences(texts: pl.Series) -> pl.DataFrame:
    """Each `row`'s `sentence`s in order, and the number of the `paragraph` that each is in."""
    texts = texts.str.replace_all(f"[{_PARAGRAPH}{_BREAK}{_WRAP}{_NONBREAKING_SPACE}]", " ")
    for first_item, markings in (
        (rf"(?:^|[\s:])(?:{_FIRST_ITEM_MARKER}) *\p{{L}}", _INLINE_LIST_MARKINGS),
        (r"(?:^|: *)[-*] \p{L}[^\n]* [-*] ", _INLINE_BULLET_MARKINGS),
    ):
        indices = texts.str.contains(first_item).arg_true()
        texts = texts.clone().scatter(indices, _apply_markings(texts[indices], markings))
    texts = _apply_markings(texts, _MARKINGS)
    cut = texts.str.replace_many({_WRAP: "\n", _NONBREAKING_SPACE: " "}).str.split(_BREAK)
    sentence = pl.col("sentence")
    return (
        cut.to_frame("sentence")
        .with_row_index("row")
        .explode("sentence")
        .with_columns(
            sentence.str.strip_prefix(_PARAGRAPH).str.strip_chars(),
            paragraph=sentence.str.starts_with(_PARAGRAPH).fill_null(False).cum_sum(),
        )
        .filter(sentence.str.contains(r"\w"))
    )


def _apply_markings(texts: pl.Series, markings: dict[str, str]) -> pl.Series:
    for pattern, replacement in markings.items():
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def in_context(cut: pl.DataFrame) -> pl.DataFrame:
    """With each sentence's `section`, and the `reading` of a list's item after its lead-in.

    A section runs to the next heading or paragraph. Where none follows, its end is unknown, so it
    is one sentence or one list.
    """
    sentence, row, place = pl.col("sentence"), pl.col("row"), pl.int_range(pl.len())
    is_first = row.ne_missing(row.shift())
    is_item = sentence.str.contains(rf"^(?:{_ITEM}|\d+[.)])") | sentence.shift().str.contains(
        r"^\d+\.$"
    )
    opener = pl.when(is_first | ~is_item).then(place).forward_fill()
    lead_in = sentence.gather("opener")
    heading = pl.when(pl.col("heading").is_not_null()).then(place)
    last, following = heading.forward_fill(), heading.shift(-1).backward_fill()
    is_within = (row.gather(last) == row) & (
        (row.gather(following) == row) | (pl.col("opener") == last)
    )
    is_apart = (pl.col("paragraph").diff() > 0) & ~sentence.shift().str.ends_with(":")
    named = sentence.str.extract(r"^(\p{L}[\p{L} /()]{1,40}):")
    return cut.with_columns(
        opener=opener, heading=named.fill_null(pl.when(is_apart).then(pl.lit("")))
    ).select(
        "row",
        "sentence",
        section=pl.when(is_within).then(pl.col("heading").gather(last)),
        reading=pl.when((pl.col("opener") != place) & lead_in.str.ends_with(":"))
        .then(lead_in + " " + sentence)
        .otherwise(sentence)
        .str.replace_all(r"(?i)\b-free\b", " absent"),
    )
