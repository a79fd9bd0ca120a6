"""Cross-fitted predictions of treatment and of outcome, from ordinary model kinds."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats, Ints
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError
from wardlight.base.progress import track
from wardlight.cohort import Cohort, Outcome
from wardlight.cohort.splits import Fold, deal
from wardlight.experiments.treatment.settings import Treatment
from wardlight.models.memory import Memory
from wardlight.models.model import Cases, Model
from wardlight.models.trainer import Trainer, bind, final_scale, naming

_FEWEST_TO_LEARN_FROM = 5  # patients of each class


class Nuisance:
    """The cohort's inputs are the covariates. Arms count from 0."""

    def __init__(
        self, cohort: Cohort, arms: Ints, settings: Treatment, seed: int, cache: Cache | None
    ) -> None:
        self._cohort, self._arms, self._settings = cohort, arms, settings
        self._seed, self._cache = seed, cache
        self._is_in = arms[:, None] == np.arange(arms.max() + 1)
        strata = np.column_stack([self._is_in, self._is_in & cohort.truth.to_numpy()])
        self.folds = deal(replace(cohort, truth=pl.DataFrame(strata)), settings.folds, seed)

    def propensity(self) -> Floats:
        is_binary = self._is_in.shape[1] == 2
        cohort = replace(
            self._cohort,
            truth=pl.DataFrame(self._is_in[:, 1:] if is_binary else self._is_in),
            outcome=Outcome("treatment", "binary" if is_binary else "multiclass"),
        )
        everyone = np.zeros(len(cohort), np.int64)
        chances = self._cross_fit(
            "propensity", self._settings.propensity, cohort, [cohort], everyone
        )
        return np.column_stack([1 - chances, chances]) if is_binary else chances

    def risks(self, groups: Ints | None = None) -> Floats:
        """Under each arm, from one model or from one for each of the `groups`."""

        def given(is_in: Floats) -> Cohort:
            flags = {f"(treatment {arm})": is_in[:, arm] for arm in range(1, is_in.shape[1])}
            return replace(self._cohort, inputs=self._cohort.inputs.hstack(pl.DataFrame(flags)))

        supposed = [
            given(np.tile(arm, (len(self._arms), 1))) for arm in np.eye(self._is_in.shape[1])
        ]
        groups = np.zeros(len(self._arms), np.int64) if groups is None else groups
        return self._cross_fit(
            "outcome", self._settings.outcome, given(self._is_in * 1.0), supposed, groups
        )

    def _cross_fit(
        self, name: str, model: Model, cohort: Cohort, supposed: list[Cohort], groups: Ints
    ) -> Floats:
        models, memory = bind({name: model}, cohort), Memory(self._cache, cohort, self._seed)
        if final_scale(models[name]) != "risk":
            raise InputError(f"treatment.{name} must give probabilities. Choose another kind.")
        predictions = np.empty((len(cohort), len(supposed) * cohort.truth.width))
        steps = [
            Fold(
                "cv", fold.train[groups[fold.train] == group], fold.test[groups[fold.test] == group]
            )
            for fold in self.folds
            for group in np.unique(groups[fold.test])
        ]
        for fold in track(steps, f"Modelling the {name}"):

            def predict(fold: Fold = fold) -> Floats:
                training = cohort.take(fold.train)
                if _is_too_thin(training):
                    usual = (training if len(training) else cohort).truth.to_numpy().mean(axis=0)
                    return np.tile(usual, (len(fold.test), len(supposed)))
                trained = Trainer(models, training, None, self._seed).train(name)
                return np.hstack(
                    [trained.predict(Cases.of(each).take(fold.test)).values for each in supposed]
                )

            with naming(f"treatment.{name}"):
                predictions[fold.test] = memory.recall(
                    memory.key(name, models, fold), predict, _write, _read
                )
        return predictions


def _is_too_thin(training: Cohort) -> bool:
    if not len(training):
        return True
    truth = training.truth.to_numpy()
    sides = np.column_stack([truth, ~truth]).T
    return min(len(np.unique(training.patients[side])) for side in sides) < _FEWEST_TO_LEARN_FROM


def _write(predictions: Floats, folder: Path) -> None:
    np.save(folder / "predictions.npy", predictions)


def _read(folder: Path) -> Floats:
    return np.asarray(np.load(folder / "predictions.npy"))
