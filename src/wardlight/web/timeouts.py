"""Timeouts for HTTP clients that stall. Uvicorn has one only for idle keep-alive connections."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CLIENT_TIMEOUT = 15.0  # seconds

_SHUTDOWN_TIMEOUT = 2.0  # seconds
_CHECK_INTERVAL = 0.5  # seconds
_MIN_BYTES_PER_SECOND = 500


class TimeoutProtocol(HttpToolsProtocol):
    """Aborts a connection whose client stops sending its request or reading its response.

    Only time spent waiting for the client counts. Each byte that is transferred extends the
    remaining time, up to `CLIENT_TIMEOUT`, so a slow upload finishes and a trickle does not.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timeout = CLIENT_TIMEOUT
        self._remaining_seconds = CLIENT_TIMEOUT
        self._seconds_per_byte = 1 / _MIN_BYTES_PER_SECOND
        self._unsent_bytes = 0
        self._timer = self.loop.call_later(_CHECK_INTERVAL, self._check_timeout)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._extend_timeout(len(data))
        super().data_received(data)

    def on_response_complete(self) -> None:
        self._remaining_seconds = self._timeout
        super().on_response_complete()

    def shutdown(self) -> None:
        self._timeout = _SHUTDOWN_TIMEOUT
        self._remaining_seconds = min(self._remaining_seconds, _SHUTDOWN_TIMEOUT)
        self._seconds_per_byte = 0
        super().shutdown()

    def _extend_timeout(self, byte_count: int) -> None:
        extended = self._remaining_seconds + byte_count * self._seconds_per_byte
        self._remaining_seconds = min(extended, self._timeout)

    def _is_waiting_for_client(self) -> bool:
        if self.cycle is None or self.cycle.response_complete or self.flow.write_paused:
            return True
        return self.cycle.more_body and not self.flow.read_paused

    def _check_timeout(self) -> None:
        unsent_bytes = self.transport.get_write_buffer_size()
        self._extend_timeout(max(self._unsent_bytes - unsent_bytes, 0))
        self._unsent_bytes = unsent_bytes
        if self._is_waiting_for_client():
            self._remaining_seconds -= _CHECK_INTERVAL
        else:
            self._remaining_seconds = self._timeout
        if self._remaining_seconds > 0:
            self._timer = self.loop.call_later(_CHECK_INTERVAL, self._check_timeout)
        else:
            self.transport.abort()
