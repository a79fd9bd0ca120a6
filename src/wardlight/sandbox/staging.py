"""Rows as the CSV files that an entry is shown, written once for every entry to come."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
import polars as pl

from wardlight.base.arrays import Ints
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort
from wardlight.cohort.charts import Charts
from wardlight.cohort.storage import read_described, write_described
from wardlight.sandbox.trees import OPEN

ID = "person_id"

_KEY = "key.parquet"
_TIME = "%Y-%m-%d %H:%M:%S"


class Rows(Protocol):
    """All that may be shown of some rows."""

    @property
    def inputs(self) -> pl.DataFrame: ...
    @property
    def texts(self) -> pl.DataFrame: ...
    @property
    def charts(self) -> Charts | None: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True, eq=False)
class Staged:
    """Each row is a person of its own, in one of the folders that an entry sees in turn."""

    folder: Path
    person_ids: Ints
    part_numbers: Ints

    @classmethod
    def open(cls, folder: Path) -> Self:
        key, _ = read_described(folder / _KEY)
        return cls(folder, key[ID].to_numpy(), key["part"].to_numpy())

    def __len__(self) -> int:
        return len(self.person_ids)

    @property
    def parts(self) -> list[Path]:
        return [self.folder / str(part) for part in range(self.part_numbers.max(initial=-1) + 1)]


def stage_training(cohort: Cohort, folder: Path, weights: Iterable[float] | None = None) -> Staged:
    """With outcomes, and the deaths that had come by the time each outcome was decided."""
    if cohort.outcome.kind != "binary":
        raise InputError(f"An entry gives one score, so no {cohort.outcome.kind} outcome suits it.")
    # Outcomes are shown here, so the order may be repeatable, and so may what is learnt.
    ids = np.random.default_rng(0).permutation(len(cohort)) + 1
    key = pl.DataFrame({ID: ids, "part": np.zeros_like(ids)})
    outcomes = key.select(
        ID,
        status=cohort.truth.to_series().cast(pl.Int8),
        weight=pl.Series(cohort.weights if weights is None else weights),
        patient=pl.col(ID).min().over(pl.lit(pl.Series(cohort.patients))),
    )
    with _drafted(folder, key) as draft:
        _write(draft, "outcomes", outcomes.with_columns(part=0).sort(ID))
        _show(cohort, key.with_columns(decided=cohort.rows["outcome_time"]), draft)
    return Staged.open(folder)


def stage_inference(cohort: Cohort, folder: Path) -> Staged:
    return stage_rows(cohort, cohort.rows["patient"], folder)


def stage_rows(rows: Rows, patients: pl.Series | None, folder: Path) -> Staged:
    """No part holds a patient twice, as a later row's records would betray an earlier outcome."""
    # A cohort's order depends on its outcomes, so no seed may undo this shuffle.
    ids = np.random.default_rng().permutation(len(rows)) + 1
    patients = rows.charts.patients if rows.charts else patients
    parts = np.zeros_like(ids) if patients is None else _dealt(patients)
    key = pl.DataFrame({ID: ids, "part": parts})
    with _drafted(folder, key) as draft:
        _show(rows, key, draft)
    return Staged.open(folder)


def _dealt(patients: pl.Series) -> Ints:
    """Like cards, patient after patient. So the parts are alike, and being in one tells nothing."""
    rows = patients.to_frame("patient").with_row_index()
    first = pl.when(pl.col("patient").is_not_null()).then(pl.col("index").min().over("patient"))
    place = first.otherwise("index").rank("ordinal").cast(pl.Int64) - 1
    most = patients.drop_nulls().unique_counts().to_numpy().max(initial=1)
    return rows.select(place % int(most)).to_series().to_numpy()


@contextmanager
def _drafted(folder: Path, key: pl.DataFrame) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".staging-", dir=folder.parent) as temporary:
        (draft := Path(temporary, "draft")).mkdir(mode=0o700)
        write_described(key, {}, draft / _KEY)
        for part in key["part"].unique():
            (draft / str(part)).mkdir()
        yield draft
        for path in (*draft.glob("*/"), *draft.glob("*/*")):
            path.chmod(OPEN)
        draft.rename(folder)


def _show(rows: Rows, key: pl.DataFrame, draft: Path) -> None:
    from wardlight.ehr.excerpts import excerpts  # slow, and no part of running an entry

    charts = rows.charts
    # OMOP's own tables say it all, and some inputs are made of source values.
    inputs = pl.DataFrame() if charts and charts.is_omop else rows.inputs
    for name, cells in (("inputs", inputs), ("notes", rows.texts)):
        if ID in cells.columns:
            raise InputError(f"An entry's files number their rows in {ID}. Rename that column.")
        if cells.width:
            for (part,), places in key.with_row_index().sort(ID).group_by("part"):
                table = places.select(ID).hstack(cells[places["index"]])
                table.write_csv(draft / str(part) / f"{name}.csv")
    for name, table in excerpts(charts, key, draft.parent) if charts else ():
        _write(draft, name, table)


def _write(draft: Path, name: str, table: pl.DataFrame) -> None:
    """Add rows to their parts. An empty table gives each part the names of its columns."""
    pieces = table.partition_by("part", as_dict=True, include_key=False)
    for (part,), piece in (
        pieces or {(p.name,): table.drop("part") for p in draft.glob("*/")}
    ).items():
        with (draft / str(part) / f"{name}.csv").open("ab") as file:
            piece.write_csv(file, include_header=not file.tell(), datetime_format=_TIME)
