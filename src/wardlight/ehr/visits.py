"""Visits, made consistent, and the events that they amount to."""

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.clock import DAY, FOREVER, LAST_SECOND, latest
from wardlight.ehr.patients import POSTHUMOUS_GRACE
from wardlight.ehr.stays import TRANSFER, joined, within_stays

_IS_OWNER = pl.col("visit") == pl.col("stay")


def tidy(visits: pl.DataFrame, patients: pl.DataFrame, *, exact: bool, now: int) -> pl.DataFrame:
    """Adds `opened`, when a visit's start was known, and `fault`. An open visit has no end.

    `died` is null in a `settled` visit if it is unknown whether the patient left alive.
    """

    def known(column: str) -> pl.Expr:
        return pl.col(column) if exact else latest(pl.col(column))

    if visits.select("pid", "visit").is_duplicated().any():
        visits = visits.unique()
        _refuse_repeats(visits)
    visits = visits.join(patients.select("pid", "died_on", "has_undated_death", "earliest"), "pid")
    began, ended = pl.col("began"), pl.col("ended")
    is_brief = pl.col("kind").is_in(["outpatient", "other"])
    # An end that only repeats the start says that none was recorded.
    same_day = began + 1 if exact else began // DAY * DAY + LAST_SECOND
    visits = visits.with_columns(
        stay=pl.coalesce("stay", "visit"),
        opened=known("began"),
        left=pl.when(ended <= now).then(ended),
        ended=pl.when(ended == began)
        .then(same_day)
        .when(ended <= now)
        .then(known("ended"))
        .when(is_brief)
        .then(began // DAY * DAY + LAST_SECOND),
        placed=known("placed"),
    ).with_columns(
        settled=pl.when(pl.col("settled") <= now).then(pl.max_horizontal(known("settled"), ended)),
        fault=pl.when(began.is_null() | pl.col("visit").is_null())
        .then(pl.lit("undated"))
        .when(began > now)
        .then(pl.lit("future"))
        .when(began < pl.col("earliest"))
        .then(pl.lit("early"))
        .when(ended < began)
        .then(pl.lit("backwards")),
    )
    visits = within_stays(joined(visits))
    # A date of death falls to the last stay that it could belong to.
    could = (
        pl.col("died_on").is_between(began // DAY * DAY, ended) & pl.col("settled").is_not_null()
    )
    is_last = began == pl.when(could).then(began).max().over("pid")
    # So may a death with no date, and a later stay disproves a discharge as dead.
    last_stay = pl.when(~is_brief, pl.col("fault").is_null()).then(began).max().over("pid")
    visits = visits.with_columns(last_stay=last_stay)
    is_disproved = pl.col("died") & (pl.col("last_stay") > ended + POSTHUMOUS_GRACE)
    may_have_died = (
        pl.col("has_undated_death")
        & pl.col("died").is_null()
        & (pl.col("last_stay") <= ended)
        & ~(pl.col("died") & ~is_disproved).any().over("pid")
    )
    is_known = pl.col("settled").is_not_null() & ~(is_disproved | may_have_died).fill_null(False)
    died = pl.when(is_known).then(pl.coalesce("died", could & is_last, False))
    return visits.with_columns(died=died).drop(
        "died_on", "has_undated_death", "last_stay", "earliest", "left", "is_unit"
    )


def deaths(patients: pl.DataFrame, visits: pl.DataFrame) -> pl.DataFrame:
    """The patients, of whom those who died in a stay are dead whatever another table says."""
    fatal = visits.filter("died", pl.col("fault").is_null())
    fatal = fatal.group_by("pid").agg(
        in_stay=pl.col("settled").min(), admitted=pl.col("began").min()
    )
    unknown = visits.filter(pl.col("settled").is_not_null(), pl.col("died").is_null())["pid"]
    is_premature = (pl.col("died_on") // DAY < pl.col("admitted") // DAY).fill_null(False)
    recorded = pl.when(~is_premature).then("died_on")
    return (
        patients.join(fatal, "pid", "left", maintain_order="left")
        .with_columns(
            died_on=pl.min_horizontal(recorded, _as_dated("in_stay")),
            dead_from=pl.min_horizontal(latest(recorded), pl.col("in_stay") + 1),
            latest_death=pl.when(pl.col("in_stay").is_null()).then("latest_death"),
        )
        .with_columns(
            has_undated_death=pl.col("died_on").is_null()
            & (pl.col("has_undated_death") | pl.col("pid").is_in(unknown.implode()))
        )
    )


def as_events(visits: pl.DataFrame, patients: pl.DataFrame) -> pl.DataFrame:
    """Each becomes known just after its moment, so a prediction made then does not see it."""
    visits = visits.filter(pl.col("fault").is_null(), pl.col("kind") != TRANSFER)
    is_inpatient = pl.col("kind") == "inpatient"
    urgency = pl.col("urgent").replace_strict({True: "//urgent", False: "//planned"}, default="")
    opened = pl.max_horizontal("opened", pl.when(is_inpatient).then("placed"))
    starts = visits.select(
        "pid",
        code="VISIT//" + pl.col("kind") + pl.when(is_inpatient).then(urgency).otherwise(pl.lit("")),
        moment="began",
        latest="opened",
        known=opened + 1,
        visit="stay",
        opens="visit",
    )
    ends = visits.filter(_IS_OWNER, pl.col("died").is_not_null()).select(
        "pid",
        code=pl.when("died").then(pl.lit("STAY//died")).otherwise(pl.lit("STAY//survived")),
        moment=_as_dated("settled"),
        latest="settled",
        known=pl.col("settled") + 1,
        visit="visit",
        opens=pl.lit(None, pl.String),
    )
    dead = patients.drop_nulls("died_on").select(
        "pid",
        code=pl.lit("DEATH"),
        moment="died_on",
        latest="dead_from",
        known=pl.col("dead_from") + 1,
        visit=pl.lit(None, pl.String),
        opens=pl.lit(None, pl.String),
    )
    return pl.concat([starts, ends, dead]).with_columns(value=pl.lit(None, pl.Float64))


def as_of(visits: pl.DataFrame, cuts: pl.DataFrame) -> pl.DataFrame:
    """The visits of each `pid`, without what was recorded after its time `t`."""

    def since(moment: str, *columns: str) -> list[pl.Expr]:
        unless_given = -FOREVER if moment == "placed" else FOREVER
        is_past = pl.col(moment).fill_null(unless_given) <= pl.col("t")
        return [pl.when(is_past).then(name).alias(name) for name in columns]

    return (
        visits.join(cuts, "pid")
        .with_columns(
            *since("ended", "ended", "discharged_to"),
            *since("settled", "settled", "died"),
            *since("placed", "department"),
            *since("began", "site", "insurance", "race", "admission_type", "arrival", "urgent"),
        )
        .drop("t")
    )


def _refuse_repeats(visits: pl.DataFrame) -> None:
    named = visits.drop_nulls("visit")
    if (repeated := named.select("pid", "visit").is_duplicated()).any():
        raise InputError(
            f"Visit {named['visit'].filter(repeated).min()!r} is described twice, in different "
            "ways. Give each visit one row and an identifier of its own."
        )


def _as_dated(column: str) -> pl.Expr:
    """Undoes `latest`: a bare date is within a horizon that reaches any part of its day."""
    moment = pl.col(column)
    return pl.when(moment % DAY == LAST_SECOND).then(moment - LAST_SECOND).otherwise(moment)
