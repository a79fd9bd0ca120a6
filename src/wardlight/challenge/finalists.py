"""How the finalists fared from phase to phase, and what they leant on, as rows of results."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wardlight.analyses.results import Row, row, tested
from wardlight.challenge.evidence import Answers, Evidence
from wardlight.challenge.features import TOP, features
from wardlight.challenge.leaderboard import SETS
from wardlight.challenge.ranking import standings
from wardlight.challenge.store import (
    LEADERBOARD,
    RESPLIT,
    SCORED,
    VALIDATION,
    Store,
    Transaction,
)
from wardlight.stats.contrasts import auroc_lead, difference
from wardlight.stats.estimate import Estimate

_RULES = {
    "share": "shared unless DeLong's test, with Holm's correction, tells the entries apart",
    "auprc": "by average precision where the Bayes factor for AUROC is under 19",
}
_FINALISTS_RUNS = """
SELECT * FROM jobs WHERE NOT is_withdrawn AND entry IN (SELECT entry FROM runs WHERE data = ?)
ORDER BY entry, id
"""


class Finalists:
    def __init__(self, store: Store, state: Transaction) -> None:
        runs = state.rows(_FINALISTS_RUNS, VALIDATION)
        self._ties = state.rules.ties
        self._failed = [run for run in runs if run["result"] != SCORED]
        self.entries: dict[str, int] = {run["team_name"]: run["entry"] for run in runs}
        self.hashes: dict[str, str] = {run["team_name"]: run["sha256"] for run in runs}
        self.evidence = {
            data: {
                run["team_name"]: Evidence.read(store.run(run["entry"], data))
                for run in runs
                if (run["data"], run["result"]) == (data, SCORED)
            }
            for data in SETS
        }
        self._ranks: dict[str, dict[str, int]] = {
            data: dict(standings(self.evidence[data], self._ties)["team", "rank"].rows())
            for data in SETS
        }
        self.answers = {data: Answers.read(store.data(state, data)) for data in SETS}
        self.leaders, self.teams = list(self._ranks[LEADERBOARD]), list(self._ranks[VALIDATION])
        self.features = features(store, state, {team: self.entries[team] for team in self.teams})

    def rows(self, min_cell: int) -> Iterator[Row]:
        for result in (*self._phases(min_cell), *self._top_features()):
            yield {"analysis": "challenge", **result}
        for run in self._failed:
            where = {"analysis": "challenge", "group": run["team_name"], "stratum": run["data"]}
            yield row("failure", Estimate(note=run["result"]), **where)

    def _phases(self, min_cell: int) -> Iterator[Row]:
        """Without counts, since the sets overlap and a difference between them may be small."""
        answers = self.answers
        hidden = {data: each.has_few(min_cell) for data, each in answers.items()}
        is_paired = np.array_equal(answers[VALIDATION].rows, answers[RESPLIT].rows)
        for team in self.teams:
            own = {data: each[team] for data, each in self.evidence.items() if team in each}
            ranks = {data: self._ranks[data][team] for data in own}
            for data, evidence in own.items():
                where = {"model": team, "stratum": data}
                rank = Estimate(ranks[data], method=_RULES[self._ties], note="a rank; no interval")
                yield row("rank", rank, **where)
                yield row("auroc", evidence.area, withheld=hidden[data], **where)

            where = {"model": team, "stratum": VALIDATION}
            rise = ranks[LEADERBOARD] - ranks[VALIDATION]
            yield row("rank_change", Estimate(rise, note="places gained; no interval"), **where)
            sealed = own[VALIDATION]
            change = difference(sealed.area, own[LEADERBOARD].area)
            withheld = hidden[LEADERBOARD] or hidden[VALIDATION]
            yield tested("auroc_change", change, withheld=withheld, **where)
            if is_paired and (again := own.get(RESPLIT)):
                change = auroc_lead(again.area, sealed.area, again.influence, sealed.influence)
                where["stratum"] = RESPLIT
                yield tested("auroc_change", change, withheld=hidden[RESPLIT], **where)

    def _top_features(self) -> Iterator[Row]:
        top = self.features.filter(pl.col("place") <= TOP)
        for team, place, feature in top["team", "place", "public"].rows():
            note = (
                "by the entry's own weights" if feature else "its name is in private/features.csv"
            )
            yield row(
                "feature_rank", Estimate(place, note=note), model=team, feature=feature, x=place
            )
