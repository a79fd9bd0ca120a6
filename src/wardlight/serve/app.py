"""The HTTP routes."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from importlib.metadata import version
from time import perf_counter
from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, FastAPI, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from wardlight.models.input_checks import ISSUE_KINDS
from wardlight.serve import contract, fhir, hooks
from wardlight.serve.bedside import Bedside, parsed
from wardlight.serve.bundles import Bundle
from wardlight.serve.case import Prediction
from wardlight.serve.faults import MalformedError, RefusedError, UnknownError, report
from wardlight.serve.filing import Fate, Filed
from wardlight.serve.metrics import Metrics
from wardlight.serve.notes import Note
from wardlight.serve.outbox import find_alert
from wardlight.web import NO_TELEMETRY
from wardlight.web.guard import App, Message, Receive, Send

PUBLIC = frozenset({"/health", "/metrics", "/openapi.json", "/fhir/metadata", "/cds-services"})

Kind = Literal["DocumentReference", "DiagnosticReport"]
Service = Literal["risk", "risk-at-discharge"]

_ROUTES = {"predict", "fhir", "cds-services", "alerts", "health", "metrics"}
_LONGEST_KEY = 200


def make_app(
    bedside: Bedside,
    lifespan: Callable[[FastAPI], AbstractAsyncContextManager[None]],
    *,
    mllp_cards: bool,
) -> FastAPI:
    app = FastAPI(
        title="Wardlight",
        version=version("wardlight"),
        lifespan=lifespan,
        docs_url=None,  # their pages would load scripts from elsewhere
        redoc_url=None,
        redirect_slashes=False,
        telemetry=NO_TELEMETRY,
        responses=contract.REFUSALS,
        exception_handlers={
            RefusedError: _refuse,
            RequestValidationError: _refuse_invalid,
            ClientDisconnect: _refuse_unfinished,
        },
    )
    for add in (_add_rows, _add_fhir, partial(_add_hooks, from_hl7=mllp_cards), _add_operations):
        add(app.router, bedside)
    contract.require_token(app.openapi(), PUBLIC)
    return app


class _Bare(APIRoute):
    """For a route that takes the request as it is: FastAPI's own reading costs a row's scoring."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        return self.endpoint


def _add_rows(router: APIRouter, bedside: Bedside) -> None:
    async def predict(request: Request) -> Response:
        """Score rows, as `wardlight predict` does. They are in the log before this answers."""
        key = request.headers.get("idempotency-key")
        if key and len(key) > _LONGEST_KEY:
            raise MalformedError(f"An Idempotency-Key has at most {_LONGEST_KEY} characters.")
        return _json(_scores(await bedside.predict(await request.body(), key), bedside))

    described = contract.predict(bedside.served)
    router.add_api_route(
        "/predict", predict, methods=["POST"], openapi_extra=described, route_class_override=_Bare
    )


def _scores(predictions: list[Prediction], bedside: Bedside) -> dict[str, Any]:
    labels = bedside.served.about.labels
    answer = {
        "scores": [
            dict(zip(labels, each.scores, strict=True)) if each.scores else each.score
            for each in predictions
        ],
        "ids": [each.id for each in predictions],
        "version": predictions[0].version if predictions else bedside.served.version,
    }
    if bedside.served.threshold is not None:
        answer["flagged"] = [each.is_flagged for each in predictions]
    if bedside.served.about.outcome.kind == "multilabel":
        answer["labels"] = [each.labels for each in predictions]
    if bedside.served.has_records:
        answer["encounters"] = [each.subject.encounter for each in predictions]
        answer["prediction_times"] = [
            None if each.reason else each.subject.written_time.isoformat() for each in predictions
        ]
    if any(each.reason for each in predictions):
        answer["reasons"] = [each.reason for each in predictions]
    for kind in ISSUE_KINDS:
        if any(kind in prediction.input_issues for prediction in predictions):
            answer[kind] = [prediction.input_issues.get(kind) for prediction in predictions]
    return answer


def _add_fhir(router: APIRouter, bedside: Bedside) -> None:
    def assessment(prediction: Prediction) -> fhir.Resource:
        return fhir.assessment(prediction, bedside.versions[prediction.version])

    def result(filed: Filed | RefusedError) -> tuple[int, fhir.Resource]:
        if isinstance(filed, RefusedError):
            return filed.status, fhir.outcome(filed.status, filed.detail)
        if filed.prediction is None or filed.trouble:
            return 202, fhir.outcome(202, filed.trouble or filed.fate.value)
        return 201 if filed.fate is Fate.NEW else 200, assessment(filed.prediction)

    async def receive(request: Request, kind: str, address: str | None) -> Response:
        body = await request.body()
        [filed] = await bedside.file(
            lambda: [fhir.read_note(parsed(body), kind, address)], len(body)
        )
        if filed.trouble:
            raise RefusedError(filed.trouble)
        return _resource(*result(filed))

    @router.post("/fhir", openapi_extra=contract.BUNDLE)
    async def take_bundle(request: Request) -> Response:
        """The notes of a batch, a transaction or a Subscription's notification."""
        body = await request.body()
        bundle = await asyncio.to_thread(lambda: Bundle.of(parsed(body)))
        entries = await asyncio.to_thread(bundle.notes)
        notes = [each for each in entries if isinstance(each, Note)]
        filed = iter(await bedside.file(lambda: notes, len(body)))
        fates = (next(filed) if isinstance(e, Note) else e or Filed(Fate.NO_NOTE) for e in entries)
        return _resource(200, bundle.answer([*map(result, fates)]))

    @router.get("/fhir/metadata", openapi_extra=contract.RESOURCE)
    async def capabilities() -> Response:
        return _resource(200, fhir.capabilities())

    @router.get("/fhir/RiskAssessment/{id}", openapi_extra=contract.RESOURCE)
    async def read_assessment(id: Annotated[int, Path(ge=1, le=2**53)]) -> Response:
        condition = "p.id = ? AND p.patient IS NOT NULL AND p.score IS NOT NULL"
        found = await bedside.desk.consult(lambda ledger: ledger.predictions(condition, id))
        if not found:
            raise UnknownError("There is no such RiskAssessment.")
        return _resource(200, assessment(found[0]))

    @router.post("/fhir/{kind}", openapi_extra=contract.NOTE)
    async def create_note(request: Request, kind: Kind) -> Response:
        """Answer a signed note with a RiskAssessment."""
        return await receive(request, kind, None)

    @router.put("/fhir/{kind}/{id}", openapi_extra=contract.NOTE)
    async def update_note(request: Request, kind: Kind, id: str) -> Response:
        """The same, as a Subscription's rest-hook sends it."""
        return await receive(request, kind, id)


def _add_hooks(router: APIRouter, bedside: Bedside, *, from_hl7: bool) -> None:
    @router.get("/cds-services")
    async def discover() -> Response:
        return _json(hooks.discovery(bedside.served.about))

    @router.post("/cds-services/{service}")
    async def show_card(service: Service, call: hooks.Call) -> Response:
        """The patient's latest risk, as a card."""
        return _json(await bedside.desk.consult(partial(hooks.cards, call=call, from_hl7=from_hl7)))

    @router.post("/cds-services/{service}/feedback")
    async def take_feedback(service: Service, feedback: hooks.Feedback) -> Response:
        await bedside.desk.consult(lambda ledger: hooks.heed(ledger, feedback))
        return _json({})


def _add_operations(router: APIRouter, bedside: Bedside) -> None:
    @router.get("/alerts/{reference}")
    async def read_alert(reference: str) -> Response:
        """Whom the alert with this reference is about."""
        alert = await bedside.desk.consult(lambda ledger: find_alert(ledger, reference))
        if alert is None:
            raise UnknownError("No alert has this reference.")
        return _json(alert.described())

    @router.get("/health")
    async def health() -> Response:
        """503 while the log is missing, and after a fault for a minute or until a success."""
        is_well = bedside.desk.is_healthy
        state = {"status": "ok" if is_well else "failing", "version": bedside.served.version}
        return _json(state, 200 if is_well else 503)

    @router.get("/metrics", response_class=Response, openapi_extra=contract.METRICS)
    async def metrics() -> Response:
        return Response(generate_latest(bedside.metrics.registry), media_type=CONTENT_TYPE_LATEST)


def _json(content: object, status: int = 200) -> Response:
    return Response(orjson.dumps(content), status, media_type="application/json")


def _resource(status: int, resource: fhir.Resource) -> Response:
    response = Response(orjson.dumps(resource), status, media_type=fhir.MEDIA_TYPE)
    if resource["resourceType"] == "RiskAssessment":
        response.headers["location"] = f"/fhir/RiskAssessment/{resource['id']}"
    return response


async def _refuse(request: Request, refusal: RefusedError) -> Response:
    status, text = refusal.status, refusal.detail
    response = _json({"detail": text}, status)
    if request.scope["path"].startswith("/fhir"):
        response = _resource(status, fhir.outcome(status, text))
    if status == 503:
        response.headers["retry-after"] = "1"
    return response


async def _refuse_invalid(request: Request, failure: RequestValidationError) -> Response:
    error = failure.errors()[0]
    kind = UnknownError if error["loc"][0] == "path" else RefusedError
    return await _refuse(request, kind(f"{'.'.join(map(str, error['loc']))}: {error['msg']}"))


async def _refuse_unfinished(request: Request, _: ClientDisconnect) -> Response:
    return await _refuse(request, MalformedError("The body is incomplete."))


def measured(app: App, metrics: Metrics) -> App:
    """Counts each answer, and keeps a fault's message, which may quote a note, from the output."""

    async def call(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        started, route = perf_counter(), scope["path"][1:].partition("/")[0]

        async def counting(message: Message) -> None:
            if status := message.get("status"):
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
                named = route if route in _ROUTES else "other"
                metrics.count_request(named, status, perf_counter() - started)
            await send(message)

        try:
            return await app(scope, receive, counting)
        except Exception as error:
            return report("answering a request", error)

    return call
