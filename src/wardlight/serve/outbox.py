"""Alerts are written with their predictions, and sent from the log until they arrive."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from wardlight.ehr.clock import DAY
from wardlight.serve.couriers import Alert, Couriers, UndeliverableError
from wardlight.serve.desk import Desk
from wardlight.serve.faults import UnavailableError, logger
from wardlight.serve.ledger import Ledger, now
from wardlight.serve.metrics import Metrics

_SECOND = 1_000_000
_LONGEST_WAIT = 300  # seconds between tries
_LOOK_EVERY = 0.25  # seconds
_AT_ONCE = 8


class _Due(NamedTuple):
    alert: Alert
    received: int


def queue_alert(ledger: Ledger, number: int) -> None:
    """One for an encounter or, where there is none, for a patient's day."""
    ledger.execute(
        "INSERT INTO alerts (prediction, reference, state, due) "
        "SELECT id, ?, 'waiting', received FROM predictions new "
        "WHERE id = ? AND state = 'current' AND patient IS NOT NULL AND NOT EXISTS ("
        " SELECT 1 FROM predictions old JOIN alerts a ON a.prediction = old.id"
        " WHERE old.patient = new.patient AND old.state != 'withdrawn'"
        " AND a.state IN ('waiting', 'sent')"
        " AND coalesce(old.encounter = new.encounter, abs(old.time - new.time) < ?))",
        *(secrets.token_hex(8), number, DAY),
    )


def find_alert(ledger: Ledger, reference: str) -> Alert | None:
    condition = "p.id = (SELECT prediction FROM alerts WHERE reference = ?)"
    found = ledger.predictions(condition, reference)
    return Alert(reference, found[0], ledger.versions[found[0].version]) if found else None


class Outbox:
    def __init__(self, desk: Desk, couriers: Couriers, metrics: Metrics) -> None:
        self._desk, self._couriers, self._metrics = desk, couriers, metrics
        self._closing = asyncio.Event()
        desk.on_flagged = queue_alert

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        sending = asyncio.create_task(self._send_until_closed())
        try:
            yield
        finally:
            self._closing.set()
            await sending

    async def _send_until_closed(self) -> None:
        while not self._closing.is_set():
            due: list[_Due] = []
            with suppress(UnavailableError):  # the desk has told of it
                due = await self._desk.consult(self._due)
            await asyncio.gather(*map(self._try, due))
            if len(due) < _AT_ONCE:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._closing.wait(), _LOOK_EVERY)

    def _due(self, ledger: Ledger) -> list[_Due]:
        """The next try is booked first, so that a log that fails cannot cause a flood."""
        waiting = ledger.execute("SELECT count(*) FROM alerts WHERE state = 'waiting'")
        self._metrics.outbox.set(waiting[0][0])
        due = ledger.execute(
            "SELECT reference, attempts, received FROM alerts a "
            "JOIN predictions ON id = prediction "
            "WHERE a.state = 'waiting' AND due <= ? ORDER BY attempts, due LIMIT ?",
            now(),
            _AT_ONCE,
        )
        for reference, attempts, _ in due:
            later = now() + _SECOND * min(2**attempts, _LONGEST_WAIT)
            booking = "UPDATE alerts SET attempts = attempts + 1, due = ? WHERE reference = ?"
            ledger.execute(booking, later, reference)
        return [_Due(alert, at) for name, _, at in due if (alert := find_alert(ledger, name))]

    async def _try(self, due: _Due) -> None:
        address = self._couriers.address_of(due.alert.prediction.subject.clinician)
        state = await self._deliver(due, address) if address else "unaddressed"
        self._metrics.alerts.labels(state).inc()
        if state == "waiting":
            return
        if state != "sent":
            logger.warning("Alert %s was given up as %s.", due.alert.reference, state)
        values = state, address, now() if state == "sent" else None, due.alert.reference
        update = "UPDATE alerts SET state = ?, address = ?, sent = ? WHERE reference = ?"
        with suppress(UnavailableError):
            await self._desk.consult(lambda ledger: ledger.execute(update, *values))

    async def _deliver(self, due: _Due, address: str) -> str:
        if now() - due.received > DAY:
            return "failed"
        try:
            await asyncio.to_thread(self._couriers.send, due.alert, address)
        except UndeliverableError:
            return "failed"
        except Exception as error:
            name = type(error).__name__
            logger.warning("Alert %s will be tried again after %s.", due.alert.reference, name)
            return "waiting"
        return "sent"
