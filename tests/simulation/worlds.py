"""Populations from which studies are drawn."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit


@dataclass(frozen=True)
class Study:
    truth: np.ndarray
    risk: np.ndarray
    predictor: np.ndarray
    patients: np.ndarray
    weight: np.ndarray | None


@dataclass(frozen=True)
class World:
    patients: int
    base: float  # the logit of the median risk
    threshold: float
    visits: int = 1  # a patient's mean number of rows
    strength: float = 1.3
    kept: float = 1.0  # the share of non-events that is sampled

    def draw(self, rng, patients=None):
        size = patients or self.patients
        patient = np.repeat(np.arange(size), rng.geometric(1 / self.visits, size))
        n = len(patient)
        predictor = self.strength * (
            0.8 * rng.normal(size=size)[patient] + 0.6 * rng.normal(size=n)
        )
        risk = expit(self.base + predictor)
        # Most of a patient's rows share their luck: outcomes are more alike than risk explains.
        luck = np.where(rng.random(n) < 0.7, rng.random(size)[patient], rng.random(n))
        truth = luck < risk
        kept = truth | (rng.random(n) < self.kept)
        weight = np.where(truth, 1, 1 / self.kept)[kept] if self.kept < 1 else None
        return Study(truth[kept], risk[kept], predictor[kept], patient[kept], weight)

    def overconfident(self, study):
        return expit(self.base + 0.4 + 1.25 * study.predictor)

    def noisy(self, study, rng):
        return expit(self.base + study.predictor + 0.6 * rng.normal(size=len(study.truth)))


WORLDS = {
    "common": World(1000, -1.8, 0.2),
    "repeated": World(500, -1.8, 0.2, visits=5),
    "rare": World(8000, -5.4, 0.02),
    "rare, strong": World(8000, -7.5, 0.02, strength=2.6),
    "rare, repeated": World(4000, -5.4, 0.02, visits=4),
    "weighted": World(5000, -3.5, 0.05, kept=0.2),
    "small": World(100, -2.6, 0.15),
}
