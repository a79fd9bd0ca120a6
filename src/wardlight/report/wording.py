"""How metrics and numbers are written, the same way everywhere."""

import math
import re
from collections.abc import Iterable

import numpy as np

from wardlight.report.view import Result, View

NAMES = {
    "outcome_rate": "Outcome rate",
    "auroc": "AUROC",
    "auprc": "Average precision",
    "case_mix_auroc": "AUROC if risks were right",
    "brier": "Brier score",
    "scaled_brier": "Scaled Brier",
    "oe_ratio": "Observed / expected",
    "calibration_intercept": "Calibration intercept",
    "calibration_slope": "Calibration slope",
    "ici": "ICI",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "flag_rate": "Flag rate",
    "net_benefit": "Net benefit",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "exact_match": "Exact match",
    "hamming_loss": "Hamming loss",
    **{
        f"{rate.lower()}_{average}": f"{words} {rate}"
        for average, words in (("samples", "Per-report"), ("micro", "Micro"), ("macro", "Macro"))
        for rate in ("precision", "recall", "F1")
    },
    "equalised_odds": "Equalised odds",
    "average_absolute_odds": "Average absolute odds",
    "risk_if_treated": "Risk if treated",
    "risk_if_control": "Risk under the control",
    "risk_difference": "Risk difference",
    "risk_ratio": "Risk ratio",
    "e_value": "E-value",
    "e_value_of_interval": "E-value of the interval",
    "predicted_benefit": "Predicted benefit",
    "estimated_benefit": "Estimated benefit",
    "benefit_error": "Predicted less estimated",
    "benefit_slope": "Benefit slope",
    "alerts_per_day": "Alerts a day",
    "alerts_per_100_patient_days": "Alerts per 100 patient-days",
    "number_needed_to_evaluate": "Number needed to evaluate",
    "lead_hours": "Median lead, hours",
}
MEANINGS = {
    "auroc": "The chance that a row with the event is ranked above one without. 0.5 is chance.",
    "auprc": "The share of flags that are right, averaged over thresholds. Chance is the outcome "
    "rate.",
    "case_mix_auroc": "What AUROC would be if the risks were true. It is lower where patients are "
    "more alike.",
    "brier": "The mean squared error of the risks. Lower is better.",
    "scaled_brier": "The share of that error removed, against giving everybody the outcome rate.",
    "oe_ratio": "Events that happened over events predicted. Above 1, risks are too low.",
    "calibration_intercept": "0 is ideal. Above 0, risks are too low.",
    "calibration_slope": "1 is ideal. Below 1, risks are too extreme.",
    "ici": "The mean distance between predicted and observed risk. 0 is ideal.",
    "flag_rate": "The share of rows that are flagged.",
    "sensitivity": "The share of events that are flagged.",
    "specificity": "The share of rows without the event that are not flagged.",
    "ppv": "The share of flagged rows that have the event.",
    "npv": "The share of unflagged rows that do not have it.",
    "net_benefit": "Events found for each row, less false flags weighed by the threshold's odds.",
    "equalised_odds": "The larger of the gaps in sensitivity and specificity.",
    "average_absolute_odds": "The mean size of the gaps in sensitivity and specificity.",
}
_UNSIGNED = ("equalised_odds", "average_absolute_odds")
_EFFECTS = ("risk_difference", "predicted_benefit", "estimated_benefit", "benefit_error")
_PERCENTS = (
    *("risk_if_treated", "risk_if_control", "risk", "budget", "individual_fairness", *_EFFECTS),
    *("outcome_rate", "sensitivity", "specificity", "ppv", "npv", "flag_rate"),
    *("share", "share_called", "resamples_won", "roc_curve", "precision_recall_curve"),
    *("flag_rate_curve", *_UNSIGNED),
    *("clinician_sensitivity", "clinician_specificity", "sensitivity_gain"),
    *("exact_match", "coverage", "share_in_groups_under_5", "share_in_groups_under_11"),
    *("baseline_share", "agreement"),
)
_TWO_DECIMALS = (
    *(
        "risk_ratio",
        "e_value",
        "e_value_of_interval",
        "balance",
        "benefit_slope",
        "mean_difference",
    ),
    *("oe_ratio", "calibration_intercept", "calibration_slope"),
    *("single_input_auroc", "missingness_auroc", "kappa", "alerts_per_day"),
)
_ONE_DECIMAL = ("alerts_per_100_patient_days", "number_needed_to_evaluate")
MINUS = "\N{MINUS SIGN}"


def in_sentence(metric: str) -> str:
    return lowered(NAMES[metric])


def lowered(name: str) -> str:
    """For the middle of a sentence, where an abbreviation keeps its capitals."""
    return name if name[:2].isupper() else name[0].lower() + name[1:]


def named_groups(results: Iterable[Result], most: int = 6) -> str:
    return series((quoted(result.group) for result in results), most)


def metrics(results: Iterable[Result]) -> str:
    return series((in_sentence(result.metric) for result in results), most=4)


def describe_folds(view: View) -> str:
    """State how the folds or sites of a cross-validation were combined, if there was one."""
    if view.has_site_summaries:
        return (
            "Discrimination and calibration were measured at each held-out site and summarised by "
            "random-effects meta-analysis (REML, Hartung-Knapp), with a 95% prediction interval "
            "for a new site given three or more. Sites too small to expect ten events and ten "
            "non-events were merged. Rates, gaps between groups, curves and the ICI cover all "
            "held-out rows together."
        )
    if view.is_cross_validated and not all(
        model.is_fixed for model in view.context.models.values()
    ):
        return "A fitted model's discrimination, and comparisons with it, ranked rows within folds."
    return ""


def is_percent(metric: str) -> bool:
    return metric in _PERCENTS


def estimate(result: Result) -> str:
    """A difference between rates is in percentage points."""
    if result.estimate is None:
        return "withheld" if result.withheld else "undefined"
    return _number(result.estimate, result) + (" pts" if _in_points(result) else "")


def terse(result: Result) -> str:
    """Without its unit or leading zero, for a crowded table."""
    if result.estimate is None:
        return "\N{EN DASH}"
    number = _number(result.estimate, result)
    if not is_percent(result.metric):
        number = re.sub(r"(?<!\d)0\.", ".", number)
    return number + "*" * result.is_significant


def interval(result: Result) -> str:
    if result.lower is None or result.upper is None:
        return ""
    return f"{_number(result.lower, result)} to {_number(result.upper, result)}"


def with_interval(result: Result) -> str:
    limits = interval(result)
    return f"{estimate(result)} (95% CI {limits})" if limits else estimate(result)


def p_value(p: float | None) -> str:
    return "" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def plain(number: float | None) -> str:
    if number is None:
        return ""
    return np.format_float_positional(number, precision=12, trim="-").replace("-", MINUS)


def count(number: float | None) -> str:
    return "withheld" if number is None else f"{number:,.0f}"


def seconds(number: float) -> str:
    return "under 0.01" if number < 0.01 else f"{float(f'{number:.2g}'):,.10g}"


def capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def sentence(words: str) -> str:
    return f"{capitalised(words)}."


def sentences(text: str) -> list[str]:
    """A stop inside a quoted name ends none."""
    return re.split(r"(?<=\.) (?![^“”]*”)", text) if text else []


def quoted(name: object) -> str:
    return f"\N{LEFT DOUBLE QUOTATION MARK}{name}\N{RIGHT DOUBLE QUOTATION MARK}"


def requoted(text: str) -> str:
    """A message's 'quoted' names, in the marks that prose uses."""
    return re.sub(r"(?<!\w)'([^'\"]*)'(?!\w)", lambda found: quoted(found[1]), text)


def series(items: Iterable[str], most: int = 6) -> str:
    """A, B and C."""
    words = list(dict.fromkeys(items))
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _is_difference(result: Result) -> bool:
    return result.metric in (*_EFFECTS, "auroc_change", "sensitivity_gain") or (
        bool(result.reference or result.versus)
        and result.metric not in ("resamples_won", "risk_ratio")
    )


def _in_points(result: Result) -> bool:
    return result.metric in _PERCENTS and _is_difference(result)


def _number(value: float, result: Result) -> str:
    if result.metric.startswith("lead_hours"):  # which has only two figures
        return plain(value)
    signed = _is_difference(result) and (result.metric not in _UNSIGNED or bool(result.versus))
    if result.metric in _PERCENTS:
        value, decimals, unit = 100 * value, 1, "" if _in_points(result) else "%"
    else:
        decimals, unit = 2 if result.metric in _TWO_DECIMALS else 3, ""
    if result.metric.startswith(_ONE_DECIMAL):
        decimals = 1
    size = max(abs(number or 0) for number in (result.estimate, result.lower, result.upper))
    if result.metric in ("brier", "hamming_loss", "ici", "net_benefit", "decision_curve") and size:
        # These are as small as the outcome is rare.
        decimals = min(max(decimals, 1 - math.floor(math.log10(size))), 5)
    return f"{value:{'+' if signed else ''}z,.{decimals}f}{unit}".replace("-", MINUS)
