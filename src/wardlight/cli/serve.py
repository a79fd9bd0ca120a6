"""The command that serves a model."""

import gc
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wardlight.base.errors import import_extra
from wardlight.cli.commands import app, given
from wardlight.cli.options import Missing, SavedModel, examples, headed, option
from wardlight.cli.terminal import say, working

if TYPE_CHECKING:
    from wardlight.serve.service import Service

_LIBRARIES = ("fastapi", "fhir.resources", "hl7", "httpx2", "orjson", "prometheus_client")


@app.command(
    cls=headed(
        patient="Rows",
        note_type="Notes",
        cds_keys="CDS Hooks",
        threshold="Alerts",
        max_bytes="Limits",
    ),
    epilog=examples("wardlight serve report/private/models/boosted"),
)
def serve(
    context: typer.Context,
    model: SavedModel,
    port: Annotated[int | None, option("N", "For HTTP; 0 is any.  [default: 8000]")] = None,
    host: Annotated[str | None, option("ADDRESS", "Listen here.  [default: 127.0.0.1]")] = None,
    log: Annotated[
        Path | None, option("FILE", "Every prediction.  [default: wardlight-log.sqlite]")
    ] = None,
    certificate: Annotated[Path | None, option("FILE", "Use TLS, with this PEM file.")] = None,
    key: Annotated[Path | None, option("FILE", "The certificate's private key.")] = None,
    patient: Annotated[str | None, option("COL", "A row's patient.  [default: patient]")] = None,
    encounter: Annotated[str | None, option("COL", "Its visit.  [default: encounter]")] = None,
    time: Annotated[str | None, option("COL", "Its time, in ISO 8601.  [default: time]")] = None,
    clinician: Annotated[str | None, option("COL", "Whom to alert.  [default: clinician]")] = None,
    missing: Missing = None,
    records: Annotated[
        Path | None, option("EXTRACT", "Build each row's inputs from this health record.")
    ] = None,
    time_zone: Annotated[
        str | None, option("ZONE", "The records' time zone, such as America/New_York.")
    ] = None,
    allow: Annotated[
        list[str] | None, option("ADDRESS", "A server that may be sent patients' data. Repeatable.")
    ] = None,
    form: Annotated[
        str | None, option("saved", "Run an encoder as it was saved, and try no faster form.")
    ] = None,
    note_type: Annotated[
        list[str] | None, option("TYPE", "Score notes of this title or code. Repeatable.")
    ] = None,
    assume_signed: Annotated[
        bool, typer.Option("--assume-signed", help="Score notes that state no status.")
    ] = False,
    mllp: Annotated[int | None, option("PORT", "Also take HL7 v2 messages here.")] = None,
    mllp_peer: Annotated[
        list[str] | None, option("ADDRESS", "A sender that needs no token in MSH-8. Repeatable.")
    ] = None,
    id_type: Annotated[
        str | None, option("CODE", "The type or authority of the identifier to take from PID-3.")
    ] = None,
    mllp_cards: Annotated[
        bool, typer.Option("--mllp-cards", help="PID-3 is the FHIR id, so cards may use it.")
    ] = False,
    test_feed: Annotated[
        bool, typer.Option("--test-feed", help="Score notes that are marked as tests too.")
    ] = False,
    cds_keys: Annotated[
        Path | None, option("FILE", "The JWK Set by which an EHR signs its CDS Hooks calls.")
    ] = None,
    cds_issuer: Annotated[str | None, option("URI", "The iss of those calls.")] = None,
    cds_url: Annotated[
        str | None, option("URL", "This service as the EHR knows it, before /cds-services.")
    ] = None,
    threshold: Annotated[float | None, option("P", "By default, the model's own.")] = None,
    label: Annotated[str | None, option("NAME", "The class that the threshold is for.")] = None,
    alerts: Annotated[
        Path | None, option("FILE", "Send alerts, by this table of clinician and address.")
    ] = None,
    smtp: Annotated[str | None, option("HOST:PORT", "The mail server.")] = None,
    sender: Annotated[str | None, option("ADDRESS", "Whom e-mail is from.")] = None,
    alert_details: Annotated[
        bool, typer.Option("--alert-details", help="Name the patient and score in e-mail.")
    ] = False,
    max_bytes: Annotated[int | None, option("N", "In a request.  [default: 8388608]")] = None,
    max_rows: Annotated[int | None, option("N", "In a request.  [default: 10000]")] = None,
    max_waiting: Annotated[int | None, option("N", "Requests in line.  [default: 1024]")] = None,
    rate: Annotated[float | None, option("N", "Requests a second.  [default: 1000]")] = None,
) -> None:
    """Score rows, and notes as they are signed, and log each prediction."""
    with working():
        for library in _LIBRARIES:
            import_extra(library, "serve")
        from wardlight.serve.service import Service

        service = Service(model, **given(context))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too ends with status 0
    gc.freeze()  # or each full collection would pause to look through every library
    _introduce(service)
    service.run()
    say("Stopped.")


def _introduce(service: Service) -> None:
    from wardlight.web import is_local

    settings, served = service.settings, service.served
    say(f"Model: {served.about.name}, version {served.version}")
    for form in served.forms:
        say(form)
    say(f"Log: {service.log}. It holds patients' data, so keep it private.")
    say("Alerts are on." if settings.alerts else "Silent: no alerts are sent.")
    if service.is_token_new:
        say(f"Token: {service.token} (set WARDLIGHT_TOKEN to keep one across restarts)")
    if not settings.certificate and not is_local(settings.host):
        say("Traffic is not encrypted. Give --certificate, or keep it behind a proxy with TLS.")
    if service.mllp_port:
        say(f"MLLP: port {service.mllp_port}")
    say(f"Serving on {service.url}")
