"""Comparison of new rows with a saved model's training data. Every interface scores through it."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from wardlight.base.arrays import Bools, Floats
from wardlight.models.inputs import Input
from wardlight.models.known_limits import get_known_limits, is_named_age_in_years
from wardlight.models.model import Cases
from wardlight.models.state import State

ISSUE_KINDS = ("imputed", "out_of_range", "unseen")

type RowIssues = dict[str, list[str]]  # input names by issue kind; only the kinds that occur

_SEPARATOR = ", "
_DEFAULT_LIMIT = 1e30  # the magnitude at which a value is impossible if its input has no limits
_MAX_AGE_IN_ANY_UNIT = 998  # without a range, `age` may be in days or months; 999 is a code
_TRIMMED_FRACTION = 0.01  # of each tail, when looking for the study's own outliers
_MARGIN_IN_RANGES = 5
_MAX_TAIL_FACTOR = 100
_MIN_VALUE_COUNT = 30  # with fewer values, the tail is assumed to be as long as possible
_MIN_MISSING_COUNT = 10
_MIN_MISSING_FRACTION = 0.01


class ValueRange(State):
    """The range of a numeric column in training, and the limits beyond which it is impossible."""

    low: float
    high: float
    min_possible: float = -_DEFAULT_LIMIT
    max_possible: float = _DEFAULT_LIMIT

    @classmethod
    def from_values(cls, training_values: pl.Series, cohort_values: pl.Series) -> Self | None:
        """Return None if training had no value.

        `cohort_values` include the held-out rows, and each of them is possible, because the study
        scored it. An outlier among them, such as one pH of 94, widens neither the range nor the
        margins around it.
        """
        training = _get_finite(training_values)
        if not len(training):
            return None
        values = _get_finite(cohort_values)
        if values.min() == values.max():
            return cls(low=training.min(), high=training.max())
        inliers = _drop_outliers(values)
        low, high = np.clip([training.min(), training.max()], inliers.min(), inliers.max()).tolist()
        low, high = _round_outward(low, high)
        min_possible = 0 - _estimate_upper_limit(-inliers, -values.min())
        max_possible = _estimate_upper_limit(inliers, values.max())
        limits = get_known_limits(cohort_values.name, np.quantile(training, 0.5, method="lower"))
        if limits and limits[0] <= values.min() and values.max() <= limits[1]:
            min_possible = max(min_possible, limits[0])
            max_possible = min(max_possible, limits[1])
        return cls(low=low, high=high, min_possible=min_possible, max_possible=max_possible)

    @classmethod
    def from_name(cls, name: str, median: float | str | None) -> Self:
        """Return the limits of a column whose model stores no range for it."""
        limits = None if isinstance(median, str) else get_known_limits(name, median)
        low, high = limits or (-_DEFAULT_LIMIT, _DEFAULT_LIMIT)
        is_age = limits and is_named_age_in_years(name)
        max_possible = _MAX_AGE_IN_ANY_UNIT if is_age else high
        return cls(low=low, high=high, min_possible=low, max_possible=max_possible)


def is_often_missing(training_values: pl.Series) -> bool:
    """Return whether enough training rows lack the input for a model to learn what that means."""
    min_count = max(_MIN_MISSING_COUNT, _MIN_MISSING_FRACTION * len(training_values))
    return training_values.null_count() >= min_count


@dataclass(frozen=True, eq=False)
class InputIssues:
    """A row mask for each issue kind and input name that occurs in any row."""

    masks: Mapping[tuple[str, str], Bools]
    row_count: int

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, names: Collection[str]) -> Self:
        """Read the columns that `to_columns` wrote about the inputs `names`."""
        masks = {}
        for kind in ISSUE_KINDS:
            if kind in frame.columns and frame[kind].count():
                delimited = _SEPARATOR + frame[kind].fill_null("") + _SEPARATOR
                for name in names:
                    mask = delimited.str.contains(_SEPARATOR + name + _SEPARATOR, literal=True)
                    if mask.any():
                        masks[kind, name] = mask.to_numpy()
        return cls(masks, len(frame))

    def to_columns(self) -> list[pl.Expr]:
        """Return a String column for each issue kind, which lists the input names or is null."""
        columns = []
        for kind in ISSUE_KINDS:
            names = [
                pl.when(pl.Series(mask)).then(pl.lit(name))
                for (mask_kind, name), mask in self.masks.items()
                if mask_kind == kind
            ]
            joined = pl.concat_str(
                pl.lit(None, pl.String), *names, separator=_SEPARATOR, ignore_nulls=True
            )
            columns.append(joined.replace("", None).alias(kind))
        return columns

    def to_rows(self) -> list[RowIssues]:
        rows: list[RowIssues] = [{} for _ in range(self.row_count)]
        for (kind, name), mask in self.masks.items():
            for index in np.flatnonzero(mask):
                rows[index].setdefault(kind, []).append(name)
        return rows

    def drop_imputed(self, is_unscored: Bools) -> Self:
        """Nothing is imputed in a row that has no score."""
        masks = {
            (kind, name): mask & ~is_unscored if kind == "imputed" else mask
            for (kind, name), mask in self.masks.items()
        }
        return replace(self, masks=masks)


class InputChecker:
    """Checks all columns as one matrix.

    A category is encoded as 1 if training had it and 0 if not, and has the range 1 to 1.
    """

    def __init__(
        self,
        inputs: Mapping[str, Input],
        score_names: Iterable[str],
        ranges: Mapping[str, ValueRange],
    ) -> None:
        self._score_names = [
            name
            for name in score_names
            if name not in inputs and (name in ranges or get_known_limits(name, None))
        ]
        self._names = [*inputs, *self._score_names]
        self._categories = {
            name: pl.Enum(column.spellings)
            for name, column in inputs.items()
            if column.spellings is not None
        }
        self._is_category = np.array([name in self._categories for name in self._names], bool)
        self._is_input = np.arange(len(self._names)) < len(inputs)
        medians = {name: column.typical for name, column in inputs.items()}
        column_ranges = [
            ValueRange(low=1, high=1)
            if is_category
            else ranges.get(name) or ValueRange.from_name(name, medians.get(name))
            for name, is_category in zip(self._names, self._is_category, strict=True)
        ]
        bounds = [(r.low, r.high, r.min_possible, r.max_possible) for r in column_ranges]
        self._low, self._high, self._min_possible, self._max_possible = np.reshape(
            bounds, (-1, 4)
        ).T

    def check(self, cases: Cases) -> tuple[InputIssues, dict[str, Bools]]:
        """Return the issues, and a row mask for each column that has an impossible value."""
        if not self._names:
            return InputIssues({}, len(cases)), {}
        matrix = np.empty((len(cases), len(self._names)), order="F")
        for index, name in enumerate(self._names):
            column = (cases.inputs if self._is_input[index] else cases.scores).get_column(name)
            matrix[:, index] = _encode_column(column, self._categories.get(name))
        is_impossible = (matrix < self._min_possible) | (matrix > self._max_possible)
        is_outside = (matrix < self._low) | (matrix > self._high) | is_impossible
        flags = {
            "imputed": np.isnan(matrix) & self._is_input,
            "out_of_range": is_outside & ~self._is_category,
            "unseen": is_outside & self._is_category,
        }
        masks = {
            (kind, name): mask
            for kind in ISSUE_KINDS
            for name, mask in self._get_column_masks(flags[kind]).items()
        }
        return InputIssues(masks, len(cases)), self._get_column_masks(is_impossible)

    def _get_column_masks(self, flags: Bools) -> dict[str, Bools]:
        return {self._names[index]: flags[:, index] for index in np.flatnonzero(flags.any(axis=0))}


def _encode_column(column: pl.Series, categories: pl.Enum | None) -> Floats:
    """Avoid expressions for a complete column: each query costs more than scoring a row."""
    if categories is None:
        return column.cast(pl.Float64).to_numpy()
    known = column.cast(categories, strict=False)
    if not known.has_nulls():
        return np.ones(len(column))
    return np.where(column.is_null().to_numpy(), np.nan, known.is_not_null().to_numpy())


def _get_finite(column: pl.Series) -> Floats:
    return column.filter(column.is_finite()).cast(pl.Float64).to_numpy()


def _drop_outliers(values: Floats) -> Floats:
    """Drop the values that would be impossible according to the central 98%."""
    low, high = np.quantile(values, [_TRIMMED_FRACTION, 1 - _TRIMMED_FRACTION], method="nearest")
    if low == high:
        return values
    central = values[(values >= low) & (values <= high)]
    is_inlier = (-values <= _estimate_upper_limit(-central)) & (
        values <= _estimate_upper_limit(central)
    )
    return values[is_inlier]


def _estimate_upper_limit(values: Floats, outlier: float = -math.inf) -> float:
    """Return a limit that only an error exceeds. A longer right tail gives a wider margin.

    The limit also exceeds `outlier` by at least that value's magnitude.
    """
    high = float(values.max())
    limit = high + _MARGIN_IN_RANGES * (high - float(values.min()))
    if high <= 0:  # a sign that no value has is impossible
        limit = min(max(limit, high / 4), 0)
    elif len(values) < _MIN_VALUE_COUNT:
        limit = max(limit, high * _MAX_TAIL_FACTOR)
    else:
        skew = high / float(np.median(values[values > 0]))
        limit = max(limit, high * min(skew * skew * skew, _MAX_TAIL_FACTOR))
    if outlier > high:
        limit = max(limit, float(outlier) + abs(float(outlier)))
    return min(limit, sys.float_info.max)


def _round_outward(low: float, high: float) -> tuple[float, float]:
    """Round to two significant digits of the range, so that an exact extreme is not stored."""
    if not 1e-100 < high - low < 1e100:
        return low, high
    digits = 1 - math.floor(math.log10(high - low))
    step = 10.0**-digits
    rounded_low = round(low, digits)
    rounded_high = round(high, digits)
    return (
        rounded_low if rounded_low <= low else round(rounded_low - step, digits),
        rounded_high if rounded_high >= high else round(rounded_high + step, digits),
    )
