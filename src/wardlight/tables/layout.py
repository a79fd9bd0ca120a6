"""Finding the table in a grid of text: below any title, above any total, between empty rows."""

import re
import statistics
from collections.abc import Sequence

import polars as pl

from wardlight.base.errors import InputError
from wardlight.tables.summary_rows import find_subtotals, find_summary_label
from wardlight.tables.text import MISSING, PADDING

Row = Sequence[str]

SAMPLE_ROWS = 200  # the header is looked for among these
TITLE_NOTE = "Rows above the column names were skipped."
_EMPTY_NOTE = "Empty rows were skipped."
_TOTALS_NOTE = "A row of totals was left out."
_FIGURE = re.compile(r"[-+]?[\d.,/: T-]*\d(e[-+]?\d+|%|Z)?", re.IGNORECASE)  # a number or date
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average):?", re.IGNORECASE)
_SENTENCE = r"\pL{2}\S* +\S*\pL|\pL: |^```"


def find_header(name: str, sample: Sequence[Row]) -> int:
    """The position of the row of column names."""
    rows = [[cell.strip(PADDING) for cell in row] for row in sample]
    filled = {place: sum(map(bool, row)) for place, row in enumerate(rows) if any(row)}
    if not filled:
        raise InputError(f"{name} is empty. Export it again.")
    typical = statistics.median_low(list(filled.values())[len(filled) // 2 :])
    header = next((p for p in filled if not _is_title(rows[p], typical)), next(iter(filled)))
    # Export details and group names can be as wide as half the table. Fuller names follow them.
    for place in [later for later in filled if later > header]:
        is_apart = place - 1 not in filled and not _is_words(rows[header])
        if filled[place] + is_apart > filled[header] and _heads_figures(rows[place:]):
            header = place
        elif filled[place] >= typical and (typical > 2 or place > header + 10):
            break
    if _is_data(rows[header]) and not _has_a_word_above_figures(rows[header:]):
        raise InputError(
            f"{name}, row {header + 1}: {', '.join(rows[header][:5])!r} looks like data, not "
            "column names. Put a row of names, one for each column, above the data."
        )
    return header


def _is_title(row: Row, typical: int) -> bool:
    cells = [cell for cell in row if cell]
    if typical == 2 and len(row) == 2 and not row[0]:  # one name, beside R's row numbers
        return False
    is_label = len(cells) == 2 and cells[0].endswith(":") and not cells[1].endswith(":")
    is_comment = cells[0].startswith("#") and len(cells) < typical
    return 2 * len(cells) <= typical or is_label or is_comment or cells[0].startswith("sep=")


def _is_words(row: Row) -> bool:
    return not any(cell in MISSING or _FIGURE.fullmatch(cell) for cell in row if cell)


def _heads_figures(rows: Sequence[Row]) -> bool:
    """Whether the first row is all words, one of them above a column of numbers or dates."""
    return _is_words(rows[0]) and _has_a_word_above_figures(rows)


def _has_a_word_above_figures(rows: Sequence[Row]) -> bool:
    names, *below = rows
    for place, name in enumerate(names):
        cells = [row[place] for row in below if place < len(row) and row[place] not in MISSING]
        if name and _is_words([name]) and cells and all(map(_FIGURE.fullmatch, cells[:5])):
            return True
    return False


def has_figure_column(rows: Sequence[Row]) -> bool:
    """Return whether some column of these equally wide rows holds only numbers or dates."""
    columns = ([cell.strip(PADDING) for cell in column] for column in zip(*rows, strict=True))
    filled = ([cell for cell in column if cell not in MISSING] for column in columns)
    return any(cells and all(map(_FIGURE.fullmatch, cells)) for cells in filled)


def _is_data(row: Row) -> bool:
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    steps = [int(cell) for cell in figures if cell.isdecimal()]
    is_series = len(steps) == len(figures) > 1 and steps == sorted(set(steps))  # years, or 0, 1, 2
    return 2 * len(figures) >= sum(map(bool, row)) and not is_series


def find_data(
    name: str, header: Row, body: pl.DataFrame, rows: pl.Series, keep_empty_rows: bool
) -> tuple[pl.Series, list[str]]:
    """Which rows below the header are data, and notes on those that are not."""
    is_data = pl.repeat(True, body.height, eager=True)
    notes: list[str] = []

    def leave_out(places: Sequence[int] | pl.Series, note: str) -> None:
        if len(places):
            is_data.scatter(places, False)
            notes.append(note)

    if body.width == 1:  # here an empty row is a missing value
        return is_data, notes
    empty = _rows_equal_to([""] * body.width, body)
    leave_out(empty, _EMPTY_NOTE)
    leave_out(_rows_equal_to(header, body), "A repeat of the column names was skipped.")
    if sum(bool(cell.strip(PADDING)) for cell in header) > 1:  # a lone column may hold sentences
        leave_out(_footnotes(body, is_data), "Notes below the table were skipped.")
    leave_out(find_subtotals(body, is_data), _TOTALS_NOTE)
    leave_out(_totals(name, body, rows, is_data), _TOTALS_NOTE)
    keys = _first_used(body)
    if (index := find_summary_label(keys, is_data)) is not None:
        raise InputError(
            f"{name}, row {rows[index]}: {keys[index][:60]!r} is in a subtotal row, which "
            "summarises other rows. Delete every subtotal row."
        )
    if keep_empty_rows and len(empty):
        is_data.scatter(empty, True)
        notes.remove(_EMPTY_NOTE)
    return is_data, notes


def _rows_equal_to(row: Row, body: pl.DataFrame) -> pl.Series:
    """Narrows column by column, so that a long table costs one pass over its first."""
    places = pl.int_range(body.height, eager=True)
    for cell, column in zip(row, body, strict=True):
        cells = column.gather(places).str.strip_chars(PADDING).fill_null("")
        places = places.filter(cells == cell.strip(PADDING))
        if places.is_empty():
            break
    return places


def _footnotes(body: pl.DataFrame, is_data: pl.Series) -> list[int]:
    """The last rows, if each is a lone sentence under a column that holds no others."""
    places = is_data.arg_true()
    first = _first_used(body)
    footnotes = []
    for place in places.tail(SAMPLE_ROWS).reverse():
        if list(_filled(body, place)) != [first.name]:
            break
        if not first.slice(place, 1).str.contains(_SENTENCE).item():
            break
        footnotes.append(place)
    if footnotes and first.gather(places[: -len(footnotes)]).str.contains(_SENTENCE).any():
        return []
    return footnotes


def _totals(name: str, body: pl.DataFrame, rows: pl.Series, is_data: pl.Series) -> list[int]:
    """The last rows, if each is labelled as a summary of the rest."""
    places = is_data.arg_true()
    labels: dict[int, tuple[str, str]] = {}
    for place in places.tail(5).reverse():
        column, label = next(iter(_filled(body, place).items()))
        if not _TOTAL.fullmatch(label):
            break
        labels[place] = column, label
    above = places.head(len(places) - len(labels))
    for place, (column, label) in labels.items():
        others = body[column].gather(above).str.strip_chars(PADDING)
        if (others == label).any():  # a real category, as in a total hip replacement
            return []
        if not others.str.contains(r"\d").all():
            raise InputError(
                f"{name}, row {rows[place]}: {label!r} looks like a row of totals. Delete the row "
                "or, if it is a patient, move it up."
            )
    return list(labels)


def _first_used(body: pl.DataFrame) -> pl.Series:
    return next((column for column in body if column.null_count() < body.height), body[:, 0])


def _filled(body: pl.DataFrame, place: int) -> dict[str, str]:
    cells = body.row(place, named=True).items()
    return {column: text for column, cell in cells if (text := (cell or "").strip(PADDING))}
