"""SPSS and Stata value labels, which say what a stored code means."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import polars as pl

from wardlight.tables.text import as_text, blank_out

_UNKNOWN_LABEL = re.compile(
    r"unk(nown)?|missing( (data|value))?|(do not|don'?t) know|dk|refused|declined( to answer)?"
    r"|no (answer|response|data|information)|n/?a|lost to follow.?up|ltfu"
    r"|not (known|recorded|stated|reported|available|applicable|asked|answered|ascertained"
    r"|assessed|measured|documented|done)",
    re.IGNORECASE,
)
_RESERVED_CODE = re.compile(r"[78]|(66|77|88|9)[.\d]*")  # such as 9, 77, 98, 999 and 99.9
_LABELS_NOTE = "Value labels were applied."
_UNKNOWN_NOTE = "Codes whose label means unknown were read as missing."


class LabelledCells(NamedTuple):
    cells: pl.Series
    codes: dict[str, str]  # by label
    notes: list[str]


def apply_value_labels(cells: pl.Series, labels: Mapping[Any, str]) -> LabelledCells:
    """Replace codes by their labels, so that a code for an unknown is never read as a value.

    A column in which every code has a label becomes its labels. Any other column keeps its
    numbers, except for a sentinel such as 999: as its label, that is refused until it is declared.
    """
    if not labels or not (cells.dtype.is_numeric() or cells.dtype == pl.String):
        return LabelledCells(cells, {}, [])
    text = as_text(cells)
    present = set(text.drop_nulls().unique())
    by_code = {_format_code(code): label.strip() for code, label in labels.items()}
    by_code = {code: label for code, label in by_code.items() if code in present and label}
    unknown = {code for code, label in by_code.items() if _means_unknown(label)}
    cells = blank_out(cells, text.is_in(unknown))
    notes = [_UNKNOWN_NOTE] if unknown else []
    by_code = {code: label for code, label in by_code.items() if code not in unknown}
    present -= unknown
    if cells.dtype == pl.String or not by_code:  # a text code, such as I50.9, is its own name
        return LabelledCells(cells, {}, notes)
    if unlabelled := present - by_code.keys():
        bounds = _get_bounds(unlabelled)
        by_code = {
            code: label
            for code, label in by_code.items()
            if _is_sentinel(code, *bounds) or _is_distant(code, *bounds)
        }
        if not by_code:
            return LabelledCells(cells, {}, notes)
    use_counts = Counter(by_code.values())
    by_code = {
        code: label if use_counts[label] == 1 else f"{label} ({code})"
        for code, label in by_code.items()
    }
    # Stata's `encode` and R's factors number their levels from 1, whatever numbers those are.
    label_numbers = pl.Series(by_code.values()).cast(pl.Float64, strict=False)
    is_enumeration = (label_numbers != pl.Series(by_code.keys()).cast(pl.Float64)).any()
    codes = {} if is_enumeration else {label: code for code, label in by_code.items()}
    return LabelledCells(as_text(cells).replace(by_code), codes, [*notes, _LABELS_NOTE])


def restore_codes(text: pl.Series, codes: Mapping[str, str]) -> pl.Series:
    """Replace labels by their codes. A sentinel keeps its label, so it is not read as a number."""
    if not text.is_in(list(codes)).all():
        return text  # among unlabelled numbers, only sentinels were given their labels
    present = sorted(
        (codes[label] for label in text.drop_nulls().unique()),
        key=lambda code: (float(code) < 0, abs(float(code))),
    )
    for count in range(1, len(present)):
        bounds = _get_bounds(present[:count])
        if all(_is_sentinel(code, *bounds) for code in present[count:]):
            present = present[:count]
            break
    return text.replace({label: code for label, code in codes.items() if code in present})


def _get_bounds(codes: Collection[str]) -> tuple[float, float]:
    return min(map(float, codes)), max(map(float, codes))


def _is_sentinel(code: str, lowest: float, highest: float) -> bool:
    """Return whether `code` is outside the other values, and one that code books reserve."""
    value = float(code)
    return value < 0 <= lowest or (value > highest + 1 and bool(_RESERVED_CODE.fullmatch(code)))


def _is_distant(code: str, lowest: float, highest: float) -> bool:
    return max(lowest - float(code), float(code) - highest) > max((highest - lowest) / 4, 1)


def _means_unknown(label: str) -> bool:
    """Also accepts a code in front, as in `9. Unknown`, and pairs such as `DK/Refused`."""
    words = re.sub(r"^[-\d\W]+|\W+$", "", label.replace("\u2019", "'"))
    parts = re.split(r" ?/ ?| or ", words)
    return bool(_UNKNOWN_LABEL.fullmatch(words)) or all(map(_UNKNOWN_LABEL.fullmatch, parts))


def _format_code(code: object) -> str:
    return str(code).strip().removesuffix(".0") if isinstance(code, float) else str(code).strip()
