"""FHIR Bundles: batches, transactions and a Subscription's notifications."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from wardlight.serve import fhir
from wardlight.serve.case import Subject
from wardlight.serve.faults import MalformedError, RefusedError
from wardlight.serve.fhir_elements import Element
from wardlight.serve.notes import Note, require_few

_MAX_ENTRIES = 10_000


@dataclass(frozen=True)
class Bundle:
    type: str
    is_test: bool
    entries: Sequence[Element]

    @classmethod
    def of(cls, content: object) -> Self:
        if not isinstance(content, dict) or content.get("resourceType") != "Bundle":
            raise MalformedError("The body must be a Bundle, in JSON.")
        bundle = Element(content, "Bundle")
        if not (bundle_type := bundle.get_string("type")):
            raise MalformedError("Bundle.type is required.")
        entries = list(islice(bundle.iter_children("entry"), _MAX_ENTRIES + 1))
        if len(entries) > _MAX_ENTRIES:
            raise MalformedError(f"Bundle.entry may have at most {_MAX_ENTRIES:,} items.")
        return cls(bundle_type, fhir.is_test(content.get("meta")), entries)

    def notes(self) -> list[Note | RefusedError | None]:
        """For each entry; None if it is no note. Only in a batch may one fail alone."""
        notes: list[Note | RefusedError | None] = []
        count = 0
        for place, entry in enumerate(self.entries):
            try:
                note = _note_in(entry)
                notes.append(replace(note, is_test=True) if note and self.is_test else note)
            except RefusedError as refusal:
                if self.type != "batch":
                    raise type(refusal)(f"Bundle.entry.{place}: {refusal}") from None
                notes.append(refusal)
            require_few(count := count + (notes[-1] is not None))
        return notes

    def answer(self, entries: Sequence[tuple[int, fhir.Resource]]) -> fhir.Resource:
        """From each entry's status, with its RiskAssessment or OperationOutcome."""
        kind = "transaction" if self.type == "transaction" else "batch"
        bundle: fhir.Resource = {"resourceType": "Bundle", "type": f"{kind}-response"}
        return bundle | ({"entry": [_response(*each) for each in entries]} if entries else {})


def _note_in(entry: Element) -> Note | None:
    if resource := entry.get_child("resource"):
        kind = resource.get_string("resourceType")
        return fhir.read_note(resource.content, kind, None) if kind in fhir.KINDS else None
    request = entry.get_child("request")
    name = fhir.note_named(request.get_string("url"))
    if not (name := name or fhir.note_named(entry.get_string("fullUrl"))):
        return None
    if request.get_string("method") != "DELETE":
        raise RefusedError("It only names a note, which is never fetched. Send the whole resource.")
    return Note("fhir", name, "withdrawn", Subject.of(None, None, None, None), (), None)


def _response(status: int, resource: fhir.Resource) -> fhir.Resource:
    if resource["resourceType"] == "OperationOutcome":
        return {"response": {"status": str(status), "outcome": resource}}
    place = f"RiskAssessment/{resource['id']}"
    return {"resource": resource, "response": {"status": str(status), "location": place}}
