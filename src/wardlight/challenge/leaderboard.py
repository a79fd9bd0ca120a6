"""Each team's best entry on a set of data, ranked."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from wardlight.base.errors import InputError, suggestion
from wardlight.challenge.evidence import Evidence
from wardlight.challenge.queue import is_over
from wardlight.challenge.ranking import FIGURES, standings
from wardlight.challenge.store import LEADERBOARD, RESPLIT, SCORED, VALIDATION, Store, Transaction

SETS = (LEADERBOARD, VALIDATION, RESPLIT)
TESTS = ("bayes_factor", "delong_p")

_BEST = """
SELECT team_name, entry FROM (
    SELECT *, row_number() OVER (PARTITION BY team ORDER BY auroc DESC, entry) AS place
    FROM jobs WHERE data = ? AND result = ? AND NOT is_withdrawn AND published <= ?
) WHERE place = 1 ORDER BY entry
"""


@dataclass(frozen=True)
class Board:
    """All that a leaderboard depends on. It is quick to find, unlike the table."""

    data: str
    entries: tuple[tuple[str, int], ...]
    ties: str
    digits: int

    @classmethod
    def of(cls, state: Transaction, known_by: float, asked: str | None = None) -> Self:
        data = deciding_set(state, known_by, asked)
        best = tuple((team, entry) for team, entry in state.rows(_BEST, data, SCORED, known_by))
        return cls(data, best, state.rules.ties, state.rules.digits)

    def table(self, store: Store) -> pl.DataFrame:
        evidence = {team: Evidence.read(store.run(n, self.data)) for team, n in self.entries}
        return standings(evidence, self.ties).with_columns(
            pl.col(FIGURES).round(self.digits),
            pl.col(TESTS).round_sig_figs(3),
            entry=pl.col("team").replace_strict(dict(self.entries), return_dtype=pl.Int64),
            set=pl.lit(self.data),
        )


def deciding_set(state: Transaction, known_by: float, asked: str | None) -> str:
    """The sealed data have no leaderboard until all is over, and then they decide."""
    if asked not in (None, *SETS):
        raise InputError(f"There is no set {asked!r}. {suggestion(str(asked), SETS)}")
    if is_over(state, known_by):
        return asked or VALIDATION
    if asked in (VALIDATION, RESPLIT):
        raise InputError(
            "The test set is sealed until the challenge is closed and its queue is empty. Run "
            "`wardlight challenge phase DIR closed`, then `wardlight challenge work DIR --once`."
        )
    return LEADERBOARD
