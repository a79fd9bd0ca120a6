"""A score that is already in the data, such as a vendor's."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

import polars as pl
from pydantic import model_validator

from wardlight.base.errors import InputError, listed
from wardlight.cohort import Cohort, Scale
from wardlight.models.mixed_scales import MAX_SENTINELS, has_mixed_scales
from wardlight.models.model import Cases, Fitted, Model, Scores, Training
from wardlight.models.state import State
from wardlight.tables import Table
from wardlight.tables.options import option


class Column(Model, State, Fitted):
    trains: ClassVar[bool] = False

    kind: Literal["column"] = "column"
    column: str | dict[str, str]  # for several classes, each one's column
    percent: bool = False
    lower_is_riskier: bool = False
    points: bool = False

    @model_validator(mode="after")
    def _has_one_scale(self) -> Self:
        if self.percent and self.points:
            raise ValueError("a score is either a percentage or points. Choose one")
        return self

    @property
    def score_columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else tuple(self.column.values())

    @property
    def scale(self) -> Scale:
        if not self.points:
            return "risk"
        return "reversed points" if self.lower_is_riskier else "points"

    def bind(self, cohort: Cohort) -> Self:
        bound = self.model_copy(update={"column": self._in_order_of_classes(cohort)})
        Model.bind(bound, cohort)
        if self.points:
            return bound
        for name in bound.score_columns:
            self._raise_if_scales_are_mixed(cohort.scores[name], cohort.truth)
        are_points = [self._is_points(cohort.scores[name]) for name in bound.score_columns]
        return bound.model_copy(update={"points": any(are_points)})

    def describe(self) -> str:
        reading = "points" if self.points else "a percentage" if self.percent else "a probability"
        direction = ", where lower is riskier" if self.lower_is_riskier else ""
        return f"The score in {listed(self.score_columns)}, read as {reading}{direction}."

    def fit(self, training: Training) -> Self:
        return self

    def predict(self, cases: Cases) -> Scores:
        columns = [pl.col(name) for name in self.score_columns]
        missing = pl.any_horizontal(column.fill_nan(None).is_null() for column in columns)
        impossible = pl.any_horizontal(~self._is_possible(column) for column in columns)
        limits = "is not finite" if self.points else f"is outside 0 to {self._top}"
        absent = pl.when(missing).then(pl.lit("the score is missing"))
        reason = absent.when(impossible).then(pl.lit(f"the score {limits}"))
        scores = (self._riskiness(column).alias(str(i)) for i, column in enumerate(columns))
        return Scores.unless(
            cases.scores.select(reason).to_series(), cases.scores.select(scores).to_numpy()
        )

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Self:
        return cls.read(folder)

    @property
    def _top(self) -> int:
        return 100 if self.percent else 1

    def _is_possible(self, score: pl.Expr) -> pl.Expr:
        return score.is_finite() if self.points else score.is_between(0, self._top)

    def _riskiness(self, score: pl.Expr) -> pl.Expr:
        if self.points:
            return 0 - score if self.lower_is_riskier else score
        # Rounding undoes binary error, so that 1 - 0.9 is flagged at a threshold of 0.1.
        risk = (score / 100).round_sig_figs(15) if self.percent else score
        return (1 - risk).round(15) if self.lower_is_riskier else risk

    def _in_order_of_classes(self, cohort: Cohort) -> str | dict[str, str]:
        if cohort.outcome.kind == "binary":
            if isinstance(self.column, dict):
                raise InputError("a binary outcome takes one column, as in {column: risk}.")
            return self.column
        given = self.column if isinstance(self.column, dict) else {}
        columns = {label.casefold(): column for label, column in given.items()}
        if columns.keys() != {label.casefold() for label in cohort.labels}:
            raise InputError(
                f"the outcome has the classes {listed(cohort.labels)}, and each needs a score. "
                f"Write column: {{{cohort.labels[0]}: ITS_COLUMN, ...}} with exactly these."
            )
        return {label: columns[label.casefold()] for label in cohort.labels}

    def _raise_if_scales_are_mixed(self, scores: pl.Series, truth: pl.DataFrame) -> None:
        events = truth.to_series().fill_null(False).to_numpy() if truth.width == 1 else None
        if not has_mixed_scales(scores.to_numpy(), events):
            return
        name = scores.name
        fraction = scores.filter(scores.is_between(0, 1)).quantile(0.5)
        percentage = scores.filter(scores.is_between(1, 100, closed="right")).quantile(0.5)
        alternative = (
            "If they are all percentages, divide them by 100 and leave out percent."
            if self.percent
            else f"If the score is not a risk, pass --points {name} (in a study, points: true)."
        )
        raise InputError(
            f"column {name!r} mixes two scales: some rows run from 0 to 1 and others from 0 to "
            f"100, as {fraction:.6g} and {percentage:.6g} do. Convert the rows of each source to "
            f"one scale, since a value below 1 could be on either. {alternative}"
        )

    def _is_points(self, column: pl.Series) -> bool:
        values = column.filter(column.is_finite())
        within = values.is_between(0, self._top)
        outside = values.filter(~within).unique().sort()
        name = column.name
        if self.percent and len(values) and values.is_between(0, 1).all():
            raise InputError(
                f"column {name!r} is a percentage but never exceeds 1, so it may hold fractions "
                "already, as a spreadsheet's percent cells do. If so, or if its cells have a % "
                "sign, leave out percent. If not, divide it by 100 and leave out percent."
            )
        if outside.is_empty():
            return False
        first = f"{outside[0]:.15g}"
        as_missing = f"If {first} means missing, pass {option('missing', f'{name}={first}')}."
        if self.percent:
            raise InputError(
                f"column {name!r} is a percentage but holds {first}, outside 0 to 100. "
                f"{as_missing} If the score is points, leave out percent."
            )
        has_fractions = (values.filter(within) % 1 != 0).any()
        # A biomarker's top reading is a lone, uneven number well above 1. A code or a slip is not.
        is_reading = (outside % 1 != 0) & (outside > 1.001) & ((~within).sum() == len(outside))
        if has_fractions and len(outside) <= MAX_SENTINELS and not is_reading.all():
            raise InputError(
                f"column {name!r} holds probabilities except for "
                f"{' and '.join(f'{value:.15g}' for value in outside)}. {as_missing} "
                f"If the score is points, pass --points {name} (in a study, points: true)."
            )
        return True


def percentages(models: Iterable[Model]) -> set[str]:
    """The score columns that run from 0 to 100."""
    return {name for m in models if isinstance(m, Column) and m.percent for name in m.score_columns}


def read_scores(table: Table, names: Iterable[str], in_percent: Collection[str]) -> pl.DataFrame:
    """A percentage is 12 whether its cell says 12 or 12%."""

    def read(name: str) -> pl.Series:
        if name in in_percent:
            return (table.numbers(name, percent=True) * 100).round_sig_figs(15)
        return table.numbers(name)

    return pl.DataFrame({name: read(name) for name in names})
