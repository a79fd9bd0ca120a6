"""A decision-support system's recommendations, under each criterion of fairness."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
from scipy.special import logit

from wardlight.analyses.groups import Group, Grouping
from wardlight.analyses.results import SHOWS_EVENTS, Row, row, tested
from wardlight.analyses.shield import Shield
from wardlight.analyses.verdicts import with_verdict
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.base.errors import InputError
from wardlight.cohort.cohort import BENEFIT, RECOMMENDED
from wardlight.experiments.treatment.trial import Trial
from wardlight.models.model import Cases, Training
from wardlight.models.tabular.logistic import Logistic
from wardlight.stats.contrasts import difference, largest_size
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, undefined
from wardlight.stats.influence import Influenced, by_patient, kish, mean, slope
from wardlight.tables.text import loose_name

_CALIPER = 0.05  # standard deviations of the logit of belonging to the group


def recommendations(trial: Trial) -> Iterator[Row]:
    measures = trial.cohort.measures
    if RECOMMENDED in measures.columns:
        system = _System(trial)
        rows = [*system.levels(None)]
        for grouping in trial.groupings:
            rows += system.rows(grouping)
        yield from (
            {"analysis": "recommendation", "contrast": trial.levels[trial.chosen]} | r for r in rows
        )


class _System:
    def __init__(self, trial: Trial) -> None:
        self.trial, whole = trial, trial.whole
        self.weights, self.patients = trial.cohort.weights, trial.cohort.patients
        # Rates need no treatment, so they cover every row. No advice is no recommendation.
        self.advised = whole.measures[RECOMMENDED].eq_missing(1).to_numpy()
        self.truth = whole.truth.to_series().to_numpy()
        classes = np.column_stack(
            [(self.advised == a) & (self.truth == y) for a in (0, 1) for y in (0, 1)]
        )
        self.shield = Shield(
            trial.whole_groupings,
            classes,
            whole.patients,
            trial.audit.min_cell,
            weights=whole.weights,
        )
        measures = trial.cohort.measures
        self.benefit = measures[BENEFIT].to_numpy() if BENEFIT in measures.columns else None
        self.output = (
            self.advised[trial.is_included] * 1.0 if self.benefit is None else self.benefit
        )
        self.known = ~np.isnan(self.output)
        self._rates, self._benefits = cache(self._find_rates), cache(self._find_benefits)

    def rows(self, grouping: Grouping) -> Iterator[Row]:
        reference = grouping.groups[grouping.reference]
        for group in grouping.groups:
            where = {"attribute": grouping.attribute, "group": group.name}
            yield from (each | where for each in self.levels(group))
            if group != reference:
                yield from (
                    each | where | {"reference": reference.name}
                    for each in self._gaps(group, reference)
                )

    def levels(self, group: Group | None) -> Iterator[Row]:
        for metric, rate in self._rates(group).items():
            yield row(metric, rate, withheld=self._hides(group)) | {SHOWS_EVENTS: True}
        withheld = self._hides_benefit(group)
        for metric, value in self._benefits(group).items():
            estimate = undefined(value) if isinstance(value, str) else value.estimate()
            yield row(metric, estimate, withheld=withheld and estimate.defined)

    def _gaps(self, group: Group, reference: Group) -> Iterator[Row]:
        own, theirs = self._rates(group), self._rates(reference)
        gaps = {metric: difference(own[metric], theirs[metric]) for metric in own}
        gaps["equalised_odds"] = largest_size(gaps["sensitivity"], gaps["specificity"])
        gaps["individual_fairness"] = self._matched(group, reference)
        hidden = dict.fromkeys(gaps, self._hides(group) or self._hides(reference))
        benefits = self._benefits(reference)
        for metric, value in self._benefits(group).items():
            if metric in ("benefit_error", "benefit_slope"):
                other = benefits[metric]
                if isinstance(value, str) or isinstance(other, str):
                    gaps[metric] = undefined(value if isinstance(value, str) else str(other))
                else:
                    gaps[metric] = (value - other).estimate()
                hidden[metric] = self._hides_benefit(group) or self._hides_benefit(reference)
        for metric, gap in gaps.items():
            result = tested(metric, gap, withheld=hidden[metric]) | {SHOWS_EVENTS: metric in own}
            yield with_verdict(result, gap, self.trial.audit.margins)

    def _find_rates(self, group: Group | None) -> dict[str, Estimate]:
        whole, advised, truth = self.trial.whole, self.advised, self.truth
        rows = np.ones(len(whole), bool)
        if group:
            everyone = self.trial.in_whole(group)
            rows = everyone.holds(everyone.grouping.codes)
        parts = {
            "flag_rate": (advised, rows),
            "sensitivity": (advised, rows & truth),
            "specificity": (~advised, rows & ~truth),
            "ppv": (truth, rows & advised),
            "npv": (~truth, rows & ~advised),
        }
        return {
            m: share(hit[of], whole.weights[of], whole.patients[of])
            for m, (hit, of) in parts.items()
        }

    def _find_benefits(self, group: Group | None) -> dict[str, Influenced | str]:
        """What the system predicts, against what the doubly robust scores estimate."""
        if self.benefit is None:
            return {}
        names = ("predicted_benefit", "estimated_benefit", "benefit_error", "benefit_slope")
        aipw, arm = self.trial.aipw(group.grouping if group else None), self.trial.chosen
        rows = self.trial.rows(group) & self.known
        effect = aipw.effect(arm, rows) if rows.any() else "no rows"
        if isinstance(effect, str):
            return dict.fromkeys(names, effect)
        weights, predicted = self.weights * rows, np.nan_to_num(self.benefit)
        claimed, found = mean(predicted, weights, self.patients), effect.control - effect.treated
        fitted: Influenced | str = "the predicted benefit never varies"
        if np.ptp(predicted[rows]):
            fitted = slope(
                predicted, aipw.scores[:, 0] - aipw.scores[:, arm], weights, self.patients
            )
        return dict(zip(names, (claimed, found, claimed - found, fitted), strict=True))

    def _matched(self, group: Group, reference: Group) -> Estimate:
        """The mean gap in the system's output between patients alike in all but the attribute."""
        is_member, cohort = self.trial.rows(group), self.trial.cohort
        rows = np.flatnonzero((is_member | self.trial.rows(reference)) & self.known)
        both = replace(cohort, truth=pl.DataFrame([is_member]), history=None).take(rows)
        parts = set(map(loose_name, group.grouping.attribute.split(" & ")))
        itself = [name for name in cohort.inputs.columns if loose_name(name) in parts]
        both = replace(both, inputs=both.inputs.drop(itself))
        try:
            if both.truth.n_unique() < 2:
                raise InputError("no rows")
            fitted = Logistic(penalty=1.0).bind(both).fit(Training(both, None, self.trial.seed))
        except InputError:
            return undefined("not estimable: there is nothing to match patients on")
        chances = fitted.predict(Cases.of(both)).values[:, 0]
        own, theirs = (
            rows[side] for side in _pairs(logit(chances), is_member[rows], self.trial.seed)
        )
        if len(own) < 2:
            return undefined("not estimable: no patients could be matched")
        if len(own) < self.trial.audit.min_cell:
            return undefined("not estimable: too few patients could be matched")
        shares, gaps = (
            self.weights[own] / self.weights[own].sum(),
            self.output[own] - self.output[theirs],
        )
        value = float(shares @ gaps)
        # Either side's patients may repeat, so the pairs are clustered the way that errs more.
        clustered = (
            by_patient(shares * (gaps - value), self.patients[side]) for side in (own, theirs)
        )
        influence = max(clustered, key=lambda each: float(each @ each))
        estimate = Influenced(value, influence, kish(shares, self.patients[own])).estimate()
        return replace(estimate, method="matched pairs")

    def _hides(self, group: Group | None) -> bool:
        everyone = self.trial.in_whole(group) if group else None
        return self.shield.hides_outcomes(everyone) or bool(self.shield.hidden_classes.any())

    def _hides_benefit(self, group: Group | None) -> bool:
        trial, rows = self.trial, self.trial.rows(group)
        return trial.hides(trial.chosen, group) or any(
            trial.is_few(rows & side) for side in (self.known, ~self.known)
        )


def _pairs(score: Floats, is_member: Bools, seed: int) -> tuple[Ints, Ints]:
    """One to one and at random, within narrow bands of the score."""
    rows = pl.DataFrame({"band": score // (_CALIPER * score.std() or 1), "is_member": is_member})
    rows = rows.with_row_index().sample(fraction=1, shuffle=True, seed=seed)
    rows = rows.with_columns(turn=pl.int_range(pl.len()).over("band", "is_member"))
    pairs = (
        rows.filter("is_member")
        .join(rows.filter(~pl.col("is_member")), ["band", "turn"])
        .sort("index")
    )
    return pairs["index"].to_numpy(), pairs["index_right"].to_numpy()
