"""Who were the models judged on, and which inputs did they lean on?"""

import math
from collections.abc import Iterator

import numpy as np

from wardlight.analyses.groups import Group, Grouping, rounded
from wardlight.analyses.inputs import is_measurement
from wardlight.analyses.judged import Judged
from wardlight.analyses.rare_groups import list_rare_groups
from wardlight.analyses.results import DESCRIPTIVE, Row, row
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, undefined, wald
from wardlight.stats.small_cells import is_mean_dominated

_QUARTILES = {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}


def characteristics(judged: Judged) -> Iterator[Row]:
    yield from list_rare_groups(judged)
    for column, groupings in ("attribute", judged.groupings), ("feature", judged.inputs):
        for grouping in groupings:
            where = {"analysis": "characteristics", column: grouping.attribute}
            if column == "feature" and is_measurement(judged.cohort.inputs[grouping.attribute]):
                yield from (result | where for result in _moments(judged, grouping))
            for group in judged.groups(grouping):
                yield from (result | where for result in _group(judged, group))
            if pool := judged.shield.pools.get(grouping):
                named = where | {"analysis": "pool", "group": pool.name}
                for member in pool.members:
                    yield row("member", undefined("not a count"), stratum=member.name, **named)


def _group(judged: Judged, group: Group) -> Iterator[Row]:
    cohort, shield = judged.cohort, judged.shield
    rows = group.holds(group.grouping.codes)
    where = {"group": group.name, "n": int(rows.sum())}
    portion = Estimate(float(np.average(rows, weights=cohort.weights)), note=DESCRIPTIVE)
    yield row("share", portion, withheld=shield.hides_size(group), **where)
    for label in judged.labels:
        truth = judged.truth(label)[rows]
        yield row(
            "outcome_rate",
            share(truth, cohort.weights[rows], cohort.patients[rows]),
            label=label,
            events=int(truth.sum()),
            withheld=judged.shield_of(label).hides_outcomes(group) or judged.hides_label(label),
            **where,
        )


def _moments(judged: Judged, grouping: Grouping) -> Iterator[Row]:
    """The rounded mean and SD. Where one patient dominates those, quartiles replace them."""
    cohort = judged.cohort
    values = cohort.inputs[grouping.attribute].to_numpy()
    strata: dict[str | None, Bools] = {None: np.ones(len(cohort), bool)}
    if judged.labels == [None]:
        strata |= {"events": judged.truth(None), "non-events": ~judged.truth(None)}
    recorded = {name: rows & ~np.isnan(values) for name, rows in strata.items()}
    patients = {name: len(np.unique(cohort.patients[rows])) for name, rows in recorded.items()}
    min_cell = judged.settings.min_cell
    dominated = {
        name
        for name, rows in recorded.items()
        if min_cell > 1 and is_mean_dominated(values, cohort.weights * rows, cohort.patients)
    }
    for stratum, rows in recorded.items():
        if not rows.any():
            continue
        mean = np.average(values[rows], weights=cohort.weights[rows])
        variance = np.average((values[rows] - mean) ** 2, weights=cohort.weights[rows])
        moments = rounded(np.array([mean, math.sqrt(variance)]), 4).tolist()
        # One class's mean would follow from the other's and the overall mean.
        related = [None] if stratum is None else list(strata)
        has_few_patients = any(patients[name] < min_cell for name in related)
        has_dominant_patient = not dominated.isdisjoint(related)
        withheld = has_few_patients or has_dominant_patient
        for metric, value in zip(("mean", "sd"), moments, strict=True):
            yield row(metric, Estimate(value, note=DESCRIPTIVE), stratum=stratum, withheld=withheld)
        if has_dominant_patient and not has_few_patients:
            sample = values[rows], cohort.weights[rows], cohort.patients[rows]
            for result in _compute_quartiles(*sample, min_cell):
                yield result | {"stratum": stratum}


def _compute_quartiles(
    values: Floats, weights: Floats, patients: Ints, min_cell: int
) -> Iterator[Row]:
    """Round each to two digits, and suppress it unless `min_cell` patients lie on each side."""
    shares = list(_QUARTILES.values())
    quartiles = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    for metric, exact, value in zip(_QUARTILES, quartiles, rounded(quartiles, 2), strict=True):
        sides = values <= exact, values >= exact
        withheld = any(np.count_nonzero(np.bincount(patients[side])) < min_cell for side in sides)
        yield row(metric, Estimate(float(value), note=DESCRIPTIVE), withheld=withheld)


def importance(judged: Judged) -> Iterator[Row]:
    for model, info in judged.models.items():
        for item in info.importance:
            estimate = Estimate(item.estimate, method=info.importance_method)
            if item.se is not None:
                limits = wald(item.estimate, item.se, math.inf)
                estimate = Estimate(item.estimate, item.se, limits, info.importance_method)
            yield row(
                "importance", estimate, analysis="importance", model=model, feature=item.feature
            )
