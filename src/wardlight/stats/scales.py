"""The scale on which each metric is near enough normal, within and between sites."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from scipy.special import expit, logit

from wardlight.stats.estimate import Z95

_SHARES = (
    *("auroc", "auprc", "brier", "outcome_rate"),
    *("sensitivity", "specificity", "ppv", "npv", "flag_rate"),
    *("precision", "recall", "f1", "exact_match", "hamming_loss"),
    *(f"{a}_{b}" for a in ("precision", "recall", "f1") for b in ("samples", "micro", "macro")),
    *("risk_if_treated", "risk_if_control"),
)
METRICS = (
    *_SHARES,
    *("oe_ratio", "calibration_intercept", "calibration_slope", "scaled_brier", "net_benefit"),
    *("risk_difference", "risk_ratio"),
)


@dataclass(frozen=True)
class Scale:
    name: str
    onto: Callable[[float], float]
    back: Callable[[float], float]
    stretch: Callable[[float], float]  # the slope of `back`, at a value in the metric's own units
    low: float = -math.inf
    high: float = math.inf

    def place(self, row: Mapping[str, Any]) -> tuple[float, float] | None:
        """A site's value and variance on this scale, if it has them."""
        value, se = row["estimate"], row["se"]
        if trials := self.unanimous_trials(row):
            # Leaving it out would bias the rest, so each side gets half a trial more.
            odds = math.log((trials + 0.5) / 0.5)
            return math.copysign(odds, value - 0.5), 1 / (trials + 0.5) + 1 / 0.5
        if value is None or not self.low < value < self.high or not se or se < 1e-9:
            return None
        return float(self.onto(value)), (se / self.stretch(value)) ** 2

    def unanimous_trials(self, row: Mapping[str, Any]) -> float:
        """A share of 0 or 1 has no logit, but its Wilson interval tells what it rests on."""
        value, lower, upper = row["estimate"], row["lower"], row["upper"]
        if self is not _LOGIT or None in (value, lower, upper) or min(value, 1 - value) > 1e-9:
            return 0
        return float(Z95**2 * (1 / (upper - lower) - 1)) if upper > lower else 0


IDENTITY = Scale("as measured", float, float, lambda _: 1)
_LOG = Scale("log", math.log, lambda x: math.exp(min(x, 700)), float, low=0)
_LOGIT = Scale("logit", logit, expit, lambda share: share * (1 - share), low=0, high=1)


def get_scale(metric: str, *, is_difference: bool = False) -> Scale:
    if metric == "risk_ratio":  # between groups too, where it is a ratio of ratios
        return _LOG
    if is_difference:
        return IDENTITY
    return _LOG if metric == "oe_ratio" else _LOGIT if metric in _SHARES else IDENTITY
