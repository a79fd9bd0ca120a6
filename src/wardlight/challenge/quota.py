"""How often a team may run on the real data, which bounds what it can learn of them."""

import math
from dataclasses import dataclass
from typing import Self

from wardlight.challenge.phases import Phase
from wardlight.challenge.store import LEADERBOARD, OVER_QUOTA, SCORED, WITHDRAWN, Transaction

_SPENT = """
SELECT count(*) FILTER (WHERE result = ?), count(*) FROM jobs
WHERE team = ? AND phase = ? AND round = ? AND data = ? AND result NOT IN (?, ?) AND published <= ?
"""


@dataclass(frozen=True)
class Allowance:
    """What a team has left in one round."""

    entries: int
    failures: int

    @classmethod
    def of(
        cls, state: Transaction, team: int | None, phase: Phase, known_by: float = math.inf
    ) -> Self:
        which = team, phase.name, phase.round, LEADERBOARD, OVER_QUOTA, WITHDRAWN, known_by
        ((scored, finished),) = state.rows(_SPENT, SCORED, *which)
        rules = state.rules
        return cls(max(rules.quota - scored, 0), max(rules.failures - (finished - scored), 0))

    @property
    def is_spent(self) -> bool:
        return not (self.entries and self.failures)
