"""A Monte Carlo study of the treatment audit's estimator, in a world whose effects are known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import expit
from threadpoolctl import threadpool_limits

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.base.errors import InputError
from wardlight.base.progress import track
from wardlight.stats.causal import Aipw, Effect, has_events
from wardlight.stats.influence import all_equal

SHARES = {"White": 60, "Black": 15, "Hispanic": 15, "Asian": 5, "Other": 5}
SIZES = (500, 1000, 2000)
GAPS = (0.0, 0.05, 0.1, 0.15)
EFFECT = -0.05
MOST_PATIENTS, MOST_GROUPS = 200_000, 12

_FOLDS = 5
_RIDGE = 0.5
_ON_OUTCOME = np.array([0.35, 0.1, 0.3, 0.6])  # age, sex, comorbidity and severity
_ON_TREATMENT = np.array([0.1, 0.0, 0.2, 0.5])
_CORRELATION = np.array([[1, 0.3, 0.2], [0.3, 1, 0.3], [0.2, 0.3, 1]])


@dataclass(frozen=True, eq=False)
class Sample:
    covariates: Floats
    groups: Ints
    treated: Bools
    truth: Bools


class World:
    """Untreated risks run from 22% to 30% over the groups, and access to treatment differs.

    Treatment lowers every group's risk by 5 points, and the second group's by `gap` more.
    """

    def __init__(self, shares: Floats, gap: float = 0.0) -> None:
        from scipy.optimize import brentq

        self.shares = shares / shares.sum()
        self.effects = EFFECT - gap * (np.arange(len(shares)) == 1)
        self.access = np.linspace(0, -0.5, len(shares))
        odds = _covariates(200_000, np.random.default_rng(0)) @ _ON_OUTCOME

        def intercept(risk: float) -> float:
            return float(brentq(lambda shift: expit(odds + shift).mean() - risk, -12, 12))

        risks = np.linspace(0.22, 0.30, len(shares))
        self.intercepts = np.array(
            [[intercept(r), intercept(r + e)] for r, e in zip(risks, self.effects, strict=True)]
        )

    def draw(self, patients: int, random: np.random.Generator) -> Sample:
        x, groups = (
            _covariates(patients, random),
            random.choice(len(self.shares), patients, p=self.shares),
        )
        treated = random.random(patients) < expit(x @ _ON_TREATMENT + self.access[groups])
        risk = expit(x @ _ON_OUTCOME + self.intercepts[groups, treated.astype(np.int64)])
        return Sample(x, groups, treated, random.random(patients) < risk)


def simulate(
    shares: Mapping[str, float],
    sizes: Sequence[int],
    gaps: Sequence[float],
    replications: int,
    seed: int,
) -> pl.DataFrame:
    _check(shares, sizes, gaps, replications, seed)
    weights, rows = np.array(list(shares.values()), float), []
    worlds = {gap: World(weights, gap) for gap in (0.0, *gaps)}
    steps = [(size, gap) for size in sizes for gap in worlds]
    with threadpool_limits(1):
        for size, gap in track(steps, "Simulating"):
            random = np.random.default_rng([seed, size, round(gap * 1e6)])
            runs = [
                _replicate(worlds[gap], size, random, wrong_too=not gap)
                for _ in range(replications)
            ]
            for models in runs[0]:
                found = _summaries(worlds[gap], list(shares), [run[models] for run in runs])
                rows += [{"patients": size, "gap": gap, "models": models} | each for each in found]
    return pl.from_dicts(rows, infer_schema_length=None)


@dataclass(frozen=True, eq=False)
class _Run:
    effects: Floats  # [overall and then each group, value and limits]; NaN if not estimable
    p_value: float  # of equal risk differences; NaN without two groups to compare


def _covariates(patients: int, random: np.random.Generator) -> Floats:
    age, illness, severity = random.multivariate_normal(np.zeros(3), _CORRELATION, patients).T
    return np.column_stack([age, random.random(patients) < 0.5, illness, severity])


def _replicate(
    world: World, patients: int, random: np.random.Generator, *, wrong_too: bool
) -> dict[str, _Run]:
    """A wrong model lacks severity, the strongest confounder."""
    sample, fold = world.draw(patients, random), np.arange(patients) % _FOLDS
    right, wrong = sample.covariates, sample.covariates[:, :-1]
    chances, risks = _propensity(sample, right, fold), _risks(sample, right, fold)
    fits = {"both right": (chances, risks)}
    if wrong_too:
        poor_chances, poor_risks = _propensity(sample, wrong, fold), _risks(sample, wrong, fold)
        fits["propensity wrong"], fits["outcome wrong"] = (
            (poor_chances, risks),
            (chances, poor_risks),
        )
        fits["both wrong"] = poor_chances, poor_risks
    return {name: _estimate(sample, len(world.shares), *fit) for name, fit in fits.items()}


def _propensity(sample: Sample, covariates: Floats, fold: Ints) -> Floats:
    design = np.column_stack([covariates, _members(sample)])
    chance = _cross_fit(design, sample.treated, fold, [design])[:, 0]
    return np.column_stack([1 - chance, chance])


def _risks(sample: Sample, covariates: Floats, fold: Ints) -> Floats:
    members = _members(sample)

    def design(treated: Bools | bool) -> Floats:
        given = np.broadcast_to(treated, len(fold))[:, None]
        return np.column_stack([covariates, members, given * members])

    return _cross_fit(design(sample.treated), sample.truth, fold, [design(False), design(True)])


def _members(sample: Sample) -> Floats:
    """An intercept, and an indicator of each group."""
    return np.column_stack(
        [np.ones(len(sample.groups)), np.eye(sample.groups.max() + 1)[sample.groups]]
    )


def _cross_fit(design: Floats, truth: Bools, fold: Ints, supposed: list[Floats]) -> Floats:
    """Logistic regression, with a light ridge for the groups that have few events."""
    predictions, slopes = np.empty((len(truth), len(supposed))), np.zeros(design.shape[1])
    for number in range(_FOLDS):
        x, y, held_out = design[fold != number], truth[fold != number], fold == number
        for _ in range(25):
            fitted = expit(x @ slopes)
            information = (x.T * (fitted * (1 - fitted))) @ x + _RIDGE * np.eye(len(slopes))
            step = np.linalg.solve(information, x.T @ (y - fitted) - _RIDGE * slopes)
            slopes = slopes + step
            if np.abs(step).max() < 1e-5:
                break
        predictions[held_out] = np.column_stack(
            [expit(each[held_out] @ slopes) for each in supposed]
        )
    return predictions


def _estimate(sample: Sample, count: int, chances: Floats, risks: Floats) -> _Run:
    size, arms = len(sample.truth), sample.treated.astype(np.int64)
    aipw = Aipw(
        sample.truth, arms, chances, risks, np.ones(size), np.arange(size), clip=np.full(2, 0.01)
    )
    effects, compared = np.full((count + 1, 3), np.nan), []
    for place, rows in enumerate(
        [np.ones(size, bool), *(sample.groups == g for g in range(count))]
    ):
        if rows.any() and isinstance(effect := aipw.effect(1, rows), Effect):
            estimate = effect.difference.estimate()
            effects[place] = estimate.value, *estimate.interval
            if place and has_events(sample.truth, arms, 1, rows, aipw.patients):
                compared.append(effect.difference)
    return _Run(effects, all_equal(compared)[1] if len(compared) > 1 else np.nan)


def _summaries(world: World, names: list[str], runs: list[_Run]) -> Iterator[dict[str, object]]:
    effects, p_values = (
        np.array([run.effects for run in runs]),
        np.array([run.p_value for run in runs]),
    )
    truths = [world.shares @ world.effects, *world.effects]
    for place, (name, true) in enumerate(zip(["(all)", *names], truths, strict=True)):
        value, lower, upper = effects[~np.isnan(effects[:, place, 0]), place].T
        summary: dict[str, object] = {
            "group": name,
            "true_effect": true,
            "estimable": len(value) / len(runs),
        }
        if len(value) > 1:
            summary |= {
                "bias": value.mean() - true,
                "bias_error": value.std(ddof=1) / np.sqrt(len(value)),
                "rmse": np.sqrt(np.mean((value - true) ** 2)),
                "coverage": np.mean((lower <= true) & (true <= upper)),
            }
        yield summary | (
            {}
            if place
            else {"tested": np.mean(~np.isnan(p_values)), "rejected": np.mean(p_values < 0.05)}
        )


def _check(
    shares: Mapping[str, float],
    sizes: Sequence[int],
    gaps: Sequence[float],
    replications: int,
    seed: int,
) -> None:
    rules = {
        f"Give 2 to {MOST_GROUPS} groups, each with a size above 0.": 2
        <= len(shares)
        <= MOST_GROUPS
        and all(0 < share < np.inf for share in shares.values()),
        f"Simulate 100 to {MOST_PATIENTS:,} patients.": all(
            100 <= size <= MOST_PATIENTS for size in sizes
        ),
        "A gap is a difference in risk from 0 to 0.15.": all(0 <= gap <= 0.15 for gap in gaps),
        "Ask for 10 to 100,000 replications.": 10 <= replications <= 100_000,
        "Give a seed of 0 or more.": seed >= 0,
    }
    if broken := [rule for rule, holds in rules.items() if not holds]:
        raise InputError(broken[0])
