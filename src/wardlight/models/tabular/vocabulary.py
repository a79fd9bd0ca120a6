"""The features of a history that a model learns from, chosen and scaled on its training rows."""

from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from wardlight.base.arrays import Ints
from wardlight.cohort import History
from wardlight.cohort.history import FEWEST_PATIENTS_TO_NAME, is_count
from wardlight.models.state import State

_FARTHEST = 5.0  # standard deviations; a typing error then has no leverage


class Term(State):
    code: str
    summary: str
    title: str  # of its code
    centre: float = 0.0
    spread: float = 1.0


class Vocabulary(State):
    """A count becomes log(1 + count), and a value its standard score. What is absent is 0."""

    terms: tuple[Term, ...]
    is_sparse: bool = True  # or else the model takes the terms as columns of its inputs
    leading: tuple[str, ...] = ()  # the codes that the model leans on most

    @classmethod
    def fit(cls, history: History, patients: Ints, most: int) -> Self:
        """The `most` features that the most patients have. Ties go by name."""
        having = history.patients_having(patients)
        columns = np.argsort(-having, kind="stable")[:most]
        columns = np.sort(columns[having[columns] >= FEWEST_PATIENTS_TO_NAME])
        values = history.matrix(columns).tocsc()
        terms = []
        for place, (code, summary, title) in enumerate(history.described(columns)):
            term = Term(code=code, summary=summary, title=title)
            if not is_count(summary):
                seen = values.data[values.indptr[place] : values.indptr[place + 1]]
                low, centre, high = np.quantile(seen.astype(np.float64), [0.16, 0.5, 0.84])
                spread = (high - low) / 2 or np.ptp(seen) / 2 or 1.0
                term = term.model_copy(update={"centre": float(centre), "spread": float(spread)})
            terms.append(term)
        return cls(terms=tuple(terms))

    @property
    def titles(self) -> dict[str, str]:
        """Of the leading codes."""
        every = {term.code: term.title for term in self.terms}
        return {code: every[code] for code in self.leading}

    def __call__(self, history: History) -> sparse.csr_array:
        matrix = history.matrix(history.columns([(t.code, t.summary) for t in self.terms]))
        centre = np.array([term.centre for term in self.terms], np.float32)[matrix.indices]
        spread = np.array([term.spread for term in self.terms], np.float32)[matrix.indices]
        counts = np.array([is_count(term.summary) for term in self.terms], bool)[matrix.indices]
        values = ((matrix.data - centre) / spread).clip(-_FARTHEST, _FARTHEST)
        np.log1p(matrix.data, out=values, where=counts)
        matrix.data = values
        return matrix

    def frame(self, history: History) -> pl.DataFrame:
        """For a learner that takes no sparse matrix."""
        names = [f"{term.code}: {term.summary}" for term in self.terms]
        return pl.DataFrame(self(history).toarray().astype(np.float64), names, orient="row")
