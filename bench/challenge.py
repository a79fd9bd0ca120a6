"""What the platform adds to an entry that takes a minute, through the commands."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl

import wardlight
from bench.audit import command

ENTRY_SECONDS, TEAMS = 60, 25
DREAM_TEST_ROWS, DREAM_RATE = 168_708, 0.0132
# It trains and infers in each of two stages, and each step lasts exactly a quarter of its time.
TRAIN = "sleep {seconds} & echo 1 > /model/weights; wait"
INFER = """sleep {seconds} &
awk -F, 'NR == 1 {{print "person_id,score"; next}} {{print $1 "," rand()}}' /infer/{table}.csv \\
    > /output/predictions.csv
wait"""


def hospital(folder: Path) -> tuple[dict, str]:
    wardlight.synthesize(folder / "cdm", patients=50_000, parquet=True, notes=False)
    task = {"name": "mortality-180d", "index": "last-visit"}
    return {"data": {"format": "omop", "path": folder / "cdm"}, "task": task}, "person"


def as_large_as_dream(_: Path) -> tuple[dict, str]:
    random, rows = np.random.default_rng(0), 5 * DREAM_TEST_ROWS
    table = pl.DataFrame(random.normal(size=(rows, 20)).round(3))
    table = table.with_columns(died=random.random(rows) < DREAM_RATE)
    return {"data": table, "task": {"outcome": "died", "patient": "none"}}, "inputs"


def stamps(folder: Path) -> dict[Path, tuple[int, int]]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in files}


def prepare(make: Callable[[Path], tuple[dict, str]], folder: Path) -> tuple[str, float]:
    study, table = make(folder)
    started = time.perf_counter()
    wardlight.Challenge.create(folder / "challenge", study)
    return table, time.perf_counter() - started


def measure(folder: Path, table: str, seconds: float = ENTRY_SECONDS) -> str:
    place, entry = folder / "challenge", Path(tempfile.mkdtemp(dir=folder))
    for name, script in (("train.sh", TRAIN), ("infer.sh", INFER)):
        (entry / name).write_text(script.format(seconds=seconds / 4, table=table))
    before = stamps(place)
    submit = command("challenge", "submit", place, entry, "--team", entry.name).wall
    work = command("challenge", "work", place, "--once").wall - seconds
    after, challenge = stamps(place), wardlight.Challenge(place)
    assert challenge.entries()[-1].stage_2.status == "scored"
    staged = {
        path: stamp for path, stamp in before.items() if place / "private/data" in path.parents
    }
    assert staged.items() <= after.items()
    added = sum(size for size, _ in after.values()) - sum(size for size, _ in before.values())
    return (
        f"{challenge.design['sizes']['leaderboard'][0]:,} | {submit:.2f} | {work:.2f} | "
        f"{(submit + work) / ENTRY_SECONDS:.1%} | "
        f"{sum(size for size, _ in staged.values()) / 1e6:,.0f} | {added / 1e6:.1f}"
    )


def rank(folder: Path, table: str) -> str:
    challenge, entry = wardlight.Challenge(folder / "challenge"), Path(tempfile.mkdtemp(dir=folder))
    started, added = time.perf_counter(), TEAMS - len(challenge.teams())
    for team in range(added):
        script = INFER.format(seconds=0, table=table).replace(
            "NR == 1 {", f"NR == 1 {{srand({team});"
        )
        (entry / "infer.sh").write_text(script)
        challenge.submit(entry, f"team {team}")
    challenge.work()
    each = (time.perf_counter() - started) / added
    ranking = command("challenge", "leaderboard", folder / "challenge").wall
    return f"{each:.2f} s an instant entry in one worker; {ranking:.1f} s to rank {TEAMS} teams"


def main() -> None:
    print("data | init s | rows scored | submit s | work s, less the entry's | overhead")
    print("     | MB staged once | MB added by an entry")
    for make in (hospital, as_large_as_dream):
        with tempfile.TemporaryDirectory() as scratch:
            table, seconds = prepare(make, folder := Path(scratch))
            measure(folder, table, 0)  # the first run ever compiles the resampler
            print(f"{make.__name__} | {seconds:.0f} | {measure(folder, table)}", flush=True)
            print("    ", rank(folder, table))
