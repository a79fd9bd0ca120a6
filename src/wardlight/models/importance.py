"""How much AUROC a model loses on held-out rows when one input is shuffled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wardlight.base.arrays import Floats, Ints
from wardlight.cohort import Cohort, Importance
from wardlight.models.model import Cases, Fitted
from wardlight.models.substitution import in_memory, substituted, with_codes_of
from wardlight.stats.sample import Sample

METHOD = (
    "Fall in AUROC on a sample of held-out rows when an input is taken from another row "
    "at random; standard errors by patient"
)
PREDICTIONS_BUDGET = 80_000  # over all folds and inputs
FEWEST_ROWS, MOST_ROWS = 200, 4000


@dataclass(frozen=True, eq=False)
class Shuffle:
    """A sample of one fold's test rows, scored as they are and with each input shuffled."""

    positions: Ints
    weights: Floats
    intact: Floats
    shuffled: dict[str, Floats]


def shuffle(model: Fitted, cohort: Cohort, test: Ints, share: float, seed: int) -> Shuffle:
    """Spend `share` of the budget on these rows. Classes are sampled alike, then reweighted."""
    random = np.random.default_rng([seed, test[0]])
    names = [*model.input_columns, *model.leading_codes.values()]
    size = np.clip(PREDICTIONS_BUDGET / len(names), FEWEST_ROWS, MOST_ROWS) * share
    truth = cohort.truth[test].to_numpy()
    classes = truth.argmax(axis=1) + truth.any(axis=1)
    strata = [test[classes == value] for value in np.unique(classes)]
    samples = [random.permutation(rows)[: int(size / len(strata)) + 1] for rows in strata]
    positions = np.concatenate(samples)
    stands_for = [len(rows) / len(sample) for rows, sample in zip(strata, samples, strict=True)]
    weights = cohort.weights[positions] * np.repeat(stands_for, [len(s) for s in samples])

    cases = in_memory(Cases.of(cohort).take(positions))
    chances = cohort.weights[test] / cohort.weights[test].sum()
    donors = Cases.of(cohort).take(random.choice(test, len(positions), p=chances))
    scores = (
        *substituted(model, cases, donors.inputs),
        *with_codes_of(model, cases, donors.history),
    )
    shuffled = zip(names, scores, strict=True)
    return Shuffle(positions, weights, model.predict(cases).values, dict(shuffled))


def measure(shuffles: Sequence[Shuffle], cohort: Cohort) -> tuple[Importance, ...]:
    """Rank within folds. For several classes, the fall is the mean of each against the rest."""
    if not shuffles:
        return ()
    # Imported here, so that scoring with a saved model does not load Numba.
    from wardlight.stats.discrimination import auroc_influence, patient_influence

    positions = np.concatenate([fold.positions for fold in shuffles])
    weights = np.concatenate([fold.weights for fold in shuffles])
    intact = np.concatenate([fold.intact for fold in shuffles])
    truth = cohort.truth[positions].to_numpy()
    patients = np.unique(cohort.patients[positions], return_inverse=True)[1]
    folds = np.repeat(np.arange(len(shuffles)), [len(fold.positions) for fold in shuffles])
    measured = []
    for name in {name: None for fold in shuffles for name in fold.shuffled}:
        shuffled = np.concatenate([fold.shuffled.get(name, fold.intact) for fold in shuffles])
        rows = np.flatnonzero((weights > 0) & ~np.isnan(intact + shuffled).any(axis=1))
        decreases = []
        influences = []
        for index, events in enumerate(truth[rows].T):
            before, after = (
                Sample.ranked(
                    events, scores[rows, index], weights[rows], patients[rows], folds[rows]
                )
                for scores in (intact, shuffled)
            )
            if min(events.sum(), (~events).sum()) > 1 and not before.unranked_reason:
                decreases.append(auroc_influence(before)[0] - auroc_influence(after)[0])
                influences.append(patient_influence(before) - patient_influence(after))
        if decreases:
            se = np.linalg.norm(np.mean(influences, axis=0))
            measured.append(Importance(name, float(np.mean(decreases)), float(se)))
    return tuple(sorted(measured, key=lambda importance: -importance.estimate))
