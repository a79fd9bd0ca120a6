"""Test families for Holm's correction.

A family holds the tests of one question, so adding an attribute, threshold, label or analysis
changes no other adjusted p-value or verdict.
"""

import polars as pl

from wardlight.analyses.results import RESULTS, holm

_ALPHA = 0.05
_NOT_SIGNIFICANT = "beyond the margin alone, but not after correcting for the many comparisons"


def make_verdict_family(results: pl.DataFrame) -> pl.Expr:
    """Return the family of each row: one model's results overall, or for one attribute.

    A pool of suppressed groups is a separate family, since other attributes decide if it exists.
    """
    group = pl.struct("attribute", "group")
    pools = results.filter(analysis="pool").select(group).to_series().implode()
    return pl.struct(
        pl.col("analysis").str.strip_suffix("_pairs"),
        "model",
        "attribute",
        "label",
        "outcome",
        "threshold",
        is_pool=group.is_in(pools) | pl.struct("attribute", group="reference").is_in(pools),
    )


def adjust_tests(results: pl.DataFrame) -> pl.DataFrame:
    """Fill `p_adjusted`, and withdraw each `beyond` verdict that fails Holm's correction.

    `within` needs no correction: a model passes only if every row does.
    """
    adjusted = results.with_columns(
        verdict_family=make_verdict_family(results),
        test_family=_make_test_family(results),
        p_adjusted=pl.when(pl.col("analysis") != "as_published").then("p_value"),
    )
    is_withdrawn = (pl.col("verdict") == "beyond") & (holm("p_beyond", ["verdict_family"]) > _ALPHA)
    adjusted = adjusted.with_columns(p_adjusted=holm("p_adjusted", ["test_family"]))
    return withdraw_verdicts(adjusted, is_withdrawn, _NOT_SIGNIFICANT).select(RESULTS.names())


def withdraw_verdicts(results: pl.DataFrame, is_withdrawn: pl.Expr, reason: str) -> pl.DataFrame:
    """Make the verdicts of the rows `is_withdrawn` inconclusive, and prefix their `note`."""
    note = pl.concat_str(pl.lit(reason), "note", separator="; ", ignore_nulls=True)
    return results.with_columns(
        verdict=pl.when(is_withdrawn).then(pl.lit("inconclusive")).otherwise("verdict"),
        note=pl.when(is_withdrawn).then(note).otherwise("note"),
    )


def _make_test_family(results: pl.DataFrame) -> pl.Expr:
    """Subgroup differences span metrics, and model comparisons span all pairs of models."""
    analysis = pl.col("analysis")
    return make_verdict_family(results).struct.with_fields(
        model=pl.when(analysis != "comparison").then("model"),
        metric=pl.when(~analysis.str.starts_with("subgroup")).then("metric"),
        is_by_group=pl.col("group").is_not_null(),
    )
