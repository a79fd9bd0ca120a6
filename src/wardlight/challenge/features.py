"""What entries say that they leant on. They word it themselves, so it can hold a record."""

import re
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from wardlight.challenge.store import (
    FEATURES,
    LEADERBOARD,
    SYNTHETIC,
    TRAIN,
    VALIDATION,
    Store,
    Transaction,
)
from wardlight.sandbox import Staged

TOP = 10
_TABLE = pl.Schema(
    {
        "team": pl.String(),
        "place": pl.Int64(),
        "feature": pl.String(),
        "weight": pl.Float64(),
        "public": pl.String(),  # for the top few, if the name can be shown
    }
)
_CONCEPT = re.compile(r"(?<!\d)\d{4,}")


def features(store: Store, state: Transaction, entries: Mapping[str, int]) -> pl.DataFrame:
    real, synthetic = (_concepts(store.data(state, data)) for data in (LEADERBOARD, SYNTHETIC))
    common, rows = dict(real & synthetic), []
    for team, entry in entries.items():
        rehearsed = {name for name, _ in _weights(store.run(entry, SYNTHETIC))}
        rows += [
            (team, place, name, weight, shown(name, rehearsed, common) if place <= TOP else None)
            for place, (name, weight) in enumerate(_weights(store.run(entry, VALIDATION)), 1)
        ]
    return pl.DataFrame(rows, _TABLE, orient="row")


def shown(name: str, rehearsed: set[str], concepts: Mapping[str, str]) -> str | None:
    """Only a name that it gave in stage 1, but for one concept of the synthetic data."""
    if (found := _CONCEPT.search(name)) and found[0] in concepts:
        shape = _CONCEPT.split(name, 1)
        if any(_CONCEPT.split(other, 1) == shape for other in rehearsed):
            return f"{name} ({concepts[found[0]]})"
    return name if name in rehearsed else None


def _weights(run: Path) -> list[tuple[str, float]]:
    file = run / FEATURES
    return pl.read_parquet(file, glob=False)["feature", "weight"].rows() if file.exists() else []


def _concepts(data: Path) -> set[tuple[str, str]]:
    file = Staged.open(data / TRAIN).parts[0] / "concept.csv"
    if not file.exists():
        return set()
    table = pl.read_csv(file, infer_schema=False, glob=False)
    return set(table["concept_id", "concept_name"].drop_nulls().rows())
