"""Which inputs move each row's score the most."""

from itertools import chain

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.models.model import Cases, Fitted
from wardlight.models.substitution import in_memory, substituted, with_codes_of

ROWS_AT_ONCE = 20_000
NOTICEABLE = 1e-9


def main_reasons(
    model: Fitted, cases: Cases, scores: Floats, typical: pl.DataFrame, count: int
) -> list[pl.Series]:
    """The inputs whose change to their `typical` value would most change the highest score."""
    names = [f"reason_{place}" for place in range(1, count + 1)]
    subjects = [*model.input_columns, *model.leading_codes.values()]
    found: list[list[str | None]] = [[None] * len(cases) for _ in names]
    for start in range(
        0, len(cases) if count and (typical.width or model.leading_codes) else 0, ROWS_AT_ONCE
    ):
        rows = np.arange(start, min(start + ROWS_AT_ONCE, len(cases)))
        batch, own = in_memory(cases.take(rows)), scores[rows]
        highest = np.arange(len(rows)), own.argmax(axis=1)
        usual = typical[np.zeros_like(rows)] if typical.width else typical
        others = chain(substituted(model, batch, usual), with_codes_of(model, batch, None))
        effects = np.nan_to_num(np.column_stack([(own - other)[highest] for other in others]))
        ranked = np.argsort(-np.abs(effects), axis=1, kind="stable")
        columns = [batch.inputs[name].to_list() for name in model.input_columns]
        columns += [["on record"] * len(rows)] * len(model.leading_codes)
        for reasons, inputs in zip(found, ranked.T, strict=False):
            reasons[start : start + len(rows)] = [
                _sentence(subjects[i], columns[i][row], effects[row, i])
                for row, i in enumerate(inputs)
            ]
    return [pl.Series(name, reasons, pl.String) for name, reasons in zip(names, found, strict=True)]


def _sentence(name: str, value: float | str | None, effect: float) -> str | None:
    if abs(effect) < NOTICEABLE:
        return None
    shown = "missing" if value is None else f"{value:g}" if isinstance(value, float) else value
    return f"{name} ({shown}) {'raises' if effect > 0 else 'lowers'} the score"
