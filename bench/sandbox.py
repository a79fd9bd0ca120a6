"""Staging against a plain export of the same tables, and a sandbox against bare bash."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb

import wardlight
from wardlight.ehr.cdm import FACTS, VISITS
from wardlight.sandbox import Entry, Sandbox, run_entry, stage_inference
from wardlight.study.loading import load_study
from wardlight.study.records import take_in_records

SIZES = (2_000, 20_000)  # patients
SCORE = """awk -F, 'NR == 1 {print "person_id,score"; next} {print $1 ",0.5"}' \\
    "${1:-/infer}/person.csv" > "${2:-/output}/predictions.csv"
"""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def export(hospital: Path, folder: Path) -> None:
    """With nothing cut, masked or renumbered."""
    for table in ("person", VISITS.name, *(each.name for each in FACTS)):
        if (file := hospital / f"{table}.parquet").exists():
            duckdb.read_parquet(str(file)).write_csv(str(folder / f"{table}.csv"))


def measure(patients: int, work: Path) -> None:
    wardlight.synthesize(
        hospital := work / "hospital", patients=patients, parquet=True, notes=False
    )
    task = {"name": "mortality-180d", "index": "last-visit", "horizon": "1 day"}
    study = load_study({"data": {"format": "omop", "path": hospital}, "task": task})
    take_in_records(study, None)  # so that nothing is imported while it is timed
    plain = seconds(partial(take_in_records, study, None))
    started = time.perf_counter()
    cohort = take_in_records(study, None, charts=True).cohort
    charted = time.perf_counter()
    staged = stage_inference(cohort, work / "infer")
    staging = time.perf_counter() - charted
    facts = sum(file.read_bytes().count(b"\n") - 1 for file in staged.parts[0].iterdir())
    (source := work / "source").mkdir()
    (source / "infer.sh").write_text(SCORE)
    entry = Entry.take(source, work / "entry", Sandbox())
    assert not run_entry(entry, staged, {"test": staged}, Sandbox(), work).failure
    bare = partial(subprocess.run, ["bash", source / "infer.sh", staged.parts[0], work], check=True)
    confined = partial(run_entry, entry, staged, {"test": staged}, Sandbox(), work)
    print(
        f"{len(cohort):,} rows, {facts:,} records: cohort {plain:.1f} s, with its records "
        f"{charted - started:.1f} s; staging {staging:.1f} s, a plain export "
        f"{seconds(partial(export, hospital, work)):.1f} s; an entry "
        f"{min(seconds(confined) for _ in range(5)):.3f} s, in bare bash "
        f"{min(seconds(bare) for _ in range(5)):.3f} s"
    )


def main() -> None:
    for patients in SIZES:
        with tempfile.TemporaryDirectory() as work:
            measure(patients, Path(work))
