"""Runs every analysis, then corrects for how many tests they made."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl
from threadpoolctl import threadpool_limits

from wardlight.analyses.alerts import alerts
from wardlight.analyses.answers import answers
from wardlight.analyses.characteristics import characteristics, importance
from wardlight.analyses.classes import classes
from wardlight.analyses.clinicians import clinicians
from wardlight.analyses.comparison import comparison
from wardlight.analyses.curves import curves
from wardlight.analyses.explorer import explorer
from wardlight.analyses.families import adjust_tests
from wardlight.analyses.flow import flow, quality
from wardlight.analyses.follow_up import analyze_follow_up, gate_calibration_verdicts
from wardlight.analyses.groups import audited_groupings, validate_named_groups
from wardlight.analyses.judged import Judged
from wardlight.analyses.label_sets import label_sets
from wardlight.analyses.leakage import leakage, shared_texts
from wardlight.analyses.performance import performance
from wardlight.analyses.pretraining import pretraining
from wardlight.analyses.published import as_published
from wardlight.analyses.results import SHOWS_EVENTS, Row, table
from wardlight.analyses.settings import AuditSettings
from wardlight.analyses.severity import severity
from wardlight.analyses.subgroups import subgroups
from wardlight.analyses.thresholds import given_thresholds
from wardlight.analyses.variants import variants
from wardlight.analyses.verdicts import WORKING
from wardlight.cohort import Cohort, ModelInfo, Predictions
from wardlight.cohort.splits import HELD_OUT_SITE

ANALYSES: tuple[Callable[[Judged], Iterator[Row]], ...] = (
    flow,
    quality,
    leakage,
    shared_texts,
    performance,
    analyze_follow_up,
    alerts,
    classes,
    label_sets,
    comparison,
    subgroups,
    severity,
    answers,
    variants,
    clinicians,
    pretraining,
    characteristics,
    importance,
    as_published,
    explorer,
    curves,
)


def check(cohort: Cohort, models: Iterable[str], settings: AuditSettings) -> None:
    """Raise now, before any training, what `analyse` would raise about its settings."""
    audited_groupings(cohort, settings)
    validate_named_groups(cohort, settings)
    given_thresholds(settings, dict.fromkeys(models, ModelInfo("any", "points")))


def analyse(
    cohort: Cohort,
    predictions: Predictions,
    settings: AuditSettings,
    seed: int,
    more: Iterable[Row] = (),
) -> pl.DataFrame:
    """Exact results. Those marked `withheld` must not leave `private/` as they are.

    `more` are the rows of experiments, which are corrected along with the rest.
    """
    judged = Judged(cohort, predictions, settings, seed)
    # A threaded BLAS adds in an order that depends on the number of threads.
    with threadpool_limits(1, user_api="blas"):
        results = pl.concat(
            table(rows, **WORKING)
            for rows in (*(each(judged) for each in ANALYSES), _shielded(judged, more))
        )
        adjusted = gate_calibration_verdicts(adjust_tests(results), judged)
    adjusted = adjusted.with_columns(
        pl.col("split").fill_null(judged.split), rounded=select_rounded_rows(judged)
    )
    return pl.concat([adjusted, _select_site_rows(judged, adjusted)]).sort(
        pl.col("analysis") == "curve", maintain_order=True
    )


def _select_site_rows(judged: Judged, results: pl.DataFrame) -> pl.DataFrame:
    """Return each held-out site's subgroup rows as `performance` rows, with the site in `split`."""
    attribute = HELD_OUT_SITE if HELD_OUT_SITE in judged.cohort.attributes else "site"
    return results.filter(
        pl.col("group").is_in(judged.sites),
        pl.col("reference").is_null(),
        analysis="subgroup",
        attribute=attribute,
    ).with_columns(
        analysis=pl.lit("performance"),
        split="group",
        attribute=pl.lit(None, pl.String),
        group=pl.lit(None, pl.String),
    )


def select_rounded_rows(judged: Judged) -> pl.Expr:
    """Each figure over all thresholds is an equation in the counts at each value of a score."""
    solvable = [scoring.model for scoring in judged.scorings if scoring.is_solvable]
    is_solvable = pl.any_horizontal(pl.col("model", "versus").is_in(solvable)).fill_null(False)
    return is_solvable & pl.col("metric").str.contains("auroc|auprc|brier|oe_ratio|calib|^ici$")


def _shielded(judged: Judged, rows: Iterable[Row]) -> Iterator[Row]:
    """An experiment must not show the events that the rest of the report withholds."""
    for row in rows:
        if row.pop(SHOWS_EVENTS, False):
            own = [each for each in judged.groupings if each.attribute == row.get("attribute")]
            named = (row.get("group"), row.get("reference"))
            groups = [group for each in own for group in each.groups if group.name in named]
            row["withheld"] |= any(map(judged.shield.hides_outcomes, [None, *groups]))
        yield row
