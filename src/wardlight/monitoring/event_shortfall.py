"""Detects a key mismatch that the keys' format does not show.

Events of patients who were not scored come in addition to the scored patients' events. Events under
wrong keys replace them, so they are as many as the scored patients lack.
"""

import numpy as np
import polars as pl
from scipy.special import bdtr, bdtrc, pdtr

from wardlight.base.arrays import Floats
from wardlight.base.errors import InputError
from wardlight.monitoring.event_keys import KEY_MISMATCH_REMEDY, SIGNIFICANCE_LEVEL

_MAX_OE_RATIO = 0.9
_BIN_COUNT = 24
_SHORTFALL_SIGNIFICANCE_LEVEL = 0.01


def raise_if_shortfall_is_unmatched(
    events: pl.DataFrame, rows: pl.DataFrame, risks: pl.DataFrame, name: str
) -> None:
    """Raise `InputError` if the unmatched events account for a shortfall of matched ones.

    `events` has the `event` time and `is_matched` of each distinct event in the scored period.
    `risks` has a column for each model that scores risks, and a row for each of `rows`.
    """
    unmatched_times = events.filter(~pl.col("is_matched"))["event"].sort()
    order = rows["time"].arg_sort()
    order = order.filter(rows["why"].is_null().gather(order))
    rows = rows.select("time", "truth", "key", "event")[order]
    if unmatched_times.is_empty() or not rows["truth"].any():
        return
    matched_share = 1 - len(unmatched_times) / len(events)
    if risks.width and all(
        _explains_overprediction(matched_share, rows, risk) for risk in risks[order]
    ):
        shortfall = "the scored patients lack, given their risks"
    elif period := _find_shortfall_period(unmatched_times, rows):
        shortfall = f"the patients scored from {period} lack, given the outcome rate at other times"
    else:
        return
    raise InputError(
        f"{name}: {len(unmatched_times):,} of {len(events):,} events match no score, and they "
        f"account for the events that {shortfall}. So their keys may be wrong. "
        f"{KEY_MISMATCH_REMEDY}"
    )


def _explains_overprediction(matched_share: float, rows: pl.DataFrame, risk: pl.Series) -> bool:
    """Whether O/E is low from the start, and is about `matched_share`. `rows` are in time order."""
    positives = rows.filter("truth", risk.is_not_null())
    if positives.is_empty() or not risk.sum() or not matched_share:
        return False
    oe_ratio = len(positives) / float(risk.sum())
    early_count = len(rows) // 3
    early_events = (rows["truth"] & risk.is_not_null()).head(early_count).sum()
    event_count = positives.n_unique(["key", "event"])
    return bool(
        oe_ratio < _MAX_OE_RATIO
        and pdtr(event_count, event_count / oe_ratio) < SIGNIFICANCE_LEVEL
        and early_events < np.sqrt(matched_share) * float(risk.head(early_count).sum())
        and abs(np.log(oe_ratio / matched_share)) < -np.log(oe_ratio) / 2
    )


def _find_shortfall_period(unmatched_times: pl.Series, rows: pl.DataFrame) -> str | None:
    """Return a period with fewer events per score than other times, and more unmatched ones."""
    times = rows["time"]
    edges = times.gather(np.linspace(0, len(rows) - 1, _BIN_COUNT + 1).astype(int))
    starts, ends = np.triu_indices(len(edges), 1)

    def count_by_period(sorted_times: pl.Series) -> tuple[Floats, int]:
        positions = sorted_times.search_sorted(edges).to_numpy().astype(np.float64)
        return positions[ends] - positions[starts], int(positions[-1] - positions[0])

    positives = rows.filter("truth").unique(["key", "event"], keep="first", maintain_order=True)
    typical_wait = positives.select((pl.col("event") - pl.col("time")).median()).item()
    scores, score_total = count_by_period(times)
    matched, matched_total = count_by_period(positives["time"])
    unmatched, unmatched_total = count_by_period(unmatched_times - typical_wait)
    shares = scores / max(score_total, 1)
    is_suspect = (
        (bdtrc(unmatched - 1, unmatched_total, shares) < SIGNIFICANCE_LEVEL / len(shares))
        & (bdtr(matched, matched_total, shares) < _SHORTFALL_SIGNIFICANCE_LEVEL)
        & (2 * (unmatched - shares * unmatched_total) > shares * matched_total - matched)
    )
    if not is_suspect.any():
        return None
    index = np.argmax((unmatched - shares * unmatched_total) * is_suspect)
    return f"{edges[int(starts[index])]:%Y-%m-%d} to {edges[int(ends[index])]:%Y-%m-%d}"
