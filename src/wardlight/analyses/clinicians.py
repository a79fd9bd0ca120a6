"""On the cases that a clinician called, does a model find more events at the same specificity?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.scoring import Scoring
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.cohort.cohort import CALL
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, binomial_size, spread, undefined, wald, wilson
from wardlight.stats.sample import Sample
from wardlight.stats.small_cells import is_small

_MOST_RESAMPLES = 500
_MATCHED = "at the clinician's specificity; bootstrap"


def clinicians(judged: Judged) -> Iterator[Row]:
    columns_of_calls = [each for each in judged.cohort.measures if each.name.startswith(CALL)]
    for scoring in judged.scorings:
        shown, truth = [scoring.scored], judged.truth(scoring.label)
        ranks = _compute_ranks(scoring) if columns_of_calls else scoring.score
        for column in columns_of_calls:
            own = scoring.within(scoring.scored & column.is_not_null().to_numpy())
            # Subtraction shows the outcomes of the cases by which two sets of figures differ.
            apart = np.array([np.bincount(truth[own.scored ^ rows], minlength=2) for rows in shown])
            is_near = bool(is_small(apart, judged.settings.min_cell).any())
            shown.append(own.scored)
            sample, calls = own.sample, column.to_numpy()[own.order] == 1
            cells = np.bincount(2 * sample.truth + calls, minlength=4)
            columns = own.columns(own.overall) | {
                "analysis": "clinicians",
                "stratum": column.name.removeprefix(CALL),
                "withheld": is_near
                or own.withholds(None)
                or bool(is_small(cells, judged.settings.min_cell)),
            }
            yield from (result | columns for result in _compared(own, ranks, column))


def _compute_ranks(scoring: Scoring) -> Floats:
    """Return scores that are comparable between folds, for each evaluation row."""
    if source := scoring.ranking_source:
        return source.score
    if scoring.judged.folds is None or not len(scoring.sample):
        return scoring.score
    return scoring.compute_fold_ranks()


def _compared(scoring: Scoring, ranks: Floats, column: pl.Series) -> Iterator[Row]:
    judged = scoring.judged
    resampler = judged.resampler
    order = scoring.order[np.argsort(-ranks[scoring.order], kind="stable")]
    truth = judged.truth(scoring.label)
    sample = Sample.in_order(order, truth, ranks, judged.cohort.weights, judged.cohort.patients)
    calls = column.to_numpy()[order] == 1
    if sample.lacking:
        yield row("sensitivity_gain", undefined(sample.lacking))
        return
    for metric, side in ("sensitivity", sample.truth), ("specificity", ~sample.truth):
        right = (calls == sample.truth)[side]
        yield row(f"clinician_{metric}", share(right, sample.weight[side], sample.patients[side]))
    yield row("auroc", scoring.overall.metrics["auroc", None])

    random, (patients, places), ends = (
        np.random.default_rng(resampler.seed),
        np.unique(sample.patients, return_inverse=True),
        sample.tie_ends(),
    )
    weights = (
        sample.weight * random.poisson(1, len(patients))[places] for _ in range(_MOST_RESAMPLES)
    )
    draws = np.array([_sensitivities(sample, ends, calls, each) for each in weights])
    (ours, theirs), support = (
        _sensitivities(sample, ends, calls, sample.weight),
        min(sample.class_sizes),
    )
    se = spread(draws[:, 0])
    limits = wilson(ours, binomial_size(ours, se, support), support - 1)
    yield row("sensitivity", Estimate(ours, se, limits, _MATCHED))
    # One more event either way keeps two rates that happen to agree from looking certain to.
    se = float(np.hypot(spread(draws[:, 0] - draws[:, 1]), 1 / sample.class_sizes[1]))
    gain = Estimate(
        ours - theirs, se, wald(ours - theirs, se, support - 1), _MATCHED, support=support
    )
    yield tested("sensitivity_gain", gain)


def _sensitivities(sample: Sample, ends: Ints, calls: Bools, weight: Floats) -> tuple[float, float]:
    """The model's, read off its ROC curve at the clinician's false alarms; and the clinician's."""
    events, others = weight * sample.truth, weight * ~sample.truth
    if not (events.any() and others.any()):
        return np.nan, np.nan
    found, wasted = (np.append(0, np.cumsum(side)[ends - 1]) for side in (events, others))
    ours = np.interp(others[calls].sum() * (1 + 1e-12), wasted, found)
    return min(float(ours / found[-1]), 1.0), float(events[calls].sum() / found[-1])
