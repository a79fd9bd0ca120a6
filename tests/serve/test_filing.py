"""Notes that arrive late, change hands or are taken back."""

from datetime import datetime

import pytest

from tests.serve.clients import ILL, WELL, document, header, mdm, related, segment, serving, updated

pytestmark = pytest.mark.xdist_group("serve")

BOTH = f"{WELL}\n\n{ILL}"


def current(running):
    return running.logged.filter(state="current")["text"].to_list()


def report(status, text, issued):
    about = {"code": {"text": "Discharge summary"}, "subject": {"reference": "Patient/p1"}}
    said = {"status": status, "conclusion": text, "issued": f"2026-03-01T{issued}:00Z"}
    return {"resourceType": "DiagnosticReport", "id": "r1", **about, **said}


def test_an_original_that_comes_late_leaves_its_amendment_standing(reader):
    reader.fhir(document("d1", ILL, docStatus="amended"))
    assert reader.fhir(document("d1", WELL)).status_code == 202
    for status, text in (("C", ILL), ("F", WELL)):  # sent within the same second
        order = segment("OBR", _3="o1", _4="18842-5", _25=status)
        body = [segment("PID", _3="p2"), order, segment("OBX", _2="TX", _5=text, _11=status)]
        reader.hl7("\r".join([header("ORU^R01"), *body]))
    assert current(reader) == [ILL, ILL]


def test_reports_are_ordered_by_when_they_were_issued(reader):
    reader.fhir(report("corrected", ILL, "12:00"))
    assert reader.fhir(report("corrected", WELL, "11:00")).status_code == 202
    assert current(reader) == [ILL]


def test_a_version_with_the_same_text_still_outdates_those_before_it(reader):
    for minute, text in ((0, ILL), (9, ILL), (5, WELL)):
        reader.fhir(document("d1", text, meta=updated(minute)))
    assert reader.states == [(ILL, "current")]


def test_a_replacement_that_is_stated_later_still_supersedes(reader):
    reader.fhir(document("d1", WELL))
    reader.fhir(document("d2", ILL, meta=updated(0)))
    reader.fhir(document("d2", ILL, meta=updated(1), relatesTo=related("replaces", "d1")))
    assert current(reader) == [ILL]


@pytest.mark.parametrize(("event", "read"), [("T06", BOTH), ("T10", ILL)])
def test_a_draft_keeps_its_relation_when_it_is_signed(reader, event, read):
    reader.hl7(mdm("d1", WELL))
    reader.hl7(mdm("d2", "Unsure.", event=event, parent="d1", status="PA"))
    assert reader.states == [(WELL, "current")]
    reader.hl7(mdm("d2", ILL, event="T04", parent="d1"))
    assert current(reader) == [read]
    assert not any(b"Unsure" in file.read_bytes() for file in reader.log_files)


def test_an_addendum_waits_for_its_note_under_any_title_or_name(reader):
    identifier = {"system": "urn:ehr", "value": "77"}
    by_identifier = [{"code": "appends", "target": {"identifier": identifier}}]
    reader.fhir(document("d2", ILL, type={"text": "Addendum"}, relatesTo=by_identifier))
    reader.fhir(document("d1", WELL, masterIdentifier=identifier))
    assert reader.states == [(BOTH, "current")]


@pytest.mark.parametrize("moved", ["d1", "d2"])
def test_a_risk_from_another_patients_note_is_withdrawn(reader, moved):
    reader.fhir(document("d1", ILL))
    reader.fhir(document(moved, ILL, "p2", relatesTo=related("replaces", "d1")))
    assert reader.logged.select("patient", "state").rows() == [
        ("p1", "withdrawn"),
        ("p2", "current"),
    ]


def test_a_note_is_scored_again_when_its_addendum_is_taken_back(reader, score_of):
    reader.fhir(document("d1", WELL))
    reader.fhir(document("d2", ILL, relatesTo=related("appends", "d1")))
    reader.fhir(document("d2", ILL, status="entered-in-error"))
    assert reader.states == [(WELL, "superseded"), (BOTH, "withdrawn"), (WELL, "current")]
    assert reader.card("p1")[0]["indicator"] == "info"
    assert reader.fhir(document("d1", WELL)).json()["status"] == "final"


def test_what_is_left_of_a_visit_is_scored_and_no_stray_addendum_is_read(record_models, log):
    with serving(record_models / "notes", log) as running:
        running.fhir(document("d0", "Mottled.", relatesTo=related("appends", "a-nursing-note")))
        running.fhir(document("d1", ILL))
        running.fhir(document("d2", WELL))
        running.fhir(document("d1", ILL, "p2", "e2"))
        found = running.logged.filter(state="current").select("patient", "text").rows()
    assert sorted(found) == [("p1", WELL), ("p2", ILL)]


def test_a_look_back_reads_nothing_later_than_its_note(record_models, log):
    with serving(record_models / "notes", log) as running:
        running.service.served.task["notes"] = "90 days"
        running.fhir(document("d2", ILL, encounter="e2", date="2026-04-01T10:00:00Z"))
        running.fhir(document("d1", WELL))
        found = running.logged.select("encounter", "text", "time").row(1)
    assert found == ("e1", WELL, datetime(2026, 3, 1, 10))
