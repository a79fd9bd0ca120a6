"""Listening on a port, and running an app there."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

from wardlight.base.addresses import is_loopback
from wardlight.base.errors import InputError, import_extra
from wardlight.web.guard import App

# For FastAPI, which the environment could otherwise have export paths and faults' messages.
NO_TELEMETRY: Any = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)

_SECONDS_TO_FINISH = 30


class Listener:
    """Takes its port at once, so that a wrong address is told first. Port 0 is any free one."""

    def __init__(
        self,
        app: App,
        host: str = "127.0.0.1",
        port: int = 0,
        certificate: Path | None = None,
        key: Path | None = None,
    ) -> None:
        uvicorn = import_extra("uvicorn", "serve")
        import_extra("httptools", "serve")
        from wardlight.web.timeouts import TimeoutProtocol

        if key and not certificate:
            raise InputError(f"the key {key} needs its certificate")
        config = uvicorn.Config(
            app,
            http=TimeoutProtocol,
            ws="none",
            interface="asgi3",
            log_level="warning",
            access_log=False,  # a path or query can name a patient
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_SECONDS_TO_FINISH,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        try:
            config.load()
        except OSError as error:
            raise InputError(
                f"cannot read {certificate} and its key as PEM files: {error.strerror}"
            ) from None
        self._server = uvicorn.Server(config)
        self._socket = bound(host, port)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"{'https' if certificate else 'http'}://{_in_url(host)}:{self.port}"

    def run(self) -> None:
        """Serve until `stop`, Ctrl-C or SIGTERM, and then finish the requests under way."""
        with self._socket, suppress(KeyboardInterrupt):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True


def is_local(host: str) -> bool:
    """Whether only this machine could reach a port there."""
    try:
        return is_loopback(_in_url(host))
    except InputError:
        return False


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def bound(host: str, port: int) -> socket.socket:
    if not host:  # to a socket, that is every address
        raise InputError("the host is empty. Give an address, such as 127.0.0.1.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error}") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listening
