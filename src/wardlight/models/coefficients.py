"""A published equation or points score, applied as it stands."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field

from wardlight.base.errors import InputError, listed
from wardlight.cohort import Cohort, Scale
from wardlight.models.links import risks
from wardlight.models.model import Cases, Fitted, Model, Scores, Training
from wardlight.models.state import State


class Coefficients(Model, State, Fitted):
    trains: ClassVar[bool] = False
    outcomes: ClassVar[tuple[str, ...]] = ("binary",)

    kind: Literal["coefficients"] = "coefficients"
    intercept: float = 0.0
    terms: dict[str, float | dict[str, float]] = Field(min_length=1)  # a slope, or by category
    link: Literal["logistic", "points"] = "logistic"

    @property
    def input_columns(self) -> tuple[str, ...]:
        return tuple(self.terms)

    @property
    def scale(self) -> Scale:
        return "risk" if self.link == "logistic" else "points"

    def bind(self, cohort: Cohort) -> Self:
        super().bind(cohort)
        for name, term in self.terms.items():
            column = cohort.inputs[name]
            if not isinstance(term, dict) and column.dtype == pl.String:
                raise InputError(
                    f"column {name!r} holds categories, so each needs its own number, "
                    f"as in {name}: {{FIRST: 0, SECOND: 0.7}}."
                )
            if isinstance(term, dict) and _by_category(column, term).is_null().all():
                raise InputError(
                    f"no row of column {name!r} is one of {listed(term)}. "
                    f"It holds {listed(column.drop_nulls().unique().sort(), most=5)}."
                )
        return self

    def describe(self) -> str:
        form = "logistic equation" if self.link == "logistic" else "points score"
        return f"A given {form} in {listed(self.terms)}."

    def fit(self, training: Training) -> Self:
        return self

    def predict(self, cases: Cases) -> Scores:
        total, reasons = np.full(len(cases), self.intercept), []
        for name, term in self.terms.items():
            column = cases.inputs[name]
            part = _by_category(column, term) if isinstance(term, dict) else column * term
            total += part.to_numpy()
            missing = pl.when(column.is_null()).then(pl.lit(f"{name} is missing"))
            unlisted = ~part.is_finite().fill_null(False)
            reasons.append(missing.when(unlisted).then(pl.lit(f"{name} has an unlisted value")))
        # Rounding keeps equal points equal, in whatever order their terms were added.
        values = risks(total[:, None]) if self.link == "logistic" else total[:, None].round(12)
        return Scores.unless(pl.select(pl.coalesce(reasons)).to_series(), values)

    @classmethod
    def load(cls, folder: Path, trusted: Sequence[str]) -> Self:
        return cls.read(folder)


def _by_category(column: pl.Series, numbers: dict[str, float]) -> pl.Series:
    """Each row's number. Text matches in any letter case, and numeric codes by their value."""
    listing = pl.DataFrame({"key": list(numbers), "number": list(numbers.values())})
    if column.dtype == pl.String:
        column, key = column.str.to_lowercase(), pl.col("key").str.to_lowercase()
    else:
        key = pl.col("key").cast(pl.Float64, strict=False)
    lookup = dict(listing.with_columns(key).drop_nulls().iter_rows())
    return column.replace_strict(lookup, default=None, return_dtype=pl.Float64)
