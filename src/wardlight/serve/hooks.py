"""A CDS Hooks service: the latest risk as a card, and what the clinician made of it."""

import sys
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, Field

from wardlight.base.settings import duration
from wardlight.serve import wording
from wardlight.serve.case import LONGEST_IDENTIFIER, Prediction
from wardlight.serve.ledger import Ledger, now
from wardlight.serve.log import Version
from wardlight.serve.schema import moment

SERVICES = {"risk": "patient-view", "risk-at-discharge": "encounter-discharge"}

Identifier = Annotated[str, Field(min_length=1, max_length=LONGEST_IDENTIFIER)]


class Context(BaseModel):
    patientId: Identifier
    userId: Identifier | None = None
    encounterId: Identifier | None = None


class Call(BaseModel):
    """`fhirServer` and `fhirAuthorization` are never used."""

    hook: Literal["patient-view", "encounter-discharge"]
    hookInstance: Identifier
    context: Context


class Reaction(BaseModel):
    card: Identifier
    outcome: Literal["accepted", "overridden"]


class Feedback(BaseModel):
    feedback: list[Reaction] = Field(max_length=100)


def discovery(about: Version) -> dict[str, Any]:
    description = "Shows the patient's latest score from the hospital's own model."
    services = [
        {"id": name, "hook": hook, "title": about.outcome.name, "description": description}
        for name, hook in SERVICES.items()
    ]
    return {"services": services}


def cards(ledger: Ledger, call: Call, *, from_hl7: bool) -> dict[str, Any]:
    """At discharge, another encounter's risk is not shown. Each card is logged as seen.

    HL7 v2 mostly names a patient by a record number, which may be another patient's FHIR id.
    """
    context = call.context
    patient = context.patientId.removeprefix("Patient/")
    encounter = (context.encounterId or "").removeprefix("Encounter/")
    only = encounter if encounter and call.hook == "encounter-discharge" else None
    condition = (
        "p.patient = ? AND p.state = 'current' AND (? OR p.source <> 'hl7') "
        "AND coalesce(p.encounter = ?, TRUE) AND (? OR p.score IS NOT NULL) "
        "ORDER BY p.time DESC, p.id DESC LIMIT 1"
    )
    latest = ledger.predictions(condition, patient, from_hl7, only, True)
    later_reason = latest[0].reason if latest else None
    if later_reason:
        latest = ledger.predictions(condition, patient, from_hl7, only, False)
    shown = [_card(each, ledger.versions[each.version], encounter, later_reason) for each in latest]
    for card, each in zip(shown, latest, strict=True):
        seen = card["uuid"], each.id, context.userId, now()
        ledger.execute("INSERT INTO cards VALUES (?, ?, ?, ?, NULL)", *seen)
    return {"cards": shown}


def heed(ledger: Ledger, feedback: Feedback) -> None:
    for each in feedback.feedback:
        ledger.execute("UPDATE cards SET outcome = ? WHERE uuid = ?", each.outcome, each.card)


def _card(
    prediction: Prediction, about: Version, encounter: str, later_reason: str | None
) -> dict[str, Any]:
    """`later_reason` is why a more recent request for the patient got no score, if one did."""
    subject, caveats = prediction.subject, []
    if encounter and subject.encounter not in (None, encounter):
        caveats.append("It is from another encounter.")
    if about.horizon and moment(now()) - moment(subject.time) > duration(about.horizon):
        caveats.append(f"The {about.horizon} that it covered have passed.")
    lines = [" ".join([f"Scored as of {wording.when(prediction)}.", *caveats])]
    if later_reason:
        lines.append(f"A later request got no score: {wording.escape_markdown(later_reason)}.")
    lines += wording.describe_input_issues(prediction, wording.escape_markdown)
    if prediction.threshold is not None:
        lines.append(f"The threshold is {wording.shown(prediction.threshold, about)}.")
    summary = wording.headline(prediction, about)
    if prediction.scores or summary != wording.headline(prediction, about, room=sys.maxsize):
        every = wording.risks(prediction, about).items()
        lines += [
            f"{wording.escape_markdown(name)}: {wording.shown(risk, about)}" for name, risk in every
        ]
    if caveats or later_reason:
        summary += " (earlier)"
    elif _has_unusual_input(prediction, about):
        summary += " (check inputs)"
    return {
        "uuid": str(uuid4()),
        "summary": summary,
        "indicator": "warning" if prediction.is_flagged and not caveats else "info",
        "detail": "\n\n".join(lines),
        "source": {"label": f"{about.name}, version {prediction.version}"},
    }


def _has_unusual_input(prediction: Prediction, about: Version) -> bool:
    """An input that training often lacked is named in the detail, but does not mark every card."""
    return any(
        kind != "imputed" or name not in about.often_missing
        for kind, names in prediction.input_issues.items()
        for name in names
    )
