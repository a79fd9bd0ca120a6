"""Synthetic MEDS events, and their features as MEDS-Tab builds them.

MEDS-Tab's pins clash with ours, so its commands run from an environment of their own.
This drives release 0.2.0. Later releases advertise a native engine, and its times say nothing
about theirs.
"""

import json
import os
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

WINDOWS = ("30d", "365d", "full")
AGGREGATES = ("code/count", "value/count", "value/sum", "value/min", "value/max")
CODES = 1000
EVENTS_A_TIME = 5
EVENTS_A_SHARD = 1_000_000
HOURS_A_YEAR = 365 * 24
START = np.datetime64("2015-01-01", "us")
HOUR = np.timedelta64(1, "h")


def write_dataset(folder: Path, events: int, patients: int, seed: int) -> None:
    """`events` rows, of which one a patient is a birth, and one label a patient."""
    if not 0 < 2 * patients <= events:
        raise ValueError("Each patient needs a birth and at least one more event.")
    rng = np.random.default_rng(seed)
    codes = pl.Series("code", [f"EVENT//{k:04}" for k in range(CODES)])
    counts = 1 + rng.multinomial(events - 2 * patients, np.full(patients, 1 / patients))
    shards = min(patients, -(-events // EVENTS_A_SHARD))
    for name in "data/train", "labels/train", "metadata":
        (folder / name).mkdir(parents=True)

    for shard, subjects in enumerate(np.array_split(np.arange(patients), shards)):
        rows = _events(rng, subjects, counts[subjects], codes)
        born = START - rng.integers(18 * 365, 90 * 365, len(subjects)) * 24 * HOUR
        births = pl.DataFrame({"subject_id": subjects, "time": born, "code": "MEDS_BIRTH"})
        data = pl.concat([rows, births], how="diagonal").sort("subject_id", "time")
        _write(data, folder / f"data/train/{shard}.parquet")

        later = pl.col("time").sort().get(pl.len() * 3 // 4)
        labels = rows.group_by("subject_id", maintain_order=True).agg(prediction_time=later)
        labels = labels.with_columns(boolean_value=rng.random(len(subjects)) < 0.1)
        # MEDS-Tab looks for a shard's labels under the shard's own name.
        _write(labels, folder / f"labels/train/{shard}.parquet")

    described = pl.DataFrame({"code": [*codes, "MEDS_BIRTH"]}).with_columns(
        description=pl.col("code"), parent_codes=pl.lit(None, pl.List(pl.String))
    )
    _write(described, folder / "metadata/codes.parquet")
    splits = pl.DataFrame({"subject_id": np.arange(patients), "split": "train"})
    _write(splits, folder / "metadata/subject_splits.parquet")
    about = {"dataset_name": "synthetic", "dataset_version": "1", "meds_version": "0.4.1"}
    (folder / "metadata/dataset.json").write_text(json.dumps(about))


def _write(frame: pl.DataFrame, path: Path) -> None:
    """The MEDS schemas reject the large strings and lists that Polars writes."""
    table = frame.to_arrow()
    plain = {
        pa.large_string(): pa.string(),
        pa.large_list(pa.large_string()): pa.list_(pa.string()),
    }
    fields = [(field.name, plain.get(field.type, field.type)) for field in table.schema]
    pq.write_table(table.cast(pa.schema(fields)), path)


def _events(
    rng: np.random.Generator, subjects: np.ndarray, counts: np.ndarray, codes: pl.Series
) -> pl.DataFrame:
    """Each event falls on one of its patient's visits, which are spread over five years."""
    visits = -(-counts // EVENTS_A_TIME)
    times = START + rng.integers(5 * HOURS_A_YEAR, size=visits.sum()) * HOUR
    visit = np.repeat(visits.cumsum() - visits, counts) + rng.integers(np.repeat(visits, counts))
    frequency = 1 / np.arange(1, CODES + 1)
    code = rng.choice(CODES, len(visit), p=frequency / frequency.sum())
    # Every second code is a measurement; some values are negative, to test minima and maxima.
    value = np.where(code % 2 == 1, rng.normal(code % 10, 3), np.nan)
    return pl.DataFrame(
        {
            "subject_id": np.repeat(subjects, counts),
            "time": times[visit],
            "code": codes.gather(code),
            "numeric_value": pl.Series(value, dtype=pl.Float32).fill_nan(None),
        }
    )


def tabularize(environment: Path, dataset: Path, out: Path) -> tuple[float, float]:
    """Wall and CPU seconds for every window and aggregate, at the labels' times only."""
    out.mkdir(parents=True, exist_ok=True)
    if any(out.iterdir()):
        raise FileExistsError(f"{out} is not empty, and MEDS-Tab would skip the work it finds.")
    programs = environment.resolve() / "bin"
    folders = [f"input_dir='{dataset.resolve() / 'data'}'", f"output_dir='{out.resolve()}'"]
    describe = [str(programs / "meds-tab-describe"), *folders]
    summarize = [
        str(programs / "meds-tab-tabularize-time-series"),
        "--multirun",
        "hydra/launcher=joblib",
        f"worker=range(0,{os.cpu_count()})",
        *folders,
        f"input_label_dir='{dataset.resolve() / 'labels'}'",
        "tabularization.min_code_inclusion_count=1",
        f"tabularization.window_sizes=[{','.join(WINDOWS)}]",
        f"tabularization.aggs=[{','.join(AGGREGATES)}]",
    ]
    wall, cpu = time.perf_counter(), _children_cpu()
    for command in describe, summarize:
        run = subprocess.run(command, capture_output=True, text=True, check=False)
        if run.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{run.stderr[-3000:]}")
    return time.perf_counter() - wall, _children_cpu() - cpu


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def feature(out: Path, dataset: Path, window: str, aggregate: str) -> pl.DataFrame:
    """What MEDS-Tab stored, as (subject_id, code, value). It stores no zeros.

    A window is (t - window, t], where t is the last event time at or before the prediction.
    Release 0.2.0 departs from the plain definitions: it drops the last row of each timestamp,
    counts a code once a timestamp, and leaves every `value/` aggregate empty.
    """
    suffix = "/" + aggregate.split("/")[0]
    names = pl.read_parquet(out / "metadata/codes.parquet")["code"].sort()
    codes = names.filter(names.str.ends_with(suffix)).str.strip_suffix(suffix)
    parts = []
    for labels in (dataset / "labels/train").glob("*.parquet"):
        with np.load(out / "tabularize/train" / labels.stem / window / f"{aggregate}.npz") as file:
            values, rows, columns = file["array"]
        part = {
            "subject_id": pl.read_parquet(labels)["subject_id"].gather(rows.astype(np.int64)),
            "code": codes.gather(columns.astype(np.int64)),
            "value": values.astype(np.float64),
        }
        parts.append(pl.DataFrame(part))
    return pl.concat(parts).sort("subject_id", "code")
