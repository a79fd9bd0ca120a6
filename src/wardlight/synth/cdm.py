"""A block of lives as rows of the OMOP Common Data Model, and the tables that go beside it."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time

import numpy as np
import polars as pl

from wardlight.synth import truth, vocabulary
from wardlight.synth.likeness import DOMAINS
from wardlight.synth.lives import PAYERS, Lives
from wardlight.synth.vocabulary import EHR

DEPARTMENTS = ("Clinic", "Emergency", "Medicine", "Surgery", "Intensive care")

_STEMS = {  # of each table's concepts and times
    "condition_occurrence": ("condition", "condition_start"),
    "drug_exposure": ("drug", "drug_exposure_start"),
    "procedure_occurrence": ("procedure", "procedure"),
    "measurement": ("measurement", "measurement"),
    "observation": ("observation", "observation"),
}
Tables = Iterator[tuple[str, pl.DataFrame]]


def places() -> Tables:
    sites = pl.DataFrame({"location_source_value": truth.SITES}).with_row_index("location_id", 1)
    yield "location", sites
    units = sites.join(
        pl.DataFrame({"care_site_name": DEPARTMENTS}), how="cross", maintain_order="left_right"
    )
    yield "care_site", units.drop("location_source_value").with_row_index("care_site_id", 1)
    about = dict.fromkeys(
        ("cdm_source_name", "cdm_source_abbreviation", "cdm_holder"), "Synthetic hospital"
    )
    about |= {"cdm_version": "5.4", "vocabulary_version": "Synthetic"}
    dates = dict.fromkeys(("source_release_date", "cdm_release_date"), truth.LAST_DAY)
    yield "cdm_source", pl.DataFrame([{**about, **dates, "cdm_version_concept_id": 0}])


class Registrar:
    """Numbers each table's rows, from one block to the next."""

    def __init__(self) -> None:
        self._issued: Counter[str] = Counter()

    def tables(
        self,
        lives: Lives,
        found: dict[str, pl.DataFrame],
        notes: pl.DataFrame | None,
        random: np.random.Generator,
    ) -> Tables:
        people = self._numbered("person", lives.people)
        visits = self._numbered("visit_occurrence", lives.visits)
        visits = visits.with_columns(people["person_id", "race"][visits["person"]])
        keys = visits.select("person_id", "visit_occurrence_id")
        yield from self._people(people)
        yield from self._visits(visits)
        yield from _beside(visits, random)
        for table, (stem, when) in _STEMS.items():
            if (rows := found.get(DOMAINS[table])) is not None:
                yield (
                    table,
                    self._numbered(table, rows.hstack(keys[rows["visit"]])).with_columns(
                        *_dated(when, pl.col("day")),
                        pl.col("concept").alias(f"{stem}_concept_id"),
                        pl.col("source").alias(f"{stem}_source_concept_id"),
                        pl.lit(EHR).alias(f"{stem}_type_concept_id"),
                        value_as_number="value",
                        drug_exposure_end_date=_moment(pl.col("day")).dt.date(),
                    ),
                )
        if notes is not None:
            yield (
                "note",
                self._numbered("note", notes.hstack(keys[notes["visit"]])).with_columns(
                    *_dated("note", pl.col("day")),
                    note_title="title",
                    note_text="text",
                    note_type_concept_id=EHR,
                    **dict.fromkeys(
                        ("note_class_concept_id", "encoding_concept_id", "language_concept_id"), 0
                    ),
                ),
            )

    def _numbered(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        first = self._issued[table] + 1
        self._issued[table] += len(rows)
        return rows.with_columns(pl.int_range(first, first + len(rows)).alias(f"{table}_id"))

    def _people(self, people: pl.DataFrame) -> Tables:
        birth = _moment(-365.25 * pl.col("age")).dt
        yield (
            "person",
            people.with_columns(
                gender_concept_id=pl.when("is_female")
                .then(vocabulary.FEMALE)
                .otherwise(vocabulary.MALE),
                year_of_birth=birth.year(),
                month_of_birth=birth.month(),
                day_of_birth=birth.day(),
                race_concept_id=pl.col("race").replace_strict(vocabulary.RACES),
                ethnicity_concept_id=pl.when("is_hispanic")
                .then(vocabulary.HISPANIC)
                .otherwise(vocabulary.NOT_HISPANIC),
            ),
        )
        dead = people.filter(pl.col("death") < pl.col("left"))
        yield (
            "death",
            dead.with_columns(*_dated("death", pl.col("death")), death_type_concept_id=EHR),
        )
        last = pl.min_horizontal(pl.col("left") - 0.5, "death")
        for table in ("observation_period", "payer_plan_period"):
            yield (
                table,
                self._numbered(table, people).with_columns(
                    *_dated(f"{table}_start", pl.col("joined")),
                    *_dated(f"{table}_end", last),
                    period_type_concept_id=vocabulary.ENROLMENT,
                    payer_source_value=pl.col("payer").replace_strict(dict(enumerate(PAYERS))),
                ),
            )

    def _visits(self, visits: pl.DataFrame) -> Tables:
        kind, began, ended = pl.col("kind"), pl.col("began"), pl.col("ended")
        ward = kind.replace_strict({"outpatient": 0, "emergency": 1}, default=3 - pl.col("urgent"))
        first_unit = pl.col("site") * len(DEPARTMENTS) + 1
        yield (
            "visit_occurrence",
            visits.with_columns(
                *_dated("visit_start", began),
                *_dated("visit_end", ended),
                visit_concept_id=kind.replace_strict(vocabulary.VISITS),
                visit_type_concept_id=EHR,
                care_site_id=first_unit + ward,
                discharged_to_concept_id=pl.col("died").replace_strict(
                    {True: vocabulary.DIED, False: vocabulary.HOME}, default=None
                ),
            ),
        )
        yield (
            "visit_detail",
            self._numbered("visit_detail", visits.filter("icu")).with_columns(
                *_dated("visit_detail_start", began + 0.1 * (ended - began)),
                *_dated("visit_detail_end", began + 0.7 * (ended - began)),
                visit_detail_concept_id=vocabulary.ICU,
                visit_detail_type_concept_id=EHR,
                care_site_id=first_unit + DEPARTMENTS.index("Intensive care"),
            ),
        )


def _beside(visits: pl.DataFrame, random: np.random.Generator) -> Tables:
    next_stay = pl.when(kind="inpatient").then("began").shift(-1).backward_fill().over("person")
    stays = visits.with_columns(wait=next_stay - pl.col("ended")).filter(kind="inpatient")
    keys, ended = ("person_id", "visit_occurrence_id"), pl.col("ended")
    decided = ended + pl.Series(random.uniform(7, 45, len(stays)))
    claims = stays.with_columns(decided=decided).filter(pl.col("decided") < truth.DAYS)
    yield (
        "claims",
        claims.select(
            *keys,
            pl.col("denied").cast(pl.Int8),
            _moment(pl.col("decided")).dt.date().alias("decided"),
        ),
    )
    bias = pl.when(race=truth.UNDERSERVED).then(truth.VENDOR_BIAS).otherwise(1)
    clinic = pl.Series(random.uniform(20, 120, len(stays)))
    yield (
        "vendor_scores",
        stays.select(
            *keys,
            scored_at=_moment(ended),
            vendor_score=(pl.col("readmission_risk") * bias).round_sig_figs(3),
            days_to_next_contact=pl.min_horizontal("wait", clinic).ceil().cast(pl.Int64),
        ),
    )
    risks = (
        "death_risk",
        "readmission_risk",
        "denial_risk",
        "propensity",
        "risk_if_untreated",
        "risk_if_treated",
    )
    yield (
        "truth",
        stays.select(*keys, pl.col("treated").cast(pl.Int8), pl.col(risks).round_sig_figs(5)),
    )


def _moment(day: pl.Expr) -> pl.Expr:
    """To the minute, and half a minute on, so that no time is taken for a bare date."""
    seconds = (day * 1440).floor().cast(pl.Int64) * 60 + 30
    return pl.lit(datetime.combine(truth.FIRST_DAY, time())) + pl.duration(seconds=seconds)


def _dated(stem: str, day: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    return _moment(day).dt.date().alias(f"{stem}_date"), _moment(day).alias(f"{stem}_datetime")
