"""The one queue for the model and the log.

Whatever arrives while a batch is being worked forms the next. So a lone request never waits, and a
crowd shares one call of the model and one write to disk.
"""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any

from wardlight.base.errors import InputError
from wardlight.serve.faults import BusyError, RefusedError, UnavailableError, report
from wardlight.serve.ledger import Ledger, MissingLogError
from wardlight.serve.metrics import Metrics
from wardlight.serve.served import Served

_JOBS_A_BATCH = 256
_BYTES_A_BATCH = 2**20
_BYTES_WAITING = 2**27
_SECONDS_FAILING = 60


@dataclass(slots=True)
class _Job:
    enter: Callable[[Ledger], Any]
    answer: Callable[[Ledger, Any], Any]
    size: int
    future: asyncio.Future[Any]


class Desk:
    def __init__(self, served: Served, ledger: Ledger, metrics: Metrics, room: int) -> None:
        self._served, self._ledger, self._metrics, self._room = served, ledger, metrics, room
        self._jobs: deque[_Job] = deque()
        self._bytes, self._is_open, self._woken = 0, True, asyncio.Event()
        self._failing_until = 0.0
        self.on_flagged: Callable[[Ledger, int], None] | None = None
        metrics.waiting.set_function(lambda: len(self._jobs))

    @property
    def is_healthy(self) -> bool:
        """A fault is forgotten in time, or a balancer that heeds it would never try again."""
        return monotonic() >= self._failing_until and self._ledger.files.are_intact

    def score[T, U](
        self, enter: Callable[[Ledger], T], answer: Callable[[Ledger, T], U], size: int
    ) -> asyncio.Future[U]:
        """`enter` may refuse before it writes. The answer is given once the log is on disk."""
        if len(self._jobs) >= self._room or self._bytes > _BYTES_WAITING:
            raise BusyError("The service is busy. Try again in a moment.")
        future: asyncio.Future[U] = asyncio.get_running_loop().create_future()
        self._jobs.append(_Job(enter, answer, size, future))
        self._bytes += size
        self._woken.set()
        return future

    def consult[T](self, work: Callable[[Ledger], T]) -> asyncio.Future[T]:
        """Light work on the log, which goes to the head of the queue."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.appendleft(_Job(work, lambda _, found: found, 0, future))
        self._woken.set()
        return future

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        working = asyncio.create_task(self._work())
        try:
            yield
        finally:
            self._is_open = False
            self._woken.set()
            await working

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(1, "wardlight-desk") as thread:
            while self._is_open or self._jobs:
                self._woken.clear()
                if not (batch := self._next_batch()):
                    await self._woken.wait()
                    continue
                answers = await loop.run_in_executor(thread, self._settle, batch)
                for job, answer in zip(batch, answers, strict=True):
                    if job.future.cancelled():
                        continue
                    if isinstance(answer, RefusedError):
                        job.future.set_exception(answer)
                    else:
                        job.future.set_result(answer)

    def _next_batch(self) -> list[_Job]:
        batch: list[_Job] = []
        size = 0
        while self._jobs and len(batch) < _JOBS_A_BATCH and size < _BYTES_A_BATCH:
            batch.append(self._jobs.popleft())
            size += batch[-1].size
        self._bytes -= size
        return batch

    def _settle(self, batch: Sequence[_Job]) -> list[Any]:
        """After a fault each job is tried alone, so that one cannot fail the others."""
        try:
            return self._transact(batch)
        except MissingLogError:
            return [MissingLogError() for _ in batch]
        except Exception as error:
            if len(batch) > 1:
                return [self._settle([job])[0] for job in batch]
            self._failing_until = monotonic() + _SECONDS_FAILING
            report("scoring or storing", error)
            why = str(error) if isinstance(error, InputError) else "see the service's output."
            why = why.partition(" The end of its log:")[0]  # a container's may quote its training
            return [UnavailableError(f"Nothing was scored or stored: {why}")]

    def _transact(self, batch: Sequence[_Job]) -> list[Any]:
        ledger = self._ledger
        with ledger.transaction():
            entered = [_entered(job, ledger) for job in batch]
            scored = self._served(list(ledger.unscored.values())) if ledger.unscored else []
            ledger.complete(scored)
            if self.on_flagged and ledger.threshold is not None:
                for number, each in zip(ledger.unscored, scored, strict=True):
                    if each.score is not None and each.score >= ledger.threshold:
                        self.on_flagged(ledger, number)
            answers = [
                found if isinstance(found, RefusedError) else job.answer(ledger, found)
                for job, found in zip(batch, entered, strict=True)
            ]
        if scored:
            self._failing_until = 0
            self._metrics.count_batch(scored)
        return answers


def _entered(job: _Job, ledger: Ledger) -> Any:
    try:
        return job.enter(ledger)
    except RefusedError as refusal:
        return refusal
