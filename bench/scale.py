"""From files to report, up to the size of the EHR DREAM Challenge. Needs about 20 GB of disk."""

import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

import wardlight
from bench.audit import command

PATIENTS = (162_500, 325_000, 650_000, 1_300_000)
STUDY = {
    "data": {"format": "omop", "path": "cdm"},
    "task": {"name": "mortality-180d", "index": "last-visit", "preset": "dream"},
    "models": {"boosted": {"kind": "boosted"}},
    "audit": {"by": ["race", "sex", "age"]},
}


def main() -> None:
    print("patients | visits | measurements | rows in the cohort | seconds | peak GB")
    for patients in PATIENTS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            wardlight.synthesize(folder / "cdm", patients=patients, parquet=True, notes=False)
            (folder / "study.yaml").write_text(json.dumps(STUDY))
            cost = command("run", folder / "study.yaml", "--out", folder / "out")
            tables = ("cdm/visit_occurrence", "cdm/measurement", "out/private/cohort")
            sizes = " | ".join(
                f"{pq.read_metadata(folder / f'{name}.parquet').num_rows:,}" for name in tables
            )
            print(f"{patients:,} | {sizes} | {cost.wall:.0f} | {cost.gigabytes:.1f}", flush=True)
