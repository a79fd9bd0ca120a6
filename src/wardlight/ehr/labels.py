"""Reads a study's ready-made labels, and the requests that `predict --times` scores."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from wardlight.base.errors import InputError, NoRowsError, suggestion
from wardlight.ehr.int96 import mark_int96_as_utc
from wardlight.ehr.paths import label_files
from wardlight.ehr.settings import Extract
from wardlight.ehr.staging import identifiers, local_times
from wardlight.tables import Table, read_table
from wardlight.tables.text import loose_name

_COLUMNS = {
    "timeline": ("subject_id", "patient", "patient_id", "person_id"),
    "t": ("prediction_time", "index_timestamp", "time"),
    "label": ("boolean_value", "label", "outcome"),
    "encounter": (
        *("encounter", "encounter_id", "visit", "visit_id"),
        *("visit_occurrence_id", "hadm_id", "stay_id", "patientunitstayid"),
    ),
}


def read_labels(source: object, extract: Extract, *, labelled: bool) -> pl.DataFrame:
    """A file or data frame, or a folder of Parquet shards as ACES writes them."""
    labels = pl.concat(_shard(table, extract, labelled) for table in _read_shards(source, extract))
    if labels.drop_nulls().select("timeline", "t").is_duplicated().any():
        raise InputError("The labels or times have several rows for one patient at once. Keep one.")
    return labels


def read_requests(source: object, extract: Extract) -> pl.DataFrame:
    """Return each row's `patient`, `encounter` and `requested` time; the last two may be null."""
    return pl.concat(_parse_requests(table, extract) for table in _read_shards(source, extract))


def _read_shards(source: object, extract: Extract) -> list[Table]:
    shards = []
    for shard in label_files(source) if isinstance(source, Path) else [source]:
        with suppress(NoRowsError):
            table = read_table(shard, extract)
            time = _find_column(table, "t")
            shards.append(mark_int96_as_utc(table, [time] if time else [], shard, extract))
    if not shards:
        raise InputError("There are no rows of labels or times. Check the file or folder.")
    return shards


def _parse_requests(table: Table, extract: Extract) -> pl.DataFrame:
    encounter = _find_column(table, "encounter")
    time = _find_column(table, "t") if encounter else _column(table, "t")
    times = local_times(table, time, extract.time_zone).dt.epoch("us") if time else None
    requests = {
        "patient": identifiers(table, _column(table, "timeline")),
        "encounter": identifiers(table, encounter) if encounter else None,
        "requested": times,
    }
    return pl.DataFrame(requests).cast({"encounter": pl.String, "requested": pl.Int64})


def _shard(table: Table, extract: Extract, labelled: bool) -> pl.DataFrame:
    columns = {
        "timeline": identifiers(table, _column(table, "timeline")),
        "t": local_times(table, _column(table, "t"), extract.time_zone).dt.epoch("us"),
    }
    if labelled:
        name = _column(table, "label")
        try:
            columns["label"] = table.events(name)
        except InputError as error:
            raise InputError(
                f"{table.name}: {name!r} must be 1, true or yes, or 0, false or no. Recode it."
            ) from error
    return pl.DataFrame(columns)


def _find_column(table: Table, role: str) -> str | None:
    present = {loose_name(name): name for name in table.columns}
    return next((present[key] for key in map(loose_name, _COLUMNS[role]) if key in present), None)


def _column(table: Table, role: str) -> str:
    if name := _find_column(table, role):
        return name
    usual = _COLUMNS[role]
    offer = suggestion(usual[0], table.columns)
    raise InputError(f"{table.name} needs a column named {' or '.join(usual)}. {offer}")
