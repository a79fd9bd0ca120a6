"""Detecting rows that a stray quotation mark has joined into one cell.

Two stray marks make valid CSV, so only the content can tell such a cell from a multi-line note.
"""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.text import MISSING, PADDING

UNQUOTED_SEPARATORS = "\t|"  # database exports that use these often do not quote their cells
UNQUOTED_NOTE = "Quotation marks within cells were read as text."

_LINE_BREAK = r"[\r\n]+"
_MIN_MATCHING_SHARE = 0.75
_CONCLUSIVE_FIELD_COUNT = 8
_SAMPLE_SIZE = 1000


def raise_if_rows_are_joined(
    name: str, body: pl.DataFrame, row_numbers: pl.Series, separator: str
) -> None:
    """Raise if a cell's lines have the table's width, and fields like those of its columns."""
    is_multiline = _contains_any(body, ["\n", "\r"])
    if body.width == 1 or not is_multiline.any():
        return
    records = body.filter(is_multiline).select(
        index=is_multiline.arg_true(),
        text=pl.concat_str(pl.all().fill_null(""), separator=separator),
    )
    candidates = _split_regular_records(records, separator, body.width)
    # A writer that quotes real multi-line cells also escapes the quotation marks in them.
    if 2 * candidates.height < records.height:
        return
    has_quoted_cells = _contains_any(body.filter(~is_multiline), [separator]).any()
    for index, lines in candidates.head(_SAMPLE_SIZE).iter_rows():
        fields = pl.DataFrame(lines[:_SAMPLE_SIZE], body.schema, orient="row")
        if has_quoted_cells and (fields.height - 1) * fields.width < _CONCLUSIVE_FIELD_COUNT:
            continue
        if _resembles_rows(fields, body, index):
            raise InputError(
                f"{name}, row {row_numbers[index]}: a lone quotation mark opens a cell and is "
                "never closed on that line, which joins the next rows into one cell. Remove the "
                'mark, or export the file again with such cells quoted and the mark doubled (""). '
                "If it is a ditto mark, write the value out."
            )


def unquote_cells(name: str, body: pl.DataFrame, row_numbers: pl.Series) -> pl.DataFrame:
    """Remove the quotes that enclose a whole cell, in rows that were split without quoting."""
    is_ditto = body.select(pl.any_horizontal(pl.all().str.strip_chars(PADDING) == '"')).to_series()
    if is_ditto.any():
        raise InputError(
            f"{name}, row {row_numbers.filter(is_ditto)[0]}: a cell holds only a lone quotation "
            "mark. If it is a ditto mark, write the value out."
        )
    return body.select(pl.all().str.replace(r'^"([^"]*)"$', "$1"))


def _contains_any(body: pl.DataFrame, substrings: list[str]) -> pl.Series:
    matches = (pl.all().str.contains(substring, literal=True) for substring in substrings)
    return body.select(pl.any_horizontal(matches).fill_null(False)).to_series()


def _split_regular_records(records: pl.DataFrame, separator: str, width: int) -> pl.DataFrame:
    """Return the records most of whose lines have `width` fields, each with those lines split."""
    text = pl.col("text")
    separator_count = text.str.count_matches(separator, literal=True)
    line_count = text.str.count_matches("\n", literal=True) + 1
    is_regular = separator_count == width - 1
    return (
        records.filter(separator_count >= (width - 1) * (line_count / 2).clip(2))
        .with_columns(text.str.replace_all(_LINE_BREAK, "\n").str.split("\n"))
        .explode("text")
        .filter(text != "")
        .group_by("index", maintain_order=True)
        .agg(lines=text.filter(is_regular).str.split(separator), share=is_regular.mean())
        .filter(pl.col("share") >= _MIN_MATCHING_SHARE, pl.col("lines").list.len() > 1)
        .select("index", "lines")
    )


def _resembles_rows(fields: pl.DataFrame, body: pl.DataFrame, index: int) -> bool:
    """Return whether the fields in row `index` have shapes that their columns hold elsewhere."""
    reference = pl.concat([body.slice(index, 1), body.head(_SAMPLE_SIZE)])
    mismatch_count = sum(
        (~_get_shapes(fields[cells.name]).is_in(_get_shapes(cells).implode())).sum()
        for cells in reference
        if not cells.head(1).str.contains(_LINE_BREAK).item()
    )
    joined_field_count = (fields.height - 1) * fields.width + 1
    return mismatch_count < (1 - _MIN_MATCHING_SHARE) * joined_field_count


def _get_shapes(cells: pl.Series) -> pl.Series:
    """Classify each cell as missing, containing a digit, several words or one word."""
    text = pl.lit(cells).fill_null("").str.strip_chars(PADDING)
    shape = (
        pl.when(text.is_in(MISSING))
        .then(0)
        .when(text.str.contains(r"\d"))
        .then(1)
        .when(text.str.contains(" ", literal=True))
        .then(2)
        .otherwise(3)
    )
    return pl.select(shape).to_series()
