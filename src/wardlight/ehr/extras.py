"""Tables that a study brings beside the records, such as a vendor's scores or audit-log counts."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from wardlight.base.errors import InputError
from wardlight.ehr.clock import ALWAYS, DAY
from wardlight.ehr.features import Lookup
from wardlight.ehr.int96 import mark_int96_as_utc
from wardlight.ehr.quality import Tally
from wardlight.ehr.settings import Extract, ExtraTable
from wardlight.ehr.staging import identifiers, local_times
from wardlight.tables import ReadOptions, Table, read_table
from wardlight.tables.names import names_a_key

_EVENTS = pl.Schema(
    {
        "pid": pl.Int32(),
        "code": pl.String(),
        "moment": pl.Int64(),
        "known": pl.Int64(),
        "visit": pl.String(),
        "value": pl.Float64(),
    }
)


@dataclass(frozen=True, eq=False)
class Extra:
    """Each row is an event whose value is its position, so the one cut decides what is seen."""

    name: str
    table: Table
    columns: tuple[str, ...]
    events: pl.DataFrame
    lookup: Lookup

    @classmethod
    def read(
        cls, name: str, settings: ExtraTable, patients: pl.DataFrame, extract: Extract, tally: Tally
    ) -> Self:
        table = read_table(settings.path, settings)
        is_timed = settings.is_timed
        keys = {"timeline": identifiers(table, settings.patient)}
        if is_timed:
            table = mark_int96_as_utc(table, [table.resolve(settings.time)], settings.path, extract)
            keys["moment"] = local_times(table, settings.time, extract.time_zone).dt.epoch("us")
            if settings.exact_times:  # a moment before, so that midnight is not taken for a date
                keys["moment"] -= keys["moment"] % DAY == 0
        if settings.visit:
            keys["visit"] = identifiers(table, settings.visit)
        roles = [table.resolve(series.name) for series in keys.values()]
        named = settings.columns or [
            column for column in table.columns if column not in roles and not names_a_key(column)
        ]
        events = pl.DataFrame(keys).with_columns(value=pl.int_range(pl.len()))
        if not is_timed:
            events = events.with_columns(moment=ALWAYS)
        _refuse_contradictions(table, events.select(*keys), list(named))
        dated = events.drop_nulls("moment")
        events = dated.join(patients.select("pid", pl.col("timeline").cast(pl.String)), "timeline")
        tally.count(
            [(name, "undated", len(table) - len(dated)), (name, "orphan", len(dated) - len(events))]
        )
        if events.is_empty():
            raise InputError(
                f"{table.name}: no value of {settings.patient!r} is a patient of the records. "
                "Write identifiers alike in both."
            )
        code = f"EXTRA//{name}"
        events = pl.concat([_EVENTS.to_frame(), events], how="diagonal_relaxed")
        events = events.with_columns(code=pl.lit(code)).select(_EVENTS.names()).cast(_EVENTS)
        lookup = Lookup(codes=(code,), take="last", within=settings.within if is_timed else "all")
        return cls(name, table, tuple(named), events, lookup)


def read_extras(extract: Extract, patients: pl.DataFrame, tally: Tally) -> list[Extra]:
    """Each is read with the records' own options, where it has none."""
    usual = extract.model_dump(include=set(ReadOptions.model_fields) - {"sheet"})
    extras = []
    for name, own in extract.extra.items():
        settings = own.model_copy(update={k: v for k, v in usual.items() if not getattr(own, k)})
        extras.append(Extra.read(name, settings, patients, extract, tally))
    return extras


def events_of(extras: list[Extra]) -> pl.DataFrame:
    return pl.concat([_EVENTS.to_frame(), *(extra.events for extra in extras)])


def _refuse_contradictions(table: Table, keys: pl.DataFrame, columns: list[str]) -> None:
    """Otherwise the order of the file would decide which is the latest."""
    if not keys.is_duplicated().any():
        return
    cells = keys.with_columns(table.text(name).alias(str(i)) for i, name in enumerate(columns))
    if cells.drop_nulls(keys.columns[:2]).unique().select(keys.columns).is_duplicated().any():
        raise InputError(
            f"{table.name} has different rows for one patient at one time. Keep one of them, "
            "give times of day, or name the column that tells their visits apart in `visit`."
        )
