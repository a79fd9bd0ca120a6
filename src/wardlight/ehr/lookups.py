"""One number from a patient's past: a count of some codes, or a summary of their values."""

from collections.abc import Mapping

import polars as pl

from wardlight.ehr.clock import FOREVER, reach, span
from wardlight.ehr.codes import Codes
from wardlight.ehr.engines import Engine
from wardlight.ehr.features import Lookup
from wardlight.ehr.queries import sql

_COUNTS = ("count", "any")


class Lookups:
    """Answers many lookups with one query."""

    def __init__(self, engine: Engine, codes: Codes, lookups: Mapping[str, Lookup]) -> None:
        self._engine, self._lookups = engine, lookups
        selections = [
            (codes.matching if lookup.take in _COUNTS else codes.match_values)(lookup.codes)
            .to_frame("code")
            .with_columns(lookup=place, **_window(lookup))
            for place, lookup in enumerate(lookups.values())
        ]
        self._is_idle = not any(map(len, selections))
        if not self._is_idle:
            engine.put("selections", pl.concat(selections))

    def answer(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A column for each lookup, for `rows`, which are the engine's table `wanted`."""
        found, columns = {} if self._is_idle else self._found(), []
        for place, (name, lookup) in enumerate(self._lookups.items()):
            is_count = lookup.take in _COUNTS
            column = pl.repeat(0 if is_count else None, pl.len(), dtype=pl.Float64)
            if (hits := found.get((place,))) is not None:
                values = hits["count"] > 0 if lookup.take == "any" else hits[lookup.take]
                column = pl.col("row_id").replace_strict(
                    hits["row_id"], values.cast(pl.Float64), default=column
                )
            columns.append(column.alias(name))
        return rows.select(columns)

    def _found(self) -> dict[tuple[object, ...], pl.DataFrame]:
        return self._engine.frame(sql("lookups")).partition_by("lookup", as_dict=True)


def _window(lookup: Lookup) -> dict[str, pl.Expr]:
    whole_visit = lookup.within == "visit"
    return {
        "whole_visit": pl.lit(whole_visit),
        "from_visit": pl.lit(whole_visit or lookup.before_visit is not None),
        "since": pl.lit(1 if whole_visit else reach(lookup.within), pl.Int64),
        "until": pl.lit(span(lookup.before_visit) if lookup.before_visit else -FOREVER, pl.Int64),
    }
