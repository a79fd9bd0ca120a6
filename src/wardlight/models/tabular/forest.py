"""A random forest."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from wardlight.models.model import Fitted
from wardlight.models.tabular.examples import Examples
from wardlight.models.tabular.learner import Learner
from wardlight.models.tabular.scikit import FittedEstimator, OneHot


class Forest(Learner):
    kind: Literal["forest"] = "forest"
    trees: PositiveInt = 300
    depth: PositiveInt | None = None
    min_leaf: PositiveInt | None = None  # by default it grows with the data, to keep risks smooth

    def summary(self) -> str:
        depth = f" of depth at most {self.depth}" if self.depth else ""
        return f"A random forest of {self.trees} trees{depth}."

    def learn(self, examples: Examples) -> Fitted:
        from sklearn.ensemble import RandomForestClassifier

        rows = examples.train
        prepare = OneHot.fit(examples.inputs[rows], keep_missing=True)
        forest = RandomForestClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            min_samples_leaf=self.min_leaf or max(3, math.isqrt(len(rows)) // 15),
            random_state=examples.seed,
            n_jobs=-1,
        )
        forest.fit(prepare(examples.inputs[rows]), examples.classes[rows], examples.weights[rows])
        # In parallel, the trees' votes would be added in no fixed order.
        return FittedEstimator(forest.set_params(n_jobs=1), prepare)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        return FittedEstimator.load(folder, trusted)
