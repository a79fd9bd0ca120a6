"""Turns exact results into those that may leave `private/`."""

import polars as pl

from wardlight.analyses.groups import RARE
from wardlight.analyses.rare_groups import (
    IN_EVALUATION_SET,
    IN_FULL_COHORT,
    RARE_GROUPS,
    SEVERITY_BAND,
)
from wardlight.cohort.splits import HELD_OUT_SITE

WITHHELD = "withheld"
_ESTIMATES = ("estimate", "lower", "upper", "prediction_lower", "prediction_upper")
_FIGURES = (*_ESTIMATES, "se", "p_value", "p_adjusted", "n", "events")
_ANNOTATIONS = ("method", "margin", "verdict", "note", "withheld", "rounded")
_ROUNDED = {name: pl.col(name).round(3) for name in _ESTIMATES} | {
    name: pl.col(name).round_sig_figs(2) for name in ("se", "p_value", "p_adjusted")
}


def public(exact: pl.DataFrame, min_cell: int) -> pl.DataFrame:
    """Blank what the analyses marked, and any row that shows a small count all the same.

    A verdict stays, since it reveals no count. A curve loses its withheld points, which bins it.
    """
    hidden = pl.col("withheld") | has_small_count(min_cell)
    why = f"{WITHHELD}: it would show a count under {min_cell}, or let one be worked out"
    is_rounded = pl.col("rounded") & pl.col("estimate").is_not_null()
    remark = pl.when(is_rounded).then(pl.lit("rounded, so that no small count follows"))
    notes = pl.concat_str("note", remark, separator="; ", ignore_nulls=True).replace("", None)
    return (
        _remove_rare_names(exact)
        .with_columns(withheld=hidden)
        .filter(~pl.col("withheld") | pl.col("x").is_null())
        .with_columns(
            pl.when("rounded").then(rounded).otherwise(name).alias(name)
            for name, rounded in _ROUNDED.items()
        )
        .with_columns(
            pl.when(~pl.col("withheld")).then(pl.col(_FIGURES)),
            # That of a remark on the data says what was counted.
            pl.when(~pl.col("withheld") | (pl.col("analysis") == "quality")).then("method"),
            note=pl.when("withheld").then(pl.lit(why)).otherwise(notes),
        )
        .drop("withheld", "rounded")
    )


def has_small_count(min_cell: int) -> pl.Expr:
    """Whether `n`, `events` or `n - events` is from 1 to `min_cell - 1`.

    The `n` of excluded rows is exempt; the events among them are not.
    """
    row_count = pl.when(~pl.col("metric").str.starts_with("excluded")).then("n")
    counts = row_count, pl.col("events"), pl.col("n") - pl.col("events")
    is_small = pl.any_horizontal(count.is_between(1, min_cell - 1) for count in counts)
    return is_small.fill_null(False)


def _remove_rare_names(exact: pl.DataFrame) -> pl.DataFrame:
    """Merge the rows of each attribute's rare groups into suppressed rows named `RARE`."""
    analysis = pl.col("analysis")
    rare_groups = exact.filter(analysis == RARE_GROUPS)
    if rare_groups.is_empty():
        return exact

    def is_listed(column: str, scope: str) -> pl.Expr:
        keys = rare_groups.filter(metric=scope).select("attribute", "group").to_struct()
        return pl.struct("attribute", group=column).is_in(keys.implode())

    def is_rare(column: str) -> pl.Expr:
        uses_full_cohort = analysis.str.contains("^(treatment|recommendation|frontier)")
        return is_listed(column, IN_FULL_COHORT) | (
            is_listed(column, IN_EVALUATION_SET) & ~uses_full_cohort
        )

    rare_bands = rare_groups.filter(metric=SEVERITY_BAND)["group"].implode()
    rare_sites = rare_groups.filter(pl.col("attribute").is_in(["site", HELD_OUT_SITE]))["group"]
    conditions = {
        "group": is_rare("group"),
        "reference": is_rare("reference"),
        "stratum": pl.when(analysis == "severity")
        .then(pl.col("stratum").is_in(rare_bands))
        .otherwise(analysis.is_in(["pool", "sites"]) & is_rare("stratum")),
        "split": pl.col("split").is_in(rare_sites.implode())
        & (pl.col("split") != pl.col("split").first()),
    }
    is_renamed = pl.col("is_renamed")
    renamed = exact.filter(analysis != RARE_GROUPS).with_columns(
        *(
            pl.when(condition).then(pl.lit(RARE)).otherwise(column).alias(column)
            for column, condition in conditions.items()
        ),
        is_renamed=pl.any_horizontal(conditions.values()).fill_null(False),
    )
    key = pl.struct(pl.exclude(*_FIGURES, *_ANNOTATIONS))
    is_self_comparison = (pl.col("group") == pl.col("reference")).fill_null(False)
    verdict = pl.col("verdict")
    merged_verdict = (
        pl.when((verdict == "beyond").any().over(key))
        .then(pl.lit("beyond"))
        .when(verdict.is_not_null())
        .then(pl.lit("inconclusive"))
    )
    return (
        renamed.with_columns(
            withheld=pl.col("withheld") | is_renamed,
            verdict=pl.when(is_renamed).then(merged_verdict).otherwise(verdict),
        )
        .filter(~is_renamed | (key.is_first_distinct() & ~is_self_comparison))
        .drop("is_renamed")
    )
