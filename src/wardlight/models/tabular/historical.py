"""Lets any tabular kind learn from a cohort's sparse history as well as from its inputs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from wardlight.base.arrays import Floats
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort, History
from wardlight.cohort.history import association
from wardlight.models.model import Cases, Fitted, Scores
from wardlight.models.tabular.examples import Examples
from wardlight.models.tabular.vocabulary import Vocabulary

MOST_FEATURES = 2000
MOST_DENSE_FEATURES = 200
MOST_CELLS = 60_000_000  # of training history, which is held in memory several times over

_LEADING_CODES = 30
_ROWS_AT_ONCE = 100_000


@runtime_checkable
class TakesSparse(Protocol):
    def reliance(self, features: csr_array) -> Floats:
        """How much the model makes of each of these, its training rows' sparse features."""


@dataclass(frozen=True)
class WithHistory(Fitted):
    fitted: Fitted
    vocabulary: Vocabulary

    @property
    def input_columns(self) -> tuple[str, ...]:
        own = {f"{term.code}: {term.summary}" for term in self.vocabulary.terms}
        return tuple(name for name in self.fitted.input_columns if name not in own)

    @property
    def leading_codes(self) -> Mapping[str, str]:
        return self.vocabulary.titles

    @property
    def parameter_count(self) -> int | None:
        return self.fitted.parameter_count

    @property
    def remark(self) -> str:
        return self.fitted.remark

    def predict(self, cases: Cases) -> Scores:
        values = []
        for start in range(0, len(cases), _ROWS_AT_ONCE):
            some = cases.take(np.arange(start, min(start + _ROWS_AT_ONCE, len(cases))))
            history = history_of(some)
            if self.vocabulary.is_sparse:
                some = replace(some, features=self.vocabulary(history))
            else:
                # Not hstack: if `top_k` kept only history features, `inputs` has no column or row.
                inputs = pl.DataFrame([*some.inputs, *self.vocabulary.frame(history)])
                some = replace(some, inputs=inputs)
            values.append(self.fitted.predict(some).values)
        return Scores(np.concatenate(values))

    def save(self, folder: Path) -> None:
        self.fitted.save(folder)
        self.vocabulary.save(folder)


def history_of(cases: Cases) -> History:
    if cases.history is None:
        raise InputError(
            "this model learnt from patients' histories, which a table lacks. Score an "
            "extract of the records with wardlight.predict."
        )
    return cases.history


def learn_with_history(
    examples: Examples, learn: Callable[[Examples], Fitted], *, sparse: bool
) -> Fitted:
    history = examples.history
    assert history is not None
    training = history.take(examples.train)
    vocabulary = Vocabulary.fit(training, examples.cohort.patients, MOST_FEATURES)
    if not vocabulary.terms:
        return learn(examples)
    if sparse:
        features = vocabulary(history)
        fitted = learn(replace(examples, features=features))
        assert isinstance(fitted, TakesSparse)
        weights = fitted.reliance(features)
    else:
        weights = association(vocabulary(training), examples.cohort.truth.to_numpy())
        kept = np.sort(np.argsort(-weights, kind="stable")[:MOST_DENSE_FEATURES])
        vocabulary, weights = (
            Vocabulary(terms=tuple(vocabulary.terms[i] for i in kept), is_sparse=False),
            weights[kept],
        )
        fitted = learn(replace(examples, inputs=examples.inputs.hstack(vocabulary.frame(history))))
    return WithHistory(
        fitted, vocabulary.model_copy(update={"leading": _leading(vocabulary, weights)})
    )


def describe_history(*, sparse: bool) -> str:
    chosen = "" if sparse else f"the {MOST_DENSE_FEATURES} most associated with the outcome among "
    return (
        f"From patients' histories it took {chosen}up to {MOST_FEATURES:,} of the commonest "
        "features of its training patients. Training rows too many for memory were sampled by "
        "outcome, and reweighted."
    )


def thinned(cohort: Cohort, seed: int) -> Cohort:
    """As many rows as fit in memory. Common classes give up rows first, and weigh more for it."""
    assert cohort.history is not None
    room = len(cohort) * MOST_CELLS / max(cohort.history.cells, 1)
    if room >= len(cohort):
        return cohort
    truth = cohort.truth.to_numpy()
    classes = truth.argmax(axis=1) + truth.any(axis=1)
    strata = sorted((np.flatnonzero(classes == value) for value in np.unique(classes)), key=len)
    random, stands_for = np.random.default_rng(seed), np.zeros(len(cohort))
    for place, rows in enumerate(strata):
        chosen = random.permutation(rows)[: int(room / (len(strata) - place)) + 1]
        stands_for[chosen], room = len(rows) / len(chosen), room - len(chosen)
    weighted = cohort.rows.with_columns(weight=pl.col("weight") * pl.Series(stands_for))
    return replace(cohort, rows=weighted).take(np.flatnonzero(stands_for))


def _leading(vocabulary: Vocabulary, weights: Floats) -> tuple[str, ...]:
    terms = pl.DataFrame({"code": [term.code for term in vocabulary.terms], "weight": weights})
    codes = terms.group_by("code", maintain_order=True).sum()
    return tuple(
        codes.sort("weight", descending=True, maintain_order=True)["code"].head(_LEADING_CODES)
    )
