"""Tables and events in the shape of data that are not OMOP. Nothing in them predicts anything."""

from datetime import datetime

import numpy as np
import polars as pl

from wardlight.cohort import Cohort, Source
from wardlight.ehr.records import Records
from wardlight.synth.likeness import MORE_PATIENTS_THAN, common_codes

_EVENT_RATE = 0.15
_MISSING_RATE = 0.02
_DAY = np.timedelta64(1, "D")


def like_table(real: Cohort, patients: int, random: np.random.Generator) -> Cohort:
    inputs, texts = like_columns(real, patients, random)
    return Cohort.assemble(
        rows=pl.DataFrame({"row": np.arange(patients)}),
        truth=pl.DataFrame({real.labels[0]: random.random(patients) < _EVENT_RATE}),
        outcome=real.outcome,
        source=Source("synthetic", ""),
        inputs=inputs,
        texts=texts,
    )


def like_columns(
    real: Cohort, size: int, random: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Inputs, each drawn by itself, and texts."""
    real = real.take(np.unique(real.patients, return_index=True)[1])  # so rows count patients
    return (
        pl.DataFrame([_like_column(column, size, random) for column in real.inputs]),
        pl.DataFrame({name: ["A synthetic note."] * size for name in real.texts.columns}),
    )


def like_events(records: Records, patients: int, random: np.random.Generator) -> pl.DataFrame:
    """A table of events: a year of the common codes, a visit, and for some a death."""
    codes = common_codes(records)[0].join(records.codes.learnable, "id", "semi").sort("code", "id")
    counts = random.poisson((codes["share"] * codes["rows"].clip(1, 20)).to_numpy() * patients)
    drawn = codes[np.repeat(np.arange(len(codes)), counts)]
    visited = np.datetime64(datetime(2020, 1, 1)) + random.integers(0, 365, patients) * _DAY
    whose = random.integers(0, patients, len(drawn))
    facts = drawn.select(
        "code",
        patient=whose,
        time=visited[whose] - random.integers(1, 365, len(drawn)) * _DAY,
        value=(pl.col("mean") + pl.col("sd") * random.normal(size=len(drawn))).round_sig_figs(3),
    )
    visits = pl.DataFrame({"patient": np.arange(patients), "time": visited})
    deaths = visits.filter(random.random(patients) < _EVENT_RATE)
    marks = (
        visits.with_columns(code=pl.lit("OUTPATIENT_VISIT")),
        deaths.with_columns(pl.col("time").dt.offset_by("30d"), code=pl.lit("DEATH")),
    )
    return pl.concat([facts, *marks], how="diagonal")


def _like_column(real: pl.Series, size: int, random: np.random.Generator) -> pl.Series:
    """Its common values at their shares. Others are "other", or numbers between its quartiles."""
    counts = real.rename("value").value_counts(name="n").sort("value")
    common = counts.filter(pl.col("n") > MORE_PATIENTS_THAN)
    others = pl.repeat("other", size, eager=True)
    if real.dtype != pl.String:
        is_hidden = real.count() <= 4 * MORE_PATIENTS_THAN  # as few would lie beyond a quartile
        quartiles = [0.0, 1.0] if is_hidden else [real.quantile(0.25), real.quantile(0.75)]
        low, high = pl.Series(quartiles).round_sig_figs(2)
        others = pl.Series(random.uniform(low, high, size)).round_sig_figs(3)
        others = others.round() if (real == real.round()).all() else others
    shares = np.cumsum((common["n"] / len(real)).round_sig_figs(2).to_numpy())
    if common["n"].sum() == len(real):
        shares /= shares[-1]
    place = np.searchsorted(shares, random.random(size))
    drawn = np.where(place < len(common), place, len(common) + np.arange(size))
    like = common["value"].append(others).gather(drawn).alias(real.name)
    if 0 < real.null_count() <= MORE_PATIENTS_THAN:  # a program must meet blanks before it is used
        like.scatter(np.flatnonzero(random.random(size) < _MISSING_RATE), None)
    return like
