"""The order of models, from their paired differences on shared rows."""

from typing import TYPE_CHECKING

from wardlight.stats.estimate import FEWEST_PATIENTS

if TYPE_CHECKING:
    from wardlight.report.view import Result, View

_ALPHA = 0.05
_MIN_SHARED_FRACTION = 0.5  # of a model's rows, for an inconclusive difference to rank it


def rank_models(view: View, metric: str) -> list[str]:
    """Return the models that have an estimate of `metric`, by the number of pairs that each wins.

    For models that scored the same rows, this is the order of their estimates. A model with too
    few events or non-events for a test comes last.
    """
    results = {model: view.one("performance", model, metric=metric) for model in view.models}
    results = {model: result for model, result in results.items() if result.estimate is not None}

    def make_sort_key(model: str) -> tuple[bool, int, int, float]:
        result = results[model]
        differences = get_differences(view, model, metric)
        win_count = sum(
            _is_ranked_above(result, other, differences.get(name))
            for name, other in results.items()
            if name != model
        )
        return _has_enough_rows(result), win_count, result.n or 0, result.estimate or 0

    return sorted(results, key=make_sort_key, reverse=True)


def get_differences(view: View, model: str, metric: str) -> dict[str, Result]:
    """Return `model` minus each other model that shares enough rows with it for a test."""
    pairs = {other: view.comparison(model, other, metric) for other in view.models}
    return {
        other: pair if pair.model == model else pair.reversed()
        for other, pair in pairs.items()
        if pair.p_value is not None
    }


def is_nominally_significant(difference: Result) -> bool:
    """At 5%, without correction."""
    return difference.p_value is not None and difference.p_value < _ALPHA


def _is_ranked_above(result: Result, other: Result, difference: Result | None) -> bool:
    """By `difference` if it is significant or covers most rows, and otherwise by row count."""
    row_count = result.n or 0
    other_row_count = other.n or 0
    if difference is not None:
        covers_most = (difference.n or 0) >= _MIN_SHARED_FRACTION * max(row_count, other_row_count)
        if difference.estimate and (covers_most or is_nominally_significant(difference)):
            return difference.estimate > 0
    return (row_count, result.estimate or 0) > (other_row_count, other.estimate or 0)


def _has_enough_rows(result: Result) -> bool:
    row_count = result.n or 0
    if result.events is None:
        return row_count >= 2 * FEWEST_PATIENTS
    return min(result.events, row_count - result.events) >= FEWEST_PATIENTS
