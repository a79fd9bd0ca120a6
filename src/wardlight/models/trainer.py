"""Fitting a study's models to one set of training rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np

from wardlight.base.arrays import Bools, Floats
from wardlight.base.errors import InputError, TooLittleDataError, suggestion
from wardlight.cohort import Cohort, Scale
from wardlight.cohort.splits import inner_folds
from wardlight.models.model import Cases, Fitted, Model, Training
from wardlight.models.recalibration import Recalibration
from wardlight.models.sampling import most_rows, predict_some, sampled
from wardlight.models.trained import Calling, Finish, Trained

RECALIBRATION_FOLDS = 5


@dataclass(eq=False)
class Trainer:
    """Fits each model once, however many ensembles ask for it."""

    models: Mapping[str, Model]
    cohort: Cohort
    validation: Cohort | None
    seed: int
    workspace: Path | None = None
    _trained: dict[str, Trained] = field(default_factory=dict)

    def train(self, name: str) -> Trained:
        if name not in self._trained:
            model = self.models[name]
            if model.learns and not len(self.cohort):
                raise TooLittleDataError("it needs rows to learn from. Give the study a split.")
            fitted = self._fit(model)
            finish = Finish(
                kind=model.kind,
                scale=final_scale(model),
                recalibration=self._recalibration(model, fitted),
                calling=Calling.of(self.cohort, final_scale(model)),
            )
            self._trained[name] = Trained(fitted, finish)
        return self._trained[name]

    def _fit(self, model: Model) -> Fitted:
        members = {name: self.train(name) for name in model.members}
        return model.fit(Training(self.cohort, self.validation, self.seed, members, self.workspace))

    def _recalibration(self, model: Model, fitted: Fitted) -> Recalibration | None:
        if model.recalibrate is None:
            return None
        rows = self.validation if model.trains and self.validation else self.cohort
        asked = sampled(len(rows), most_rows(model, self.models), self.seed)
        if model.trains and not self.validation:
            scores = self._out_of_fold(model, asked)
        else:
            scores = predict_some(fitted, Cases.of(rows), asked).values
        return Recalibration.fit(
            model.recalibrate,
            scores,
            rows.truth.to_numpy(),
            model.weigh(rows),
            model.scale,
            exclusive=rows.outcome.kind == "multiclass",
        )

    def _out_of_fold(self, model: Model, asked: Bools) -> Floats:
        scores = np.full(self.cohort.truth.shape, np.nan)
        for fold in inner_folds(self.cohort, RECALIBRATION_FOLDS, self.seed):
            inner = replace(self, cohort=self.cohort.take(fold.train), _trained={})
            cases = Cases.of(self.cohort).take(fold.test)
            scores[fold.test] = predict_some(inner._fit(model), cases, asked[fold.test]).values
        return scores


def bind(models: Mapping[str, Model], cohort: Cohort) -> dict[str, Model]:
    """The models checked against the cohort, with members before their ensembles."""
    try:
        members = {name: model.members for name, model in models.items()}
        order = list(TopologicalSorter(members).static_order())
    except CycleError as error:
        circle = " is part of ".join(map(repr, error.args[1]))
        raise InputError(f"Ensembles go round in a circle: {circle}. Take one out.") from None
    bound: dict[str, Model] = {}
    for name in filter(models.__contains__, order):
        with naming(name):
            for member in models[name].members:
                if member not in models:
                    raise InputError(f"there is no model {member!r}. {suggestion(member, models)}")
                if final_scale(bound[member]) != "risk":
                    raise InputError(
                        f"{member!r} gives points, which cannot be combined with risks. "
                        "Give it recalibrate: logistic."
                    )
            bound[name] = models[name].bind(cohort)
    return bound


def final_scale(model: Model) -> Scale:
    return "risk" if model.recalibrate else model.scale


@contextmanager
def naming(model: str) -> Iterator[None]:
    """Say which model an input error is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"Model {model!r}: {error}") from error


def with_members(name: str, models: Mapping[str, Model]) -> set[str]:
    return {name}.union(*(with_members(member, models) for member in models[name].members))
