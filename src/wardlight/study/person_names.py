"""Detects a column of people's names, which no public output may quote."""

import re

import polars as pl

from wardlight.tables.names import snake_case

_PERSON_NAME_HEADER = re.compile(
    r"(^|_)(surname|forename|(nach|vor|familien)name|apellido|cognome|achternaam|sobrenome|pr[eé]nom"
    r"|(last|first|family|given|middle|maiden|full|patient|pat|pt|member|person|physician|doctor"
    r"|provider|nurse|mother|father|guardian|contact|kin|l|f)_?(name|nm)"
    r"|name_(last|first|family|given))s?(_|\d|$)"
)
# These may also head a few categories, such as wards.
_POSSIBLE_NAME_HEADER = re.compile(
    r"((patient|pat|pt)_)?(name|last|first|family|nom|nombre|nome|naam)(_?\d)?|next_of_kin"
)
_LOCATION = r"hospital|site|facility|clinic|campus|ward|unit|county|city|town|region|district"
_LOCATION_HEADER = re.compile(rf"{_LOCATION}|borough|parish|state")
_ORGANISATION = rf"(?i)\b({_LOCATION}|cent(re|er)|general|medical|health|care|dept|department)\b"
_NAME_FORMAT = r"^\pL[\pL\pP]*( \pL[\pL\pP]*){0,3}$"
# Names that are also words, races or places, such as White, Brown and Young, are left out.
_COMMON_NAMES = """
    adams ahmed ali allen anderson bailey baker becker bernard campbell carter chen choi clark
    cohen collins cooper cruz davies davis diaz dubois edwards evans fernandez ferrari fischer
    flores garcia gomez gonzalez gupta hansen harris hernandez hoffmann huang hughes ivanov jackson
    jansen jensen johansson johnson jones kelly khan kim kowalski kumar lee lewis li liu lopez
    martin martinez meyer miller mitchell moore morales moreau morris muller murphy müller nelson
    nguyen novak okafor ortiz parker patel perez phillips ramirez reyes rivera roberts robinson
    rodriguez rossi sanchez santos sato schmidt schneider scott sharma silva singh smith stewart
    suzuki tanaka taylor thomas thompson torres tran turner wagner walker wang weber williams wilson
    wong wright wu yang zhang
    ana andrew anna anne anthony barbara carlos charles christopher daniel david elizabeth emily
    emma fatima george hans helen james jane jean jennifer jessica john jose joseph juan karen laura
    linda lisa luis margaret maria marie mary matthew michael mohammed nancy olivia patricia paul
    peter richard robert sarah sofia steven susan wei william
""".split()  # noqa: SIM905
_MIN_COMMON_NAMES = 4
_MIN_DISTINCT_NAMES = 20


def holds_person_names(name: str, values: pl.Series) -> bool:
    """Return whether the header says so, or a tenth of the cells hold a common name."""
    if values.dtype != pl.String:
        return False
    header = snake_case(name)
    counts = values.alias("value").drop_nulls().value_counts()
    if 2 * counts["value"].str.contains(_ORGANISATION).sum() > len(counts):
        return False
    if _PERSON_NAME_HEADER.search(header):
        return True
    names = counts.filter(pl.col("value").str.contains(_NAME_FORMAT))
    if _LOCATION_HEADER.search(header) or names["count"].sum() < 0.9 * values.count():
        return False
    if _POSSIBLE_NAME_HEADER.fullmatch(header) and len(names) >= _MIN_DISTINCT_NAMES:
        return True
    words = pl.col("value").str.to_lowercase().str.extract_all(r"\pL+")
    common = names.filter(words.list.eval(pl.element().is_in(_COMMON_NAMES)).list.any())
    return len(common) >= _MIN_COMMON_NAMES and common["count"].sum() >= 0.1 * values.count()
