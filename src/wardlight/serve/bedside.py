"""What the service does, by whichever protocol it is asked."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from wardlight.base.errors import InputError
from wardlight.models.llm.backend import FAILED
from wardlight.serve.case import Prediction
from wardlight.serve.desk import Desk
from wardlight.serve.faults import MalformedError, RefusedError, TooLargeError
from wardlight.serve.filing import Entered, Filed, Filing
from wardlight.serve.ledger import Ledger
from wardlight.serve.log import Version
from wardlight.serve.metrics import Metrics
from wardlight.serve.notes import Note
from wardlight.serve.served import Served


def parsed(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise MalformedError(f"The body is not JSON in UTF-8: {error}") from None


@dataclass(frozen=True)
class Bedside:
    served: Served
    desk: Desk
    filing: Filing
    metrics: Metrics
    versions: dict[str, Version]
    max_rows: int

    def predict(self, body: bytes, key: str | None) -> Awaitable[list[Prediction]]:
        def enter(ledger: Ledger) -> range:
            digest = hashlib.sha256(body).hexdigest() if key else ""
            return ledger.enter_rows(self.served.read(self._rows(parsed(body))), key, digest)

        return self.desk.score(enter, Ledger.numbered, len(body))

    async def file(self, read: Callable[[], Sequence[Note]], size: int) -> list[Filed]:
        """The notes of one message, all of which are stored or none."""
        if why := self.served.why_no_notes:
            raise RefusedError(why)

        def enter(ledger: Ledger) -> list[Entered]:
            return [self.filing.enter(ledger, note) for note in read()]

        def answer(ledger: Ledger, entered: list[Entered]) -> list[Filed]:
            filed = [Filed.of(ledger, each) for each in entered]
            if any(each.prediction and each.prediction.reason == FAILED for each in filed):
                raise InputError(f"{FAILED}.")  # if it were stored, a redelivery would not help
            return filed

        results = await self.desk.score(enter, answer, size)
        for each in results:
            self.metrics.notes.labels("unscored" if each.trouble else each.fate.name.lower()).inc()
        return results

    def _rows(self, content: object) -> list[dict[str, Any]]:
        match content:
            case {"rows": list() as rows} if all(type(row) is dict for row in rows):
                if len(rows) > self.max_rows:
                    raise TooLargeError(f"A request may hold at most {self.max_rows:,} rows.")
                return rows
        raise RefusedError('Send {"rows": [{"COLUMN": VALUE, ...}, ...]}.')
