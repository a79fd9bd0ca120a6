"""Brings each test's values into one unit, and separates those that cannot be converted."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import polars as pl

from wardlight.ehr.codes import Codes
from wardlight.ehr.measures import MEASURES, MOLAR_CONCEPTS
from wardlight.ehr.settings import Reading
from wardlight.ehr.units import UNIT_CONCEPTS, get_conversion_factor, normalize_unit, parse_unit

CONVERTED = "converted"
OTHER_UNIT = "other_unit"

_UNSTATED_MOLAR_UNIT = "an unstated molar unit"
_OMOP_CONCEPT = re.compile(r"OMOP//\d+")
_MIMIC_ITEM = re.compile(r"(LAB|LAB//RESULT|ICU_CHART)//\d+")
_SCHEMA = {
    **dict.fromkeys(("code", "unit", "target", "unit_name", "unit_mark"), pl.String),
    "factor": pl.Float64,
}


class _Values(NamedTuple):
    """The values of one `code` that have one entry in the unit column."""

    code: str
    raw_unit: str
    test: str  # the code without a unit or a coded answer
    unit: str  # "" if none is stated
    row_count: int


@dataclass(frozen=True, eq=False)
class UnitConversions:
    """`table` has a row for each code and unit whose values are scaled or get a `target` code."""

    table: pl.DataFrame
    reference_units: dict[str, str]  # of the tests that are not measures; a saved model keeps them

    @classmethod
    def from_census(cls, census: pl.DataFrame, codes: Codes, reading: Reading) -> Self:
        """`census` has each `code` and `unit`, with its `value_count`."""
        if reading.mapping_version == 1:
            return cls(pl.DataFrame(schema=_SCHEMA), {})
        measures = {
            code: name for name in MEASURES for code in codes.table["code"][codes.matching([name])]
        }
        groups = _group_by_test(census, reading, measures)
        rows = []
        reference_units = {}
        for test, group in groups.items():
            name = measures.get(group[0].code)
            declared_unit = _get_setting(reading.units, test, name)
            declared_factors = _get_setting(reading.unit_factors, test, name) or {}
            if name is None:
                reference_units[test] = (
                    _get_setting(reading.reference_units, test, None)
                    or declared_unit
                    or _find_commonest_unit(group, declared_factors)
                )
                factors = {reference_units[test]: 1.0}
            else:
                factors = dict(MEASURES[name].unit_factors)
            if not factors:
                continue
            reference_unit = next(iter(factors))
            if not declared_unit and test.removeprefix("OMOP//") in MOLAR_CONCEPTS:
                declared_unit = _UNSTATED_MOLAR_UNIT
            for values in group:
                unit = values.unit or declared_unit or reference_unit
                factor = _find_factor(unit, declared_factors) or _find_factor(unit, factors)
                if factor != 1:
                    rows.append(_make_row(values, unit, reference_unit, factor))
        return cls(pl.DataFrame(rows, _SCHEMA, orient="row"), reference_units)

    def apply(self, census: pl.DataFrame) -> pl.DataFrame:
        """Return `census` with the converted codes, and each row's `unit_name` and `unit_mark`."""
        converted = census.join(self.table, ["code", "unit"], "left")
        return converted.with_columns(source_code="code", code=pl.coalesce("target", "code"))


def _group_by_test(
    census: pl.DataFrame, reading: Reading, measures: Mapping[str, str]
) -> dict[str, list[_Values]]:
    """Return the tests that are measures, or for which a unit is stated or declared."""
    counts = census.filter(pl.col("value_count") > 0).group_by("code", "unit")
    rows = counts.agg(pl.col("value_count").sum()).sort("code", "unit")
    is_long_table = reading.format in ("meds", "events")
    # In a site's own table, a column named `unit` may hold wards.
    has_unit_column = not is_long_table or any(map(parse_unit, rows["unit"].unique()))
    groups = defaultdict(list)
    for code, raw_unit, row_count in rows.iter_rows():
        test = match[0] if (match := _OMOP_CONCEPT.match(code)) else code
        unit = UNIT_CONCEPTS.get(raw_unit, raw_unit) if has_unit_column else ""
        stem, _, suffix = code.rpartition("//")
        if is_long_table and (_MIMIC_ITEM.fullmatch(stem) or (stem and _is_quotient(suffix))):
            test = stem
            unit = unit or suffix
        unit = unit if normalize_unit(unit) else ""
        groups[test].append(_Values(code, raw_unit, test, unit, row_count))
    return {
        test: group
        for test, group in groups.items()
        if group[0].code in measures
        or any(values.unit for values in group)
        or _get_setting(reading.units, test, None) is not None
    }


def _is_quotient(suffix: str) -> bool:
    """A bare `K` or `MG` at the end of a code is more likely a test than a unit."""
    return ("/" in suffix or suffix == "%") and parse_unit(suffix) is not None


def _get_setting[T](setting: Mapping[str, T], test: str, measure: str | None) -> T | None:
    keys = (test, test.removeprefix("OMOP//"), measure or test)
    return next((setting[key] for key in keys if key in setting), None)


def _find_commonest_unit(group: list[_Values], declared_factors: Mapping[str, float]) -> str:
    """A unit for which the study gives a factor is converted, so it is not the reference."""

    def count_values(unit: str) -> int:
        if _find_factor(unit, declared_factors):
            return 0
        same = (values for values in group if get_conversion_factor(values.unit, unit) == 1)
        return sum(values.row_count for values in same)

    return max(sorted({values.unit for values in group} - {""}), key=count_values)


def _find_factor(unit: str, factors: Mapping[str, float]) -> float | None:
    for known_unit, factor in factors.items():
        if ratio := get_conversion_factor(unit, known_unit):
            return ratio * factor
    return None


def _make_row(
    values: _Values, unit: str, reference_unit: str, factor: float | None
) -> tuple[str, str, str, str, str, float]:
    """A `target` extends its code, so every pattern that selected the code still selects it."""
    is_in_code = values.code.endswith(f"//{unit}")
    if factor is None:
        target = values.code if is_in_code else f"{values.code}//in {normalize_unit(unit)}"
        return values.code, values.raw_unit, target, unit, OTHER_UNIT, 1.0
    target = f"{values.code}//in {normalize_unit(reference_unit)}" if is_in_code else values.code
    return values.code, values.raw_unit, target, unit, CONVERTED, factor
