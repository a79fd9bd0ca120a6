"""Random-effects meta-analysis of independent estimates."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from wardlight.base.arrays import Floats
from wardlight.stats.estimate import Z95, student

METHOD = "random effects: REML, Hartung-Knapp"
FEWEST_TO_PREDICT = 3
_TAUS = np.r_[0, np.geomspace(1e-4, 1e3, 800)]  # in multiples of the estimates' range


@dataclass(frozen=True)
class Summary:
    mean: float
    se: float
    interval: tuple[float, float]
    prediction: tuple[float, float]  # where one more study's true value would lie
    tau: float  # the standard deviation of the true values
    i_squared: float


@dataclass(frozen=True, eq=False)
class _Fit:
    """The weighted mean at one value of tau, or at each of several."""

    tau: Floats
    mean: Floats
    variance: Floats  # of the mean
    misfit: Floats  # Cochran's Q
    deviance: Floats  # from the restricted likelihood


def is_random_effects(method: str | None) -> bool:
    """Whether a result with this `method` is a summary over sites."""
    return (method or "").startswith(METHOD)


def random_effects(values: Floats, variances: Floats) -> Summary:
    """Of two or more estimates."""
    df = len(values) - 1
    profile = _fit(np.ptp(values) * _TAUS, values, variances)
    best = _fit(_likeliest(profile, values, variances), values, variances)
    mean, tau = float(best.mean), float(best.tau)
    # Hartung and Knapp's factor only widens: studies that agree by luck are no more precise for it.
    se = math.sqrt(max(float(best.misfit) / df, 1) * best.variance)
    lower, upper = mean - student(Z95, df) * se, mean + student(Z95, df) * se
    prediction = math.nan, math.nan
    if len(values) >= FEWEST_TO_PREDICT:
        least, most = _prediction(profile, df)
        prediction = min(least, lower), max(most, upper)
    precisions = 1 / variances
    within = float(df / (precisions.sum() - precisions @ precisions / precisions.sum()))
    return Summary(mean, se, (lower, upper), prediction, tau, tau**2 / (tau**2 + within))


def _fit(tau: Floats | float, values: Floats, variances: Floats) -> _Fit:
    weights = 1 / (variances + np.square(tau)[..., None])
    total = weights.sum(-1)
    mean = weights @ values / total
    misfit = (weights * (values - mean[..., None]) ** 2).sum(-1)
    deviance = misfit + np.log(total) - np.log(weights).sum(-1)
    return _Fit(np.asarray(tau), mean, 1 / total, misfit, deviance)


def _likeliest(profile: _Fit, values: Floats, variances: Floats) -> float:
    """The likelihood can have two peaks, so the search starts at the profile's higher one."""
    from scipy.optimize import minimize_scalar  # slow to import, and most audits need none

    if not (peak := int(profile.deviance.argmin())):
        return 0.0
    low, high = profile.tau[peak - 1], profile.tau[min(peak + 1, len(profile.tau) - 1)]
    found = minimize_scalar(
        lambda tau: _fit(tau, values, variances).deviance,
        bounds=(low, high),
        options={"xatol": 1e-7 * high},
    )
    return float(found.x)


def _prediction(profile: _Fit, df: int) -> tuple[float, float]:
    """Averaged over all that tau could be. Its one estimate would cover as little as 85%."""
    from scipy.optimize import brentq

    confidence = chdtrc(df, profile.misfit)  # that tau is at most this
    chances = np.diff(confidence[:-1], prepend=0, append=1)
    spread = np.sqrt(profile.tau**2 + profile.variance)
    far = np.abs(profile.mean).max() + 4 * spread.max()

    def quantile(share: float) -> float:
        found = brentq(lambda x: chances @ ndtr((x - profile.mean) / spread) - share, -far, far)
        return float(found)

    return quantile(0.025), quantile(0.975)
