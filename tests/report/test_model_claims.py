"""What the report and the evidence pack claim about each model."""

import html
import re

import numpy as np
import polars as pl
import pytest

import wardlight
from tests.audits import assembled, risks
from wardlight.analyses import AuditSettings, analyse
from wardlight.report import Context, Report
from wardlight.report.explorer import Explorer
from wardlight.report.pack.card import Card
from wardlight.report.pack.chai import as_xml
from wardlight.report.pack.facts import Facts
from wardlight.report.pack.summary import Summary

pytestmark = pytest.mark.usefixtures("no_figures")

RNG = np.random.default_rng(0)
TRUTH, RISK = risks(RNG, 4000)
SEX = RNG.choice(["F", "M"], 4000)


def audit_scores(scores, **options):
    table = pl.DataFrame({"event": TRUTH, "sex": SEX, **scores}, nan_to_null=True)
    return wardlight.audit(
        table, outcome="event", score=list(scores), patient="none", resamples=50, **options
    )


def make_facts(evaluation):
    return Facts(evaluation.report.views, evaluation.findings, evaluation.manifest)


def test_model_card_warnings_equal_those_of_an_audit_of_that_model_alone():
    scores = {
        name: np.where(SEX == "F", RISK * factor, RISK)
        for name, factor in {"first": 0.2, "second": 0.4, "third": 0.5}.items()
    }

    def get_card(evaluation):
        return as_xml(Card(make_facts(evaluation), "third"))

    def get_warnings(card):
        return re.search("<KnownRisksAndLimitations>(.*)</", card)[1]

    card = get_card(audit_scores(scores, by="sex", threshold=0.15))
    alone = get_card(audit_scores({"third": scores["third"]}, by="sex", threshold=0.15))
    assert "sensitivity is" in get_warnings(card)
    assert get_warnings(card) == get_warnings(alone)
    assert not re.search("“first”|“second”", card)


@pytest.mark.parametrize("row_count", [3, 16, 60])
def test_model_scored_on_few_easy_rows_is_not_ranked_first(row_count):
    events = np.flatnonzero(TRUTH)[np.argsort(-RISK[TRUTH])[: row_count // 2]]
    non_events = np.flatnonzero(~TRUTH)[np.argsort(RISK[~TRUTH])[: row_count - row_count // 2]]
    sparse = np.where(np.isin(np.arange(4000), [*events, *non_events]), RISK, np.nan)
    evaluation = audit_scores({"sparse": sparse, "full": RISK}, min_cell=0)
    assert [line.model for line in Summary(make_facts(evaluation)).lines] == ["full", "sparse"]
    result = next(finding for finding in evaluation.findings if finding.severity == "result")
    assert "“full” has an AUROC" in result.text


def test_best_model_claim_is_unchanged_by_more_inferior_models():
    rival = np.clip(RISK + np.random.default_rng(1).normal(0, 0.018, 4000), 0, 1)
    copies = {f"rival{index}": rival for index in range(5)}
    alone = audit_scores({"true": RISK, "rival0": rival})
    p_value = alone.results.filter(analysis="comparison", metric="auroc")["p_value"].item()
    assert 0.05 / 15 < p_value < 0.05
    for evaluation in (alone, audit_scores({"true": RISK, **copies})):
        assert any(
            "“true” ranks patients better than “rival0”" in f.text for f in evaluation.findings
        )


def test_explorer_shows_shares_for_weights_that_no_column_names():
    cohort, predictions = assembled(TRUTH, {"m": RISK}, weight=1 + 3 * RISK)
    settings = AuditSettings(resamples=50, thresholds=(0.2,))
    context = Context("", "", cohort.outcome, "", predictions.models, settings, 0)
    view = Report.build(analyse(cohort, predictions, settings, 0), context).views[0]
    (flagged, _, _), (missed, _, _), _ = Explorer(view).steps("m")[0.2]
    assert flagged == f"{np.average(RISK >= 0.2, weights=1 + 3 * RISK):.1%}"
    assert missed.endswith("%")


@pytest.mark.parametrize(
    ("model", "row_count", "answer"),
    [
        ({"kind": "logistic", "penalty": 1}, 600, "no"),
        ({"kind": "boosted"}, 600, "no"),
        ({"kind": "logistic", "penalty": 1, "inputs": ["marker"]}, 4000, "inconclusive"),
    ],
)
def test_development_sample_size_counts_parameters_and_never_says_yes(model, row_count, answer):
    ward = np.char.add("W", (np.arange(4000) % 25).astype(str))
    table = pl.DataFrame({"event": TRUTH, "marker": np.log(RISK), "ward": ward})[:row_count]
    evaluation = wardlight.run(
        {
            "data": table,
            "task": {"outcome": "event", "patient": "none"},
            "split": {"kind": "cv", "folds": 2},
            "models": {"m": model},
            "audit": {"resamples": 50},
        }
    )
    table_html = evaluation.report.html.partition("Rows needed to train")[2].partition("</table>")[
        0
    ]
    parameter_count, *_, reached = map(html.unescape, re.findall("<td>(.*?)</td>", table_html))
    assert reached == answer
    if model["kind"] == "logistic":
        coefficients = evaluation.models["m"].trained.fitted.additive.coefficients
        assert int(parameter_count) == len(coefficients[0])
