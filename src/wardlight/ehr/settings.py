"""Where a health record is, and how to read it."""

import re
from collections import Counter
from datetime import date
from pathlib import Path
from typing import Annotated, Literal, Self

import polars as pl
from pydantic import (
    AfterValidator,
    Field,
    PositiveFloat,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from wardlight.base.errors import suggestion
from wardlight.base.settings import Duration, Located, Settings, SomeTexts, Texts, listing
from wardlight.ehr.clock import Within
from wardlight.ehr.measures import MEASURES
from wardlight.ehr.patterns import SomePatterns
from wardlight.tables import ReadOptions

Format = Literal["omop", "mimic", "eicu", "meds", "events"]
VisitKind = Literal["inpatient", "emergency", "icu", "outpatient", "other"]
Marker = Literal[
    "birth", "death", "sex", "race", "ethnicity", "admission", "discharge",
    "emergency_arrival", "emergency_departure", "icu_admission", "icu_discharge",
    "outpatient", "billed",
]  # fmt: skip

MOST_EXTRA_TABLES = 100
PASSWORD = "WARDLIGHT_DB_PASSWORD"
SPARK_TOKEN = "SPARK_CONNECT_AUTHENTICATE_TOKEN"
UNTIMED = "none"  # as an extra table's `time`: its cells were always known

_HOLDS_PASSWORD = re.compile(r"://[^/]*:.*@|(pwd|password|token)\s*=", re.IGNORECASE)
_URI = re.compile(r"[a-z][a-z0-9+.-]+:/", re.IGNORECASE)  # one letter is a Windows drive


def _is_a_zone(zone: str) -> str:
    try:
        pl.Series([0], dtype=pl.Datetime).dt.convert_time_zone(zone or "UTC")
    except pl.exceptions.PolarsError:
        raise ValueError(f"{zone!r} is not a time zone, such as America/New_York") from None
    return zone


Zone = Annotated[str, AfterValidator(_is_a_zone)]


class ExtraTable(ReadOptions):
    """Columns to join to each row: the latest that were known at its prediction time."""

    path: Located
    patient: str
    time: str
    visit: str | None = None
    within: Within = "visit"
    exact_times: bool = False
    columns: SomeTexts | None = None

    @model_validator(mode="before")
    @classmethod
    def _lists(cls, given: object) -> object:
        return listing(given, "missing")

    @property
    def is_timed(self) -> bool:
        return self.time.lower() != UNTIMED


class Reading(Settings):
    """What the records mean. A saved model keeps this, to read a new extract alike."""

    format: Format
    mapping_version: Literal[1, 2] = 2  # of the built-in concept and unit mappings
    shifted_dates: bool | None = None
    exact_times: bool | None = None
    time_zone: Zone | None = None  # the hospital's, for times that bear a zone
    coding_delay: Duration = "7 days"
    columns: dict[str, str] = Field(default={})
    codes: dict[Marker, SomePatterns] = Field(default={})
    measures: dict[str, SomePatterns] = Field(default={})
    units: dict[str, str] = Field(default={})  # of values that state none, by measure or code
    reference_units: dict[str, str] = Field(default={})  # by code; a saved model keeps its own
    unit_factors: dict[str, dict[str, PositiveFloat]] = Field(default={})
    visit_concepts: dict[VisitKind, SomeTexts] = Field(default={})
    icd_vocabularies: dict[str, Literal[9, 10, "none"]] = Field(default={})
    fatal_dispositions: Texts = ()

    @field_validator("measures")
    @classmethod
    def _are_known(cls, measures: dict[str, SomeTexts]) -> dict[str, SomeTexts]:
        if unknown := [name for name in measures if name not in MEASURES]:
            raise ValueError(
                f"there is no measure {unknown[0]!r}. {suggestion(unknown[0], MEASURES)}"
            )
        return measures

    @field_validator("visit_concepts")
    @classmethod
    def _validate_concept_ids(cls, kinds: dict[VisitKind, SomeTexts]) -> dict[VisitKind, SomeTexts]:
        for concept, count in Counter(c for ids in kinds.values() for c in set(ids)).items():
            if not concept.isdecimal():
                raise ValueError(f"{concept!r} is not a concept id. Give a number, such as 9201")
            if count > 1:
                raise ValueError(f"concept {concept} has two kinds. Keep one")
        return kinds

    @model_validator(mode="after")
    def _suits_its_format(self) -> Self:
        if (self.columns or self.codes) and self.format not in ("events", "meds"):
            raise ValueError("`columns` and `codes` describe a table of `events` or `meds`")
        if self.visit_concepts and self.format != "omop":
            raise ValueError("`visit_concepts` needs `format: omop`")
        if (self.fatal_dispositions or self.icd_vocabularies) and self.format in ("mimic", "eicu"):
            raise ValueError(
                "`fatal_dispositions` and `icd_vocabularies` need the format omop, meds or events"
            )
        return self


class Extract(Reading, ReadOptions):
    path: Located = None
    url: str | None = None
    odbc: str | None = None
    schemas: Texts = ()
    tables: dict[str, str] = Field(default={})
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: str | None = None
    ends: date | None = None
    censoring: bool | None = None
    extra: dict[str, ExtraTable] = Field(default={}, max_length=MOST_EXTRA_TABLES)

    @model_validator(mode="before")
    @classmethod
    def _lists(cls, given: object) -> object:
        return listing(given, "missing")

    @field_validator("path", mode="wrap")
    @classmethod
    def _preserve_uri(cls, path: object, locate: ValidatorFunctionWrapHandler) -> object:
        """Keep a URI as a string, for Spark. `Path` would collapse its `//`."""
        if not (isinstance(path, str) and _URI.match(path)):
            return locate(path)
        if "?" in path or _HOLDS_PASSWORD.search(path):
            raise ValueError(
                "remove the credentials from the URI, and set them in Spark's configuration"
            )
        return path

    @field_validator("url", "odbc", "spark")
    @classmethod
    def _holds_no_secret(cls, address: str | None, info: ValidationInfo) -> str | None:
        if address and _HOLDS_PASSWORD.search(address):
            variable = SPARK_TOKEN if info.field_name == "spark" else PASSWORD
            raise ValueError(
                f"remove the secret, and set it in the environment variable {variable}"
            )
        return address

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        places = sum(place is not None for place in (self.path, self.url, self.odbc))
        if places > 1 or not (places or (self.engine == "spark" and self.schemas)):
            raise ValueError("say where the records are with one of `path`, `url` and `odbc`")
        if isinstance(self.path, str) and self.engine != "spark":
            raise ValueError(
                "`path` is a URI, which needs `engine: spark`. Or give a local directory"
            )
        if self.url and not self.url.startswith(("postgresql://", "postgres://")):
            raise ValueError("`url` starts with postgresql://. For another database, give `odbc`")
        if self.spark and not (self.engine == "spark" and self.spark.startswith("sc://")):
            raise ValueError("`spark` is an address that starts with sc://, for `engine: spark`")
        if self.ends and self.ends > date.today():
            raise ValueError("`ends` is in the future. Give the last day that the records cover")
        if self.ends and (self.shifted_dates or self.format in ("mimic", "eicu")):
            raise ValueError("shifted dates have no common end, so leave out `ends`")
        return self

    @property
    def files(self) -> list[Path]:
        sources = (self.path, *(table.path for table in self.extra.values()))
        return [source for source in sources if isinstance(source, Path)]
