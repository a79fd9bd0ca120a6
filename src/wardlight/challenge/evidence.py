"""An entry's scores against the answers, with all that comparing it to another will need."""

import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints, Singles
from wardlight.stats.discrimination import discrimination, patient_influence
from wardlight.stats.estimate import Z95, Estimate
from wardlight.stats.resampling import Resampler
from wardlight.stats.sample import Sample
from wardlight.stats.small_cells import is_small


class _Arrays:
    """A dataclass of arrays and numbers, kept in a folder under its own name."""

    def save(self, folder: Path) -> None:
        with self._file(folder).open("wb") as file:
            np.savez(file, **vars(self))
            file.flush()
            os.fsync(file.fileno())

    @classmethod
    def read(cls, folder: Path) -> Self:
        with np.load(cls._file(folder)) as stored:
            return cls(**{field.name: stored[field.name][()] for field in fields(cls)})  # type: ignore[arg-type]

    @classmethod
    def _file(cls, folder: Path) -> Path:
        return folder / f"{cls.__name__.lower()}.npz"


@dataclass(frozen=True, eq=False)
class Answers(_Arrays):
    """In the order of a staged set's rows."""

    rows: Ints
    truth: Bools
    weight: Floats
    patients: Ints

    def has_few(self, min_cell: int) -> bool:
        """Of patients with the event or without, however many rows they have."""
        sizes = [len(np.unique(self.patients[side])) for side in (self.truth, ~self.truth)]
        return bool(is_small(np.array(sizes), min_cell))


@dataclass(frozen=True, eq=False)
class Evidence(_Arrays):
    scores: Floats
    auroc: float
    lower: float
    upper: float
    se: float
    support: float
    df: float
    draws: Singles
    influence: Floats
    auprc: float
    auprc_lower: float
    auprc_upper: float

    @classmethod
    def of(cls, scores: Floats, answers: Answers, resampler: Resampler) -> Self:
        """Every entry meets the same resamples, so any two are paired."""
        sample = Sample.ranked(answers.truth, scores, answers.weight, answers.patients)
        areas = discrimination(sample, resampler.ranking(sample, np.array([math.inf])))
        roc, precision = areas["auroc"], areas["auprc"]
        return cls(
            scores,
            *(roc.value, *roc.interval, roc.se, roc.support, roc.df),
            roc.draws,
            patient_influence(sample),
            *(precision.value, *precision.interval),
        )

    @property
    def area(self) -> Estimate:
        def limits(z: float) -> tuple[float, float]:
            lower, upper = self.auroc + (np.array([self.lower, self.upper]) - self.auroc) * z / Z95
            return lower, upper

        return Estimate(self.auroc, self.se, limits, "bootstrap", self.draws, self.support, self.df)
