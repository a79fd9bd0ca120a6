"""Leaves rows out, part after part, and keeps the count for the attrition table."""

from collections import Counter

import polars as pl

from wardlight.cohort import Exclusion


class Sieve:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, bool]] = Counter()

    def drop(
        self,
        rows: pl.DataFrame,
        where: pl.Expr | pl.Series,
        reason: str,
        *,
        by_design: bool = False,
    ) -> pl.DataFrame:
        kept = rows.filter(~where.fill_null(False))
        self._counts[reason, by_design] += len(rows) - len(kept)
        return kept

    @property
    def exclusions(self) -> tuple[Exclusion, ...]:
        steps = self._counts.items()
        return tuple(
            Exclusion(reason, rows, by_design) for (reason, by_design), rows in steps if rows
        )
