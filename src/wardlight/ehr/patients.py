"""One row for each timeline: who it is, and the dates between which its facts can lie."""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.clock import DAY, FOREVER, as_datetime, latest
from wardlight.ehr.engines import Engine
from wardlight.ehr.queries import sql

POSTHUMOUS_GRACE = 60 * DAY  # results, claims and visits can be dated this long after a death

_FIRST_YEAR = 1850
_FIRST_MASKED_YEAR = 1790  # MIMIC-III and its conversions move births so that ages over 89 are 300
_SEXES = {"m": "Male", "male": "Male", "f": "Female", "female": "Female"}


def read_patients(engine: Engine, parts: int, now: int, *, has_masked_ages: bool) -> pl.DataFrame:
    """Numbered by `pid`, in `parts` runs of equal length."""
    patients = engine.frame("SELECT * FROM source_patients WHERE timeline IS NOT NULL").unique()
    if (repeated := patients["timeline"].is_duplicated()).any():
        raise InputError(
            f"Patient {patients['timeline'].filter(repeated).min()!r} is described twice, in "
            "different ways. Keep one row for each patient."
        )
    year = pl.coalesce("birth_year", as_datetime("birth").dt.year()).cast(pl.Int32, strict=False)
    first_year = _FIRST_MASKED_YEAR if has_masked_ages else _FIRST_YEAR
    year = pl.when(year.is_between(first_year, 9999)).then(year)
    month, day = (pl.col(name).cast(pl.Int8, strict=False) for name in ("birth_month", "birth_day"))
    # The middle of the year or month errs least. A birthday is kept as 100 x month + day.
    birthday = pl.coalesce(
        as_datetime("birth").dt.strftime("%m%d").cast(pl.Int32),
        100 * month.cast(pl.Int32) + day.fill_null(15),
        701,
    )
    earliest_year = pl.max_horizontal(year - 1, _FIRST_YEAR - 1).cast(pl.Int32)
    patients = patients.with_columns(earliest=pl.datetime(earliest_year, 1, 1).dt.epoch("us"))
    patients = patients.join(_resolve_deaths(engine, patients, now), "timeline", "left")
    # Numbers then run as they do in most files, which lets an engine skip what it has no need of.
    key = pl.col("timeline").cast(pl.String)
    return patients.sort(key.str.len_bytes(), key).select(
        "timeline",
        "race",
        "ethnicity",
        latest(pl.col("^.*_known$")),
        "earliest",
        "died_on",
        "latest_death",
        pl.col("has_undated_death", "rejected_death_count").fill_null(strategy="zero"),
        person=pl.coalesce("person", pl.col("timeline").cast(pl.String)),
        pid=pl.int_range(pl.len(), dtype=pl.Int32),
        part=(pl.int_range(pl.len()) * parts // pl.len()).cast(pl.Int32),
        sex=pl.col("sex").str.to_lowercase().replace_strict(_SEXES, default=pl.col("sex")),
        born=10_000 * year + birthday,
        latest=(latest(pl.col("latest_death")) + POSTHUMOUS_GRACE).fill_null(FOREVER),
    )


def _resolve_deaths(engine: Engine, patients: pl.DataFrame, now: int) -> pl.DataFrame:
    """Return the earliest (`died_on`) and latest credible date for each timeline with a death.

    A date is rejected if it is impossible, or if a stay starts over `POSTHUMOUS_GRACE` after it.
    Of the others, those before the last visit are rejected too, unless that leaves none.
    """
    deaths = engine.frame(sql("deaths", now=now))
    deaths = deaths.join(patients.select("timeline", "earliest"), "timeline")
    moment = pl.col("moment")
    is_disproved = (pl.col("last_stay") > latest(moment) + POSTHUMOUS_GRACE).fill_null(False)
    possible = pl.when(moment.is_between("earliest", now) & ~is_disproved).then(moment)
    first_credible_day = pl.min_horizontal(
        pl.col("last_visit").fill_null(-FOREVER), possible.max().over("timeline")
    )
    deaths = deaths.with_columns(
        pl.when(moment // DAY >= first_credible_day // DAY).then(possible).alias("moment")
    )
    return deaths.group_by("timeline").agg(
        died_on=moment.min(),
        latest_death=moment.max(),
        has_undated_death=moment.count() == 0,
        rejected_death_count=moment.null_count(),
    )
