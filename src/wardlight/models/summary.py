"""What a report says of a model, pooled over its folds."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from wardlight.cohort import Cohort, ModelInfo, Usage
from wardlight.cohort.splits import Plan
from wardlight.models import importance
from wardlight.models.memory import Showing
from wardlight.models.model import Model
from wardlight.models.trainer import final_scale, with_members

_MIN_CATEGORY_ROWS = 20  # a rarer category may be merged with others


def summarise(
    name: str,
    models: Mapping[str, Model],
    shown: Mapping[str, Sequence[Showing]],
    cohort: Cohort,
    plan: Plan,
) -> ModelInfo:
    model = models[name]
    sentences = [model.describe(), *{each.remark: None for each in shown[name] if each.remark}]
    if model.half_life_days:
        sentences.append(f"A training row's weight halved every {model.half_life_days:g} days.")
    if model.recalibrate:
        sentences.append(f"Recalibrated by {model.recalibrate} regression, without the test rows.")
    measured = importance.measure([each.shuffle for each in shown[name] if each.shuffle], cohort)
    scoring = sum((each.scoring for each in shown[name]), Usage())
    own = {part: sum((each.scoring for each in shown[part]), Usage()) for part in model.members}
    # An ensemble finds a language model's answers already given.
    waited = sum(each.seconds / each.calls for each in own.values() if each.versions)
    return ModelInfo(
        kind=model.kind,
        scale=final_scale(model),
        description=" ".join(sentences),
        inputs=tuple({column: None for each in shown[name] for column in each.inputs}),
        importance=measured,
        importance_method=importance.METHOD if measured else "",
        seconds=sum(
            each.seconds for part in sorted(with_members(name, models)) for each in shown[part]
        ),
        seconds_per_row=scoring.seconds / max(scoring.calls, 1) + waited,
        usage=scoring if scoring.versions else None,
        thresholds=tuple(np.median([each.thresholds for each in shown[name]], axis=0).tolist()),
        overlap=_overlap(model, cohort, plan),
        is_fixed=not any(models[part].learns for part in with_members(name, models)),
        parameter_count=_count_parameters(model, shown[name], cohort),
    )


def _count_parameters(model: Model, folds: Sequence[Showing], cohort: Cohort) -> int:
    """Return the most coefficients in any fold, and at least those of a main-effects regression.

    The second count stands in for trees, and covers the inputs that a selection step dropped.
    """
    if not model.is_tabular:
        return 0
    candidates = cohort.inputs[list(model.input_columns) or cohort.inputs.columns]
    main_effect_count = sum(map(_count_main_effects, candidates))
    return max(main_effect_count, *(fold.parameter_count or 0 for fold in folds))


def _count_main_effects(column: pl.Series) -> int:
    """Count one parameter for a number, and one for each frequent category but the first."""
    if column.dtype != pl.String:
        return 1
    return max(int((column.drop_nulls().unique_counts() >= _MIN_CATEGORY_ROWS).sum()) - 1, 1)


def _overlap(model: Model, cohort: Cohort, plan: Plan) -> int | None:
    if (seen := model.pretrained_on(cohort)) is None:
        return None
    tested = np.concatenate([fold.test for fold in plan.folds])
    return len(np.unique(cohort.patients[tested[seen[tested]]]))
