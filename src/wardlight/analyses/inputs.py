"""The inputs that the table of characteristics describes, as groupings."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from wardlight.analyses.groups import MISSING, MOST_NUMBERS_AS_CATEGORIES, Grouping, levels
from wardlight.cohort import Cohort, ModelInfo
from wardlight.cohort.history import FEWEST_PATIENTS_TO_NAME

RECORDED = "(recorded)"
OTHER = "(other)"
MOST_INPUTS = 20
MOST_LEVELS = 6


def input_groupings(
    cohort: Cohort, models: Mapping[str, ModelInfo], min_cell: int = 0
) -> list[Grouping]:
    """The inputs that matter most. A measurement's only groups are recorded and missing."""
    importance: dict[str, float] = {}
    for info in models.values():
        for item in info.importance:
            importance[item.feature] = max(importance.get(item.feature, 0.0), item.estimate)
    names = [name for name in cohort.inputs.columns if name not in cohort.attributes.columns]
    names.sort(key=lambda name: (-importance.get(name, 0.0), name))
    min_patients = max(FEWEST_PATIENTS_TO_NAME, min_cell)
    return [_grouping(cohort.inputs[name], cohort, min_patients) for name in names[:MOST_INPUTS]]


def is_measurement(column: pl.Series) -> bool:
    return column.dtype.is_numeric() and column.n_unique() > MOST_NUMBERS_AS_CATEGORIES


def _grouping(column: pl.Series, cohort: Cohort, min_patients: int) -> Grouping:
    if is_measurement(column):
        missing = column.is_null().to_numpy().astype(np.int64)
        return Grouping.of(column.name, [RECORDED, MISSING], missing)
    names, codes = levels(column)
    pairs = pl.DataFrame({"code": codes, "patient": cohort.patients}).unique()
    patients = np.bincount(pairs["code"], minlength=len(names))[:-1]
    commonest = np.argsort(-patients, kind="stable")[:MOST_LEVELS]
    named = np.sort(commonest[patients[commonest] >= min_patients])
    recoded = np.full(len(names), len(named))
    recoded[named], recoded[-1] = np.arange(len(named)), len(named) + 1
    return Grouping.of(column.name, [*(names[c] for c in named), OTHER, MISSING], recoded[codes])
