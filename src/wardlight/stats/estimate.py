"""A number with its uncertainty, and the shapes that its interval can take."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import betaincinv, ndtr, stdtrit

from wardlight.base.arrays import Floats, Singles

Limits = Callable[[float], tuple[float, float]]

Z95 = 1.959963984540054
_Z99 = 2.5758293035489004
FEWEST_PATIENTS = 10  # below this, an interval's far tails are too rough for a test
_LARGEST_Z = 37.0  # the normal tail underflows beyond it
_NO_DRAWS = np.full(1, np.nan, np.float32)  # broadcasts against any number of resamples


def _no_limits(_: float) -> tuple[float, float]:
    return math.nan, math.nan


@dataclass(frozen=True, eq=False)
class Estimate:
    """`limits(z)` is the interval at the confidence that the normal quantile `z` stands for."""

    value: float = math.nan
    se: float = math.nan
    limits: Limits = _no_limits
    method: str = ""
    draws: Singles = field(default_factory=lambda: _NO_DRAWS)  # the value in each resample
    support: float = 0.0  # the effective patients that it rests on
    df: float = math.inf  # how well `se` is known
    grain: float = 0.0  # how far one more patient could move a rate
    least: float = -math.inf  # the lowest possible value, which `limits` may pass
    note: str = ""  # why there is no value or no interval, or a caveat
    # For a random-effects summary: its estimates by site numbers, its 95% prediction interval,
    # and the estimate from all sites' rows together.
    strata: Mapping[tuple[int, ...], Estimate] = field(default_factory=dict)
    prediction: tuple[float, float] = (math.nan, math.nan)
    unstratified: Estimate | None = None
    # For a fixed score's discrimination: the estimate to compare with a cross-validated model's.
    within_folds: Estimate | None = None

    @property
    def defined(self) -> bool:
        return math.isfinite(self.value)

    @property
    def interval(self) -> tuple[float, float]:
        """At 95%."""
        lower, upper = self.limits(Z95)
        return max(lower, self.least), upper

    @property
    def testable(self) -> bool:
        return self.support >= FEWEST_PATIENTS - 1e-9 and math.isfinite(self.se)

    def p_value(self, null: float = 0.0) -> float:
        """Two-sided: one minus the confidence at which the interval first reaches `null`."""
        side = 0 if self.value > null else 1
        distance = abs(self.value - null)

        def reach(z: float) -> float:
            return abs(self.limits(z)[side] - self.value) / distance

        return 2 * float(ndtr(-_where_one(reach))) if distance > 1e-12 else 1.0


def _where_one(reach: Callable[[float], float]) -> float:
    """Solve reach(z) = 1 by secants, for a rising function close to a line through the origin."""
    low, high, z, last = 0.0, _LARGEST_Z, Z95, (0.0, 0.0)
    for attempt in range(60):
        reached = float(reach(z))
        low, high = (z, high) if reached < 1 else (low, z)
        if abs(reached - 1) < 1e-7 or high - low < 1e-7:
            break
        rise = (reached - last[1]) / (z - last[0])
        guess = z + (1 - reached) / rise if rise > 0 and attempt < 12 else math.nan
        guess, last = min(max(guess, 5e-8), _LARGEST_Z - 5e-8), (z, reached)
        z = guess if low < guess < high else (low + high) / 2
    return z


def undefined(reason: str) -> Estimate:
    return Estimate(note=reason)


def spread(draws: Floats | Singles) -> float:
    """The standard deviation over the resamples in which the statistic exists."""
    usable = draws[np.isfinite(draws)]
    return float(usable.std(ddof=1, dtype=np.float64)) if len(usable) > 1 else math.nan


def satterthwaite(influence: Floats) -> float:
    """Degrees of freedom of a variance that is the sum of these squares: few when few dominate."""
    squares = influence * influence
    fourth = float(squares @ squares)
    return 2 * float(squares.sum()) ** 2 / fourth if fourth else math.inf


def student(z: float, df: float) -> float:
    """The t quantile with the same tail as `z`."""
    return z if df > 1e5 else min(max(abs(float(stdtrit(max(df, 1.0), ndtr(-z)))), z), 1e100)


def wald(value: float, se: float, df: float) -> Limits:
    def limits(z: float) -> tuple[float, float]:
        arm = student(z, df) * se
        return value - arm, value + arm

    return limits


def wilson(rate: float, size: float, df: float = math.inf) -> Limits:
    def limits(z: float, trials: float) -> tuple[float, float]:
        pull = z * z / trials
        centre = (rate + pull / 2) / (1 + pull)
        arm = math.sqrt(pull) * math.sqrt(rate * (1 - rate) + pull / 4) / (1 + pull)
        return max(centre - arm, 0.0), min(centre + arm, 1.0)

    return _binomial(rate, size, df, limits)


def jeffreys(rate: float, size: float, df: float = math.inf) -> Limits:
    """Keeps its two tails equal where events are few, which Wilson's interval does not."""
    return _binomial(rate, size, df, lambda z, trials: _beta(rate, z, trials, 0.5))


def _binomial(
    rate: float, size: float, df: float, usual: Callable[[float, float], tuple[float, float]]
) -> Limits:
    """The `usual` limits up to 95%, turning into Clopper and Pearson's by 99%.

    Tests corrected for many comparisons reach far into the tails, where only those hold.
    """

    def limits(z: float) -> tuple[float, float]:
        trials = size * (z / student(z, df)) ** 2  # Korn and Graubard's allowance for `df`
        lower, upper = usual(z, trials)
        if z > Z95:
            exact, share = _beta(rate, z, trials, 0.0), min((z - Z95) / (_Z99 - Z95), 1.0)
            lower, upper = lower + share * (exact[0] - lower), upper + share * (exact[1] - upper)
        return min(lower, rate), max(upper, rate)

    return limits


def _beta(rate: float, z: float, trials: float, prior: float) -> tuple[float, float]:
    def least(share: float) -> float:
        hits, misses = share * trials + prior, (1 - share) * trials + 1 - prior
        return float(betaincinv(hits, misses, ndtr(-z))) if share > 0 else 0.0

    return least(rate), 1 - least(1 - rate)


def binomial_size(rate: float, se: float, fallback: float) -> float:
    """How many independent trials would give a rate this standard error."""
    return rate * (1 - rate) / se**2 if se > 1e-9 and 0 < rate < 1 else fallback


def mapped(limits: Limits, transform: Callable[[float], float]) -> Limits:
    """The limits of a monotone function of an estimate."""

    def transformed(z: float) -> tuple[float, float]:
        lower, upper = sorted(map(transform, limits(z)))
        return lower, upper

    return transformed


def holding(value: float, limits: Limits) -> Limits:
    """The same limits, stretched where needed to include `value`."""

    def stretched(z: float) -> tuple[float, float]:
        lower, upper = limits(z)
        return min(lower, value), max(upper, value)

    return stretched
