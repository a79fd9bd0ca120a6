"""How a model did on held-out rows, kept with it so that a screen can say what to expect."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.cohort import Cohort, Predictions

_FILE = "held-out.npz"


@dataclass(frozen=True, eq=False)
class TrackRecord:
    """It holds no text or identifier. `truth`, `scores` and `calls` are `[row, label]`."""

    truth: Bools
    scores: Floats
    calls: Bools  # none, unless there are several labels to a row
    patients: Ints
    weights: Floats
    order: Ints  # a later row's is higher

    @classmethod
    def of(cls, cohort: Cohort, predictions: Predictions, model: str) -> Self:
        scores = predictions.matrix(cohort, model, "score").astype(np.float64)
        calls = predictions.matrix(cohort, model, "decision") == 1
        order = cohort.rows["time"].rank("dense").fill_null(0).to_numpy().astype(np.int64)
        kept = ~np.isnan(scores).any(axis=1)
        truth, patients, weights = cohort.truth.to_numpy(), cohort.patients, cohort.weights
        return cls(
            truth[kept], scores[kept], calls[kept], patients[kept], weights[kept], order[kept]
        )

    def save(self, folder: Path) -> None:
        np.savez_compressed(folder / _FILE, *(getattr(self, each.name) for each in fields(self)))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        if not (folder / _FILE).exists():
            return None
        with np.load(folder / _FILE) as stored:
            return cls(*stored.values())
