"""What a model would say if one input were different."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from wardlight.base.arrays import Floats
from wardlight.cohort import History
from wardlight.models.model import Cases, Fitted

BATCH_CELLS = 4_000_000


def substituted(model: Fitted, cases: Cases, others: pl.DataFrame) -> Iterator[Floats]:
    """The scores with each of the model's inputs in turn taken from the rows of `others`."""
    if not model.input_columns:
        return
    rows, own = len(cases), cases.inputs[list(model.input_columns)]
    both = pl.concat([own, others[own.columns]])
    step = max(1, BATCH_CELLS // (rows * own.width + (cases.history.cells if cases.history else 0)))
    for start in range(0, own.width, step):
        replaced = np.arange(start, min(start + step, own.width)).repeat(rows)
        positions = np.resize(np.arange(rows), len(replaced))
        inputs = [column[positions + rows * (replaced == i)] for i, column in enumerate(both)]
        batch = replace(cases.take(positions), inputs=pl.DataFrame(inputs))
        yield from np.split(model.predict(batch).values, len(replaced) // rows)


def with_codes_of(model: Fitted, cases: Cases, others: History | None) -> Iterator[Floats]:
    """The scores with each of the model's leading codes in turn taken from `others`, or removed."""
    history = cases.history
    if history is None or not model.leading_codes:
        return
    own = history.matrix().tocoo()
    theirs = coo_array(own.shape, dtype=own.dtype) if others is None else others.matrix().tocoo()
    firsts = history.columns([(code, history.summaries[0]) for code in model.leading_codes])
    own_codes, their_codes = (each.col // len(history.summaries) for each in (own, theirs))
    for code in firsts // len(history.summaries):
        kept, taken = own_codes != code, their_codes == code
        values, rows, columns = (
            np.concatenate([mine[kept], other[taken]])
            for mine, other in zip(
                (own.data, *own.coords), (theirs.data, *theirs.coords), strict=True
            )
        )
        changed = history.holding(csr_array((values, (rows, columns)), shape=own.shape))
        yield model.predict(replace(cases, history=changed)).values


def in_memory(cases: Cases) -> Cases:
    """For cases that are about to be scored many times."""
    history = cases.history
    return cases if history is None else replace(cases, history=history.holding(history.matrix()))
