"""The evidence pack of real runs."""

import json
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

import wardlight
from tests import reports
from tests.audits import risks
from wardlight.report import Finding, Report, Severity
from wardlight.report.pack.about import About, AboutModel
from wardlight.report.pack.card import Card
from wardlight.report.pack.chai import NAMESPACE, as_xml
from wardlight.report.pack.checklist import PARTS, answers
from wardlight.report.pack.facts import Facts
from wardlight.report.pack.writing import pack_pages

pytestmark = pytest.mark.usefixtures("no_figures")

MARKUP = "<img src=x.png> [a](b) {{ 7*7 }} \x0b日本"
LONG = f"{MARKUP} {'Wide words. ' * 60}"
SENTENCE = "The estimate is for adult inpatients of these wards only. "
LOGISTIC = {"kind": "logistic", "splines": False, "penalty": 1}
PAGES = ("summary.html", "tripod-ai.html", "model-cards.html", "methods.html")
# The elements that CHAI's schema 0.2 requires, in its order, with three that it allows.
METRIC = (
    "MetricGoal Results Interpretation TestType TestingDataDescription "
    "ValidationProcessAndJustification"
)
CHAI = f"""AppliedModelCard BasicInfo ModelName ModelDeveloper DeveloperContact ReleaseInfo
ReleaseStage ReleaseDate ReleaseVersion GlobalAvailability RegulatoryApproval ModelSummary Summary
Keywords UsesAndDirections IntendedUseAndWorkflow PrimaryIntendedUsers HowToUse
TargetedPatientPopulation CautionedOutOfScopeSettings Warnings KnownRisksAndLimitations
KnownBiasesOrEthicalConsiderations ClinicalRiskLevel TrustIngredients AISystemFacts
OutcomesAndOutputs ModelType InputDataSource OutputAndInputDataTypes DevelopmentDataCharacterization
BiasMitigationApproaches OngoingMaintenance Security TransparencyInformation FundingSource
StakeholdersConsulted KeyMetrics UsefulnessUsabilityEfficacy {METRIC} FairnessEquity {METRIC}
SafetyReliability {METRIC} Resources EvaluationReferences PeerReviewedPublications
PatientConsentOrDisclosure Bibliography"""


def patients(n=1200):
    rng = np.random.default_rng(0)
    truth, risk = risks(rng, n)
    return pl.DataFrame(
        {
            "died": truth,
            "risk": risk,
            "half": risk / 2,
            "patchy": pl.Series(np.where(np.arange(n) < 700, risk, np.nan), nan_to_null=True),
            "lab": np.log(risk) + rng.normal(size=n),
            "sex": rng.choice(["F", "M"], n),
            "drug": rng.choice(["none", *(f"{'long drug ' * 5}{i}" for i in range(4))], n),
            "stay": np.take(
                ["short", "usual", "long"], np.digitize(risk + rng.random(n), [0.5, 0.9])
            ),
        }
    )


def run(models, task=(), audit=(), **more):
    task = {"outcome": "died", "inputs": ["lab", "sex"], **dict(task)}
    audit = {"resamples": 50, **dict(audit)}
    return wardlight.run(
        {"data": patients(), "task": task, "models": models, "audit": audit, **more}
    )


def column(name="risk", **more):
    return {"kind": "column", "column": name, **more}


def facts_of(evaluation):
    return Facts(evaluation.report.views, evaluation.findings, evaluation.manifest)


def methods(evaluation):
    return " ".join(facts_of(evaluation).methods)


def statuses(evaluation):
    parts = answers(facts_of(evaluation), "").values()
    return {answer.item.number: answer.status for part in parts for answer in part}


@pytest.fixture(scope="module")
def audited():
    return run({"right": column(), "low": column("half")}, audit={"by": "sex", "thresholds": 0.15})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    about = dict.fromkeys(About.model_fields, LONG)
    about["models"] = {MARKUP: dict.fromkeys(AboutModel.model_fields, LONG)}
    evaluation = run({MARKUP: LOGISTIC}, title=MARKUP, about=about, split={"kind": "random"})
    evaluation.save(folder := tmp_path_factory.mktemp("pack"))
    return evaluation, folder / "evidence"


@pytest.fixture(scope="module")
def page():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=quiet).new_page(
            offline=True
        )


@pytest.mark.parametrize("name", PAGES)
def test_a_page_keeps_text_as_text_and_fits_a_phone(saved, page, name):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((saved[1] / name).as_uri())
    assert page.text_content("h1") == MARKUP
    assert page.locator("script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_every_link_leads_somewhere(saved):
    pack, linked = saved[1], set()
    for file in (pack.parent / "report.html", *pack.glob("*.html")):
        for path, anchor in re.findall(r'<a href="([^"#]*)#?([^"]*)"', file.read_text("utf-8")):
            target = file.parent / path if path else file
            assert not anchor or f'id="{anchor}"' in target.read_text("utf-8")
            linked.add(target.resolve())
    assert 'href="evidence/summary.html"' in saved[0].report.html
    assert linked == {file.resolve() for file in (*pack.iterdir(), pack.parent / "report.html")}


def count_printed_pages(page):
    return len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True)))


def test_summary_omits_results_to_fit_one_page(page):
    treatment = {"column": "drug", "control": "none", "folds": 2}
    treatment |= {"propensity": LOGISTIC, "outcome": LOGISTIC}
    models = {f"model {i}": column("half" if i else "patchy") for i in range(16)}
    about = dict.fromkeys(("purpose", "action", "not_for"), SENTENCE * 3)
    full = run(models, audit={"by": "sex", "min_cell": 0}, treatment=treatment, about=about)
    findings = [
        Finding(severity, f"Finding {index}.", SENTENCE * 3)
        for severity, count in zip(Severity, (1, 1, 12, 12), strict=True)
        for index in range(count)
    ]
    for number, is_treated in ((1, False), (5, False), (1, True), (16, False)):
        kept = dict(list(full.report.context.models.items())[:number])
        context = replace(full.report.context, models=kept, synthetic=True)
        results = full.results.filter((pl.col("analysis") != "treatment") | is_treated)
        facts = Facts(Report(results, context).views[:1], findings, full.manifest)
        page.set_content(pack_pages(facts, "")["summary.html"])
        assert count_printed_pages(page) == 1
        assert "more in the report" in page.inner_text("main")
    assert "the leading 15 of 16 models" in page.inner_text("main")


def test_printed_summary_shows_all_safety_text(saved, page):
    evaluation, _ = saved
    warnings = [
        Finding(severity, f"{severity} {index}.", f"{SENTENCE * 8}Last sentence {index}.")
        for severity in (Severity.SERIOUS, Severity.CAUTION)
        for index in range(15)
    ]
    facts = Facts(evaluation.report.views, warnings, evaluation.manifest)
    page.set_viewport_size({"width": 695, "height": 1000})
    page.set_content(pack_pages(facts, "")["summary.html"])
    page.emulate_media(media="print")
    clipped = page.evaluate(
        """[...document.querySelectorAll("main *")].filter(
            e => getComputedStyle(e).overflowY !== "visible" && e.scrollHeight > e.clientHeight + 1
        ).length"""
    )
    text = page.inner_text("main")
    page.emulate_media(media="null")
    assert clipped == 0
    assert all(finding.statement in text for finding in warnings)


def test_the_card_has_chais_elements_and_no_markdown(saved):
    (file,) = saved[1].glob("*.xml")
    root = ElementTree.parse(file).getroot()
    tags = [element.tag.removeprefix(f"{{{NAMESPACE}}}") for element in root.iter()]
    assert [
        tag for tag in tags if tag not in ("MetricResult", "Label", "ValueJson")
    ] == CHAI.split()
    assert all(len(results) for results in root.findall(".//{*}Results"))
    assert root.findtext(".//{*}ModelName") == r"\<img src=x.png\> \[a\](b) {{ 7\*7 }} 日本"
    area = saved[0].results.filter(analysis="performance", metric="auroc").row(0, named=True)
    figure = json.loads(root.findtext(".//{*}ValueJson"))
    for name in ("estimate", "lower", "upper"):
        assert figure[name] == pytest.approx(area[name], abs=1e-4)


def test_a_card_warns_of_its_own_models_faults(audited):
    right, low = (as_xml(Card(facts_of(audited), name)) for name in ("right", "low"))
    assert "underestimates risk" in low
    assert "underestimates risk" not in right


def test_the_checklist_has_the_guidelines_52_rows_and_uses_its_keys(saved):
    items = [item for part in PARTS.values() for item in part]
    assert len({item.number for item in items}) == 52
    assert {int(item.number.rstrip("abcdefg")) for item in items} == set(range(1, 28))
    assert all(statuses(saved[0])[item.number] == "supplied" for item in items if item.key)


def test_an_audit_develops_nothing_and_invents_nothing(audited):
    status, text = statuses(audited), methods(audited)
    assert (status["12c"], status["17"]) == ("does not apply", "needs a person")
    assert f"1,200 rows, with {patients()['died'].sum()} events" in text
    for phrase in ("No model was trained", "DeLong", "cut at 0.15", "50 Poisson", "of “sex”"):
        assert phrase in text
    assert "development" not in text


def test_points_have_no_calibration_and_one_model_no_comparison():
    evaluation = run({"m": column("lab", points=True)})
    text, pages = methods(evaluation), pack_pages(facts_of(evaluation), "")
    for hint in ("--by", "--percent"):
        assert hint in evaluation.report.html
        assert hint not in pages["summary.html"]
    assert "came from a data frame." in text
    assert "The score in “lab”" in text
    assert not re.search("(?i)calibration|net benefit|compared", text)
    assert "No subgroup was audited" in text


def test_classes_are_each_judged_against_the_rest():
    task = {"outcome": "stay", "classes": ["short", "usual", "long"]}
    evaluation = run({"m": LOGISTIC}, task, split={"kind": "random", "test": 0.5})
    assert "“short”, “usual” and “long”, each judged against the rest" in methods(evaluation)
    assert "Mean AUROC" in pack_pages(facts_of(evaluation), "")["summary.html"]
    assert statuses(evaluation)["12c"] == "from the run"
    assert facts_of(evaluation).size.headline.endswith("3 of 3 classes.")


def test_labels_are_judged_as_sets():
    evaluation = wardlight.run(reports.study(reports.reports(300, noise=0.2)))
    assert "exact match, Hamming loss" in methods(evaluation)
    assert "Per-report F1" in pack_pages(facts_of(evaluation), "")["summary.html"]


def test_a_treatment_alone_has_no_card():
    treatment = {"column": "sex", "control": "F", "propensity": LOGISTIC, "outcome": LOGISTIC}
    evaluation = run({}, {"inputs": ["lab"]}, treatment=treatment | {"folds": 2})
    assert set(pack_pages(facts_of(evaluation), "")) == set(PAGES) - {"model-cards.html"}
    assert "inverse probability weighting" in methods(evaluation)
    assert "AUROC" not in methods(evaluation)
    assert "in the column “sex”: “M” against “F”" in methods(evaluation)
    assert "sex, against “F”" in pack_pages(facts_of(evaluation), "")["summary.html"]


def test_the_summary_says_when_models_scored_different_rows(audited):
    uneven = run({"whole": column(), "part": column("patchy")})
    same, other = (pack_pages(facts_of(each), "")["summary.html"] for each in (audited, uneven))
    assert "different rows" in other
    assert "<td>700</td>" in other
    assert "different rows" not in same
    assert f"“part” on 700 rows with {patients()['died'][:700].sum()} events" in methods(uneven)
    assert "For want of scores" not in methods(audited)


def test_a_small_count_is_on_no_page():
    table = patients().with_columns(died=pl.int_range(pl.len()) < 7)
    evaluation = wardlight.audit(table, outcome="died", score="risk", by="sex", resamples=50)
    pages = pack_pages(facts_of(evaluation), "")
    assert "a withheld number of events" in pages["summary.html"]
    assert not any(re.search(r"\b7 events|estimate_ci|1,193", text) for text in pages.values())


def test_about_names_only_the_studys_models():
    with pytest.raises(wardlight.InputError, match=r"no model is named 'vendr'.*vendor"):
        run({"vendor": column()}, about={"models": {"vendr": {"version": "2"}}})
