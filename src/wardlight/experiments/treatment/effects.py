"""What each treatment does, overall and by group; whether that differs; and how fragile it is."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.subgroups import MOST_GROUPS_PAIRED
from wardlight.analyses.verdicts import with_verdict
from wardlight.base.arrays import Bools, Floats
from wardlight.experiments.treatment.trial import Trial
from wardlight.stats.causal import Aipw, Effect, e_value, e_value_of_interval, partner
from wardlight.stats.estimate import Estimate, spread, undefined
from wardlight.stats.influence import all_equal
from wardlight.stats.resampling import Resampler

_NO_RATIO = "not estimable: an arm has almost no events"
_BOUND = "a bound; no interval"
_CONTOUR = np.geomspace(1.04, 8, 25)  # in multiples of the bias factor


def effects(trial: Trial) -> Iterator[Row]:
    for arm in trial.contrasts:
        rows = [*_Contrast(trial, arm, None).own(None)]
        for grouping in trial.groupings:
            rows += _Contrast(trial, arm, grouping).rows(grouping)
        yield from (
            {"analysis": "treatment", "contrast": trial.levels[arm]} | each for each in rows
        )


class _Contrast:
    def __init__(self, trial: Trial, arm: int, grouping: Grouping | None) -> None:
        self.trial, self.arm, self.aipw = trial, arm, trial.aipw(grouping)
        groups: list[Group | None] = [*grouping.groups] if grouping else [None]
        self.effects = {group: self.aipw.effect(arm, trial.rows(group)) for group in groups}
        self.hidden = {group: trial.hides(arm, group) for group in groups}

    def own(self, group: Group | None) -> Iterator[Row]:
        effect, where = self.effects[group], _where(group)
        if isinstance(effect, str):
            yield from (
                row(m, undefined(effect), **where) for m in ("risk_difference", "risk_ratio")
            )
            return
        where["withheld"] = self.hidden[group]
        ratio = effect.log_ratio.exp_estimate() if effect.log_ratio else undefined(_NO_RATIO)
        yield row("risk_if_treated", effect.treated.estimate(), **where)
        yield row("risk_if_control", effect.control.estimate(), **where)
        yield row("risk_difference", effect.difference.estimate(), **where)
        yield row("risk_ratio", ratio, **where)
        if ratio.defined:
            yield row("e_value", Estimate(e_value(ratio.value), note=_BOUND), **where)
            of_interval = Estimate(e_value_of_interval(*ratio.interval), note=_BOUND)
            yield row("e_value_of_interval", of_interval, **where)
        resampler = Resampler(self.trial.audit.resamples, self.trial.seed)
        for metric, estimate in _bootstrap(self.aipw, self.arm, self.trial.rows(group), resampler):
            yield row(metric, estimate, analysis="treatment_bootstrap", **where)

    def rows(self, grouping: Grouping) -> Iterator[Row]:
        for group in grouping.groups:
            yield from self.own(group)
        # So few events give no variance to test with, whether or not they may be shown.
        known = {
            group: effect
            for group, effect in self.effects.items()
            if group and isinstance(effect, Effect) and self.trial.has_events(self.arm, group)
        }
        yield from _heterogeneity(grouping, list(known.values()))
        reference, sizes = grouping.groups[grouping.reference], np.bincount(grouping.codes)
        others = sorted(known.keys() - {reference}, key=lambda g: (-sizes[g.codes[0]], g.codes))
        pairs = [(group, reference) for group in others if reference in known]
        for first, second in (*pairs, *combinations(others[:MOST_GROUPS_PAIRED], 2)):
            where = _where(first) | {"reference": second.name}
            where["withheld"] = self.hidden[first] or self.hidden[second]
            yield from (
                each | where
                for each in self._between(known[first], known[second], second == reference)
            )

    def _between(self, first: Effect, second: Effect, is_from_reference: bool) -> Iterator[Row]:
        where = {} if is_from_reference else {"analysis": "treatment_pairs"}
        gap = (first.difference - second.difference).estimate()
        result = tested("risk_difference", gap, **where)
        yield with_verdict(result, gap, self.trial.audit.margins) if is_from_reference else result
        if not (first.log_ratio and second.log_ratio):
            return
        log = first.log_ratio - second.log_ratio
        yield row("risk_ratio", log.exp_estimate(), p_value=log.estimate().p_value(), **where)
        if is_from_reference:
            # The factor by which confounding in the one group must have moved its treated risk.
            unmoved = first.control.value + second.difference.value
            factors = {
                "ratio": math.exp(log.value),
                "difference": first.treated.value / unmoved if unmoved else 0,
            }
            for scale, factor in factors.items():
                if factor > 0:
                    yield from _erasing(max(factor, 1 / factor), scale)


def _where(group: Group | None) -> Row:
    return {"attribute": group.grouping.attribute, "group": group.name} if group else {}


def _heterogeneity(grouping: Grouping, effects: list[Effect]) -> Iterator[Row]:
    scales = {
        "difference": [effect.difference for effect in effects],
        "ratio": [effect.log_ratio for effect in effects if effect.log_ratio],
    }
    for scale, estimates in scales.items():
        where = {"attribute": grouping.attribute, "stratum": scale}
        if len(estimates) < 2:
            yield row("heterogeneity", undefined("fewer than two groups can be compared"), **where)
            continue
        statistic, p_value = all_equal(estimates)
        note = f"a test over {len(estimates)} of {len(grouping.names)} groups"
        yield row(
            "heterogeneity", Estimate(statistic, method="Wald", note=note), p_value=p_value, **where
        )


def _erasing(bias: float, scale: str) -> Iterator[Row]:
    yield row("bias_factor", Estimate(bias, note=_BOUND), stratum=scale)
    yield row("e_value", Estimate(e_value(bias), note=_BOUND), stratum=scale)
    for x, y in zip(bias * _CONTOUR, partner(bias, bias * _CONTOUR), strict=True):
        yield row("bias_contour", Estimate(y, note=_BOUND), analysis="curve", stratum=scale, x=x)


def _bootstrap(
    aipw: Aipw, arm: int, rows: Bools, resampler: Resampler
) -> Iterator[tuple[str, Estimate]]:
    """Percentile intervals, with the two models held as they were fitted."""
    weights = aipw.weights[rows] / aipw.weights[rows].sum()
    terms = np.column_stack([weights, weights[:, None] * aipw.scores[rows][:, [arm, 0]]])
    totals = terms.sum(axis=0)[:, None]
    moved = resampler.deviations(aipw.patients[rows], np.ascontiguousarray(terms, np.float32))
    size, treated, control = np.hstack([totals, totals + moved])
    with np.errstate(divide="ignore", invalid="ignore"):
        draws = {"risk_difference": (treated - control) / size}
        if min(treated[0], control[0]) > 0:
            draws["risk_ratio"] = treated.clip(0) / control.clip(1e-12)
    for metric, values in draws.items():
        yield metric, _percentile(values[0], values[1:])


def _percentile(value: float, draws: Floats) -> Estimate:
    lower, upper = np.nanquantile(draws, [0.025, 0.975])
    return Estimate(value, spread(draws), lambda _: (lower, upper), "percentile bootstrap")
