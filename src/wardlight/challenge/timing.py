"""ASGI middleware that hides how long the server took, which an entry's load could modulate."""

import asyncio
import time
from dataclasses import dataclass
from random import SystemRandom

from wardlight.web.guard import App, Message, Receive, Send

TICK_SECONDS = 0.25

_RANDOM = SystemRandom()


@dataclass(frozen=True)
class ResponseTimingMiddleware:
    """Releases each response, and the end of a streamed one, on a tick plus random jitter.

    The tick absorbs the processing time. The jitter masks the scheduler's latency in waking the
    server, which a client could otherwise measure against the tick.
    """

    app: App

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        earliest = time.monotonic() + TICK_SECONDS
        is_streamed = False

        async def send_on_tick(message: Message) -> None:
            nonlocal is_streamed
            has_more = message.get("more_body", False)
            if message["type"] == "http.response.start" or (is_streamed and not has_more):
                await _sleep_until_tick(earliest)
            is_streamed = has_more
            await send(message)

        await self.app(scope, receive, send_on_tick)


async def _sleep_until_tick(earliest: float) -> None:
    now = time.monotonic()
    next_tick = (max(now, earliest) // TICK_SECONDS + 1) * TICK_SECONDS
    await asyncio.sleep(next_tick - now + _RANDOM.triangular(0, TICK_SECONDS))
