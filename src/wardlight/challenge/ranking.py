"""Ranks that claim no more than the patients can show."""

import math
from collections.abc import Mapping
from itertools import combinations, pairwise

import polars as pl

from wardlight.analyses.results import holm
from wardlight.challenge.evidence import Evidence
from wardlight.stats.contrasts import auroc_lead, resamples_won, win_ratio

TIE_UNDER = 19  # the DREAM Challenge's least Bayes factor for a win
FIGURES = ("auroc", "lower", "upper", "auprc", "auprc_lower", "auprc_upper")
STANDINGS = pl.Schema(
    {
        "rank": pl.Int64(),
        "team": pl.String(),
        **dict.fromkeys(FIGURES, pl.Float64()),
        **dict.fromkeys(("bayes_factor", "delong_p"), pl.Float64()),  # against the next row
    }
)


def standings(entries: Mapping[str, Evidence], ties: str) -> pl.DataFrame:
    """Going down by AUROC, a new rank starts at an entry that one of the rank above beats."""
    order = sorted(entries, key=lambda team: (-entries[team].auroc, team))
    if ties == "auprc":
        wins = {pair for pair in combinations(order, 2) if _odds(entries, *pair) >= TIE_UNDER}
    else:
        wins = _clear_wins(entries, order)
    tiers: list[list[str]] = []
    for team in order:
        if not tiers or any((above, team) in wins for above in tiers[-1]):
            tiers.append([])
        tiers[-1].append(team)

    ranks: dict[str, int] = {}
    for tier in tiers:
        merit = {team: entries[team].auprc if ties == "auprc" else 0 for team in tier}
        ranks |= {
            team: len(ranks) + 1 + sum(other > merit[team] for other in merit.values())
            for team in sorted(tier, key=lambda team: -merit[team])
        }
    against_next = {
        pair[0]: (_odds(entries, *pair), _p_value(entries, *pair)) for pair in pairwise(ranks)
    }
    rows = [
        (
            *(rank, team, *(getattr(entries[team], figure) for figure in FIGURES)),
            *against_next.get(team, (None, None)),
        )
        for team, rank in ranks.items()
    ]
    return pl.DataFrame(rows, STANDINGS, orient="row").fill_nan(None)


def _clear_wins(entries: Mapping[str, Evidence], order: list[str]) -> set[tuple[str, str]]:
    """By DeLong's test at 5%, with Holm's correction over every pair."""
    tests = pl.DataFrame(
        [(*pair, _p_value(entries, *pair)) for pair in combinations(order, 2)],
        {"first": pl.String, "second": pl.String, "p": pl.Float64},
        orient="row",
    )
    tests = tests.fill_nan(None).with_columns(family=0)
    return set(tests.filter(holm("p", ["family"]) <= 0.05).select("first", "second").rows())


def _p_value(entries: Mapping[str, Evidence], first: str, second: str) -> float:
    a, b = entries[first], entries[second]
    lead = auroc_lead(a.area, b.area, a.influence, b.influence)
    return lead.p_value() if lead.testable else math.nan


def _odds(entries: Mapping[str, Evidence], first: str, second: str) -> float:
    won, total = resamples_won(entries[first].area, entries[second].area)
    return win_ratio(won, total) if total else math.nan
