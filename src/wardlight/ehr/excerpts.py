"""Each row's records as they stood at its time, as the tables of a person of its own."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from wardlight.cohort.charts import Charts
from wardlight.ehr import cdm
from wardlight.ehr.engines import DuckDB
from wardlight.ehr.queries import sql

_SERIAL = "serial"


def excerpts(charts: Charts, key: pl.DataFrame, work: Path) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each table's name with none of its rows, and then with some at a time.

    `key` gives each row its `person_id` and its `part`. Rows to learn from also say when their
    outcome was `decided`: deaths up to then are shown, and so is the vocabulary.
    """
    is_training = "decided" in key.columns
    names = ["prediction_times", "events"]
    if charts.is_omop:
        tables = (table.name for table in (cdm.VISITS, *cdm.FACTS))
        names[1:] = ["person", "observation_period", *tables]
        names += ["concept_ancestor", "concept"] * is_training
    names += ["death"] * is_training
    rows = charts.moments.drop("person").hstack(key.select(pl.exclude("decided")))
    if is_training:
        rows = rows.with_columns(key["decided"].dt.epoch("us"))
    with closing(DuckDB(work)) as engine:
        engine.put("wanted", rows)
        for folder in charts.folder.glob("*/"):
            files = sorted(folder.iterdir())
            columns = pq.read_schema(files[0]).names
            engine.attach(f"stored_{folder.name}", files, columns)
            named = ", ".join(f'c{place} AS "{name}"' for place, name in enumerate(columns))
            engine.run(f"CREATE VIEW {folder.name} AS SELECT {named} FROM stored_{folder.name}")
        shown = {table.name: table for table in (cdm.VISITS, *cdm.FACTS)}
        if charts.is_omop:
            engine.keep("shown_visits", sql("excerpts", wanted="visits", table=cdm.VISITS))
        used = [pl.Series("id", [], pl.Int64)]
        for name in names:
            if name == "concept_ancestor":
                engine.put("used", pl.concat(used).unique().to_frame())
            done = 0
            for batch in engine.batches(sql("excerpts", wanted=name, table=shown.get(name))):
                if _SERIAL in batch.columns:
                    numbers = pl.int_range(done + 1, (done := done + len(batch)) + 1)
                    batch = batch.with_columns(numbers.alias(_SERIAL)).rename(
                        {_SERIAL: f"{name}_id"}
                    )
                if is_training:
                    concepts = batch.select("^.*_concept_id$")
                    used += (each.unique().cast(pl.Int64).alias("id") for each in concepts)
                yield name, _standard(name, batch) if charts.is_omop else batch


def _standard(name: str, table: pl.DataFrame) -> pl.DataFrame:
    """Programs ask for OMOP's columns by name or by place, so those withheld are there, blank."""
    header = cdm.HEADERS.get(name)
    if header is None:
        return table
    blanks = (
        pl.lit(0 if column.endswith("_concept_id") else None, pl.Int8).alias(column)
        for column in header
        if column not in table.columns
    )
    return table.with_columns(blanks).select("part", *header)
