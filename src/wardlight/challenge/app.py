"""The teams' page and API. All that it tells of the real data passes through two small types."""

import asyncio
import math
import tempfile
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Security
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect

from wardlight.base.errors import InputError
from wardlight.challenge import entries, phases, teams
from wardlight.challenge.entries import NotNowError, Status
from wardlight.challenge.leaderboard import TESTS, Board
from wardlight.challenge.quota import Allowance
from wardlight.challenge.store import LEADERBOARD, TEAM, StateError, Store, moment
from wardlight.challenge.timing import ResponseTimingMiddleware
from wardlight.web import NO_TELEMETRY, Guard, Rate

_ASSETS = {
    "/": ("wardlight.challenge", "page/index.html", "text/html"),
    "/page.js": ("wardlight.challenge", "page/page.js", "text/javascript"),
    "/page.css": ("wardlight.challenge", "page/page.css", "text/css"),
    "/report.css": ("wardlight", "report/templates/report.css", "text/css"),
}
_PUBLIC = {*_ASSETS, "/api/challenge", "/api/leaderboard", "/openapi.json"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_REQUESTS_A_MINUTE = 600
_TOLD_RULES = {"quota", "digits", "publish_every", "ties", "upload_mb"}


@dataclass(frozen=True)
class About:
    title: str
    outcome: str
    phase: str
    coming: dict[str, str]
    synthetic: str
    quota: int
    digits: int
    publish_every: str
    ties: str
    limits: dict[str, str | int]
    upload_mb: float


@dataclass(frozen=True)
class Standing:
    """The tests against the next row are told at the end, when no entry can use them to signal."""

    rank: int
    team: str
    set: str
    auroc: float
    lower: float | None
    upper: float | None
    auprc: float
    bayes_factor: float | None = None
    delong_p: float | None = None


@dataclass(frozen=True)
class Team:
    name: str
    entries_left: int
    failures_left: int


def _caller(request: Request, _: Annotated[object, Security(HTTPBearer())]) -> str:
    """The guard has checked the token. This tells OpenAPI of it."""
    return str(request.user)


Caller = Annotated[str, Depends(_caller)]


def application(store: Store) -> ResponseTimingMiddleware:
    def holder(token: str) -> str | None:
        with store.reading() as state:
            return teams.holder(state, token)

    app = FastAPI(
        title="Wardlight challenge", docs_url=None, redoc_url=None, telemetry=NO_TELEMETRY
    )
    app.add_exception_handler(InputError, _refusal)
    with store.reading() as state:
        rules = state.rules
    _add_public(app, store)
    _add_own(app, store)
    _add_upload(app, store, Rate(rules.uploads_per_hour, 3600))
    guard = Guard(app, holder, round(rules.upload_mb * 1e6), Rate(_REQUESTS_A_MINUTE, 60), _PUBLIC)
    return ResponseTimingMiddleware(guard)


def _add_public(app: FastAPI, store: Store) -> None:
    def asset(request: Request) -> Response:
        package, name, kind = _ASSETS[request.scope["path"]]
        return Response((files(package) / name).read_bytes(), headers=_HEADERS, media_type=kind)

    for path in _ASSETS:
        app.get(path, include_in_schema=False)(asset)

    @app.get("/api/challenge")
    def about() -> About:
        with store.reading() as state:
            design, rules = state.setting("design"), state.rules
            return About(
                title=design["title"],
                outcome=design["outcome"],
                phase=str(phases.current(state)),
                coming={str(phase): moment(at) for phase, at in phases.coming(state).items()},
                synthetic=design["synthetic"],
                limits=rules.sandbox.model_dump(include={"time", "memory", "disk", "processes"}),
                **rules.model_dump(include=_TOLD_RULES),
            )

    @lru_cache(maxsize=1)
    def standings(board: Board) -> list[Standing]:
        hidden = TESTS if board.data == LEADERBOARD else ()
        table = board.table(store).drop("entry", "auprc_lower", "auprc_upper", *hidden)
        return [Standing(**row) for row in table.rows(named=True)]

    @app.get("/api/leaderboard")
    def leaderboard() -> list[Standing]:
        with store.reading() as state:
            board = Board.of(state, state.now)
        return standings(board)


def _add_own(app: FastAPI, store: Store) -> None:
    @app.get("/api/team")
    def team(team: Caller) -> Team:
        with store.reading() as state:
            left = Allowance.of(state, teams.named(state, team), phases.current(state), state.now)
        return Team(team, *asdict(left).values())

    @app.get("/api/entries")
    def own_entries(team: Caller) -> list[Status]:
        return _statuses(store, team)

    @app.get("/api/entries/{entry}")
    def own_entry(team: Caller, entry: int) -> Status:
        return _status(store, team, entry)

    @app.get("/api/entries/{entry}/log", response_class=PlainTextResponse)
    def stage_1_log(team: Caller, entry: int) -> Response:
        log = entries.teams_log(store, _status(store, team, entry))
        return PlainTextResponse(log, headers=_HEADERS)

    @app.get("/api/synthetic.zip", response_class=FileResponse)
    def synthetic_data(_: Caller) -> Response:
        return FileResponse(store.download, filename=store.download.name)


def _add_upload(app: FastAPI, store: Store, uploads: Rate) -> None:
    def admit(team: str, trial: bool) -> None:
        with store.reading(TEAM) as state:
            entries.admit(state, team, trial)

    # A team's uploads are unpacked in turn, or all would be before any counted as waiting.
    unpacking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
    archive = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}

    @app.post("/api/entries", status_code=201, openapi_extra={"requestBody": {"content": archive}})
    async def upload(team: Caller, request: Request, trial: bool = False) -> Status:
        """The body is the archive itself. A trial runs on the synthetic data alone."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the archive itself as the body, not a form.")
        await run_in_threadpool(admit, team, trial)
        if wait := math.ceil(uploads.wait(team)):
            raise HTTPException(
                429, f"Too many uploads. Wait {wait} s.", {"Retry-After": str(wait)}
            )
        with tempfile.TemporaryDirectory(prefix="upload-", dir=store.private / "work") as folder:
            with (path := Path(folder, "the upload")).open("wb") as file:
                try:
                    async for chunk in request.stream():
                        file.write(chunk)
                except ClientDisconnect:
                    raise HTTPException(400, "The upload was cut short.") from None
            async with unpacking[team]:
                entry = await run_in_threadpool(entries.submit, store, path, team, trial, TEAM)
        return await run_in_threadpool(_status, store, team, entry)


def _statuses(store: Store, team: str) -> list[Status]:
    with store.reading() as state:
        return entries.teams_statuses(store, state, team)


def _status(store: Store, team: str, entry: int) -> Status:
    """To a team, another's entry does not exist."""
    for status in _statuses(store, team):
        if status.entry == entry:
            return status
    raise HTTPException(404, "Your team has no such entry.")


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, StateError):
        raise error
    return JSONResponse({"detail": str(error)}, 409 if isinstance(error, NotNowError) else 400)
