"""Labels found by a graph's synonyms, with no training."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal, Self

import polars as pl

from wardlight.base.errors import InputError
from wardlight.base.settings import SomeTexts
from wardlight.cohort import Cohort, Scale
from wardlight.cohort.graph import Graph
from wardlight.models.model import Cases, Fitted, Model, Scores, Training
from wardlight.models.state import State
from wardlight.models.text.cutting import NO_TEXT
from wardlight.models.text.language import NOT_ENGLISH, find_texts_foreign_to_graph
from wardlight.models.text.mentions import strengths
from wardlight.models.text.reader import text_columns

_DOUBTED = {"negative": 0.4, "positive": 0.6}  # a label is called from a half
_NO_CUES = f"{NOT_ENGLISH}, and the graph has no `cues` for another language"


class Rules(Model):
    trains: ClassVar[bool] = False
    is_costly: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = ("multilabel",)

    kind: Literal["rules"] = "rules"
    text: SomeTexts | None = None  # by default, all of the task's
    uncertain: Literal["negative", "positive"] = "negative"

    @property
    def scale(self) -> Scale:
        return "points"

    def bind(self, cohort: Cohort) -> Self:
        if cohort.outcome.graph is None:
            raise InputError("rules are the synonyms of a label graph. Name one in task.graph.")
        text_columns(self.text, cohort)
        return super().bind(cohort)

    def describe(self) -> str:
        doubted = "counts" if self.uncertain == "positive" else "does not count"
        return (
            "The label graph's synonyms, matched in each sentence with no training. A negated "
            f"mention never counts, and an uncertain one {doubted}."
        )

    def fit(self, training: Training) -> Fitted:
        cohort = training.cohort
        assert cohort.outcome.graph
        texts, doubted = text_columns(self.text, cohort), _DOUBTED[self.uncertain]
        return Matcher(Rulebook(graph=cohort.outcome.graph, texts=texts, doubted=doubted))

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        return Matcher(Rulebook.read(folder))


class Rulebook(State):
    graph: Graph
    texts: tuple[str, ...]
    doubted: float


@dataclass(frozen=True)
class Matcher(Fitted):
    book: Rulebook

    @property
    def text_columns(self) -> tuple[str, ...]:
        return self.book.texts

    def predict(self, cases: Cases) -> Scores:
        texts = cases.text(self.book.texts)
        is_empty = ~texts.str.contains(r"\p{L}").fill_null(False)
        is_foreign = find_texts_foreign_to_graph(texts, self.book.graph)
        reason = pl.when(is_empty).then(pl.lit(NO_TEXT)).when(is_foreign).then(pl.lit(_NO_CUES))
        reasons = pl.select(reason).to_series()
        return Scores.unless(reasons, strengths(self.book.graph, texts, self.book.doubted))

    def save(self, folder: Path) -> None:
        self.book.save(folder)
