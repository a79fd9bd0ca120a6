"""Where did every row go? Rows read = rows judged + rows learnt from + rows excluded."""

from collections.abc import Iterator

import polars as pl

from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row
from wardlight.cohort import Cohort
from wardlight.cohort.predictions import VALIDATION
from wardlight.stats.saturation import is_saturated

FORCED = "forced by the data"
UNMATCHED_EVENTS = "Events whose key matches no score"


def flow(judged: Judged) -> Iterator[Row]:
    whole, cohort = judged.whole, judged.cohort
    learnt_from, few = int((~judged.is_held_out).sum()), range(1, judged.settings.min_cell)
    # A withheld part would follow from the rows read and the other parts.
    yield from _left_out(whole, judged.shield.hides_size(None) or learnt_from in few)
    if learnt_from:
        yield _count("development", learnt_from)
    if strays := int(judged.is_held_out.sum()) - len(cohort):
        why = "a model gave no score (so few rows are left out for all models, to protect them)"
        yield _count("excluded", strays, stratum=why, method=FORCED)
    yield _count("judged", len(cohort), withheld=judged.shield.hides_size(None))
    yield _count("patients", judged.patient_count)
    for label in judged.labels:
        events = int(judged.truth(label).sum())
        yield _count("events", events, label=label, withheld=judged.hides_label(label))

    unscored = (
        judged.predictions.variant(None)
        .filter(pl.col("reason").is_not_null(), pl.col("split") != VALIDATION)
        .join(cohort.rows.lazy(), on="row", how="semi")
        .group_by("model", "reason")
        .agg(pl.col("row").n_unique())
        .sort("model", "reason")
        .collect()
    )
    for model, reason, rows in unscored.iter_rows():
        yield _count("excluded", rows, model=model, stratum=reason)
    for scoring in judged.scorings:
        certain = int(is_saturated(scoring.sample.score).sum())
        if certain and scoring.scale == "risk" and not scoring.withholds(None):
            where = {"model": scoring.model, "label": scoring.label}
            yield _count("excluded_from_calibration_fits", certain, **where)


def nothing_judged(empty: Cohort) -> Iterator[Row]:
    """The flow of a cohort whose every row is excluded."""
    yield from _left_out(empty)
    yield from (_count(metric, 0) for metric in ("judged", "patients", "events"))


def _left_out(whole: Cohort, hides_total: bool = False) -> Iterator[Row]:
    read = len(whole) + sum(exclusion.rows for exclusion in whole.exclusions)
    yield _count("read", read, withheld=hides_total)
    for exclusion in whole.exclusions:
        method = "by design" if exclusion.by_design else FORCED
        yield _count("excluded", exclusion.rows, stratum=exclusion.reason, method=method)


def quality(judged: Judged) -> Iterator[Row]:
    """What was found on reading a health record."""
    for remark in judged.whole.remarks:
        is_few = remark.rows is not None and remark.rows < judged.settings.min_cell
        yield {
            "analysis": "quality",
            "metric": "records",
            "stratum": remark.table,
            "method": remark.finding,
            "estimate": remark.rows,
            "n": remark.rows,
            "note": "an exact count" if remark.rows else "not a count",
            "withheld": is_few,
        }


def _count(metric: str, count: int, **columns: object) -> Row:
    return {
        "analysis": "flow",
        "metric": metric,
        "estimate": float(count),
        "n": count,
        "note": "an exact count",
        **columns,
    }
