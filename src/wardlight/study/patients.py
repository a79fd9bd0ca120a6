"""Detects an undeclared column that identifies patients who have several rows."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from wardlight.base.errors import InputError
from wardlight.study.identifiers import (
    has_serial_format,
    holds_numeric_dates,
    is_prose,
    may_be_patients,
    may_name_non_patients,
    repeats,
)
from wardlight.study.schema import NO_PATIENT
from wardlight.tables import Table
from wardlight.tables.names import may_name_identifiers, may_name_patients, snake_case

_DEMOGRAPHIC_NAME = re.compile(r"(\w+_)?(sex|gender|age|dob|birth_?(date|year))(_\w+)?")
_SEX_VALUES = ["m", "f", "male", "female", "man", "woman"]

_MIN_SAMPLE_SIZE = 20_000
_MIN_REPEATED_VALUES = 10
_MIN_IDENTIFIER_VALUES = 30
_MANY_VALUES = 100
_MIN_OUTCOME_CORRELATION = 0.1
_MIN_SCORE_CORRELATION = 0.2
_CONCLUSIVE_SCORE_CORRELATION = 0.4


def ask_for_patient(
    table: Table,
    keys: Sequence[str | None] = (),
    *,
    by_content: bool = True,
    is_strict: bool = False,
    outcomes: Sequence[str] = (),
    scores: Sequence[str] = (),
    excluded: Collection[str | None] = (),
) -> None:
    """Raise `InputError` if a patient seems to have several rows.

    `keys` are declared identifiers. The other keywords are those of `find_patient_columns`.
    """
    candidates = [n for n in table.columns if may_be_patients(table, n, by_content=by_content)]
    # Where a column that is named for patients has no repeat, other identifiers may have theirs.
    named = [name for name in candidates if may_name_patients(name) and name.lower() != "id"]
    for name in (*(named or candidates), *filter(None, keys)):
        is_twice = (
            is_strict
            and name in named
            and table.identifiers(name).drop_nulls().is_duplicated().any()
        )
        if is_twice or repeats(table, name):
            raise _make_error(table, name)
    for name in find_patient_columns(table, outcomes=outcomes, scores=scores, excluded=excluded):
        raise _make_error(table, name)


def _make_error(table: Table, name: str) -> InputError:
    return InputError(
        f"{table.name}: values of {name!r} repeat, so a patient seems to have several "
        "rows, which must be kept together. Name the column that "
        f"identifies patients, as in --patient {name!r} (in a study, task.patient), or "
        f"give {NO_PATIENT!r} there if each row is another patient."
    )


def find_patient_columns(
    table: Table,
    *,
    outcomes: Sequence[str] = (),
    scores: Sequence[str] = (),
    excluded: Collection[str | None] = (),
) -> list[str]:
    """Return the columns whose repeated values behave like patients, the likeliest first.

    A column qualifies if sex, age or one of `outcomes` is constant within its values. Otherwise it
    qualifies if `outcomes` or `scores` are correlated within its values, or if it is formatted as
    an identifier, unless sex and age vary within its values, as they do within a hospital. A
    column of words, or one named for a site or a code, needs many values and a strong correlation.
    `excluded` columns have another role, and are not candidates.
    """
    sample = _sample_rows(table)
    columns = dict(read_columns(sample, sample.columns))
    demographics = [name for name, values in columns.items() if _is_demographic(name, values)]
    outcomes = [name for name in map(table.resolve, outcomes) if name in columns]
    scores = [name for name in map(table.resolve, scores) if name in columns]
    ranks = {name: columns[name].rank() for name in (*demographics, *outcomes, *scores)}
    reserved = ranks.keys() | set(map(table.resolve, filter(None, excluded)))
    has_unique_patients = any(
        may_name_patients(name) and name.lower() != "id" and values.is_unique().all()
        for name, values in columns.items()
    )
    evidence: dict[str, tuple[bool, bool, float]] = {}
    for name, values in columns.items():
        if name in reserved or not _could_identify(values) or sample.kind(name) == "time":
            continue
        clustering = {target: _measure_clustering(values, ranks[target]) for target in ranks}
        is_certain = any(clustering[target].is_constant for target in (*demographics, *outcomes))
        is_correlated = any(
            clustering[target].exceeds(threshold)
            for targets, threshold in (
                (outcomes, _MIN_OUTCOME_CORRELATION),
                (scores, _MIN_SCORE_CORRELATION),
            )
            for target in targets
        )
        resembles_category = may_name_non_patients(name) or not (
            values.dtype.is_numeric() or values.str.contains(r"\d").all()
        )
        is_conclusive = values.n_unique() >= _MANY_VALUES and any(
            clustering[target].exceeds(_CONCLUSIVE_SCORE_CORRELATION) for target in scores
        )
        is_plausible = (
            (is_conclusive or not resembles_category)
            and not has_unique_patients
            and not (demographics and all(clustering[target].varies for target in demographics))
        )
        is_formatted = _has_identifier_format(name, values)
        if is_certain or (is_plausible and (is_correlated or is_formatted)):
            correlation = max((each.correlation for each in clustering.values()), default=0)
            evidence[name] = (is_certain, is_formatted, correlation)
    return sorted(evidence, key=evidence.__getitem__, reverse=True)


def _sample_rows(table: Table) -> Table:
    """Keep enough rows to retain some hundreds of pairs if each patient has two."""
    size = max(_MIN_SAMPLE_SIZE, 30 * math.sqrt(len(table)))
    if len(table) <= size:
        return table
    return table.filter(np.random.default_rng(0).random(len(table)) < size / len(table))


def read_columns(table: Table, names: Sequence[str]) -> Iterator[tuple[str, pl.Series]]:
    """Yield numbers or else text. A column that cannot be read is an error only if it is used."""
    for name in names:
        with suppress(InputError):
            text = table.text(name)
            numbers = text.cast(pl.Float64, strict=False)
            yield name, numbers if numbers.count() >= 0.99 * text.count() else text


def _is_demographic(name: str, values: pl.Series) -> bool:
    if values.drop_nulls().n_unique() < 2:
        return False
    if _DEMOGRAPHIC_NAME.fullmatch(snake_case(name)):
        return True
    is_text = values.dtype == pl.String
    return is_text and values.str.to_lowercase().is_in(_SEX_VALUES).sum() > 0.9 * values.count()


def _could_identify(values: pl.Series) -> bool:
    """Patients share the rows fairly evenly, whereas a few diagnoses or codes hold most rows."""
    known = values.drop_nulls()
    if 2 * len(known) < len(values) or (known.dtype.is_numeric() and (known % 1 != 0).any()):
        return False
    counts = known.unique_counts().to_numpy().astype(np.float64)
    if np.count_nonzero(counts > 1) < _MIN_REPEATED_VALUES:
        return False
    effective_count = counts.sum() ** 2 / (counts**2).sum()
    is_even = effective_count >= max(min(len(counts) / 10, 100), 0.8 * _MIN_REPEATED_VALUES)
    has_other_content = is_prose if known.dtype == pl.String else holds_numeric_dates
    return bool(is_even) and not has_other_content(known)


def _has_identifier_format(name: str, values: pl.Series) -> bool:
    counts = values.drop_nulls().unique_counts()
    if len(counts) < _MIN_IDENTIFIER_VALUES:
        return False
    is_balanced = len(counts) >= _MANY_VALUES and counts.n_unique() == 1
    return is_balanced or may_name_identifiers(name) or has_serial_format(values)


@dataclass(frozen=True)
class _Clustering:
    """How alike a target is among rows that share a value. Variances are shares of the total."""

    within_variance: float = 0.0
    correlation: float = 0.0  # the intraclass correlation that the values' order does not explain
    standard_error: float = math.inf

    @property
    def is_constant(self) -> bool:
        return self.within_variance < 0.05 and self.correlation > max(0.3, 2 * self.standard_error)

    @property
    def varies(self) -> bool:
        return self.within_variance > 0.5

    def exceeds(self, threshold: float) -> bool:
        return self.correlation > max(threshold, 3 * self.standard_error)


def _measure_clustering(values: pl.Series, target: pl.Series) -> _Clustering:
    """Compare each value with the next, since a predictor's effect is smooth and an ID's is not."""
    rows = pl.DataFrame({"value": values, "target": target}).drop_nulls()
    rows = rows.filter(pl.col("value").is_duplicated())
    groups = (
        rows.group_by("value")
        .agg(size=pl.len(), mean=pl.col("target").mean(), variance=pl.col("target").var())
        .sort("value")
    )
    if len(groups) < _MIN_REPEATED_VALUES or rows["target"].n_unique() < 2:
        return _Clustering()
    sizes, means, variances = groups["size", "mean", "variance"].to_numpy().T
    total_variance = rows["target"].to_numpy().var()
    noise = variances / sizes
    contrasts = (np.diff(means) ** 2 - noise[1:] - noise[:-1]) / (2 * total_variance)
    weights = np.minimum(sizes[1:], sizes[:-1])
    correlation = np.average(contrasts, weights=weights)
    return _Clustering(
        within_variance=float(np.average(variances, weights=sizes - 1) / total_variance),
        correlation=float(correlation),
        standard_error=float(np.linalg.norm(weights * (contrasts - correlation)) / weights.sum()),
    )
