"""HL7 v2 messages over TCP, each acknowledged once what it brought is in the log."""

import asyncio
import codecs
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from time import perf_counter

from wardlight.serve.bedside import Bedside
from wardlight.serve.faults import BusyError, RefusedError, UnscoredNoteError, report
from wardlight.serve.filing import Fate
from wardlight.serve.hl7v2 import LONGEST_HEADER, Header, read_notes
from wardlight.serve.settings import Serving
from wardlight.web import Rate
from wardlight.web.tokens import Identify

_START, _END = b"\x0b", b"\x1c\r"
_PADDING = b"\0\t\n\r "  # which some senders put between frames
_MOST_CONNECTIONS = 128
_FRAME_TIMEOUT = 30  # seconds to send the rest of a frame, or to read an acknowledgement
_SECONDS_TO_FINISH = 30
_PAUSE = 0.05  # seconds, while the queue is full


class Mllp:
    """A sender that is too quick is not refused: it just waits for its acknowledgement."""

    def __init__(self, bedside: Bedside, identify: Identify, settings: Serving) -> None:
        self._bedside, self._identify, self._settings = bedside, identify, settings
        self._rate = Rate(settings.rate)
        self._connections: set[asyncio.Task[None]] = set()
        self._answering: set[asyncio.Task[None]] = set()
        self._strangers: dict[asyncio.Task[None], None] = {}  # no token yet; the oldest first
        self._is_closing = False

    @asynccontextmanager
    async def open(self, listening: socket.socket) -> AsyncIterator[None]:
        settings, secure = self._settings, None
        if settings.certificate:
            secure = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            secure.load_cert_chain(settings.certificate, settings.key)
        listening.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        server = await asyncio.start_server(
            self._connect, sock=listening, ssl=secure, limit=settings.max_bytes
        )
        try:
            yield
        finally:
            self._is_closing = True
            server.close()
            for idle in self._connections - self._answering:
                idle.cancel()
            if self._connections:
                await asyncio.wait(self._connections, timeout=_SECONDS_TO_FINISH)

    def _connect(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Strangers give way, and are not timed out: a sender may connect long before it sends."""
        if len(self._connections) >= _MOST_CONNECTIONS and self._strangers:
            oldest = next(iter(self._strangers))
            oldest.cancel()
            self._forget(oldest)
        peer = writer.get_extra_info("peername")
        if not peer or self._is_closing or len(self._connections) >= _MOST_CONNECTIONS:
            writer.close()
            return
        task = asyncio.create_task(self._converse(reader, writer, peer[0]))
        self._connections.add(task)
        if not self._is_trusted(peer[0]):
            self._strangers[task] = None
        task.add_done_callback(self._forget)
        task.add_done_callback(lambda _: writer.close())

    def _forget(self, task: asyncio.Task[None]) -> None:
        self._connections.discard(task)
        self._answering.discard(task)
        self._strangers.pop(task, None)

    async def _converse(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, peer: str
    ) -> None:
        task = asyncio.current_task()
        assert task
        with suppress(asyncio.IncompleteReadError, OSError):
            while not self._is_closing:
                block, is_whole = await frame(reader)
                header = Header.of(block)
                if is_known := self._is_trusted(peer) or bool(self._identify(header.token)):
                    self._strangers.pop(task, None)
                self._answering.add(task)
                while wait := self._rate.wait((peer, is_known)):
                    await asyncio.sleep(wait)
                replies = await self._answer(block, header, is_whole, is_known)
                writer.write(b"".join(_START + reply + _END for reply in replies))
                self._answering.discard(task)
                try:
                    await asyncio.wait_for(writer.drain(), _FRAME_TIMEOUT)
                except TimeoutError:
                    writer.transport.abort()  # `close` would wait for the buffer to be sent
                    return

    async def _answer(
        self, block: bytes, header: Header, is_whole: bool, is_known: bool
    ) -> list[bytes]:
        started, status = perf_counter(), None
        is_stored = False
        try:
            header.check()
            if not is_known:
                text, status = "Put the service's token in MSH-8.", 401
            elif not is_whole:
                text, status = f"A message may hold at most {self._settings.max_bytes} bytes.", 413
            else:
                text = await self._file(block, header)
        except RefusedError as refusal:
            text, status = str(refusal), refusal.status
            is_stored = isinstance(refusal, UnscoredNoteError)
        except Exception as error:
            report("answering an HL7 message", error)
            text, status = "The service failed.", 500
        self._bedside.metrics.count_request("mllp", status or 200, perf_counter() - started)
        return header.make_acknowledgements(text, status, is_stored=is_stored)

    async def _file(self, block: bytes, header: Header) -> str:
        if not self._settings.test_feed:
            header.require_production()
        while True:
            try:
                filed = await self._bedside.file(
                    lambda: read_notes(block, header, self._settings.id_type), len(block)
                )
                break
            except BusyError:
                await asyncio.sleep(_PAUSE)
        for each in filed:
            if each.trouble:
                raise UnscoredNoteError(each.trouble)
        return (filed[0].fate if filed else Fate.NO_NOTE).value

    def _is_trusted(self, peer: str) -> bool:
        address = ipaddress.ip_address(peer)
        return any(address in network for network in self._settings.mllp_peer)


async def frame(reader: asyncio.StreamReader) -> tuple[bytes, bool]:
    """The next message, or the beginning of one that is too long; and whether it is whole.

    Waits indefinitely for a frame to start, and raises `TimeoutError` if it then stalls.
    """
    while (first_byte := await reader.readexactly(1)) in _PADDING:
        pass
    beginning = b""
    async with asyncio.timeout(_FRAME_TIMEOUT):
        while True:
            try:
                block = await reader.readuntil(_END)
            except asyncio.LimitOverrunError as overrun:
                skipped = await reader.readexactly(overrun.consumed)
                beginning = beginning or skipped[:LONGEST_HEADER]
            else:
                return _message(first_byte + (beginning or block[: -len(_END)])), not beginning


def _message(frame: bytes) -> bytes:
    """A sender may begin again. Any other start mark is a word processor's line break."""
    start = frame.rfind(_START + b"MSH")
    message = frame[(frame.find(_START) if start < 0 else start) + 1 :]
    return message.removeprefix(codecs.BOM_UTF8)
