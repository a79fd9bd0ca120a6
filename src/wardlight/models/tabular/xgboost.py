"""XGBoost, with the number of trees chosen by early stopping."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from wardlight.base.arrays import Floats, Ints
from wardlight.base.errors import import_extra
from wardlight.cohort import Cohort
from wardlight.models.links import risks
from wardlight.models.model import Cases, Fitted, Scores
from wardlight.models.tabular.encoding import Encoding
from wardlight.models.tabular.examples import Examples
from wardlight.models.tabular.learner import Learner
from wardlight.models.tabular.trees import PATIENCE, is_large


class XGBoost(Learner):
    kind: Literal["xgboost"] = "xgboost"
    trees: PositiveInt = 2000  # at most
    depth: PositiveInt = 4
    learning_rate: float = Field(default=0.05, gt=0, le=1)

    def bind(self, cohort: Cohort) -> Self:
        import_extra("xgboost", "xgboost")
        return super().bind(cohort)

    def summary(self) -> str:
        return f"XGBoost: trees of depth {self.depth}, stopped early on held-out patients."

    def learn(self, examples: Examples) -> Fitted:
        xgboost = import_extra("xgboost", "xgboost")
        encoding = Encoding.fit(examples.inputs[examples.train])
        matrix = encoding(examples.inputs)
        settings: dict[str, object] = {
            "objective": "binary:logistic",
            "max_depth": self.depth,
            "eta": self.learning_rate,
            "subsample": 0.8,
            "colsample_bynode": 0.5,
            "max_cat_to_onehot": 1024,
            "seed": examples.seed,
            "nthread": 0 if is_large(examples) else 1,
        }
        if examples.outputs > 1:
            settings |= {"objective": "multi:softprob", "num_class": examples.outputs}

        def data(rows: Ints) -> Any:
            known = {"label": examples.classes[rows], "weight": examples.weights[rows]}
            return _data(matrix[rows], encoding, **known)

        best = [
            xgboost.train(
                settings,
                data(check.train),
                self.trees,
                evals=[(data(check.test), "check")],
                early_stopping_rounds=PATIENCE,
                verbose_eval=False,
            ).best_iteration
            for check in examples.need_checks()
        ]
        trees = round(np.mean(best)) + 1
        return FittedXGBoost(encoding, xgboost.train(settings, data(examples.train), trees))

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        booster = import_extra("xgboost", "xgboost").Booster(model_file=folder / "xgboost.ubj")
        return FittedXGBoost(Encoding.read(folder), booster)


@dataclass(frozen=True)
class FittedXGBoost(Fitted):
    encoding: Encoding
    booster: Any

    @property
    def input_columns(self) -> tuple[str, ...]:
        return self.encoding.names

    def predict(self, cases: Cases) -> Scores:
        data = _data(self.encoding(cases.inputs), self.encoding)
        logits = self.booster.predict(data, output_margin=True, strict_shape=True)
        return Scores(risks(logits.astype(np.float64)))

    def save(self, folder: Path) -> None:
        self.encoding.save(folder)
        self.booster.save_model(folder / "xgboost.ubj")


def _data(matrix: Floats, encoding: Encoding, **known: object) -> Any:
    types = ["q" if levels is None else "c" for levels in encoding.levels.values()]
    xgboost = import_extra("xgboost", "xgboost")
    return xgboost.DMatrix(matrix, feature_types=types, enable_categorical=True, **known)
