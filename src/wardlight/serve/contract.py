"""OpenAPI for the routes that read their own bodies."""

from collections.abc import Collection
from typing import Any

from wardlight.models.input_checks import ISSUE_KINDS
from wardlight.serve import fhir
from wardlight.serve.served import Served

Schema = dict[str, Any]

_JSON = "application/json"
_REFUSED = {
    400: "The body is malformed",
    401: "The token is absent or wrong",
    404: "There is no such thing",
    409: "The Idempotency-Key was used for other rows",
    413: "The request is too large",
    422: "The content cannot be scored",
    429: "Too many requests: see Retry-After",
    503: "Busy or failing, and nothing was stored: see Retry-After",
}


def _object(needed: Collection[str], **properties: Schema) -> Schema:
    return {"type": "object", "required": list(needed), "properties": properties}


def _list(*types: str) -> Schema:
    return {"type": "array", "items": {"type": list(types)}}


def _holding(description: str, schema: Schema, *media: str) -> Schema:
    return {"description": description, "content": {each: {"schema": schema} for each in media}}


def _resource(description: str, *kinds: str) -> Schema:
    schema = _object(["resourceType"], resourceType={"enum": list(kinds)})
    return _holding(description, schema, fhir.MEDIA_TYPE, _JSON)


REFUSALS: dict[int | str, Schema] = {
    status: _holding(why, {"type": "object"}, _JSON, fhir.MEDIA_TYPE)
    for status, why in _REFUSED.items()
}
METRICS = {"responses": {"200": _holding("For Prometheus", {"type": "string"}, "text/plain")}}
RESOURCE = {"responses": {"200": _resource("Found", "RiskAssessment", "CapabilityStatement")}}
NOTE = {
    "requestBody": {"required": True, **_resource("A note in FHIR R4", *fhir.KINDS)},
    "responses": {
        "200": _resource("It was received before", "RiskAssessment"),
        "201": _resource("It was scored", "RiskAssessment"),
        "202": _resource("It is not one to score", "OperationOutcome"),
    },
}
BUNDLE = {
    "requestBody": {"required": True, **_resource("Notes in FHIR R4", "Bundle")},
    "responses": {"200": _resource("What became of each entry", "Bundle")},
}


def predict(served: Served) -> Schema:
    """Names the model's inputs, but none of their categories, which came from patients."""
    kinds = dict.fromkeys(served.predictor.trained.text_columns, "text") | served.about.inputs
    keys = {name: f"Optional: the {role}" for role, name in served.read.roles.items()}
    keys |= {name: kinds.get(name, "needed").title() for name in served.read.needed}
    cell = ["number", "string", "boolean", "null"]
    row = _object(served.read.needed)
    row["properties"] = {name: {"type": cell, "description": what} for name, what in keys.items()}
    scores = _object(
        ["scores", "ids", "version"],
        scores=_list("number" if served.about.outcome.kind == "binary" else "object", "null"),
        ids=_list("integer"),
        version={"type": "string"},
        flagged=_list("boolean", "null"),
        labels=_list("array", "null"),
        encounters=_list("string", "null"),
        prediction_times=_list("string", "null"),
        reasons=_list("string", "null"),
        **dict.fromkeys(ISSUE_KINDS, _list("array", "null")),
    )
    rows = _object(["rows"], rows={"type": "array", "items": row})
    return {
        "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}],
        "requestBody": {"required": True, **_holding("The rows", rows, _JSON)},
        "responses": {"200": _holding("A score for each row, in order", scores, _JSON)},
    }


def require_token(document: Schema, public: Collection[str]) -> None:
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in public else [{"token": []}]
