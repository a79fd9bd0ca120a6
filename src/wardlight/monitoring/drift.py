"""What has moved in the scores, inputs and codes. It needs no outcome, so it warns first."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from wardlight.analyses.results import Row, row
from wardlight.cohort.history import FEWEST_PATIENTS_TO_NAME
from wardlight.monitoring.periods import PER_YEAR, WINDOWS, Periods
from wardlight.monitoring.settings import Period
from wardlight.monitoring.traits import Seen, Traits, traits
from wardlight.stats.estimate import Estimate, wilson
from wardlight.stats.shift import Shares, shift

FALSE_ALARMS = 0.01  # the chance of any in a year, over all features
FEWEST_PATIENTS = 100  # in a period

_MOST_SHOWN = 20  # of one feature's codes
_A_WORD = "a word, named in private/drift.csv"
_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Comparison:
    before: Seen
    after: Seen
    until: datetime  # up to which `after` is complete


def drift_tests(
    comparisons: Sequence[Comparison], unit: Period, tolerance: float, min_cell: int
) -> pl.DataFrame:
    """Every test, exactly. Features share the chance of a false alarm equally."""
    min_patients = max(FEWEST_PATIENTS_TO_NAME, min_cell)
    features = (tests for each in comparisons for tests in _features(each, unit, min_patients))
    found = [tests for tests in features if len(tests)]
    if not found:
        return pl.DataFrame()
    chances = PER_YEAR[unit] * len(WINDOWS) * len(found)
    tests = pl.concat(
        each.with_columns(p_adjusted=(pl.col("p_value") * each["trait"].n_unique() * chances))
        for each in found
    ).with_columns(pl.col("p_adjusted").clip(upper_bound=1))
    size, alarm = pl.col("cohens_h"), pl.col("alarm")
    # Where one trait gives way to another, the one that grew is the news.
    is_news = alarm & ((size > 0) | (pl.col("kind") == "codes"))
    strength = pl.when(alarm).then(size.abs()).otherwise(-pl.col("p_value")).round_sig_figs(9)
    return tests.with_columns(
        alarm=(pl.col("p_adjusted") <= FALSE_ALARMS) & (size.abs() > tolerance)
    ).sort(alarm, is_news, strength, size.sign(), descending=True, maintain_order=True)


def drift_rows(tests: pl.DataFrame, min_cell: int) -> Iterator[Row]:
    """Each feature's clearest trait, and more of its codes if they have moved."""
    if tests.is_empty():
        return
    # Of a trait's windows, the one with the most evidence: the largest change is partly chance.
    trait, p_value = ["kind", "feature", "trait"], pl.col("p_value").round_sig_figs(9)
    surest = tests.filter(p_value == p_value.min().over(*trait, "alarm"))
    strongest = surest.unique(trait, keep="first", maintain_order=True)
    place = pl.int_range(pl.len()).over("kind", "feature")
    is_more = (pl.col("kind") == "codes") & pl.col("alarm") & (place < _MOST_SHOWN)
    for test in strongest.filter((place == 0) | is_more).rows(named=True):
        columns = {
            "analysis": "drift",
            "feature": test["feature"],
            "group": _A_WORD if test["kind"] == "words" else test["trait"],
            "contrast": test["kind"],
            "stratum": test["window"],
        }
        yield _share("baseline_share", test, "baseline_", min_cell) | columns
        verdict = {"verdict": "beyond" if test["alarm"] else None}
        yield _share("share", test, "", min_cell) | columns | verdict


def _features(comparison: Comparison, unit: Period, min_patients: int) -> Iterator[pl.DataFrame]:
    before, after = comparison.before, comparison.after
    if not (len(before.patients) and len(after.patients)):
        return
    everyone = [np.ones(len(after.patients), bool)]
    periods = Periods.of(
        after.times,
        after.patients,
        everyone,
        unit=unit,
        until=comparison.until,
        fewest=FEWEST_PATIENTS,
    )
    if (last := len(periods.closed) - 1) < 0:
        return
    firsts = periods.windows(last).values()
    recent = np.flatnonzero((periods.codes >= min(firsts)) & (periods.codes <= last))
    recent = recent[np.argsort(periods.codes[recent], kind="stable")]
    starts = {periods.name(f, last): int(np.searchsorted(periods.codes[recent], f)) for f in firsts}
    after = after.take(recent)
    for each in traits(before, after):
        yield _tests(each, before, after, starts, min_patients)


def _tests(
    own: Traits, before: Seen, after: Seen, starts: dict[str, int], min_patients: int
) -> pl.DataFrame:
    """`starts` has the first of the later rows that each window holds."""
    split, tests = len(before.patients), []
    then = Shares.of(own.has[:split], before.weight, before.patients)
    for window, start in starts.items():
        now = Shares.of(own.has[split + start :], after.weight[start:], after.patients[start:])
        moved = shift(then, now)
        columns = {
            "kind": own.kind,
            "feature": own.feature,
            "trait": pl.Series(own.names, dtype=pl.String),
            "window": window,
            "baseline_rows": then.rows,
            "baseline_effective_rows": moved.effective[0],
            "baseline_share": then.share,
            "rows": now.rows,
            "effective_rows": moved.effective[1],
            "share": now.share,
            "cohens_h": moved.size,
            "p_value": moved.p_value,
        }
        is_common = np.maximum(then.holders, now.holders) >= min_patients
        tests.append(pl.DataFrame(columns).filter(is_common))
    return pl.concat(tests)


def _share(metric: str, test: Row, prefix: str, min_cell: int) -> Row:
    """So coarse that no count follows from it, alone or set against other tables."""
    value, rows, effective = (test[prefix + name] for name in ("share", "rows", "effective_rows"))
    if not min_cell:
        return row(
            metric, Estimate(value, limits=wilson(value, effective), method="Wilson"), n=rows
        )
    step = next((each for each in _STEPS if each * effective >= min_cell), 1.0)

    def coarse(share: float, rounding: Callable[[float], int]) -> float:
        return round(rounding(share / step) * step, 3)

    def limits(z: float) -> tuple[float, float]:
        lower, upper = wilson(value, effective)(z)
        return coarse(lower, math.floor), coarse(upper, math.ceil)

    estimate = Estimate(coarse(value, round), limits=limits, method="Wilson")
    note = f"rounded to {step:g}, and n to hundreds, so that no count follows"
    return row(metric, estimate, n=100 * math.ceil(rows / 100 - 0.5) or None) | {"note": note}
