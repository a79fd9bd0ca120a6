"""Features from MEDS files, against MEDS-Tab and against DuckDB with nothing around it."""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl

import wardlight
from bench import medstab
from bench.audit import command, cost_of
from wardlight.cohort import Cohort

PEER = Path(".venv-medstab")
SIZES = (100_000, 1_000_000, 3_000_000, 10_000_000, 40_000_000)  # events
PEER_UP_TO = 3_000_000
EVENTS_A_PATIENT = 200
SUMMARIES = {
    "count": "count(*)",
    "values": "count(v)",
    "sum": "sum(v)",
    "min": "min(v)",
    "max": "max(v)",
}
WINDOWS = {"in 30 days": 30, "in 365 days": 365, "ever": 100_000}


def study(folder: Path) -> dict[str, object]:
    history = {"windows": ["30 days", "365 days", "all"], "summaries": list(SUMMARIES)}
    return {
        "data": {"format": "meds", "path": str(folder), "exact_times": True},
        "task": {"labels": str(folder / "labels"), "inputs": ["age"], "history": history},
    }


def same_features(folder: Path) -> pl.DataFrame:
    """One query, with no checks and no sparse matrix."""
    features = ", ".join(
        f'{sql} FILTER (WHERE age < INTERVAL {days} DAY) AS "{name} {window}"'
        for window, days in WINDOWS.items()
        for name, sql in SUMMARIES.items()
    )
    pairs = (
        "SELECT subject_id, code, numeric_value AS v, prediction_time - time AS age "
        f"FROM '{folder}/data/*/*.parquet' JOIN '{folder}/labels/*/*.parquet' USING (subject_id) "
        "WHERE time <= prediction_time"
    )
    return pl.DataFrame(
        duckdb.sql(
            f"SELECT subject_id, code, {features} FROM ({pairs}) GROUP BY ALL"
        ).to_arrow_table()
    )


def totals(folder: Path) -> object:
    """Less than a feature needs: no prediction times and no windows."""
    events = f"SELECT subject_id, code, numeric_value AS v FROM '{folder}/data/*/*.parquet'"
    sums = ", ".join(SUMMARIES.values())
    return duckdb.sql(
        f"SELECT subject_id, code, {sums} FROM ({events}) GROUP BY ALL"
    ).to_arrow_table()


def require_agreement(cohort: Cohort, folder: Path) -> None:
    assert cohort.history is not None
    expected = same_features(folder).filter(pl.col("code") != "MEDS_BIRTH")
    place = pl.col("subject_id").replace_strict(
        cohort.rows["patient"].cast(pl.Int64), np.arange(len(cohort))
    )
    rows, matrix = expected.select(place).to_series().to_numpy(), cohort.history.matrix()
    for summary in cohort.history.summaries:
        columns = cohort.history.columns([(code, summary) for code in expected["code"]])
        np.testing.assert_allclose(
            matrix[rows, columns], expected[summary].fill_null(0), rtol=1e-5, atol=1e-4
        )


def best_of_three(work: Callable[[], object]) -> float:
    return min(cost_of(work).wall for _ in range(3))


def main() -> None:
    print("Seconds: events | Python | command | MEDS-Tab | same features in SQL | totals in SQL")
    for events in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            folder, file = Path(scratch, "meds"), Path(scratch, "study.yaml")
            medstab.write_dataset(folder, events, events // EVENTS_A_PATIENT, seed=events)
            file.write_text(json.dumps(study(folder)))
            if events == SIZES[0]:
                require_agreement(wardlight.build_cohort(file), folder)
            ours = best_of_three(partial(wardlight.build_cohort, file))
            whole = command("cohort", file, "--out", Path(scratch, "out")).wall
            bare = [best_of_three(partial(query, folder)) for query in (same_features, totals)]
            against_peer = "not run"
            if events <= PEER_UP_TO:
                peer, _ = medstab.tabularize(PEER, folder, Path(scratch, "peer"))
                against_peer = f"{peer:.0f} ({peer / ours:.0f}x, {peer / whole:.0f}x)"
            against_sql = " | ".join(f"{each:.2f} (ours is {ours / each:.1f}x)" for each in bare)
            print(f"{events:,} | {ours:.2f} | {whole:.2f} | {against_peer} | {against_sql}")
