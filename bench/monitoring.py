"""`monitor` beside seismometer on the same files: their figures and their times. Then at scale."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import wardlight
from tests.monitoring.feeds import as_seismometer, day, discharges, ward

HERE = Path(__file__).parent
PEER = Path(os.environ.get("SEISMOMETER_ENV", HERE.parent / ".venv-seismometer"), "bin/python")
WARDLIGHT = [sys.executable, "-m", "wardlight", "monitor"]


def launched(*command: object) -> str:
    """Seconds, CPU seconds and peak gigabytes."""
    printed = subprocess.check_output([sys.executable, HERE / "launch.py", *map(str, command)])
    return "{:.1f} | {:.1f} | {:.2f}".format(*map(float, printed.split()))


def beside_seismometer(encounters: int, folder: Path) -> None:
    scores, events = ward(np.random.default_rng(0), encounters)
    config = as_seismometer(folder, scores, events)
    started = time.perf_counter()
    printed = subprocess.check_output([PEER, HERE / "seismometer_figures.py", config])
    whole, theirs = time.perf_counter() - started, json.loads(printed.splitlines()[-1])
    started = time.perf_counter()
    monitored = wardlight.monitor(config, as_of=day(400), out=folder / "first")
    seconds = time.perf_counter() - started
    print(f"\n{len(scores):,} scores of {encounters:,} encounters")
    print(
        f"Seconds after imports | Wardlight {seconds:.1f} | seismometer {theirs.pop('seconds'):.1f}"
    )
    ours = launched(*WARDLIGHT, config, "--as-of", day(400), "--out", folder / "second")
    print(f"Whole process | Wardlight {ours} | seismometer {whole:.1f}")

    rows = monitored.results.filter(analysis="alerts")
    highest = rows.filter(stratum="highest")
    figures = dict(highest["metric", "estimate"].rows()) | {
        "encounters": highest["n"][0],
        "events": highest["events"][0],
        "lead_hours": rows.filter(stratum="every score", metric="lead_hours")["estimate"].item(),
    }
    for name, figure in theirs.items():
        print(f"{name} | {figures[name]:.7g} | {figure:.7g}", flush=True)


def at_scale(rows: int, folder: Path) -> None:
    """Three years by month, with 20 inputs and a column of codes."""
    rng = np.random.default_rng(0)
    table = discharges(rng, rows, days=1095, each=3)
    table = table.hstack(pl.DataFrame(rng.normal(size=(rows, 17)).round(2)))
    table.write_csv(scores := folder / "scores.csv")
    options = (
        "--score risk --time at --patient mrn --outcome back --horizon 30d --codes dx --by sex"
    )
    dates = ["--since", day(365), "--as-of", day(1094)]
    cost = launched(*WARDLIGHT, scores, *options.split(), *dates, "--out", folder / "out")
    print(f"{rows:,} scores, with limits and drift | {cost}", flush=True)


def main() -> None:
    wardlight.monitor(
        discharges(np.random.default_rng(1), 500), score="risk", time="at", patient="mrn"
    )
    print("Figures are Wardlight's, then seismometer's. Costs are seconds | CPU seconds | peak GB.")
    for step, sizes in (beside_seismometer, (3000, 60_000)), (at_scale, (20_000, 1_000_000)):
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                step(size, Path(folder))
