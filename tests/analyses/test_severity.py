import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import wardlight
from tests.experiments.wards import covers, one
from wardlight.stats.standardising import standardised_gap

BETWEEN = {"group": "b", "reference": "a"}


def patients(rows, milder, worse, seed=0):
    """Group b arrives `milder` by so many SD, and fares `worse` by so much in log odds."""
    random = np.random.default_rng(seed)
    in_b = random.random(rows) < 0.3
    severity = random.normal(size=rows) - milder * in_b
    usual, risk = expit(severity - 1.5), expit(severity - 1.5 + worse * in_b)
    columns = {
        "group": np.where(in_b, "b", "a"),
        "severity": severity.round(3),
        "score": usual.round(4),
        "died": random.random(rows) < risk,
        "days": (6 + 2 * severity + 1.0 * in_b + random.normal(size=rows)).round(1),
        "ventilated": random.random(rows) < expit(severity),
    }
    return pl.DataFrame(columns), (risk - usual)[in_b].mean()


def audited(table, **more):
    return wardlight.audit(
        table,
        outcome="died",
        score="score",
        by="group",
        severity="severity",
        patient="none",
        resamples=100,
        **more,
    )


@pytest.mark.parametrize(("milder", "word"), [(0.9, "reverses"), (0.5, "hides")])
def test_a_planted_simpsons_paradox_leads_the_findings(milder, word):
    table, true_gap = patients(20_000, milder, worse=0.5)
    table[0, "severity"] = None
    evaluation = audited(table, stay="days", treated="ventilated")
    assert evaluation.findings[0].headline.startswith(
        f"The crude figure {word} a gap: the outcome rate is higher"
    )
    adjusted = {"stratum": "standardised", **BETWEEN}
    assert covers(
        one(evaluation, "severity", "risk_difference", outcome=None, **adjusted), true_gap
    )
    stay = one(evaluation, "severity", "mean_difference", **adjusted)
    assert stay["estimate"] == pytest.approx(1.0, abs=3 * stay["se"])
    assert covers(
        one(evaluation, "severity", "risk_difference", outcome="treatment rate", **adjusted), 0
    )
    rates = table.group_by("group").agg(pl.col("died").mean()).sort("group")["died"]
    crude = one(evaluation, "severity", "risk_difference", outcome=None, stratum="crude", **BETWEEN)
    assert crude["estimate"] == pytest.approx(rates[1] - rates[0])
    within_bands = evaluation.results.filter(analysis="severity", metric="oe_ratio", group="b")
    assert within_bands["estimate"].min() > 1.1


def test_without_a_disparity_the_standardised_gap_covers_zero():
    covered = []
    for seed in range(300):
        table, _ = patients(1500, milder=0.8, worse=0, seed=seed)
        in_b = (table["group"] == "b").to_numpy() * 1.0
        gap = standardised_gap(
            table["died"].to_numpy() * 1.0,
            table["severity"].to_numpy(),
            in_b,
            1 - in_b,
            np.arange(1500),
        )
        if gap:
            lower, upper = gap.estimate().interval
            covered.append(lower <= 0 <= upper)
    assert len(covered) > 290
    assert 0.92 < np.mean(covered) < 0.98


def test_a_band_with_few_events_is_withheld_along_with_another():
    table, _ = patients(1500, milder=0, worse=0)
    gaps = audited(table).results.filter(analysis="severity", metric="risk_difference")
    hidden = gaps.filter(pl.col("estimate").is_null())["stratum"]
    assert len(hidden) >= 2
    assert hidden[0].startswith("under")
    assert "standardised" not in hidden
