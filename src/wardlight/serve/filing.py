"""What becomes of a note: whether it is new, what it supersedes, and what the model reads."""

from dataclasses import replace
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from wardlight.base.cache import sha256_of_text
from wardlight.ehr.clock import reach
from wardlight.ehr.notes import is_of
from wardlight.serve import shelf
from wardlight.serve.case import Case, Prediction, Subject
from wardlight.serve.ledger import Ledger
from wardlight.serve.notes import Note
from wardlight.serve.served import Served
from wardlight.serve.settings import Serving
from wardlight.serve.shelf import Kept

NOTHING_INLINE = "it has no inline plain text, HTML or RTF"

_USUAL_TITLES = {  # by their codes in LOINC, and in HL7's table 0270
    **dict.fromkeys(("18842-5", "11490-0", "DS"), "Discharge summary"),
    **dict.fromkeys(("34117-2", "47039-3", "HP"), "History and physical"),
}


class Fate(Enum):
    NEW = "It was stored."
    REPEATED = "It was received before."
    DRAFT = "It is not signed, so it was not scored."
    UNSTATED = "It does not say that it is signed, so it was not scored. See --assume-signed."
    TEST = "It is marked as a test, so it was not read. See --test-feed."
    OTHER_TYPE = "The model reads other types of note, so it was not scored."
    OUTDATED = "A later version was received before, so it was not scored."
    ORPHAN = "It adds to a note that has not been read, and waits for that."
    ENDED = "Its predictions no longer count."
    NO_NOTE = "It holds no note."


Entered = tuple[Fate, int | None]  # with the stored version that stands for the note


class Filed(NamedTuple):
    fate: Fate
    prediction: Prediction | None = None

    @classmethod
    def of(cls, ledger: Ledger, entered: Entered) -> Filed:
        fate, number = entered
        own = "p.patient = (SELECT patient FROM notes WHERE id = ?) AND p.note = ?"
        return cls(fate, *ledger.predictions(f"{own} ORDER BY p.id DESC LIMIT 1", number, number))

    @property
    def trouble(self) -> str | None:
        """Why a note that should have been scored was not."""
        reason = self.prediction and self.prediction.reason
        return f"The note was not scored: {reason}." if reason else None


class Filing:
    def __init__(self, served: Served, settings: Serving) -> None:
        self._served, self._settings = served, settings
        self._types = tuple(settings.note_type or served.task.get("note_types", ()))

    def enter(self, ledger: Ledger, note: Note) -> Entered:
        if note.is_test and not self._settings.test_feed:
            return Fate.TEST, None
        said = note.status, note.stamp, note.subject[:2], note.titles, note.text
        digest = sha256_of_text(repr([*said, note.replaces, note.appends]))
        note = shelf.by_known_names(ledger, note)
        if note.status == "draft":
            shelf.keep_relations(ledger, note, digest)
            return Fate.DRAFT, None
        earlier = shelf.versions(ledger, note.document)
        if repeated := [kept for kept in earlier if kept.digest == digest]:
            return Fate.REPEATED, repeated[0].id
        if note.status == "unstated" and not self._settings.assume_signed:
            return Fate.UNSTATED, None
        parent, replaced = (shelf.versions(ledger, name) for name in (note.appends, note.replaces))
        entered = self._file(ledger, note, digest, earlier[-1] if earlier else None, parent)
        # What was read together with something that has ended is still owed a score.
        for patient in {kept.patient for kept in earlier + parent + replaced if kept.patient}:
            while left := shelf.latest_unscored(ledger, patient):
                self._predict(ledger, *left)
        return entered

    def _file(
        self, ledger: Ledger, note: Note, digest: str, latest: Kept | None, parent: list[Kept]
    ) -> Entered:
        if latest and note.revised and latest.revised and note.revised < latest.revised:
            return Fate.OUTDATED, None
        if note.status in ("superseded", "withdrawn"):
            shelf.end(ledger, note.document, note.status)
            shelf.keep(ledger, note, digest, note.status)
            return Fate.ENDED, None
        if shelf.is_replaced(ledger, note) or (latest and _comes_too_late(note, latest)):
            return Fate.OUTDATED, None
        shelf.give_way(ledger, note.replaces, note)
        if not (note.appends or _is_of(note.titles, self._types)):
            shelf.give_way(ledger, note.document, note)
            return Fate.OTHER_TYPE, None
        if latest and latest.says_the_same_as(note):
            shelf.bring_up_to_date(ledger, latest, note)
            return Fate.REPEATED, latest.id
        if latest and note.revised and note.revised > note.subject.time:
            # What an amendment adds was not known at the note's own time.
            note = replace(note, subject=note.subject._replace(time=note.revised))
        shelf.give_way(ledger, note.document, note)
        number, subject = shelf.keep(ledger, note, digest, "current"), note.subject
        standing = [kept for kept in parent if kept.is_read_for(subject.patient)]
        if note.appends and not standing:
            return Fate.ORPHAN, None
        if note.text is None:
            ledger.enter(note.source, Case(subject), number, [number], NOTHING_INLINE)
            return Fate.NEW, number
        if standing:
            subject = subject._replace(encounter=standing[0].encounter or subject.encounter)
            shelf.end_predictions(ledger, note.appends, "superseded")
        self._predict(ledger, number, note.appends or note.document, note.source, subject)
        return Fate.NEW, number

    def _predict(
        self, ledger: Ledger, number: int, document: str, source: str, subject: Subject
    ) -> None:
        read = self._read_with(shelf.standing(ledger, subject.patient), document, subject)
        subject = subject._replace(time=max(kept.time for kept in read))
        case = self._served.case_of_text(subject, "\n\n".join(kept.text or "" for kept in read))
        ledger.enter(source, case, number, [kept.id for kept in read])

    def _read_with(self, notes: list[Kept], document: str, subject: Subject) -> list[Kept]:
        """The note with its addenda, and any others that the model's task would have read."""
        within = self._served.task.get("notes")
        own = [kept for kept in notes if kept.root == document]
        if not within:
            return own
        if within == "visit":
            others = [kept for kept in notes if not kept.appends and kept.encounter]
            roots = {kept.root for kept in others if kept.encounter == subject.encounter}
            return [kept for kept in notes if kept.root in roots or kept.root == document]
        end = max(kept.time for kept in own)
        start, roots = end - reach(within), {kept.root for kept in notes if not kept.appends}
        return [
            kept
            for kept in notes
            if kept.root == document or (start < kept.time <= end and kept.root in roots)
        ]


def _comes_too_late(note: Note, latest: Kept) -> bool:
    """Only a version that is known to be later undoes an ending or an amendment."""
    if latest.revised and note.revised and note.revised > latest.revised:
        return False
    return latest.state != "current" or (bool(latest.is_amended) and not note.is_amended)


@lru_cache(1024)
def _is_of(titles: tuple[str, ...], types: tuple[str, ...]) -> bool:
    named = [*titles, *(_USUAL_TITLES[title] for title in titles if title in _USUAL_TITLES)]
    frame = pl.DataFrame({"title": named or [""]})
    no_class = pl.lit(None, pl.String)  # a message's codes are among its titles
    frame = frame.with_columns(note_class=no_class, note_class_id=no_class)
    return bool(frame.select(is_of("title", types).any()).item())
