"""Which visits are parts of one stay in hospital."""

import polars as pl

from wardlight.ehr.clock import DAY, FOREVER

TRANSFER = "transfer"  # the kind of a visit that was joined to an earlier one
STALE = 90 * DAY  # a stay that has been open this long has more likely lost its end


def joined(visits: pl.DataFrame) -> pl.DataFrame:
    """Stays that overlap are one stay, and so are a unit's visit and those on either side of it.

    Otherwise a move between wards would be a discharge and a readmission.
    """
    began, left, is_unit = pl.col("began"), pl.col("left"), pl.col("is_unit").fill_null(False)
    stays = visits.filter(pl.col("kind") == "inpatient", pl.col("fault").is_null())
    stays = stays.sort("pid", "began", is_unit, -pl.col("ended"), "department", "visit")
    reached = left.cum_max().forward_fill().shift().over("pid")
    adjoins = (is_unit | is_unit.shift().over("pid")) & (began // DAY <= reached // DAY)
    goes_on = ((began < reached) | adjoins).fill_null(False)
    stays = stays.with_columns(run=(~goes_on).cum_sum()).filter(pl.len().over("run") > 1)
    if stays.is_empty():
        return visits

    def at_the_end(column: str) -> pl.Expr:
        by_end = pl.col(column).sort_by(pl.col("ended").fill_null(FOREVER), "began")
        return by_end.last().over("run").alias(column)

    is_first = pl.col("run").is_first_distinct()
    stays = stays.with_columns(
        *map(at_the_end, ("ended", "settled", "discharged_to")),
        died=pl.col("died").any(ignore_nulls=False).over("run"),
        stay=pl.col("visit").first().over("run"),
    ).with_columns(
        kind=pl.when(is_first).then("kind").otherwise(pl.lit(TRANSFER)),
        settled=pl.when(is_first).then("settled"),
    )
    others = visits.join(stays, ["pid", "visit"], "anti")
    others = others.join(stays.select("pid", holder="stay", stay="visit"), ["pid", "stay"], "left")
    return pl.concat([_held(others), stays.drop("run")])


def within_stays(visits: pl.DataFrame) -> pl.DataFrame:
    """An ICU visit that names no stay belongs to the one in progress when it began."""
    is_own = pl.col("visit") == pl.col("stay")
    is_loose = (pl.col("kind") == "icu") & is_own & pl.col("settled").is_null()
    stays = visits.filter(pl.col("kind") == "inpatient").select(
        "pid", holder="visit", since="began", until=pl.col("ended").fill_null(FOREVER)
    )
    holders = (
        visits.filter(is_loose)
        .join(stays, "pid")
        .filter(pl.col("opened").is_between("since", "until"))
        .group_by("pid", "visit")
        .agg(pl.col("holder").sort_by("since", "until").last())
    )
    return _held(visits.join(holders, ["pid", "visit"], "left"))


def merge_icu_transfers(visits: pl.DataFrame) -> pl.DataFrame:
    """Join the consecutive or overlapping ICU visits of a stay: a bed move is no new admission."""
    spells = visits.filter(pl.col("kind") == "icu", pl.col("fault").is_null())
    spells = spells.sort("pid", "stay", "began", "ended", "department", "visit")
    previous_end = pl.col("ended").cum_max().forward_fill().shift().over("pid", "stay")
    is_transfer = (pl.col("began") <= previous_end).fill_null(False)
    spells = spells.with_columns(is_transfer=is_transfer).with_columns(
        run=(~pl.col("is_transfer")).cum_sum()
    )
    if not spells["is_transfer"].any():
        return visits
    last_end = pl.when(~pl.col("ended").has_nulls()).then(pl.col("ended").max()).over("run")
    spells = spells.with_columns(
        kind=pl.when("is_transfer").then(pl.lit(TRANSFER)).otherwise("kind"),
        ended=pl.when("is_transfer").then("ended").otherwise(last_end),
    )
    others = visits.join(spells, ["pid", "visit"], "anti")
    return pl.concat([others, spells.drop("is_transfer", "run")])


def _held(visits: pl.DataFrame) -> pl.DataFrame:
    return visits.with_columns(stay=pl.coalesce("holder", "stay")).drop("holder")
