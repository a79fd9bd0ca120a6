"""The resampling engine and the `audit` command, against rapidstats."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import rapidstats
from scipy.special import expit

from wardlight.stats.discrimination import discrimination
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample

DREAM_ROWS = 168_708
ATTRIBUTES = {
    "race": [0.66, 0.12, 0.08, 0.06, 0.05, 0.03],
    "sex": [0.53, 0.47],
    "age": [0.1, 0.15, 0.2, 0.2, 0.15, 0.12, 0.08],
    "ethnicity": [0.8, 0.12, 0.08],
    "visit": [0.75, 0.15, 0.1],
}
PEER_RESAMPLES = 200  # its time is linear in them, so a slice is timed and scaled


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    gigabytes: float = 0.0


def scores_table(rows: int, models: int, base: float = -5.4) -> pl.DataFrame:
    """By default about 1.3% events, as in the DREAM Challenge."""
    rng = np.random.default_rng(0)
    logit = base + 1.5 * rng.normal(size=rows)
    scores = {f"m{k}": expit(logit + rng.normal(0, 0.3 + k / 10, rows)) for k in range(models)}
    groups = {
        name: pl.Series([f"{name} {k}" for k in range(len(p))])[rng.choice(len(p), rows, p=p)]
        for name, p in ATTRIBUTES.items()
    }
    truth = rng.random(rows) < expit(logit)
    return pl.DataFrame({"id": np.arange(rows), "died": truth.astype(np.int8), **scores, **groups})


def cost_of(work: Callable[[], object]) -> Cost:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    return Cost(time.perf_counter() - wall, time.process_time() - cpu)


def peer(table: pl.DataFrame, resamples: int) -> Cost:
    """With the faster of its two ways to resample."""

    def interval(method: str) -> Cost:
        bootstrap = rapidstats.Bootstrap(PEER_RESAMPLES, sampling_method=method, seed=0)
        return cost_of(lambda: bootstrap.roc_auc(table["died"], table["m0"]))

    best = min(map(interval, ("multinomial", "poisson")), key=lambda cost: cost.cpu)
    return Cost(best.wall * resamples / PEER_RESAMPLES, best.cpu * resamples / PEER_RESAMPLES)


def command(*arguments: object, **environment: str) -> Cost:
    """Through a small launcher, since a child's peak memory starts at its parent's."""
    program = Path(sys.executable).with_name("wardlight")
    launcher = [sys.executable, Path(__file__).with_name("launch.py"), program, *arguments]
    report = subprocess.check_output(list(map(str, launcher)), env=os.environ | environment)
    return Cost(*map(float, report.split()))


def audit(table: pl.DataFrame, attributes: int, resamples: int, **environment: str) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.csv")
        table.write_csv(path)
        options = [f"--score={name}" for name in table.columns if name.startswith("m")]
        options += [f"--by={name}" for name in list(ATTRIBUTES)[:attributes]]
        options += ["--outcome=died", "--patient=id", f"--resamples={resamples}"]
        return command("audit", path, *options, "--out", Path(folder, "out"), **environment)


def show(job: str, ours: Cost, theirs: Cost | None = None) -> None:
    line = f"{job}: {ours.wall:.2f} s, {ours.cpu:.2f} s CPU"
    if ours.gigabytes:
        line += f", {ours.gigabytes:.2f} GB"
    if theirs:
        line += f"; rapidstats {theirs.wall:.1f} s, {theirs.cpu:.1f} s CPU"
        line += f"; {theirs.wall / ours.wall:.0f}x, {theirs.cpu / ours.cpu:.0f}x in CPU time"
    print(line, flush=True)


def auroc_interval(table: pl.DataFrame) -> tuple[float, float]:
    sample = Sample.ranked(table["died"].to_numpy() == 1, table["m0"].to_numpy())
    return discrimination(sample, Resampler().ranking(sample, np.empty(0)))["auroc"].interval


def main() -> None:
    small, dream = scores_table(9000, 2, base=-1), scores_table(DREAM_ROWS, 15)
    show("--help", command("--help"))
    with tempfile.TemporaryDirectory() as cache:
        for state in "first run ever", "later runs":
            cost = audit(small, 2, 2000, NUMBA_CACHE_DIR=cache)
            show(f"audit, 9,000 rows, 2 models, 2 attributes ({state})", cost)

    auroc_interval(small)  # compiles, or loads what was compiled
    for table in dream, scores_table(DREAM_ROWS, 1, base=0), small:
        job = f"AUROC interval, {len(table):,} rows, {table['died'].mean():.1%} events"
        show(job, cost_of(lambda table=table: auroc_interval(table)), peer(table, 2000))

    parts = [dream, *(part for name in ATTRIBUTES for part in dream.partition_by(name))]
    costs = [peer(part, 10_000) for part in parts]
    every_model = Cost(15 * sum(c.wall for c in costs), 15 * sum(c.cpu for c in costs))
    job = f"audit, {DREAM_ROWS:,} rows, 15 models, 5 attributes, 10,000 resamples"
    show(job, audit(dream, 5, 10_000), every_model)
    for rows in 500_000, 5_000_000:
        show(f"audit, {rows:,} rows, 2 models, 2 attributes", audit(scores_table(rows, 2), 2, 2000))
