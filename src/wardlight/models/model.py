"""The protocol: a `Model` is fitted to a `Training`, and the result scores `Cases`."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, model_validator
from scipy.sparse import csr_array

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.base.errors import InputError, suggestion
from wardlight.base.settings import Settings
from wardlight.cohort import Cohort, History, Scale, Usage
from wardlight.cohort.charts import Charts
from wardlight.cohort.generalisation import Wording


@dataclass(frozen=True, eq=False)
class Cases:
    """What a model may see of the rows that it scores: never an outcome."""

    inputs: pl.DataFrame
    scores: pl.DataFrame
    history: History | None = None
    features: csr_array | None = None  # the history, in the terms of the model that is scoring
    texts: pl.DataFrame = field(default_factory=pl.DataFrame)
    patients: pl.Series | None = None  # never an input: it keeps patients out of their own prompts
    charts: Charts | None = None

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        patients = cohort.rows["patient"]
        return cls(
            cohort.inputs,
            cohort.scores,
            cohort.history,
            None,
            cohort.texts,
            patients,
            cohort.charts,
        )

    def __len__(self) -> int:
        return max(
            map(len, (self.inputs, self.scores, self.texts, self.history or (), self.charts or ()))
        )

    def take(self, positions: Ints) -> Self:
        frames = self.inputs, self.scores, self.texts
        inputs, scores, texts = (frame[positions] if frame.width else frame for frame in frames)
        history = None if self.history is None else self.history.take(positions)
        patients = None if self.patients is None else self.patients[positions]
        charts = None if self.charts is None else self.charts.take(positions)
        return type(self)(inputs, scores, history, None, texts, patients, charts)

    def cut_to(self, words: int) -> Self:
        """With only the first words of each text."""
        start = pl.all().str.extract(rf"^\s*((?:[^ \t\r\n]+[ \t\r\n]*){{1,{words}}})")
        return replace(self, texts=self.texts.select(start.str.strip_chars_end()))

    def text(self, columns: Sequence[str]) -> pl.Series:
        """These columns of text as one, which is null for a row that has none."""
        joined = pl.concat_str(pl.all(), separator="\n\n", ignore_nulls=True)
        return self.texts[list(columns)].select(joined.replace("", None)).to_series()


@dataclass(frozen=True, eq=False)
class Scores:
    """A row for each case and a column for each label. A row of NaN has a reason."""

    values: Floats
    reasons: pl.Series | None = None
    usage: Usage | None = None
    calls: Bools | None = None  # with several labels to a row, those that it is given

    @classmethod
    def unless(cls, reasons: pl.Series, values: Floats) -> Self:
        """These values, but none for the rows that have a reason."""
        return cls(np.where(reasons.is_null().to_numpy()[:, None], values, np.nan), reasons)

    @classmethod
    def gathered(
        cls, parts: Sequence[tuple[Ints, Self]], shape: tuple[int, int], absent: str | None = None
    ) -> Self:
        """From the scores of some of the rows at a time. `absent` is why others have none."""
        values, reasons = (
            np.full(shape, np.nan),
            pl.repeat(absent, shape[0], dtype=pl.String, eager=True),
        )
        calls, usages = None, [part.usage for _, part in parts if part.usage]
        for rows, part in parts:
            values[rows] = part.values
            reasons.scatter(rows, part.reasons)
            if part.calls is not None:
                calls = np.zeros(shape, bool) if calls is None else calls
                calls[rows] = part.calls
        return cls(values, reasons, sum(usages, Usage()) if usages else None, calls)

    def mask_rows(self, is_masked: Bools, reason: str) -> Self:
        """Remove the scores of the rows `is_masked`. A row that has a reason keeps it."""
        reasons = pl.coalesce(
            pl.lit(self.reasons, pl.String), pl.when(pl.Series(is_masked)).then(pl.lit(reason))
        )
        values = np.where(is_masked[:, None], np.nan, self.values)
        return replace(self, values=values, reasons=pl.select(reasons).to_series())

    def why_none(self) -> pl.Expr:
        """Each row's reason, should it have no score."""
        return pl.lit(self.reasons, pl.String).fill_null("no score")


class Fitted(ABC):
    """A model that is ready to score."""

    @property
    def input_columns(self) -> tuple[str, ...]:
        return ()

    @property
    def score_columns(self) -> tuple[str, ...]:
        return ()

    @property
    def text_columns(self) -> tuple[str, ...]:
        return ()

    @property
    def leading_codes(self) -> Mapping[str, str]:
        """The codes of a history that it leans on most, with their names."""
        return {}

    @property
    def thresholds(self) -> tuple[float, ...]:
        """One for each label, if it chose its own."""
        return ()

    @property
    def parameter_count(self) -> int | None:
        """The number of predictor coefficients per output, or None if it is not a regression."""
        return None

    @property
    def remark(self) -> str:
        """A public sentence for the report's methods, on what its training rows decided."""
        return ""

    @property
    def prompted(self) -> tuple[Model, ...]:
        """The language models that it asks about each case."""
        return ()

    @property
    def is_confined(self) -> bool:
        """Whether it is, or is built on, an outsider's program."""
        return False

    @abstractmethod
    def predict(self, cases: Cases) -> Scores:
        """Score each case, whatever the other cases are. Higher is riskier."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write into an empty folder what `Model.load` needs."""


@dataclass(frozen=True, eq=False)
class Training:
    """Everything that a model may learn from. Validation rows only guide its choices."""

    cohort: Cohort
    validation: Cohort | None
    seed: int
    members: Mapping[str, Fitted] = field(default_factory=dict)  # fitted to the same rows
    workspace: Path | None = None  # a private folder that outlasts a killed run


@dataclass(frozen=True)
class Offer:
    """What a task on a health record gives the models that do not choose for themselves."""

    inputs: tuple[str, ...]
    empty: Collection[str]  # inputs that were asked for, and that no row has
    has_history: bool
    names: Mapping[str, str]  # of the inputs, as a reader would put them
    settings: Mapping[str, object]  # its preset's, for tabular kinds

    def present(self, asked: Iterable[str] | None) -> tuple[str, ...]:
        """Of the inputs that a model asks for, or else of the task's."""
        return tuple(n for n in (self.inputs if asked is None else asked) if n not in self.empty)


class Model(Settings):
    """The settings of one kind of model. A kind supplies `describe`, `fit` and `load`."""

    trains: ClassVar[bool] = True  # whether `fit` looks at outcomes
    is_costly: ClassVar[bool] = False  # too much so to be scored again for importance
    is_tabular: ClassVar[bool] = False  # it learns from the columns of inputs
    is_confined: ClassVar[bool] = False  # an outsider's program, shown the rows' own records
    outcomes: ClassVar[tuple[str, ...]] = ("binary", "multiclass")

    kind: str
    recalibrate: Literal["logistic", "isotonic"] | None = None
    half_life_days: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _uses_its_weights(self) -> Self:
        if self.half_life_days and not self.learns:
            raise ValueError("half_life_days has no effect here without recalibrate")
        return self

    @property
    def learns(self) -> bool:
        """Whether the model needs training rows of its own."""
        return self.trains or self.recalibrate is not None

    @property
    def input_columns(self) -> tuple[str, ...]:
        """The columns that the settings name, and that `cohort.inputs` must hold."""
        return ()

    @property
    def score_columns(self) -> tuple[str, ...]:
        """The columns that `cohort.scores` must hold."""
        return ()

    @property
    def needs_an_input(self) -> bool:
        """Whether it has nothing to go on once every column that it reads is constant."""
        return False

    @property
    def members(self) -> tuple[str, ...]:
        """The study's other models on which this one is built."""
        return ()

    @property
    def scale(self) -> Scale:
        return "risk"

    @property
    def most_rows(self) -> int | None:
        """The size of the sample of test rows that it scores, if not all of them."""
        return None

    @property
    def repeats(self) -> int:
        """With how many seeds it is fitted, to show their spread."""
        return 1

    @property
    def fingerprint(self) -> str:
        """All that shapes a fit besides its rows and seed."""
        return self.model_dump_json(exclude={"seeds"})

    @property
    def addresses(self) -> tuple[str, ...]:
        """Where it sends patients' data."""
        return ()

    @property
    def is_repeatable(self) -> bool:
        """Whether its settings say all about it, so that a fit may be kept for the next run."""
        return type(self).__module__.startswith("wardlight.")

    def offered(self, offer: Offer) -> Self:
        """With the task's choices in place of those that its settings leave open."""
        return self

    def bind(self, cohort: Cohort) -> Self:
        """Check the settings against the cohort, and settle what all folds must share.

        The cohort still holds the test rows, so this must not look at outcomes.
        """
        if cohort.outcome.kind not in self.outcomes:
            raise InputError(f"{self.kind} cannot predict a {cohort.outcome.kind} outcome.")
        for needed, frame, role in (
            (self.input_columns, cohort.inputs, "an input"),
            (self.score_columns, cohort.scores, "a score"),
        ):
            if absent := [name for name in needed if name not in frame.columns]:
                offer = suggestion(absent[0], frame.columns) if frame.width else "There are none."
                raise InputError(f"column {absent[0]!r} is not {role} of this study. {offer}")
        if self.half_life_days and cohort.rows["time"].has_nulls():
            raise InputError("half_life_days needs a time in every row. Name it in task.time.")
        return self

    def pretrained_on(self, cohort: Cohort) -> Bools | None:
        """Which rows it saw in pretraining, if that is known."""
        return None

    def generalised(self, wording: Wording) -> Self:
        """For inputs in which one typical value stands for each of these coarser categories."""
        return self

    def weigh(self, cohort: Cohort) -> Floats:
        """Sampling weights, halved for each half-life before the latest row, with a mean of 1."""
        weights = cohort.weights
        if self.half_life_days:
            times = cohort.rows["time"].to_numpy()
            days = (times.max() - times) / np.timedelta64(1, "D")
            # Weights that reached zero could empty a whole class or fold.
            weights = weights * 0.5 ** np.minimum(days / self.half_life_days, 30)
        return np.asarray(weights / weights.mean())

    @abstractmethod
    def describe(self) -> str:
        """A public sentence for the report's methods."""

    @abstractmethod
    def fit(self, training: Training) -> Fitted: ...

    @classmethod
    def restore(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        """Read all that `fit` returned."""
        return cls.load(folder, trusted)

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Fitted:
        """Read what `Fitted.save` wrote, and run no code but that of the `trusted` types."""
