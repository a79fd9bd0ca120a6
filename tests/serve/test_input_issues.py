import polars as pl
import pytest
from fhir.resources.R4B.riskassessment import RiskAssessment

import wardlight
from tests.serve.clients import eventually, serving

pytestmark = pytest.mark.xdist_group("serve")

ROW = {"age": 70.0, "lactate": 2.5, "unit": "Cardiac"}
UNUSUAL_ROW = {"age": None, "lactate": 25.0, "unit": "Burns"}
EXPECTED_ISSUES = {"imputed": ["age"], "out_of_range": ["lactate"], "unseen": ["unit"]}
EXPECTED_SENTENCES = [
    "Missing inputs that were imputed: age.",
    "Inputs outside the training range: lactate.",
    "Inputs with a category that training lacked: unit.",
]


def test_response_log_and_metrics_agree_with_predict(models, log):
    rows = [ROW, UNUSUAL_ROW, dict.fromkeys(ROW), ROW | {"age": -70.0}, ROW | {"lactate": 1e308}]
    with serving(models / "boosted", log) as running:
        response, retried = (
            running.predict(*rows, **{"Idempotency-Key": "k"}).json() for _ in range(2)
        )
        assert running.predict(ROW).json().keys() == {"scores", "ids", "version"}
        logged = running.logged.head(len(rows))
        metrics = running.http.get("/metrics").text
    assert response == retried
    assert [score is None for score in response["scores"]] == [False, False, True, True, True]
    assert {kind: response[kind][1] for kind in EXPECTED_ISSUES} == EXPECTED_ISSUES
    expected = wardlight.predict(models / "boosted", pl.DataFrame(rows))
    assert response["scores"] == pytest.approx(expected["score"].to_list())
    assert response["reasons"] == expected["reason"].to_list() == logged["reason"].to_list()
    for kind in EXPECTED_ISSUES:
        assert response[kind] == expected[kind].str.split(", ").to_list() == logged[kind].to_list()
    assert [line for line in metrics.splitlines() if "issues_total{" in line] == [
        'wardlight_input_issues_total{input="age",issue="imputed"} 1.0',
        'wardlight_input_issues_total{input="lactate",issue="out_of_range"} 2.0',
        'wardlight_input_issues_total{input="unit",issue="unseen"} 1.0',
        'wardlight_input_issues_total{input="age",issue="out_of_range"} 1.0',
    ]
    assert 'wardlight_predictions_total{result="unscored"} 3.0' in metrics


def test_card_assessment_and_alert_name_the_inputs(models, log, elsewhere, tmp_path):
    (alerts := tmp_path / "alerts.csv").write_text(f"clinician,address\n*,{elsewhere.url}/hook\n")
    with serving(models / "logistic", log, alerts=alerts, threshold=0) as running:
        running.predict(UNUSUAL_ROW | {"patient": "p1"})
        [card] = running.card("p1")
        assessment = running.http.get("/fhir/RiskAssessment/1").json()
        eventually(lambda: elsewhere.requests)
        alert = running.http.get(f"/alerts/{elsewhere.requests[0][1]['Idempotency-Key']}").json()
    assert all(sentence in card["detail"] for sentence in EXPECTED_SENTENCES)
    assert card["summary"].endswith("(check inputs)")
    notes = RiskAssessment.model_validate(assessment).note
    assert [note.text for note in notes] == EXPECTED_SENTENCES
    assert alert.items() >= EXPECTED_ISSUES.items()


def test_often_missing_input_is_named_without_marking_the_card(models, log):
    with serving(models / "logistic", log) as running:
        response = running.predict(ROW | {"patient": "p1", "lactate": None}).json()
        [card] = running.card("p1")
    assert response["imputed"] == [["lactate"]]
    assert "imputed: lactate." in card["detail"]
    assert card["summary"].endswith("risk")


def test_card_says_that_a_later_request_got_no_score(models, log):
    with serving(models / "logistic", log) as running:
        score = running.predict(ROW | {"patient": "p1"}).json()["scores"][0]
        running.predict(ROW | {"patient": "p1", "age": -70})
        [card] = running.card("p1")
    assert card["summary"] == f"event: {score:.1%} risk (earlier)"
    assert "A later request got no score: age is far outside" in card["detail"]


def test_inputs_built_from_records_are_checked(record_models, hospital, log, tmp_path):
    for file in hospital.glob("*.parquet"):
        table = pl.read_parquet(file)
        if file.stem == "person":
            table = table.with_columns(gender_concept_id=0, gender_source_value=None)
        table.write_parquet(tmp_path / file.name)
    expected = wardlight.predict(record_models / "history", tmp_path).drop_nulls("score").head(3)
    rows = expected.select("patient", "encounter").to_dicts()
    with serving(record_models / "history", log, records=tmp_path) as running:
        response = running.predict(*rows).json()
    assert response["imputed"] == expected["imputed"].str.split(", ").to_list()
    assert all("sex" in names for names in response["imputed"])
