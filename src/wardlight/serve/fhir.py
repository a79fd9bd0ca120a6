"""FHIR R4: notes in, and risk assessments out. No address in a resource is ever fetched."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import chain, islice
from typing import Any

from wardlight.base.markup import extract_text
from wardlight.serve import markup, wording
from wardlight.serve.case import Prediction, Subject, instant
from wardlight.serve.faults import MalformedError
from wardlight.serve.fhir_elements import Element
from wardlight.serve.log import Version
from wardlight.serve.notes import Note, Status, name_by_content, require_patient, tidied

MEDIA_TYPE = "application/fhir+json"
KINDS = ("DocumentReference", "DiagnosticReport")

Resource = dict[str, Any]

_ID = r"[A-Za-z0-9.-]{1,255}"  # R4 allows 64, but some EHRs give longer ones
_REFERENCE = re.compile(rf"(?:^|/)([A-Z][A-Za-z]+)/({_ID})(?:/_history/{_ID})?$")
_SIGNERS = ("Practitioner", "PractitionerRole")
_ENDED: dict[str, Status] = {"entered-in-error": "withdrawn", "superseded": "superseded"}
_DOCUMENTS: dict[str, Status] = {
    "preliminary": "draft",
    "final": "signed",
    "amended": "signed",
    "entered-in-error": "withdrawn",
}
_REPORTS: dict[str, Status] = {
    "registered": "draft",
    "partial": "draft",
    "corrected": "signed",
    "appended": "signed",
    "cancelled": "withdrawn",
    "unknown": "unstated",
    **_DOCUMENTS,
}
_AMENDED = {"amended", "corrected", "appended"}
_ISSUES = {400: "structure", 404: "not-found", 413: "too-long", 422: "processing", 503: "transient"}


def read_note(content: object, kind: str, address: str | None) -> Note:
    """`address` is the id in the request's path, if it has one."""
    if not isinstance(content, dict) or content.get("resourceType") != kind:
        raise MalformedError(f"The body must be a {kind}, in JSON.")
    resource = Element(content, kind)
    if address is not None and resource.get_id() != address:
        raise MalformedError("The resource's id must be the one in the address.")
    note = _document(resource) if kind == "DocumentReference" else _report(resource)
    note = replace(note, is_test=is_test(content.get("meta")))
    return require_patient(note, "subject, as Patient/ID or an identifier")


def is_test(meta: object) -> bool:
    """Whether it bears HL7's label for test data, which some senders give as a tag."""
    groups = [meta.get("security"), meta.get("tag")] if isinstance(meta, dict) else []
    labels = (each for group in groups if isinstance(group, list) for each in group)
    return any(isinstance(each, dict) and each.get("code") == "HTEST" for each in labels)


def note_named(reference: str) -> str | None:
    found = _REFERENCE.search(reference)
    return f"{found[1]}/{found[2]}" if found and found[1] in KINDS else None


def _document(resource: Element) -> Note:
    reference_status = resource.get_string("status")
    document_status = resource.get_string("docStatus") or None
    if reference_status not in ("current", *_ENDED):
        raise MalformedError("status must be current, superseded or entered-in-error.")
    status: Status = "signed" if resource.get_child("authenticator") else "unstated"
    if document_status:
        status = _status(document_status, _DOCUMENTS, "docStatus")
    attachments = [item.get_child("attachment") for item in resource.iter_children("content")]
    if not attachments:
        raise MalformedError("DocumentReference.content is required.")
    related = {
        code: _name_of(relation.get_child("target"))
        for relation in resource.iter_children("relatesTo")
        if (code := relation.get_string("code")) in ("replaces", "appends")
    }
    signers = chain([resource.get_child("authenticator")], resource.iter_children("author"))
    creation_times = (attachment.get_datetime("creation") for attachment in attachments)
    subject = Subject.of(
        _id_of([resource.get_child("subject")], "Patient"),
        _id_of(resource.get_child("context").iter_children("encounter"), "Encounter"),
        _id_of(signers, *_SIGNERS),
        resource.get_instant("date")
        or next(filter(None, creation_times), None)
        or _get_last_updated(resource),
    )
    return _note(
        resource,
        chain([resource.get_child("masterIdentifier")], resource.iter_children("identifier")),
        (document_status, reference_status),
        _get_last_updated(resource),
        status=status if status == "withdrawn" else _ENDED.get(reference_status, status),
        subject=subject,
        titles=_titles([resource.get_child("type")]),
        text=_inline(attachments),
        replaces=related.get("replaces"),
        appends=related.get("appends"),
    )


def _report(resource: Element) -> Note:
    status = resource.get_string("status")
    issued = resource.get_instant("issued")
    signers = chain(
        resource.iter_children("resultsInterpreter"), resource.iter_children("performer")
    )
    subject = Subject.of(
        _id_of([resource.get_child("subject")], "Patient"),
        _id_of([resource.get_child("encounter")], "Encounter"),
        _id_of(signers, *_SIGNERS),
        issued or resource.get_datetime("effectiveDateTime") or _get_last_updated(resource),
    )
    return _note(
        resource,
        resource.iter_children("identifier"),
        (None, status),
        _get_last_updated(resource) or issued,
        status=_status(status, _REPORTS, "status"),
        subject=subject,
        titles=_titles([resource.get_child("code"), *resource.iter_children("category")]),
        text=_inline(resource.iter_children("presentedForm"))
        or tidied(extract_text(resource.get_string("conclusion"))),
    )


def _note(
    resource: Element,
    identifiers: Iterable[Element],
    statuses: tuple[str | None, str],
    revised: datetime | None,
    **parts: Any,
) -> Note:
    resource_id = resource.get_id()
    names = filter(
        None, chain([resource_id and f"{resource.path}/{resource_id}"], map(_written, identifiers))
    )
    version_id = resource.get_child("meta").get_string("versionId") or None
    return Note(
        "fhir",
        next(names, None) or name_by_content(parts["subject"], parts["titles"], parts["text"]),
        alias=next(names, None),
        stamp=" ".join(map(str, (*statuses, version_id, revised))),
        revised=instant(revised) if revised else None,
        is_amended=not _AMENDED.isdisjoint(statuses),
        **parts,
    )


def _status(given: str, known: dict[str, Status], element: str) -> Status:
    if given not in known:
        raise MalformedError(f"{element} must be one of {', '.join(known)}.")
    return known[given]


def _get_last_updated(resource: Element) -> datetime | None:
    return resource.get_child("meta").get_instant("lastUpdated")


def _id_of(references: Iterable[Element], *types: str) -> str | None:
    for reference in references:
        if match := _REFERENCE.search(reference.get_string("reference")):
            if match[1] in types:
                return match[2]
        elif reference.get_string("type") in ("", *types) and (
            value := reference.get_child("identifier").get_string("value")
        ):
            return value
    return None


def _name_of(target: Element) -> str | None:
    match = _REFERENCE.search(target.get_string("reference"))
    return f"{match[1]}/{match[2]}" if match else _written(target.get_child("identifier"))


def _written(identifier: Element) -> str | None:
    value = identifier.get_string("value")
    return f"{identifier.get_string('system')}|{value}" if value else None


def _titles(concepts: Iterable[Element]) -> tuple[str, ...]:
    titles = chain.from_iterable(map(_iter_concept_titles, filter(None, concepts)))
    return tuple(title[:200] for title in islice(titles, 50) if title)


def _iter_concept_titles(concept: Element) -> Iterator[str]:
    yield concept.get_string("text")
    for coding in concept.iter_children("coding"):
        yield coding.get_string("display")
        yield coding.get_string("code")


def _inline(attachments: Iterable[Element]) -> str | None:
    """Several attachments are one document in several formats."""
    ranked = [
        (rank, attachment)
        for attachment in attachments
        if (rank := markup.get_format_rank(attachment.get_string("contentType"))) is not None
    ]
    for _, attachment in sorted(ranked, key=lambda pair: pair[0]):
        if data := attachment.get_binary("data"):
            return tidied(markup.read_attachment(data, attachment.get_string("contentType")))
    return None


def assessment(prediction: Prediction, about: Version) -> Resource:
    """R4 defines `probabilityDecimal` as a percentage, though its own example has fractions."""
    subject, time = prediction.subject, prediction.subject.written_time
    resource: Resource = {
        "resourceType": "RiskAssessment",
        "id": str(prediction.id),
        "status": "final" if prediction.state == "current" else "cancelled",
        "method": {"text": f"{about.name}, version {prediction.version}"},
        "subject": _reference("Patient", subject.patient),
        "occurrenceDateTime": (time if time.tzinfo else time.date()).isoformat(),
        "prediction": [
            {"outcome": {"text": name}, "rationale": wording.shown(score, about)}
            | ({"probabilityDecimal": 100 * score} if about.scale == "risk" else {})
            for name, score in wording.risks(prediction, about).items()
        ],
    }
    if prediction.state == "withdrawn":
        resource["status"] = "entered-in-error"
    if subject.encounter:
        resource["encounter"] = _reference("Encounter", subject.encounter)
    if prediction.document and _REFERENCE.fullmatch(prediction.document):
        resource["basis"] = [{"reference": prediction.document}]
    if issues := wording.describe_input_issues(prediction, wording.escape_markdown):
        resource["note"] = [{"text": sentence} for sentence in issues]
    return resource


def _reference(kind: str, name: str | None) -> Resource:
    if name and re.fullmatch(_ID, name):
        return {"reference": f"{kind}/{name}"}
    return {"type": kind, "identifier": {"value": name}}


def outcome(status: int, text: str) -> Resource:
    issue = {"severity": "error", "code": _ISSUES.get(status, "invalid")}
    if status < 400:
        issue = {"severity": "information", "code": "informational"}
    return {"resourceType": "OperationOutcome", "issue": [issue | {"diagnostics": text}]}


def capabilities() -> Resource:
    def can(kind: str, *codes: str) -> Resource:
        return {"type": kind, "interaction": [{"code": code} for code in codes]}

    resources = [*(can(kind, "create", "update") for kind in KINDS), can("RiskAssessment", "read")]
    bundles = [{"code": "batch"}, {"code": "transaction"}]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": datetime.now(UTC).date().isoformat(),
        "kind": "instance",
        "software": {"name": "Wardlight", "version": version("wardlight")},
        "implementation": {"description": "Answers a signed note with a RiskAssessment"},
        "fhirVersion": "4.0.1",
        "format": ["json"],
        "rest": [{"mode": "server", "resource": resources, "interaction": bundles}],
    }
