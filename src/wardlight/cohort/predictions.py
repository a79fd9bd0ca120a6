"""Predictions: what each model said of each row, or why it said nothing."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter

from wardlight.base.arrays import Floats
from wardlight.cohort.cohort import Cohort
from wardlight.cohort.storage import conform, read_described, write_described

PREDICTIONS = pl.Schema(
    {
        "row": pl.Int64(),  # the cohort's `row`
        "model": pl.String(),
        "version": pl.String(),
        "variant": pl.String(),  # an experiment and its stratum, as in "privacy: 2"
        "split": pl.String(),  # all, cv, test, temporal, a site, or VALIDATION
        "fold": pl.Int32(),
        "label": pl.String(),  # empty for a binary outcome
        "score": pl.Float64(),  # higher is always riskier
        "decision": pl.Boolean(),  # with several labels to a row, whether this one is called
        "reason": pl.String(),  # why there is neither
    }
)
VALIDATION = "validation"  # rows that may guide choices, and so are never judged

# Reversed points are stored negated; thresholds are given and shown in the score's own units.
Scale = Literal["risk", "points", "reversed points"]


@dataclass(frozen=True)
class Importance:
    """How much a model leans on one input, measured on rows that it did not learn from."""

    feature: str
    estimate: float
    se: float | None = None


NOT_SAMPLED = "outside its sample"  # the reason of a row that a model was not asked about


@dataclass(frozen=True)
class Usage:
    """What a language model's answers cost when they were first given."""

    calls: int = 0
    prompt_tokens: int = 0
    answer_tokens: int = 0
    seconds: float = 0.0
    versions: tuple[str, ...] = ()  # of the model, as its answers name it

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.calls + other.calls,
            self.prompt_tokens + other.prompt_tokens,
            self.answer_tokens + other.answer_tokens,
            self.seconds + other.seconds,
            tuple(sorted({*self.versions, *other.versions})),
        )


@dataclass(frozen=True)
class ModelInfo:
    kind: str
    scale: Scale = "risk"
    description: str = ""  # a sentence for the report's methods; nothing at patient level
    inputs: tuple[str, ...] = ()  # empty where they are unknown, as for a vendor's score
    importance: tuple[Importance, ...] = ()
    importance_method: str = ""
    seconds: float = 0.0  # to fit and predict in every fold
    seconds_per_row: float = 0.0  # to predict
    usage: Usage | None = None
    thresholds: tuple[float, ...] = ()  # for each label, if the model chose its own
    overlap: int | None = None  # test patients whom it met in pretraining; private if few
    is_fixed: bool = False  # whether it learns nothing, and so is the same function in every fold
    parameter_count: int = (
        0  # for a tabular model, a lower bound on its candidate predictor parameters
    )


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row of `table` for each cohort row, model and label. `models` is in the user's order."""

    table: pl.DataFrame
    models: Mapping[str, ModelInfo]

    @classmethod
    def assemble(cls, table: pl.DataFrame, models: Mapping[str, ModelInfo]) -> Self:
        """Complete `table`, which needs `row`, `model`, `split` and `score`."""
        scored = conform(table, PREDICTIONS).with_columns(pl.col("score").fill_nan(None))
        silent = pl.col("score").is_null() & pl.col("decision").is_null()
        reason = pl.when(silent).then(pl.col("reason").fill_null("no score"))
        return cls(scored.with_columns(reason=reason), dict(models))

    def variant(self, name: str | None) -> pl.LazyFrame:
        """The rows of one variant; `None` for the models as the study gives them."""
        return self.table.lazy().filter(pl.col("variant").eq_missing(name))

    def matrix(self, cohort: Cohort, model: str, column: str, variant: str | None = None) -> Floats:
        """The `score` or `decision` for each `[row, label]`; NaN unless it was held out."""
        held_out = self.variant(variant).filter(pl.col("split") != VALIDATION, model=model)
        places = cohort.rows.lazy().select("row").with_row_index("place")
        label = pl.col("label").cast(pl.Enum(cohort.labels)).to_physical().fill_null(0)
        cells = held_out.join(places, "row").select("place", label, pl.col(column).cast(float))
        place, label_place, value = (each.to_numpy() for each in cells.collect())
        values = np.full(cohort.truth.shape, np.nan)
        values[place, label_place] = value
        return values

    def with_variants(self, variants: Mapping[str, pl.DataFrame]) -> Self:
        named = (table.with_columns(variant=pl.lit(name)) for name, table in variants.items())
        return type(self)(pl.concat([self.table, *named], rechunk=False), self.models)

    def write(self, path: Path) -> None:
        models = {name: asdict(info) for name, info in self.models.items()}
        write_described(self.table, {"models": models}, path)

    @classmethod
    def read(cls, path: Path) -> Self:
        table, description = read_described(path)
        return cls(table, TypeAdapter(dict[str, ModelInfo]).validate_python(description["models"]))
