"""What the kinds that learn from text share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import polars as pl
from pydantic import Field

from wardlight.base.arrays import Bools, Floats
from wardlight.base.errors import InputError, TooLittleDataError, suggestion
from wardlight.base.settings import SomeTexts, Texts
from wardlight.cohort import Cohort
from wardlight.cohort.graph import Graph
from wardlight.cohort.splits import inner_folds
from wardlight.models.links import log_losses, risks
from wardlight.models.model import Cases, Fitted, Model, Training
from wardlight.models.space import Space
from wardlight.models.state import State
from wardlight.models.text.language import (
    NOT_ENGLISH,
    find_foreign_texts,
    is_english_corpus,
    is_english_vocabulary,
)
from wardlight.models.text.mentions import strengths

_ENOUGH_TO_TUNE = 5000  # rows


class Reader(Model):
    is_costly: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "multilabel")

    text: SomeTexts | None = None  # by default, all of the task's
    inputs: Texts = ()
    matches: bool = True  # whether a label graph's matches are inputs too
    recall: float | None = Field(default=None, gt=0, lt=1)
    seeds: int = Field(default=1, ge=1, le=25)

    @property
    def input_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.inputs))

    @property
    def repeats(self) -> int:
        return self.seeds

    def bind(self, cohort: Cohort) -> Self:
        text_columns(self.text, cohort)
        if self.recall and self.recalibrate and cohort.outcome.kind == "multiclass":
            raise InputError("with several classes, give it `recall` or `recalibrate`, not both.")
        has_matches = self.matches and cohort.outcome.graph is not None
        return super().bind(cohort).model_copy(update={"matches": has_matches})

    def closing_sentences(self) -> str:
        joined = " The text was joined with structured inputs." * bool(self.inputs)
        joined += " The label graph's matches were inputs too." * self.matches
        if not self.recall:
            return joined
        return f"{joined} Its threshold aims at a recall of {self.recall:.0%}."

    def reading(self, cohort: Cohort) -> Reading:
        space = None
        if self.inputs:
            space = Space.fit(cohort.inputs[list(self.input_columns)], Cases.of(cohort), ())
        texts = text_columns(self.text, cohort)
        return Reading(
            texts=texts,
            is_english=is_english_corpus(Cases.of(cohort).text(texts)),
            inputs=self.input_columns,
            space=space,
            exclusive=cohort.outcome.kind == "multiclass",
            graph=cohort.outcome.graph if self.matches else None,
        )


def text_columns(named: tuple[str, ...] | None, cohort: Cohort) -> tuple[str, ...]:
    if not cohort.texts.width:
        raise InputError(
            "there is no text to learn from. Name its column in task.text or, for a health "
            "record, give task.notes."
        )
    for name in sorted(set(named or ()) - set(cohort.texts.columns)):
        raise InputError(
            f"{name!r} is not text of this study. {suggestion(name, cohort.texts.columns)}"
        )
    return named or tuple(cohort.texts.columns)


class Reading(State):
    """What a fitted model reads, and how its logits become risks and flags."""

    texts: tuple[str, ...]
    inputs: tuple[str, ...]
    space: Space | None
    exclusive: bool
    thresholds: tuple[float, ...] = ()
    graph: Graph | None = None  # whose matches it is given
    is_chained: bool = False  # a solitary label's logit is then that given none of its rivals
    is_english: bool | None = None  # whether its training texts were; None if it is not recorded

    def flag_foreign_texts(
        self, reasons: pl.Series, texts: pl.Series, vocabulary: pl.Series | None = None
    ) -> pl.Series:
        """Return `reasons`, with one for each foreign text if the training texts were English."""
        is_english = self.is_english
        if is_english is None:
            is_english = vocabulary is not None and is_english_vocabulary(vocabulary)
        if not is_english:
            return reasons
        return reasons.set(find_foreign_texts(texts, vocabulary) & reasons.is_null(), NOT_ENGLISH)

    def structured(self, cases: Cases) -> Floats:
        """Its inputs, then whether each label is asserted, then whether each is doubted."""
        parts = [self.space(cases.inputs, cases) if self.space else np.zeros((len(cases), 0))]
        if self.graph:
            found = strengths(self.graph, cases.text(self.texts), 0.5)
            parts += [found == 1, found == 0.5]
        return np.hstack(parts)

    def risks(self, logits: Floats) -> Floats:
        if self.exclusive:
            return risks(logits)
        values = risks(logits.reshape(-1, 1)).reshape(logits.shape)
        for label, rivals in self._rivals.items():
            values[:, label] *= (1 - values[:, rivals]).prod(axis=1)
        return values

    def telling(self, truth: Bools) -> Bools:
        """`[row, label]`: whether the row says anything of the label's logit."""
        told = np.ones_like(truth)
        for label, rivals in self._rivals.items():
            told[:, label] = ~truth[:, rivals].any(axis=1)
        return told

    def loss(self, logits: Floats, rows: Labelled) -> float:
        each = log_losses(logits, rows.truth, exclusive=self.exclusive)
        losses = (each if self.exclusive else each * self.telling(rows.truth)).sum(axis=1)
        return float(np.average(losses, weights=rows.weights))

    @property
    def _rivals(self) -> dict[int, list[int]]:
        if not (self.graph and self.is_chained):
            return {}
        place = list(self.graph.labels).index
        return {place(x): sorted(map(place, rivals)) for x, rivals in self.graph.solitary.items()}

    def aiming_at(self, recall: float | None, logits: Floats, rows: Labelled) -> Self:
        """With the highest thresholds that find this share of each label's events."""
        if recall is None:
            return self
        found = [
            np.quantile(
                scores[events], 1 - recall, weights=rows.weights[events], method="inverted_cdf"
            )
            if events.any()
            else 0.5
            for scores, events in zip(self.risks(logits).T, rows.truth.T, strict=True)
        ]
        return self.model_copy(update={"thresholds": tuple(map(_rounded_down, found))})


class FittedReader(Fitted):
    reading: Reading

    @property
    def input_columns(self) -> tuple[str, ...]:
        return self.reading.inputs

    @property
    def text_columns(self) -> tuple[str, ...]:
        return self.reading.texts

    @property
    def thresholds(self) -> tuple[float, ...]:
        return self.reading.thresholds


@dataclass(frozen=True, eq=False)
class Labelled:
    texts: pl.Series
    structured: Floats
    truth: Bools
    weights: Floats

    @classmethod
    def of(cls, cohort: Cohort, reading: Reading, model: Model) -> Self:
        """Those of the rows that have something to read."""
        cases = Cases.of(cohort)
        texts, truth = cases.text(reading.texts), cohort.truth.to_numpy()
        whole = cls(texts, reading.structured(cases), truth, model.weigh(cohort))
        return whole.where(texts.is_not_null().to_numpy() | bool(reading.inputs))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = zip(*((part.structured, part.truth, part.weights) for part in parts), strict=True)
        return cls(pl.concat([part.texts for part in parts]), *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.texts)

    def where(self, kept: Bools) -> Self:
        arrays = self.structured[kept], self.truth[kept], self.weights[kept]
        return type(self)(self.texts.filter(kept), *arrays)


def learning_and_checking(
    model: Model, training: Training, reading: Reading
) -> tuple[Labelled, Labelled]:
    """Rows to learn from, and other patients' rows to tune on."""
    cohort, validation = training.cohort, training.validation
    if validation is None:
        count = int(np.clip(len(cohort) // _ENOUGH_TO_TUNE, 5, 20))
        folds = inner_folds(cohort, count, training.seed)
        if not folds:
            raise TooLittleDataError(
                "too few patients have each outcome to tune a model. Use more."
            )
        cohort, validation = cohort.take(folds[0].train), cohort.take(folds[0].test)
    learning, checking = (Labelled.of(part, reading, model) for part in (cohort, validation))
    require_outcomes(learning, checking, reading)
    return learning, checking


def require_outcomes(learning: Labelled, checking: Labelled, reading: Reading) -> None:
    varies = learning.truth.any(axis=0) & ~learning.truth.all(axis=0)
    if not len(checking) or not (varies.all() if reading.exclusive else varies.any()):
        raise TooLittleDataError(
            "too few training patients have both readable text and each outcome."
        )


def _rounded_down(risk: float) -> float:
    """To two digits from its nearer end, so that it is no patient's own score."""
    digits = 1 - math.floor(math.log10(max(min(risk, 1 - risk), 1e-9)))
    return max(math.ceil(risk * 10**digits) - 1, 1) / float(10**digits)
