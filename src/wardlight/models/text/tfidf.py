"""The text baseline that a language model must beat."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array, csr_matrix, hstack

from wardlight.base.arrays import Floats
from wardlight.base.errors import TooLittleDataError
from wardlight.models.model import Cases, Fitted, Scores, Training
from wardlight.models.state import State
from wardlight.models.tabular.trees import MOST_TREES, PATIENCE, Trees, lightgbm_library
from wardlight.models.text.cutting import NO_TEXT, UNKNOWN_WORDS
from wardlight.models.text.linear import Linear, tune
from wardlight.models.text.reader import (
    FittedReader,
    Labelled,
    Reader,
    Reading,
    learning_and_checking,
)
from wardlight.models.text.terms import MOST_TERMS, Terms

_PAIR_WEIGHTS = (0.0, 0.7)
_TERMS_FOR_TREES = 5000
_STRUCTURED_WEIGHT = 0.3  # beside a text whose weights have a length of 1
_TREES = {
    "learning_rate": 0.08,
    "num_leaves": 15,
    "min_data_in_leaf": 5,
    "feature_fraction": 0.3,
    "lambda_l2": 2,
    "max_bin": 31,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}


class Tfidf(Reader):
    kind: Literal["tfidf"] = "tfidf"
    learner: Literal["linear", "boosted"] = "linear"

    def describe(self) -> str:
        learner = "Ridge logistic regression" if self.learner == "linear" else "Boosted trees"
        return (
            f"{learner} on TF-IDF weights of words and pairs of words, with negated words kept "
            f"apart, tuned on held-out patients.{self.closing_sentences()}"
        )

    def fit(self, training: Training) -> Fitted:
        is_linear = self.learner == "linear"
        reading = self.reading(training.cohort).model_copy(update={"is_chained": is_linear})
        learning, checking = learning_and_checking(self, training, reading)
        terms = Terms.fit(learning.texts, MOST_TERMS if is_linear else _TERMS_FOR_TREES)
        if terms.table.is_empty():
            raise TooLittleDataError("no word occurs in two training texts. Check task.text.")
        weighed = [(terms(rows.texts), rows.structured) for rows in (learning, checking)]

        def matrices(mix: Mix) -> tuple[csr_array, csr_array]:
            return mix(terms, *weighed[0]), mix(terms, *weighed[1])

        if not is_linear:
            mix = Mix(pairs=1, learner="boosted")
            both = matrices(mix)
            forest = Forest.grow(both, learning, checking, reading.exclusive, training.seed)
            reading = reading.aiming_at(self.recall, forest.logits(both[1]), checking)
            return Bag(reading, terms, mix, forest)
        beside = 1 if reading.graph else _STRUCTURED_WEIGHT  # matches are scaled label by label
        mixes = [Mix(pairs=weight, learner="linear", structured=beside) for weight in _PAIR_WEIGHTS]
        tried = [(tune(matrices(m), learning, checking, reading), m) for m in mixes]
        tuned, mix = min(tried, key=lambda pair: pair[0].loss)
        linear = tuned.linear
        reading = reading.aiming_at(self.recall, linear.logits(matrices(mix)[1]), checking)
        # A threshold belongs to the fit for which it was chosen.
        if training.validation is None and not self.recall:
            rows = Labelled.joined([learning, checking])
            terms = Terms.fit(rows.texts)
            matrix = mix(terms, terms(rows.texts), rows.structured)
            linear = Linear.fit(matrix, rows, tuned.penalty, reading)
        return Bag(reading, terms, mix, linear)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        mix = Mix.read(folder)
        learner = (Linear if mix.learner == "linear" else Forest).read(folder)
        return Bag(Reading.read(folder), Terms.read(folder), mix, learner)


class Mix(State):
    pairs: float  # their weight beside single words
    learner: Literal["linear", "boosted"]
    structured: float = _STRUCTURED_WEIGHT

    def __call__(self, terms: Terms, weights: csr_array, structured: Floats) -> csr_array:
        weights = csr_array(weights * np.where(terms.is_pair, self.pairs, 1))
        weights.eliminate_zeros()
        lengths = np.sqrt((weights**2).sum(axis=1)).clip(1e-9)
        parts = [weights * (1 / lengths)[:, None], csr_array(structured * self.structured)]
        return hstack(parts, format="csr")


@dataclass(frozen=True)
class Forest:
    """A booster for all classes, or one for each label."""

    trees: Trees

    @classmethod
    def grow(
        cls,
        matrices: Sequence[csr_array],
        learning: Labelled,
        checking: Labelled,
        exclusive: bool,
        seed: int,
    ) -> Self:
        lightgbm, boosters, labels = lightgbm_library(), [], learning.truth.shape[1]
        objective = (
            {"objective": "multiclass", "num_class": labels}
            if exclusive
            else {"objective": "binary"}
        )
        for label in range(1 if exclusive else labels):
            train, check = (
                lightgbm.Dataset(
                    csr_matrix(matrix),
                    rows.truth.argmax(axis=1) if exclusive else rows.truth[:, label],
                    weight=rows.weights,
                )
                for matrix, rows in zip(matrices, (learning, checking), strict=True)
            )
            stopping = lightgbm.early_stopping(PATIENCE, verbose=False, min_delta=1e-9)
            parameters = {**_TREES, **objective, "seed": seed}
            boosters.append(
                lightgbm.train(parameters, train, MOST_TREES, [check], callbacks=[stopping])
            )
        return cls(Trees(boosters))

    def logits(self, matrix: csr_array) -> Floats:
        return np.hstack([Trees([booster]).logits(matrix) for booster in self.trees.boosters])

    def save(self, folder: Path) -> None:
        self.trees.save(folder / "trees.json")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(Trees.read(folder / "trees.json"))


@dataclass(frozen=True, eq=False)
class Bag(FittedReader):
    reading: Reading
    terms: Terms
    mix: Mix
    learner: Linear | Forest

    def predict(self, cases: Cases) -> Scores:
        texts = cases.text(self.reading.texts)
        weights = self.terms(texts)
        matrix = self.mix(self.terms, weights, self.reading.structured(cases))
        risks = self.reading.risks(self.learner.logits(matrix))
        unknown = pl.when(pl.Series(np.diff(weights.indptr) == 0)).then(pl.lit(UNKNOWN_WORDS))
        reason = pl.when(texts.is_null()).then(pl.lit(NO_TEXT)).otherwise(unknown)
        reasons = pl.select(reason).to_series()
        if self.reading.inputs:
            reasons = reasons.clear(len(texts))
        reasons = self.reading.flag_foreign_texts(reasons, texts, self.terms.table["term"])
        return Scores.unless(reasons, risks)

    def save(self, folder: Path) -> None:
        for part in (self.reading, self.terms, self.mix, self.learner):
            part.save(folder)
