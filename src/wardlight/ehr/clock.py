"""Inside this package a time is whole microseconds since 1970, which every engine adds alike."""

from datetime import date, timedelta
from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from wardlight.base.settings import duration

MINUTE = 60_000_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 400_000 * DAY
ALWAYS = -FOREVER // 2  # when a fact without a time, such as a genotype, was known
LAST_SECOND = DAY - 1_000_000


def span(text: str) -> int:
    return duration(text) // timedelta(microseconds=1)


def reach(within: str) -> int:
    return FOREVER if within == "all" else span(within)


def _is_a_look_back(within: str) -> str:
    if within not in ("visit", "all"):
        duration(within)
    return within


Within = Annotated[str, AfterValidator(_is_a_look_back)]  # visit, all or a duration


def midnight(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY


def as_date(moment: int) -> date:
    return date(1970, 1, 1) + timedelta(days=moment // DAY)


def latest(moment: pl.Expr) -> pl.Expr:
    """A time of midnight is only a date, and may stand for any moment of that day."""
    return pl.when(moment % DAY == 0).then(moment + LAST_SECOND).otherwise(moment)


def as_datetime(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.Datetime("us"))
