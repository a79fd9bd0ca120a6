"""Was the sample large enough, and how many more events would settle each verdict?

It reads the public results and nothing else, so it can give no withheld count away.
"""

import decimal
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from wardlight.analyses.families import make_verdict_family
from wardlight.analyses.follow_up import DEPENDS_ON_CENSORING
from wardlight.analyses.groups import rounded
from wardlight.analyses.results import Row, table
from wardlight.analyses.verdicts import IDEAL
from wardlight.stats import sizing
from wardlight.stats.estimate import FEWEST_PATIENTS, Z95, binomial_size
from wardlight.stats.pooling import is_random_effects

# Riley's widths of a 95% interval. Net benefit's is as a share of the events.
WIDTHS = {"oe_ratio": 0.2, "calibration_slope": 0.2, "auroc": 0.1, "net_benefit": 0.2}
FEWEST_EVENTS = 100  # and non-events: with fewer, the formula for AUROC is too hopeful
AT_THE_MARGIN = "no practical number: the estimate is at the margin"
TOO_FEW = "too few patients to tell"
NEEDS_SITES = "depends on the number of sites"

_NEAREST = 0.1  # of a margin; any nearer takes 75 times the sample that the ideal would
_PLACE = ("model", "split", "attribute", "group", "reference", "label", "contrast")
_COPIED = (*_PLACE, "threshold", "n", "events")

Figures = Mapping[tuple[str, float | None], Row]  # of one place, by metric and threshold


def with_adequacy(public: pl.DataFrame, parameter_counts: Mapping[str, int]) -> pl.DataFrame:
    """These results with the rows of `adequacy`. What is withheld gets none.

    `parameter_counts` has an entry for each model that was trained on a table.
    """
    added = table(_rows(public, parameter_counts)).with_columns(analysis=pl.lit("adequacy"))
    both = pl.concat([public, added.select(public.columns)])
    return both.sort(pl.col("analysis") == "curve", maintain_order=True)


def _rows(public: pl.DataFrame, parameter_counts: Mapping[str, int]) -> Iterator[Row]:
    shown = (
        public.filter(
            pl.col("analysis").is_in(["performance", "subgroup", "treatment", "recommendation"]),
            pl.col("split") == pl.col("split").first(),  # a site's own rows repeat its subgroup's
        )
        .with_columns(family_size=pl.col("verdict").count().over(make_verdict_family(public)))
        .drop_nulls("estimate")
    )
    places: dict[tuple[Any, ...], dict[tuple[str, float | None], Row]] = {}
    for each in shown.iter_rows(named=True):
        figures = places.setdefault(tuple(each[column] for column in _PLACE), {})
        figures[each["metric"], each["threshold"]] = each
    flow = dict(public.filter(analysis="flow").select("metric", "n").iter_rows())
    learnt_from = flow.get("development", flow.get("judged"))
    for (model, _, attribute, *_), figures in places.items():
        if model is not None and ("outcome_rate", None) in figures:
            yield from _precision(figures)
            if attribute is None and model in parameter_counts:
                yield from _training(figures, parameter_counts[model], learnt_from)
        for each in figures.values():
            if each["verdict"] == "inconclusive" and DEPENDS_ON_CENSORING not in (
                each["note"] or ""
            ):
                yield _settling(each, figures, each["family_size"])


def _precision(figures: Figures) -> Iterator[Row]:
    rate = figures["outcome_rate", None]
    if not 0 < rate["estimate"] < 1:
        return
    # Repeated patients and weights make the rows worth another number of independent ones.
    worth = binomial_size(rate["estimate"], rate["se"] or 0.0, rate["n"])
    for (metric, _), figure in figures.items():
        if metric not in WIDTHS or not (growth := _growth_to_precision(figure, figures, worth)):
            continue
        note = f"for a 95% interval {WIDTHS[metric]:g} wide; a requirement, with no interval"
        if metric == "auroc":
            rarer = min(figure["events"], figure["n"] - figure["events"])
            growth = max(growth, FEWEST_EVENTS / rarer)
        for unit, count in ("events", figure["events"]), ("rows", figure["n"]):
            needed = math.ceil(growth * count)
            yield _derived(figure, f"{unit}_needed", needed, method="Riley", note=note)


def _growth_to_precision(figure: Row, figures: Figures, worth: float) -> float:
    """Zero where the criterion says nothing, as of a perfect score."""
    rate, width = figures["outcome_rate", None]["estimate"], WIDTHS[figure["metric"]]
    se = (
        0.0 if is_random_effects(figure["method"]) else figure["se"] or 0.0
    )  # events do not shrink it
    match figure["metric"]:
        case "oe_ratio":
            # Weights add noise to the expected events too, which only the figure's own error shows.
            seen = sizing.growth_for_width(se / figure["estimate"], width)
            return max(sizing.rows_for_oe_ratio(rate, width) / worth, seen)
        case "auroc":
            return sizing.rows_for_auroc(rate, figure["estimate"], width) / worth
        case "calibration_slope":
            return sizing.growth_for_width(se, width)
    cut = figure["threshold"]
    found, spared = (figures.get((side, cut)) for side in ("sensitivity", "specificity"))
    if not (found and spared and cut < 1):
        return 0.0
    rates = rate, found["estimate"], spared["estimate"]
    return sizing.rows_for_net_benefit(*rates, cut, width) / worth


def _training(figures: Figures, parameter_count: int, rows: int | None) -> Iterator[Row]:
    rate, area = figures["outcome_rate", None]["estimate"], figures.get(("auroc", None))
    if not (area and rows):
        return
    needed, note = None, "not worked out: the AUROC is no better than chance, or perfect"
    if (area["lower"] or 0) > 0.5 and area["estimate"] < 1:
        explained = sizing.cox_snell(rate, area["estimate"])
        needed = math.ceil(sizing.rows_to_train(rate, explained, parameter_count))
        note = (
            f"a lower bound, for {parameter_count:,} parameters and independent rows; no interval"
        )
    where = area | {"metric": "training", "n": rows, "events": None}
    yield _derived(where, "rows_needed", needed, method="Riley", note=note)


def _settling(figure: Row, figures: Figures, verdicts: int) -> Row:
    """In events, or as a multiple of the sample where the figure counts none."""
    events, growth = figure["events"], _growth_to_verdict(figure, figures, verdicts)
    name = "growth_needed" if events is None else "more_events"
    if is_random_effects(figure["method"]):
        return _derived(figure, name, None, note=NEEDS_SITES)
    if growth <= 1 or (events is not None and min(events, figure["n"] - events) < FEWEST_PATIENTS):
        return _derived(figure, name, None, note=TOO_FEW)
    if math.isinf(growth):
        return _derived(figure, name, None, note=AT_THE_MARGIN)
    needed = growth if events is None else math.ceil((growth - 1) * events)
    (figure_up,) = rounded(np.array([float(needed)]), 2, decimal.ROUND_CEILING)
    note = "if the estimate holds and all groups grow alike; no interval"
    return _derived(figure, name, figure_up, method=f"{sizing.POWER:.0%} power", note=note)


def _growth_to_verdict(figure: Row, figures: Figures, verdicts: int) -> float:
    margin = figure["margin"]
    parts = [figures.get((side, figure["threshold"])) for side in ("sensitivity", "specificity")]
    if figure["metric"] == "equalised_odds" and all(parts):
        # Either gap can put it beyond the margin, and it takes both to put it within.
        sides = [part for part in parts if part]
        outside = [side for side in sides if abs(side["estimate"]) > margin]
        growths = [_growth_to_verdict(side, figures, verdicts) for side in outside or sides]
        return min(growths) if outside else max(growths)
    if None in (figure["se"], figure["lower"], figure["upper"]):
        return 0.0
    ideal = 0.0 if figure["reference"] else IDEAL[figure["metric"]]
    distance = abs(figure["estimate"] - ideal)
    if abs(distance - margin) < _NEAREST * margin:
        return math.inf
    # A rate of 0 or 1 has no standard error, but has an interval.
    se = max(figure["se"], (figure["upper"] - figure["lower"]) / (2 * Z95))
    return sizing.growth_to_settle(distance, se, margin, verdicts)


def _derived(figure: Row, name: str, estimate: float | None, **columns: str) -> Row:
    copied = {column: figure[column] for column in _COPIED}
    return copied | {"metric": f"{figure['metric']}_{name}", "estimate": estimate, **columns}
