"""The settings of a prompted language model."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, PositiveInt, model_validator

from wardlight.base.addresses import Address, origin, require_allowed
from wardlight.base.errors import InputError, import_extra, listed, suggestion
from wardlight.base.settings import Located
from wardlight.cohort import Cohort, Scale
from wardlight.cohort.generalisation import Wording
from wardlight.models import hub
from wardlight.models.llm.backend import Answer, Backend, Precision, Request
from wardlight.models.llm.description import describe
from wardlight.models.llm.forms import MOST_CLASSES
from wardlight.models.llm.labeller import Brief, Labeller
from wardlight.models.llm.leading import Leading
from wardlight.models.llm.ledger import Ledger
from wardlight.models.llm.outline import Outline
from wardlight.models.llm.prompted import Prompted, Script
from wardlight.models.llm.prompts import TEMPLATE, Writer, check_template
from wardlight.models.llm.shots import MOST_CANDIDATES, Choice, Pool
from wardlight.models.llm.teaching import graph_of, teach
from wardlight.models.llm.worked import MOST_EXAMPLES, Given
from wardlight.models.model import Cases, Fitted, Model, Offer, Training
from wardlight.models.parameters import Parameters
from wardlight.models.space import Space
from wardlight.models.text.reader import text_columns

USUAL_HISTORY = 15  # as many features as Brown et al. chose

_FOR_SERVERS = (
    "model",
    "api_version",
    "key_variable",
    "request",
    "concurrency",
    "retries",
    "timeout",
)
_FOR_EXAMPLES = {
    "pool": ("random", "nearest", "learned"),
    "drafts": ("random", "nearest", "learned"),
    "encoder": ("nearest", "learned"),
    "budget": ("learned",),
}
_FOR_LABELS = ("graph", "reasoning", *_FOR_EXAMPLES)
_FOR_RISKS = ("inputs", "text", "history", "names", "values")
_OUR_FIELDS = ("messages", "model", "n", "stream", "store", "logprobs", "response_format")


class LLM(Model):
    is_costly: ClassVar[bool] = True
    outcomes: ClassVar[tuple[str, ...]] = ("binary", "multiclass", "multilabel")

    kind: Literal["llm"] = "llm"
    local: hub.Pretrained | None = Field(default=None, min_length=1)
    precision: Precision = "float32"
    base_url: Address | None = None
    model: hub.Named | None = None
    api_version: str | None = Field(default=None, pattern=r"^[\w-]+$")
    key_variable: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]{0,63}$")
    request: Parameters = Field(default={})
    concurrency: int = Field(default=8, ge=1, le=256)
    retries: int = Field(default=6, ge=0, le=20)
    timeout: float = Field(default=300, gt=0)

    score: Literal["stated", "tokens", "labels"] | None = None
    question: str | None = None
    template: str = Field(default=TEMPLATE, max_length=100_000)
    inputs: tuple[str, ...] | None = None  # by default, all
    text: bool = True
    history: int | None = Field(default=None, ge=0, le=200)
    names: dict[str, str] = Field(default={})
    values: dict[str, dict[str, str]] = Field(default={})
    examples: Choice = "none"
    shots: int = Field(default=5, ge=1, le=100)
    sample: PositiveInt | None = None

    graph: Outline = "rules"
    reasoning: bool = True
    pool: Annotated[Located, Field(exclude=True)] = None  # it holds reports
    drafts: int = Field(default=25, ge=1, le=MOST_EXAMPLES)
    encoder: hub.Pretrained | None = Field(default=None, min_length=1)
    budget: int = Field(default=2000, ge=16, le=1_000_000)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if (self.local is None) == (self.base_url is None):
            raise ValueError("give either a server's `base_url` and `model`, or `local`")
        if self.base_url and not (self.model and "://" in self.base_url):
            raise ValueError("give `model`, and a `base_url` such as http://localhost:8000/v1")
        if self.local and (idle := self._changed(_FOR_SERVERS)):
            raise ValueError(f"`{idle[0]}` is for a server, so it has no effect with `local`")
        if self.base_url and self._changed(["precision"]):
            raise ValueError("`precision` is for `local`, so it has no effect with `base_url`")
        for name in self._changed(_FOR_EXAMPLES):
            if self.examples not in _FOR_EXAMPLES[name]:
                raise ValueError(f"`{name}` needs `examples` to be {listed(_FOR_EXAMPLES[name])}")
        if taken := [name for name in _OUR_FIELDS if name in self.request]:
            raise ValueError(f"`request` cannot set {listed(taken)}")
        check_template(self.template, has_examples=self.examples != "none")
        return self

    @property
    def learns(self) -> bool:
        needs_rows = (
            self.examples == "learned" if self.pool is not None else self.examples != "none"
        )
        return bool(needs_rows or self.history or self.recalibrate)

    @property
    def scale(self) -> Scale:
        return "points" if self.score == "labels" else "risk"

    @property
    def input_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.inputs or ()))

    @property
    def needs_an_input(self) -> bool:
        return not self.history

    @property
    def most_rows(self) -> int | None:
        return self.sample

    @property
    def addresses(self) -> tuple[str, ...]:
        return (origin(self.base_url),) if self.base_url else ()

    @property
    def is_repeatable(self) -> bool:
        return False  # its answers are kept one by one

    @property
    def method(self) -> Literal["stated", "tokens", "labels"]:
        return self.score or ("tokens" if self.local else "stated")

    @cached_property
    def backend(self) -> Backend:
        """Copies of these settings share it, so a server is checked once in a run."""
        if self.local:
            hub.transformers()
            from wardlight.models.llm.local import Local

            return Local(self.local, self.precision)
        import_extra("openai", "llm")
        from wardlight.models.llm.server import Server

        return Server(self)

    @cached_property
    def unsaved_answers(self) -> Ledger:
        """For a run that has no folder. Copies share it too."""
        return Ledger(None)

    def offered(self, offer: Offer) -> Self:
        inputs, history = offer.present(self.inputs), self.history
        if history is None:
            history = USUAL_HISTORY if self.inputs is None and offer.has_history else 0
        names = {name: offer.names[name] for name in inputs if name in offer.names} | self.names
        return self.model_copy(update={"inputs": inputs, "history": history, "names": names})

    def bind(self, cohort: Cohort) -> Self:
        self._require_allowed()
        if cohort.outcome.kind == "multilabel":
            return self._bound_to_labels(cohort)
        wrong = self._changed(_FOR_LABELS) + ["examples: learned"] * (self.examples == "learned")
        for name in wrong + ["score: labels"] * (self.score == "labels"):
            raise InputError(f"`{name}` is for a study with several labels. Leave it out.")
        if self.examples == "closest-within-cluster":
            import_extra("kneed", "llm")
        if self.history and cohort.history is None:
            raise InputError("the task builds no history to show. Leave out `history`.")
        if self.method == "tokens" and len(cohort.labels) > MOST_CLASSES:
            raise InputError(f"with over {MOST_CLASSES} classes, give it `score: stated`.")
        columns = [*cohort.inputs.columns, *cohort.texts.columns]
        for name in sorted({*self.names, *self.values} - set(columns)):
            raise InputError(f"{name!r} is not an input of this study. {suggestion(name, columns)}")
        if not (self.history or self._shown(cohort) or (self.text and cohort.texts.width)):
            raise InputError("there is nothing to show it. Name task.inputs or task.text.")
        _ = self.backend, self.unsaved_answers  # before any copy is made
        return super().bind(cohort)

    def ask(
        self, ledger: Ledger, prompts: Sequence[str], request: Request
    ) -> tuple[list[Answer], str]:
        """The one way by which a patient's data reach the model."""
        self._require_allowed()
        return ledger.ask(self.backend, prompts, request)

    def _require_allowed(self) -> None:
        for address in self.addresses:
            require_allowed(address)

    def _bound_to_labels(self, cohort: Cohort) -> Self:
        wrong = self._changed(_FOR_RISKS) + ["score"] * (self.score not in (None, "labels"))
        for name in wrong + [f"examples: {self.examples}"] * ("cluster" in self.examples):
            raise InputError(f"with several labels it lists a report's own, so leave out `{name}`.")
        text_columns(None, cohort)
        pool = self.pool
        if pool is not None and not isinstance(pool, Given):
            pool = Given.read(pool, graph_of(cohort), cohort, needs_reasoning=self.reasoning)
        _ = self.backend, self.unsaved_answers  # before any copy is made
        return super().bind(cohort).model_copy(update={"score": "labels", "pool": pool})

    def _changed(self, names: Iterable[str]) -> list[str]:
        usual = {name: field.default for name, field in type(self).model_fields.items()}
        given = {name: getattr(self, name) for name in names}
        return [
            n for n, x in given.items() if (x is not None if usual[n] is None else x != usual[n])
        ]

    def generalised(self, wording: Wording) -> Self:
        if self.score == "labels":
            return self
        values = {name: dict(words) for name, words in wording.items()}
        return self.model_copy(update={"values": self.values | values})

    def describe(self) -> str:
        return describe(self)

    def fit(self, training: Training) -> Fitted:
        cohort, seed = training.cohort, training.seed
        ledger = Ledger(training.workspace) if training.workspace else self.unsaved_answers
        if cohort.outcome.kind == "multilabel":
            return teach(self, training, ledger)
        inputs, texts = self._shown(cohort), tuple(cohort.texts.columns) if self.text else ()
        script = Script(
            settings=self.model_dump(mode="json"),
            question=self.question or _question(cohort),
            classes=() if cohort.outcome.kind == "binary" else tuple(cohort.labels),
            writer=Writer(inputs=inputs, texts=texts, names=self.names, values=self.values),
            leading=Leading.fit(cohort, self.history, seed) if self.history else Leading(),
        )
        if self.examples == "none":
            return Prompted(self, script, None, ledger)
        most = MOST_CANDIDATES if self.examples != "random" else 20 * self.shots
        candidates = cohort.take(np.random.default_rng(seed).permutation(len(cohort))[:most])
        cases, truth = Cases.of(candidates), candidates.truth.to_numpy()
        history = script.leading(cases)
        if self.examples != "random":
            space = Space.fit(script.columns(cases, history), cases, texts)
            script = script.model_copy(update={"space": space})
        rows = pl.DataFrame(
            {
                "record": script.writer(cases, history),
                "truth": truth.argmax(axis=1) if script.classes else truth[:, 0].astype(np.int64),
                "patient": cases.patients,
            }
        )
        pool = Pool.of(rows, script.points(cases, history), self.examples, seed)
        return Prompted(self, script, pool, ledger)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        ledger = Ledger(folder if os.access(folder, os.W_OK) else None)
        if Brief.path(folder).exists():
            return Labeller.read(folder, cls, ledger)
        script = Script.read(folder)
        settings = cls.model_validate(script.settings)
        pool = None if settings.examples == "none" else Pool.read(folder)
        return Prompted(settings, script, pool, ledger)

    def _shown(self, cohort: Cohort) -> tuple[str, ...]:
        """An input whose values have no wording is suppressed."""
        names = cohort.inputs.columns if self.inputs is None else self.input_columns
        return tuple(name for name in names if self.values.get(name) != {})


def _question(cohort: Cohort) -> str:
    outcome = cohort.outcome
    name = outcome.name.replace("_", " ")
    if outcome.kind != "binary":
        return f'What will be this patient\'s "{name}"?'
    event = f": {' or '.join(outcome.event)}" if outcome.event else ""
    return f'Will this patient have the outcome "{name}{event}"?'
