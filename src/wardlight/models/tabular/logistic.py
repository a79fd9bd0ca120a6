"""Penalised logistic regression: the simple model that others must beat."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import PositiveFloat
from scipy.sparse import csr_array

from wardlight.base.arrays import Floats
from wardlight.models.links import risks
from wardlight.models.model import Cases, Fitted, Scores
from wardlight.models.state import State
from wardlight.models.tabular.additive import Additive, fit_additive, terms_of
from wardlight.models.tabular.encoding import Encoding
from wardlight.models.tabular.examples import Examples
from wardlight.models.tabular.learner import Learner


class Logistic(Learner):
    takes_sparse: ClassVar[bool] = True

    kind: Literal["logistic"] = "logistic"
    splines: bool = True
    penalty: PositiveFloat | None = None  # by default, chosen on held-out patients

    def summary(self) -> str:
        numbers = "splines" if self.splines else "straight lines"
        penalty = f"of {self.penalty:g}" if self.penalty else "chosen on held-out patients"
        return (
            f"Logistic regression with {numbers} for numbers, indicators for categories "
            f"and missing values, and a ridge penalty {penalty}."
        )

    def learn(self, examples: Examples) -> Fitted:
        encoding = Encoding.fit(examples.inputs[examples.train])
        matrix = encoding(examples.inputs)
        terms = terms_of(encoding, matrix[examples.train], splines=self.splines)
        additive, _ = fit_additive(examples, terms, matrix, self.penalty)
        return Regression(encoding=encoding, additive=additive)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        return Regression.read(folder)


class Regression(State, Fitted):
    encoding: Encoding
    additive: Additive

    @property
    def input_columns(self) -> tuple[str, ...]:
        return self.encoding.names

    @property
    def parameter_count(self) -> int:
        return len(self.additive.coefficients[0])

    def predict(self, cases: Cases) -> Scores:
        return Scores(risks(self.additive.logits(self.encoding(cases.inputs), cases.features)))

    def reliance(self, features: csr_array) -> Floats:
        return self.additive.reliance(features)
