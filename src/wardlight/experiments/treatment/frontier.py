"""What two groups' risks could be if a fixed amount of treatment were shared out differently."""

from collections.abc import Iterator

import numpy as np

from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.results import DESCRIPTIVE, SHOWS_EVENTS, Row, row
from wardlight.base.arrays import Bools
from wardlight.base.errors import InputError, suggestion
from wardlight.experiments.treatment.trial import Trial
from wardlight.stats.causal import Aipw
from wardlight.stats.estimate import Estimate
from wardlight.stats.influence import Influenced, mean
from wardlight.stats.small_cells import is_small

CURRENT, EFFICIENT, DOMINATED = "current practice", "efficient", "dominated"

_SPLITS = np.linspace(0, 1, 11)


def frontier(trial: Trial) -> Iterator[Row]:
    """Each allocation gives a row for each group; `threshold` is the first group's share of it."""
    groups = chosen_groups(trial)
    if not groups:
        return
    arm, grouping = trial.chosen, groups[0].grouping
    aipw, members = trial.aipw(grouping), [trial.rows(group) for group in groups]
    if trial.hides(arm, *groups) or any(
        isinstance(aipw.effect(arm, rows), str) for rows in members
    ):
        return
    sizes = np.array([aipw.weights[rows].sum() for rows in members])
    now = np.array([aipw.weights[rows & (trial.arms == arm)].sum() for rows in members])
    budget = sizes.sum() * (trial.settings.frontier.budget or now.sum() / sizes.sum())
    least, most = max(budget - sizes[1], 0), min(budget, sizes[0])
    points = {
        round(first / budget, 3): [
            _risk(aipw, arm, rows, amount)
            for rows, amount in zip(members, (first, budget - first), strict=True)
        ]
        for first in least + _SPLITS * (most - least)
    }
    risks = np.array([[risk.value for risk in point] for point in points.values()])
    where = {"analysis": "frontier", "attribute": grouping.attribute, "contrast": trial.levels[arm]}
    yield row("budget", Estimate(round(budget / sizes.sum(), 2), note=DESCRIPTIVE), **where)
    for (split, point), own in zip(points.items(), risks, strict=True):
        is_beaten = ((risks <= own).all(axis=1) & (risks < own).any(axis=1)).any()
        for group, risk in zip(groups, point, strict=True):
            stratum = DOMINATED if is_beaten else EFFICIENT
            yield row(
                "risk", risk.estimate(), group=group.name, threshold=split, stratum=stratum, **where
            )
    for group, rows in zip(groups, members, strict=True):
        observed = mean(trial.truth * 1.0, aipw.weights * rows, aipw.patients).estimate()
        # Beside the cohort's own count, this rate would show the events of those left out.
        everyone = trial.in_whole(group)
        left_out = everyone.holds(everyone.grouping.codes) & ~trial.is_included
        truth = trial.whole.truth.to_series().to_numpy()[left_out]
        withheld = is_small(np.array([truth.sum(), (~truth).sum()]), trial.audit.min_cell)
        result = row("risk", observed, group=group.name, stratum=CURRENT, **where)
        yield result | {"withheld": bool(withheld), SHOWS_EVENTS: True}


def chosen_groups(trial: Trial) -> list[Group]:
    settings = trial.settings.frontier
    named = {grouping.attribute: grouping for grouping in trial.groupings}
    attribute = settings.attribute or next(iter(named), None)
    if attribute is None:
        return []
    if attribute not in named:
        raise InputError(f"treatment.frontier: {attribute!r} is not audited. Add it to audit.by.")
    full_grouping = trial.whole_groupings[trial.groupings.index(named[attribute])]
    rare_names = {full_grouping.names[code] for code in full_grouping.rare_codes}
    for name in sorted(rare_names.intersection(settings.groups or ())):
        raise InputError(
            f"treatment.frontier.groups names {name!r}, which fewer than audit.min_cell patients "
            "have, and the manifest is public. Name a larger group."
        )
    return _two(named[attribute], settings.groups)


def _two(grouping: Grouping, names: tuple[str, ...] | None) -> list[Group]:
    if names is None:
        largest = np.argsort(-np.bincount(grouping.codes), kind="stable")[:2]
        return [grouping.groups[code] for code in largest] if len(largest) == 2 else []
    for name in names:
        if name not in grouping.names:
            raise InputError(
                f"treatment.frontier: no group is {name!r}. {suggestion(name, grouping.names)}"
            )
    return [grouping.groups[grouping.names.index(name)] for name in names]


def _risk(aipw: Aipw, arm: int, rows: Bools, amount: float) -> Influenced:
    """If those who stand to gain most were treated. Who they are was learnt from other folds."""
    gain = aipw.risks[:, 0] - aipw.risks[:, arm]
    order = np.flatnonzero(rows)[np.argsort(-gain[rows], kind="stable")]
    is_treated = np.zeros(len(rows), bool)
    is_treated[order] = (np.cumsum(aipw.weights[order]) <= amount) & (gain[order] > 0)
    scores = np.where(is_treated, aipw.scores[:, arm], aipw.scores[:, 0])
    return mean(scores, aipw.weights * rows, aipw.patients)
