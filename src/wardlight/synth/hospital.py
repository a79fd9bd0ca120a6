"""Writes the hospital a block of patients at a time, so that it may be of any size."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
from ruamel.yaml import YAML

from wardlight.base.progress import track
from wardlight.cohort.storage import conform
from wardlight.synth import cdm, truth
from wardlight.synth.findings import findings
from wardlight.synth.likeness import Likeness
from wardlight.synth.lives import live
from wardlight.synth.notes import notes as write_notes
from wardlight.synth.vocabulary import Vocabulary

_BLOCK = 10_000
_NAMED_IDS = ("vocabulary_id", "domain_id", "concept_class_id")
_WHOLE = ("_id", "_of_birth", "_of_separation", "refills", "days_supply")
_REAL = ("value_as_number", "range_low", "range_high", "quantity", "latitude", "longitude")


def write_hospital(
    folder: Path,
    patients: int,
    seed: int = 0,
    *,
    like: Likeness | None = None,
    parquet: bool = False,
    notes: bool = True,
    drift: float = truth.DRIFT,
) -> None:
    """Into a folder that exists."""
    like = like or Likeness.usual()
    vocabulary, registrar = Vocabulary.of(like), cdm.Registrar()
    with ExitStack() as stack:
        writer = _Writer(folder, parquet, stack)
        writer.write([*vocabulary.tables.items(), *cdm.places()])
        for first in track(range(0, patients, _BLOCK), "Generating patients"):
            random = np.random.default_rng([seed, first])
            lives = live(min(_BLOCK, patients - first), like, random, drift)
            found = findings(lives, vocabulary, random)
            written = write_notes(lives, np.random.default_rng([seed, first, 1])) if notes else None
            writer.write(registrar.tables(lives, found, written, random))
    about = {"patients": patients, "seed": seed, **truth.planted(drift)}
    (folder / "truth.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")


class _Writer:
    def __init__(self, folder: Path, parquet: bool, stack: ExitStack) -> None:
        self._folder, self._parquet, self._stack = folder, parquet, stack
        self._open: dict[str, pq.ParquetWriter] = {}
        listed = YAML(typ="safe").load((files("wardlight.synth") / "cdm.yaml").read_text("utf-8"))
        self._schemas = {
            table: pl.Schema({name: _type(name) for name in names.split()})
            for table, names in listed.items()
        }

    def write(self, tables: Iterable[tuple[str, pl.DataFrame]]) -> None:
        for name, rows in tables:
            rows = conform(rows, self._schemas[name]) if name in self._schemas else rows
            if self._parquet:
                self._append_parquet(name, rows)
            else:
                with (self._folder / f"{name}.csv").open("ab") as file:
                    is_new = not file.tell()
                    rows.write_csv(file, include_header=is_new, datetime_format="%Y-%m-%d %H:%M:%S")

    def _append_parquet(self, name: str, rows: pl.DataFrame) -> None:
        table = rows.to_arrow()
        if name not in self._open:
            writer = pq.ParquetWriter(self._folder / f"{name}.parquet", table.schema)
            self._open[name] = self._stack.enter_context(writer)
        self._open[name].write_table(table, row_group_size=2**18)


def _type(column: str) -> pl.DataType:
    if column.endswith(_WHOLE) and column not in _NAMED_IDS:
        return pl.Int64()
    if column.endswith("_date"):
        return pl.Date()
    if column.endswith("_datetime"):
        return pl.Datetime("us")
    return pl.Float64() if column in _REAL else pl.String()
