"""The versions of notes in the log, and the predictions that read them."""

from dataclasses import replace
from typing import NamedTuple

from wardlight.serve.case import Subject
from wardlight.serve.ledger import Ledger, now
from wardlight.serve.notes import Note


class Kept(NamedTuple):
    id: int
    document: str
    digest: str
    appends: str | None
    patient: str | None
    encounter: str | None
    time: int
    revised: int | None
    is_amended: int
    text: str | None
    state: str  # current, superseded, withdrawn or draft

    @property
    def root(self) -> str:
        return self.appends or self.document

    def is_read_for(self, patient: str | None) -> bool:
        return self.state == "current" and self.patient == patient and self.text is not None

    def says_the_same_as(self, note: Note) -> bool:
        own = self.patient, self.encounter, self.text, self.appends, self.state
        return own == (*note.subject[:2], note.text, note.appends, "current")


def versions(ledger: Ledger, document: str | None) -> list[Kept]:
    return _kept(ledger, "document = ? AND state != 'draft' ORDER BY id", document)


def standing(ledger: Ledger, patient: str | None) -> list[Kept]:
    """The earliest first."""
    condition = "patient = ? AND state = 'current' AND text IS NOT NULL"
    return _kept(ledger, f"{condition} ORDER BY time, appends IS NOT NULL, id", patient)


def _kept(ledger: Ledger, condition: str, value: str | None) -> list[Kept]:
    query = f"SELECT {', '.join(Kept._fields)} FROM notes WHERE {condition}"
    return [Kept(*row) for row in ledger.execute(query, value)] if value else []


def latest_unscored(ledger: Ledger, patient: str) -> tuple[int, str, str, Subject] | None:
    """A note that stands but that no prediction for its encounter reads, as it was entered."""
    found = ledger.execute(
        "SELECT n.id, n.document, own.source, n.patient, n.encounter, own.clinician, n.time, "
        "own.utc_offset FROM notes n "
        "JOIN predictions own ON own.patient = n.patient AND own.note = n.id "
        "WHERE n.patient = ? AND n.state = 'current' AND n.text IS NOT NULL AND n.appends IS NULL "
        "AND NOT EXISTS (SELECT 1 FROM predictions p, json_each(p.notes_read) read"
        " WHERE p.patient = n.patient AND p.state = 'current' AND read.value = n.id"
        " AND (n.encounter IS NULL OR p.encounter = n.encounter)) "
        "ORDER BY n.time DESC, n.id DESC LIMIT 1",
        patient,
    )
    return next(((n, name, source, Subject(*who)) for n, name, source, *who in found), None)


def by_known_names(ledger: Ledger, note: Note) -> Note:
    """With the relations that its earlier versions stated, which a later need not repeat."""

    def first(query: str, name: str | None) -> str | None:
        found = name and ledger.execute(f"SELECT {query} LIMIT 1", name)
        return found[0][0] if found else None

    def known(name: str | None) -> str | None:
        return first("document FROM notes WHERE alias = ?", name) or name

    document = known(note.document) or note.document
    replaces, appends = known(note.replaces), known(note.appends)
    if not replaces and note.status in ("signed", "unstated"):
        replaces = first("replaces FROM notes WHERE document = ? AND replaces NOT NULL", document)
    # What adds to an addendum, or takes its place, belongs to the same note.
    roots = "appends FROM notes WHERE document = ? AND appends NOT NULL"
    appends = first(roots, appends or replaces or document) or appends
    return replace(
        note,
        document=document,
        replaces=None if replaces == document else replaces,
        appends=None if appends == document else appends,
    )


def is_replaced(ledger: Ledger, note: Note) -> bool:
    query = "SELECT 1 FROM notes WHERE replaces IN (?, ?) AND state NOT IN ('withdrawn', 'draft')"
    return bool(ledger.execute(query, note.document, note.alias))


def keep(ledger: Ledger, note: Note, digest: str, state: str) -> int:
    """Of a note that is not current, only its names."""
    said = (*note.subject[:2], note.text) if state == "current" else (None, None, None)
    adopting = "UPDATE notes SET appends = ? WHERE patient = ? AND appends IN (?, ?)"
    ledger.execute(adopting, note.appends or note.document, said[0], note.document, note.alias)
    return ledger.insert(
        "INSERT INTO notes (document, alias, digest, replaces, appends, patient, encounter, text, "
        "time, revised, is_amended, state) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(note.document, note.alias, digest, note.replaces, note.appends, *said),
        *(note.subject.time, note.revised, note.is_amended, state),
    )


def keep_relations(ledger: Ledger, draft: Note, digest: str) -> None:
    """In HL7 v2 only its first message says that a document is an addendum or a replacement."""
    if draft.replaces or draft.appends:
        ledger.execute("DELETE FROM notes WHERE document = ? AND state = 'draft'", draft.document)
        keep(ledger, draft, digest, "draft")


def bring_up_to_date(ledger: Ledger, kept: Kept, note: Note) -> None:
    ledger.execute(
        "UPDATE notes SET revised = coalesce(?, revised), is_amended = ?, replaces = ? "
        "WHERE id = ?",
        *(note.revised, note.is_amended, note.replaces, kept.id),
    )


def give_way(ledger: Ledger, document: str | None, note: Note) -> None:
    """If it was filed under another patient, its predictions were never right."""
    for kept in versions(ledger, document):
        if kept.state == "current":
            is_misfiled = kept.patient != note.subject.patient
            end(ledger, kept.document, "withdrawn" if is_misfiled else "superseded")


def end(ledger: Ledger, document: str, state: str) -> None:
    end_predictions(ledger, document, state)
    ending = "UPDATE notes SET state = ? WHERE document = ? AND state = 'current'"
    ledger.execute(ending, state, document)


def end_predictions(ledger: Ledger, document: str | None, state: str) -> None:
    """Each that read the document, and any alert of theirs that is yet to be sent."""
    ended = ledger.execute(
        "SELECT p.id FROM notes n JOIN predictions p ON p.patient = n.patient, "
        "json_each(p.notes_read) read "
        "WHERE n.document = ? AND read.value = n.id AND p.state NOT IN (?, 'withdrawn')",
        document,
        state,
    )
    for (number,) in ended:
        ending = "UPDATE predictions SET state = ?, ended = coalesce(ended, ?) WHERE id = ?"
        ledger.execute(ending, state, now(), number)
        ledger.execute(
            "UPDATE alerts SET state = 'cancelled' WHERE prediction = ? AND state = 'waiting'",
            number,
        )
