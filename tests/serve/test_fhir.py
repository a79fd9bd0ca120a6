import gzip
import json
from contextlib import suppress
from datetime import datetime

import polars as pl
import pytest
from fhir.resources.R4B import get_fhir_model_class
from fhirpy import SyncFHIRClient

import wardlight
from tests.serve.clients import ILL, TOKEN, WELL, document, related, serving, updated
from wardlight.serve.faults import RefusedError
from wardlight.serve.fhir import read_note
from wardlight.serve.markup import read_attachment

pytestmark = pytest.mark.xdist_group("serve")


def valid(answer):
    resource = answer.json()
    get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    assert answer.headers["content-type"] == "application/fhir+json"
    return resource


def read_html(html):
    return read_attachment(html.encode(), "text/html")


def risk(answer):
    return valid(answer)["prediction"][0]["probabilityDecimal"] / 100


def test_a_signed_note_is_answered_with_its_risk(reader, score_of):
    answer = reader.fhir(document("d1", ILL))
    assert (answer.status_code, risk(answer)) == (201, score_of(ILL))
    resource = answer.json()
    assert resource["subject"] == {"reference": "Patient/p1"}
    assert resource["encounter"] == {"reference": "Encounter/e1"}
    assert resource["basis"] == [{"reference": "DocumentReference/d1"}]
    assert reader.http.get(answer.headers["location"]).json() == resource
    assert reader.logged.select("source", "patient", "clinician", "time").rows() == [
        ("fhir", "p1", "dr1", datetime(2026, 3, 1, 10))
    ]
    assert valid(reader.http.get("/fhir/metadata"))["fhirVersion"] == "4.0.1"


def test_ids_may_be_longer_than_the_standard_allows(reader):
    assert reader.fhir(document("d" * 88, ILL, "p" * 88, "e" * 88)).status_code == 201
    assert reader.logged.select("patient", "encounter").rows() == [("p" * 88, "e" * 88)]


def test_a_fhir_client_can_create_and_update(reader, score_of):
    client = SyncFHIRClient(f"{reader.service.url}/fhir", authorization=f"Bearer {TOKEN}")
    for name, text in ((None, ILL), ("d2", WELL)):
        note = client.resource("DocumentReference", **document(name, text))
        note.save()
        assert note["prediction"][0]["probabilityDecimal"] / 100 == score_of(text)


def test_formats_and_character_sets_give_the_same_text(reader):
    text = "In shock & drowsy.\nFièvre, 39°."
    html = "<html><head><style>p {}</style></head><p>In <b>sh</b>ock &amp;\n drowsy.<p>Fièvre, 39°."
    forms = {
        "text/html": html,
        "text/plain; charset=ISO-8859-1": text.encode("latin-1"),
        "Text/Plain": text.replace("\n", "\r\n").encode("utf-8-sig"),
        "text/plain": text.encode("utf-16"),
        "text/plain;": text.encode("cp1252"),
    }
    for number, (kind, data) in enumerate(forms.items()):
        assert reader.fhir(document(f"d{number}", data, kind=kind)).status_code == 201
    assert reader.logged["text"].to_list() == [text] * len(forms)


def test_rtf_gets_the_score_of_its_text_whatever_its_label(reader, score_of):
    rtf = rf"{{\rtf1\ansi{{\fonttbl{{\f0 Walking well;}}}}\f0 {ILL}\par}}"
    for index, kind in enumerate(["text/plain", "text/html", "application/rtf"]):
        assert risk(reader.fhir(document(f"d{index}", rtf, kind=kind))) == score_of(ILL)
    report = {"resourceType": "DiagnosticReport", "status": "final", "conclusion": rtf}
    report |= {"code": {"text": "Discharge summary"}, "subject": {"reference": "Patient/p1"}}
    assert risk(reader.fhir(report)) == score_of(ILL)
    assert reader.predict({"note": rtf}).json()["scores"] == [score_of(ILL)]
    assert score_of(rtf).expected == score_of(ILL)
    assert reader.logged["text"].to_list() == [ILL] * 5


def test_invalid_elements_that_are_not_read_do_not_refuse_a_note(reader, score_of):
    note = document("d1", ILL, vendorField=1, author="unknown", language=[])
    note["context"]["period"] = {"start": "2026-02-27T08:00:00"}
    note["type"]["coding"][0]["isUserSelected"] = True
    note["subject"]["display"] = ""
    note["relatesTo"] = [{"code": "signs", "target": "unknown"}]
    note["content"][0]["attachment"] |= {"creation": "02/27/2026", "size": "large"}
    note["content"].append({"attachment": {"contentType": "application/pdf", "data": "?"}})
    assert risk(reader.fhir(note)) == score_of(ILL)
    report = {
        "resourceType": "DiagnosticReport",
        "status": "final",
        "code": note["type"],
        "subject": note["subject"],
        "issued": "2026-03-01T10:00:00Z",
        "effectiveDateTime": "2026-03-01 09:00",
        "conclusion": WELL,
    }
    response = reader.bundle("transaction", {"resource": report, "fullUrl": 7, "request": None})
    assert response.json()["entry"][0]["response"]["status"] == "201"
    refused = reader.fhir(report | {"issued": None})
    assert (refused.status_code, "DiagnosticReport.effectiveDateTime" in refused.text) == (
        400,
        True,
    )


def test_html_is_read_as_it_is_seen():
    html = "<table><tr><td>K</td><td>4 < 5</td></table><s>septic</s><!-- x --><pre>a\nb</pre>"
    assert read_html(html) == "K 4 < 5\na\nb"
    xhtml = '<?xml version="1.0" encoding="latin-1"?><html><head><title/></head><body>é<br/>b'
    assert read_html(xhtml) == "é\nb"
    assert read_html("<p><s>septic</p><p>well") == "well"
    struck = '<span style="text-decoration: line-through">no <b>new</b></span> fever'
    assert read_html(f'{struck}<p hidden>x</p><p style="DISPLAY:none">y</p>') == "fever"
    assert read_html("") == ""
    with pytest.raises(RefusedError, match="deep"):
        read_html("<font>a" * 5000)


def test_only_signed_notes_of_the_models_type_are_scored(reader):
    for changes, words in [
        ({"docStatus": "preliminary"}, "not signed"),
        ({"docStatus": None, "authenticator": None}, "--assume-signed"),
        ({"type": {"text": "Nursing note"}}, "other types"),
        ({"meta": {"security": [{"code": "HTEST"}]}}, "--test-feed"),
    ]:
        answer = reader.fhir(document("d1", ILL, **changes))
        assert answer.status_code == 202
        assert words in valid(answer)["issue"][0]["diagnostics"]
    assert reader.logged.is_empty()
    assert reader.fhir(document("d1", ILL, docStatus=None)).status_code == 201


@pytest.mark.parametrize("name", ["d1", None])
def test_a_redelivery_counts_once(reader, name):
    first, again = (reader.fhir(document(name, ILL)) for _ in "12")
    touched = reader.fhir(document(name, ILL, meta=updated(5)))
    assert [each.status_code for each in (first, again, touched)] == [201, 200, 200]
    assert first.json() == again.json() == touched.json()
    assert len(reader.logged) == 1


def test_an_amendment_supersedes_in_whatever_order_it_comes(reader):
    original = document("d1", WELL, meta=updated(0))
    reader.fhir(original)
    reader.fhir(document("d1", ILL, docStatus="amended", meta=updated(9)))
    assert reader.fhir(original).json()["status"] == "cancelled"
    assert reader.fhir(document("d1", "Mild fever.", meta=updated(5))).status_code == 202
    assert reader.states == [(WELL, "superseded"), (ILL, "current")]
    assert reader.logged["time"][1] == datetime(2026, 3, 1, 11, 9)
    reader.fhir(document("d1", WELL, docStatus="amended", meta=updated(20)))
    assert reader.states[1:] == [(ILL, "superseded"), (WELL, "current")]


def test_a_replacement_supersedes_by_either_name(reader):
    identifier = {"system": "urn:ehr", "value": "77"}
    reader.fhir(document("d1", WELL, masterIdentifier=identifier))
    by_identifier = [{"code": "replaces", "target": {"identifier": identifier}}]
    reader.fhir(document("d2", ILL, relatesTo=by_identifier))
    reader.fhir(document("d4", ILL, "p2", relatesTo=related("replaces", "d3")))
    assert reader.fhir(document("d3", WELL, "p2")).status_code == 202
    assert reader.states == [(WELL, "superseded"), (ILL, "current"), (ILL, "current")]


def test_an_addendum_is_read_with_its_note(reader, score_of):
    reader.fhir(document("d1", WELL))
    addendum = document("d2", ILL, type={"text": "Addendum"}, relatesTo=related("appends", "d1"))
    assert risk(reader.fhir(addendum)) == score_of(f"{WELL}\n\n{ILL}")
    early = document("d4", ILL, "p2", relatesTo=related("appends", "d3"))
    assert reader.fhir(early).status_code == 202
    reader.fhir(document("d3", WELL, "p2"))
    assert reader.states == [(WELL, "superseded"), *[(f"{WELL}\n\n{ILL}", "current")] * 2]


def test_addenda_to_addenda_belong_to_the_first_note(reader):
    reader.fhir(document("d1", WELL))
    reader.fhir(document("d2", "Tired.", relatesTo=related("appends", "d1")))
    reader.fhir(document("d3", "Fever.", relatesTo=related("appends", "d2")))
    reader.fhir(document("d4", ILL, relatesTo=related("replaces", "d3")))
    assert reader.logged.filter(state="current")["text"].to_list() == [f"{WELL}\n\nTired.\n\n{ILL}"]


def test_a_note_moved_to_another_patient_or_type_leaves_no_risk_behind(reader):
    reader.fhir(document("d1", ILL))
    reader.fhir(document("d1", ILL, "p2"))
    assert (len(reader.card("p1")), len(reader.card("p2"))) == (0, 1)
    reader.fhir(document("d1", ILL, "p2", type={"text": "Nursing note"}, docStatus="amended"))
    assert reader.card("p2") == []


def test_a_note_entered_in_error_is_withdrawn(reader):
    place = reader.fhir(document("d1", ILL)).headers["location"]
    for name in ("d1", "d2"):
        assert reader.fhir(document(name, ILL, status="entered-in-error")).status_code == 202
    assert reader.fhir(document("d2", ILL)).status_code == 202
    assert reader.states == [(ILL, "withdrawn")]
    assert valid(reader.http.get(place))["status"] == "entered-in-error"
    assert reader.card("p1") == []


def test_no_address_in_a_message_is_fetched(reader, elsewhere):
    linked = [{"attachment": {"contentType": "text/plain", "url": f"{elsewhere.url}/note"}}]
    subject = {"reference": f"{elsewhere.url}/Patient/p1/_history/2"}
    answer = reader.fhir(document("d1", "", content=linked, subject=subject))
    assert answer.status_code == 422
    assert "no inline" in valid(answer)["issue"][0]["diagnostics"]
    html = f'<!DOCTYPE html SYSTEM "{elsewhere.url}/dtd"><img src="{elsewhere.url}/i">{ILL}'
    assert reader.fhir(document("d2", html, kind="text/html")).status_code == 201
    call = {"hook": "patient-view", "hookInstance": "1", "context": {"patientId": "p1"}}
    assert reader.http.post(
        "/cds-services/risk", json=call | {"fhirServer": elsewhere.url}
    ).is_success
    assert reader.logged.select("patient", pl.col("score").is_null()).rows() == [
        ("p1", True),
        ("p1", False),
    ]
    assert elsewhere.requests == []


def test_bad_resources_get_an_operation_outcome(reader):
    broken = [{"attachment": {"contentType": "text/plain", "data": "?!not base64"}}]
    for changes, status in [
        ({"status": "fine"}, 400),
        ({"docStatus": "signed"}, 400),
        ({"content": None}, 400),
        ({"content": "text"}, 400),
        ({"content": broken}, 400),
        ({"date": "yesterday"}, 400),
        ({"date": "0001-01-01T00:00:00+14:00"}, 422),
        ({"subject": None}, 422),
        ({"subject": {"reference": "Group/1"}}, 422),
        ({"kind": "text/plain; charset=nothing"}, 422),
    ]:
        answer = reader.fhir(document("d1", ILL, **changes))
        assert (answer.status_code, valid(answer)["issue"][0]["severity"]) == (status, "error")
    mislabelled = document("d1", b"caf\xe9", kind="text/plain; charset=utf-8")
    assert reader.fhir(mislabelled).status_code == 422
    assert (
        reader.http.put("/fhir/DocumentReference/d2", json=document("d1", ILL)).status_code == 400
    )
    assert reader.http.post("/fhir/DiagnosticReport", json=document("d1", ILL)).status_code == 400
    assert reader.fhir({"resourceType": "Patient"}).status_code == 404
    assert reader.logged.is_empty()


def elements(part):
    for key in part if isinstance(part, dict) else range(len(part) * isinstance(part, list)):
        yield part, key
        if isinstance(part[key], dict | list):
            yield from elements(part[key])


@pytest.mark.parametrize("odd", [None, [], [{}], {}, 1, "2026", "2016-12-31T23:59:60Z"])
def test_any_element_may_be_wrong_without_a_fault(odd):
    resource = document("d1", ILL, meta=updated(0), relatesTo=related("replaces", "d0"))
    for part, key in list(elements(resource)):
        right, part[key] = part[key], odd
        with suppress(RefusedError):
            assert read_note(resource, "DocumentReference", None).subject.patient == "p1"
        part[key] = right


def test_the_published_examples(models, log, shared):
    with serving(models / "notes", log, assume_signed=True, test_feed=True) as running:
        statuses = {
            file.name.removesuffix(".json.gz"): running.fhir(
                json.loads(gzip.decompress(file.read_bytes()))
            ).status_code
            for file in sorted((shared / "data/fhir_r4").glob("*-d[io]*"))
        }
        read = dict(running.logged.select("document", "text").rows())
    assert statuses["core-documentreference-example"] == 202  # a draft
    assert statuses["uscore-documentreference-episode-summary"] == 422  # C-CDA
    assert statuses["uscore-documentreference-discharge-summary"] == 201
    assert read["DocumentReference/discharge-summary"].startswith("No activity restriction")
    assert read["DiagnosticReport/f201"] == "CT brains: large tumor sphenoid/clivus."
    assert "impression" in read["DiagnosticReport/chest-xray-report"].lower()
    assert "<" not in read["DiagnosticReport/chest-xray-report"]


def test_notes_of_a_record_score_as_the_extract_does(record_models, hospital, log):
    expected = wardlight.predict(record_models / "notes", hospital).drop_nulls("score").head(15)
    notes = pl.read_parquet(hospital / "note.parquet").with_columns(
        encounter=pl.col("visit_occurrence_id").cast(pl.String)
    )
    with serving(record_models / "notes", log) as running:
        for note in notes.join(expected, "encounter").rows(named=True):
            who, title = (note["patient"], note["encounter"]), {"text": note["note_title"]}
            running.fhir(document(str(note["note_id"]), note["note_text"], *who, type=title))
        both = running.logged.join(expected, "encounter")
        assert len(both) == len(expected)
        assert both["score"].to_list() == pytest.approx(both["score_right"].to_list())
        for name, text in (("a", "MRN 0012345. Lives alone."), ("b", "Follow up in clinic.")):
            running.fhir(document(name, text, "12345"))
        assert running.states[-1][0] == "MRN [identifier]. Lives alone.\n\nFollow up in clinic."
        assert "30 days that it covered have passed" in running.card("12345")[0]["detail"]
