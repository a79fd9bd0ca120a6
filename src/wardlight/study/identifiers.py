"""Recognising columns that identify people, although the study does not say so."""

import re

import polars as pl

from wardlight.study.person_names import holds_person_names
from wardlight.tables import Table
from wardlight.tables.names import may_name_identifiers, snake_case
from wardlight.tables.names import may_name_patients as may_name_patients

# Staff, places and codes also repeat under names such as these, but are not patients.
_NOT_A_PATIENT = re.compile(
    r"provider|physician|doctor|clinician|attending|surgeon|nurse|staff|npi|hospital|site|facility"
    r"|clinic|practice|unit|ward|room|bed|depart|dept|payer|plan|type|drug|diagnos|procedure|concept"
    r"|zip|model"
)
_CATEGORY_NAME = re.compile(
    r"cent(re|er)|country|county|region|post_?(al_?)?code|(^|_)(drg|icd\d*|cpt|dx|week|month)(_|$)"
)
_SERIAL = r"^([A-Za-z_-]*\d{6,}[\w-]*|[A-Za-z][A-Za-z_-]*\d{5,}|[\da-fA-F-]{16,})$"

_MANY_VALUES = 30
_MOST_ROWS_EACH = 20
_FEWEST_VALUES = 6  # with fewer, an identifier cannot be told from a category
_NEARLY_UNIQUE = 0.8


def may_be_patients(table: Table, name: str, *, by_content: bool) -> bool:
    """Whether a column is named for patients, or is an identifier with few rows for each value."""
    if may_name_patients(name):
        return _is_plural(name, table.identifiers(name))
    if by_content and table.kind(name) == "text":
        return _is_personal(name, table.categories(name))
    return may_name_identifiers(name) and _is_personal(name, table.categories(name))


def repeats(table: Table, name: str) -> bool:
    """Whether a column of many values has one of them in several rows."""
    values = table.identifiers(name).drop_nulls()
    return _FEWEST_VALUES <= values.n_unique() < len(values)


def identifying(name: str, values: pl.Series, patients: pl.Series | None) -> str | None:
    """Why these categories or numbers surely identify someone, if they do."""
    known = values.drop_nulls()
    distinct = known.n_unique()
    if holds_person_names(name, known):
        return "a person's name"
    if distinct < _FEWEST_VALUES or (values.dtype.is_numeric() and not _are_whole(known)):
        return None
    uniqueness = distinct / _holders(values, patients)
    if (may_name_patients(name) and _is_plural(name, known)) or (
        may_name_identifiers(name) and uniqueness > 0.5
    ):
        return "an identifier, by its name"
    if _is_personal(name, known):
        return "an identifier, with few rows for each of its many values"
    if values.dtype.is_numeric() and _are_dates(known):
        return "a raw date"
    if values.dtype.is_numeric():
        return "a row counter" if _counts_rows(values) else None
    if uniqueness > _NEARLY_UNIQUE:
        return "text that is nearly unique to each patient"
    return "free text" if is_prose(known) else None


def is_serial(name: str, values: pl.Series) -> bool:
    """Whether text is named or written like an identifier."""
    known = values.drop_nulls()
    is_named = may_name_patients(name) or may_name_identifiers(name)
    return bool(is_named or (len(known) and known.str.contains(_SERIAL).all()))


def has_serial_format(values: pl.Series) -> bool:
    """Return whether every value is written like a record number."""
    known = values.drop_nulls()
    if known.dtype == pl.String:
        return known.str.contains(_SERIAL).all()
    return (known.abs() >= 1e5).all() and not (known % 10 == 0).all()


def holds_numeric_dates(values: pl.Series) -> bool:
    """Return whether every value is a day such as 19450312, or a month such as 194503."""
    known = values.drop_nulls()
    return known.dtype.is_numeric() and (_are_dates(known) or _are_dates(known * 100 + 1))


def may_name_non_patients(name: str) -> bool:
    """Return whether the header is that of staff, a location, a code or a period."""
    words = snake_case(name)
    is_named = _NOT_A_PATIENT.search(words) or _CATEGORY_NAME.search(words)
    return bool(is_named) and not re.search("patient|stay", words)


def is_nearly_unique(values: pl.Series, patients: pl.Series | None) -> bool:
    return values.drop_nulls().n_unique() > _NEARLY_UNIQUE * _holders(values, patients)


def seems_assigned(values: pl.Series, patients: pl.Series | None) -> bool:
    """Whether whole numbers look handed out, as a record number is, rather than measured."""
    if not values.dtype.is_numeric() or not _are_whole(values):
        return False
    distinct, holders = values.drop_nulls().unique().sort(), _holders(values, patients)
    if len(distinct) < _FEWEST_VALUES or len(distinct) <= _NEARLY_UNIQUE * holders:
        return False
    sizes = distinct.abs().to_numpy()
    is_long = bool(sizes.min() >= 1e5 or sizes[len(sizes) // 2] >= 1e7)
    # Measurements that lie this close together would have tied by chance several times.
    chance_ties = len(distinct) / (3 * float(distinct.diff().to_frame().median().item()))
    never_ties = chance_ties >= 5 and holders - len(distinct) <= chance_ties / 100
    return is_long or never_ties or _copies(values, patients)


def _is_plural(name: str, values: pl.Series) -> bool:
    """A few values under a name such as `member_code` are categories."""
    is_code = snake_case(name).endswith("code")
    return not is_code or values.n_unique() >= min(_MANY_VALUES, len(values) / 2)


def _is_personal(name: str, values: pl.Series) -> bool:
    known, words = values.drop_nulls(), snake_case(name)
    distinct = known.n_unique()
    if distinct < max(_MANY_VALUES, len(known) / _MOST_ROWS_EACH) or _NOT_A_PATIENT.search(words):
        return False
    if may_name_identifiers(name):
        return True
    return known.dtype == pl.String and known.str.contains(_SERIAL).all()


def _holders(values: pl.Series, patients: pl.Series | None) -> int:
    """How many values there would be if no two patients shared one."""
    if patients is None:
        return values.count()
    return pl.DataFrame({"value": values, "patient": patients}).drop_nulls("value").n_unique()


def _copies(values: pl.Series, patients: pl.Series | None) -> bool:
    """Whether the values stand one to one for patients who return."""
    if patients is None or patients.is_unique().all():
        return False
    return values.n_unique() == _holders(values, patients) == patients.n_unique()


def _counts_rows(values: pl.Series) -> bool:
    steps = values.sort().diff().drop_nulls()
    return not values.has_nulls() and (steps > 0).all() and (steps == 1).sum() > 0.9 * len(steps)


def _are_dates(numbers: pl.Series) -> bool:
    """Such as 19450312."""
    if not numbers.is_between(19000101, 22001231).all():
        return False
    digits = numbers.cast(pl.Int64).cast(pl.String)
    return not digits.str.to_date("%Y%m%d", strict=False).has_nulls()


def _are_whole(numbers: pl.Series) -> bool:
    return (numbers == numbers.floor()).all()


def is_prose(texts: pl.Series) -> bool:
    """Many different sentences, most of them written only once."""
    counts = texts.drop_nulls().to_frame("text").group_by("text").len()
    wordy = pl.col("text").str.count_matches(" ").median() >= 4
    varied = (pl.len() > 50) & ((pl.col("len") == 1).mean() > 0.5)
    return bool(counts.select(wordy & varied).item())
