import re

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import assembled, risks
from wardlight.analyses import AuditSettings, analyse
from wardlight.report import Context, Report

RNG = np.random.default_rng(0)
TRUTH, RISK = risks(RNG, 20_000)
NOISE = RNG.random(20_000)
GROUP = np.repeat(["large", "small"], [14_000, 6000])


def findings(scores, by=None, inputs=None, truth=TRUTH, **settings):
    cohort, predictions = assembled(truth, scores, by, inputs)
    settings = AuditSettings(resamples=64, **settings)
    context = Context("", "", cohort.outcome, "", predictions.models, settings, 0)
    report = Report.build(analyse(cohort, predictions, settings, 0), context)
    return [f"{finding.severity}: {finding.text}" for finding in report.findings]


def test_a_correct_model_has_no_serious_finding():
    said = findings({"m": RISK}, {"g": GROUP})
    assert said[0].startswith("result: “m” has an AUROC of 0.7")
    assert any("No threshold was given" in text for text in said)


@pytest.mark.parametrize("wronged", ["large", "small"])
def test_the_miscalibrated_group_is_blamed_even_if_it_is_the_reference(wronged):
    said = findings({"m": np.where(wronged == GROUP, RISK / 2, RISK)}, {"g": GROUP})
    assert said[0].startswith(f"serious: “m” is miscalibrated for g “{wronged}”: it underestimates")


def test_the_threshold_is_put_in_plain_words():
    flagged, found = np.mean(RISK >= 0.2), np.mean(RISK[TRUTH] >= 0.2)
    words = f"flags {flagged:.1%} of the rows, with a sensitivity of {found:.1%}"
    assert words in findings({"m": RISK}, thresholds=[0.2])[1]


def test_what_holds_for_every_class_is_said_once():
    table = pl.DataFrame({"x": NOISE[:600], "y": np.tile([*"aaabbc"], 100)})
    study = {
        "data": table,
        "task": {"outcome": "y", "classes": ["a", "b", "c"], "patient": "none"},
        "split": {"kind": "random", "test": 0.5},
        "models": {"m": {"kind": "logistic"}},
        "audit": {"resamples": 50},
    }
    found = wardlight.run(study).findings
    said = [each.headline for each in found if "subgroup" in each.headline]
    assert said == ["Every class: No subgroup was audited."]
    (chance,) = (each for each in found if "better than chance" in each.headline)
    assert chance.detail.startswith("The same holds for every class.")
    (rule,) = (each for each in found if "No threshold" in each.headline)
    assert rule.text.count("Set the threshold") == 1
    assert re.findall(r"For “(.)”: It is a round", rule.detail) == ["a", "b", "c"]


def test_a_stand_in_is_not_called_the_outcome_rate():
    said = " ".join(findings({"m": RISK[:500]}, truth=np.arange(500) < 3, min_cell=0))
    assert "near the outcome rate in the judged rows: 0.006." in said
    table = pl.DataFrame({"y": np.arange(500) < 3, "m": RISK[:500]})
    results = wardlight.audit(table, outcome="y", score="m", resamples=50).results
    threshold, rule = results.filter(analysis="threshold")["estimate", "method"].row()
    assert (threshold, rule.startswith("a stand-in for the outcome rate")) == (11 / 500, True)


def test_weights_can_take_the_threshold_below_any_counted_rate():
    truth = np.arange(500) < 100
    table = pl.DataFrame({"y": truth, "m": RISK[:500] / 50, "w": np.where(truth, 1, 249.75)})
    results = wardlight.audit(table, outcome="y", score="m", weight="w", resamples=50).results
    assert results.filter(analysis="threshold")["estimate"].item() == 0.001


def test_leakage_leads():
    said = findings({"m": RISK / 2}, inputs={"bill": TRUTH + NOISE / 2})
    assert said[0].startswith("serious: “bill” nearly gives the outcome away")


@pytest.mark.parametrize(
    ("score", "threshold", "sentence"),
    [
        (1 - RISK, 0.5, "ranks patients the wrong way round"),
        (np.full(20_000, 0.2), 0.1, "not shown to rank patients better than chance"),
        (RISK / 2, 0.9, "flags nobody"),
        (RISK**0.2, 0.6, "does worse than flagging nobody"),
        (RISK / 20, 0.03, "does worse than flagging everybody"),
        (np.where(NOISE < 0.3, np.nan, RISK), 0.2, "has no score for 30% of the rows"),
        (np.where(NOISE < 0.3, 0, RISK), 0.2, "overall: it underestimates risk"),
        (np.where(NOISE < 0.3, 1, 0.7 * RISK), 0.2, "overall: it overestimates risk"),
        (np.where(NOISE < 0.3, 0, RISK), 0.2, "exactly 0 or 1 to 30% of its rows"),
        (RISK, np.sort(RISK)[-7], "are withheld"),
    ],
)
def test_a_fault_is_named(score, threshold, sentence):
    assert any(sentence in text for text in findings({"m": score}, thresholds=[threshold]))


def test_one_model_is_called_better_only_when_the_test_says_so():
    twin = np.clip(RISK + (NOISE - 0.5) / 1000, 0, 1)
    assert "cannot be told apart" in findings({"a": RISK, "b": twin})[0]
    said = findings({"noisy": (RISK + NOISE) / 2, "true": RISK})
    assert any("“true” ranks patients better than “noisy”" in text for text in said)


def test_no_events_is_said_plainly():
    said = findings({"m": RISK}, truth=np.zeros(20_000, bool))
    assert "not judged: “m” could not be judged here. No events." in said


@pytest.mark.parametrize("reference", ["large", "small"])
@pytest.mark.parametrize(
    ("wronged", "named"), [("large", "large"), ("small", "small + (rare values)")]
)
def test_a_withheld_group_does_not_shift_the_blame(wronged, named, reference):
    by = {"g": np.append(GROUP[:-3], ["x"] * 3)}
    said = findings(
        {"m": np.where(wronged == GROUP, RISK / 2, RISK)}, by, reference={"g": reference}
    )
    assert said[0].startswith(f"serious: “m” is miscalibrated for g “{named}”: it underestimates")
    assert "also" not in said[0]


def test_a_group_without_its_expected_events_is_named():
    group = np.where(np.arange(20_000) < 400, "spared", "rest")
    said = findings({"m": RISK}, {"g": group}, truth=TRUTH & (group == "rest"))
    assert "“spared”: it overestimates risk" in said[0]


def test_an_unscored_group_is_named():
    group = np.where(np.arange(20_000) < 400, "skipped", "rest")
    said = findings({"m": np.where(group == "rest", RISK, np.nan)}, {"g": group})
    assert "It leaves out most of g “skipped”." in said[0]


def test_scoring_only_easy_rows_wins_nothing():
    easy = np.where((RISK < 0.07) | (RISK > 0.55), (RISK + NOISE / 2) / 1.5, np.nan)
    said = findings({"easy": easy, "true": RISK})
    assert any("“true” ranks patients better than “easy”" in text for text in said)
