"""The few features of a history that a prompt has room for."""

from typing import Self

import numpy as np
import polars as pl

from wardlight.cohort import Cohort
from wardlight.cohort.history import association
from wardlight.models.model import Cases
from wardlight.models.state import State
from wardlight.models.tabular.historical import MOST_FEATURES, history_of, thinned
from wardlight.models.tabular.vocabulary import Term, Vocabulary


class Leading(State):
    terms: tuple[Term, ...] = ()

    @classmethod
    def fit(cls, cohort: Cohort, count: int, seed: int) -> Self:
        """The codes most associated with the outcome, each by its strongest summary."""
        cohort = thinned(cohort, seed)
        assert cohort.history is not None
        vocabulary = Vocabulary.fit(cohort.history, cohort.patients, MOST_FEATURES)
        if not vocabulary.terms:
            return cls()
        strength = association(vocabulary(cohort.history), cohort.truth.to_numpy())
        best: dict[str, Term] = {}
        for place in np.argsort(-strength, kind="stable"):
            best.setdefault(vocabulary.terms[place].code, vocabulary.terms[place])
        return cls(terms=tuple(best.values())[:count])

    def __call__(self, cases: Cases) -> pl.DataFrame:
        """Values as they were recorded, and null where there is none."""
        if not self.terms:
            return pl.DataFrame()
        history = history_of(cases)
        cells = history.matrix(history.columns([(t.code, t.summary) for t in self.terms])).tocoo()
        values = np.full(cells.shape, np.nan)
        values[cells.coords] = cells.data
        names = [f"{term.title}: {term.summary}" for term in self.terms]
        return pl.DataFrame(values, names, orient="row").fill_nan(None)
