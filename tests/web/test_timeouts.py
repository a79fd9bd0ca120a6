import asyncio
import socket
import time
from contextlib import suppress

import pytest
from fastapi import FastAPI, Request, Response
from starlette.requests import ClientDisconnect

from tests.web.listening import running
from wardlight.web import Listener

TIMEOUT = 0.5
HEADERS = b"POST /echo HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000\r\n\r\n"
DOWNLOAD_BYTES = 2**25


def make_app():
    app = FastAPI()

    @app.post("/echo")
    async def count_bytes(request: Request):
        with suppress(ClientDisconnect):
            return len(await request.body())

    @app.get("/slow")
    async def respond_slowly():
        await asyncio.sleep(3 * TIMEOUT)
        return "done"

    @app.get("/download")
    async def download():
        return Response(bytes(DOWNLOAD_BYTES))

    return app


@pytest.fixture
def connection(monkeypatch):
    monkeypatch.setattr("wardlight.web.timeouts.CLIENT_TIMEOUT", TIMEOUT)
    monkeypatch.setattr("wardlight.web.timeouts._CHECK_INTERVAL", TIMEOUT / 10)
    listener = Listener(make_app())
    with running(listener), socket.create_connection(("127.0.0.1", listener.port), 20) as client:
        yield client


def read_until_closed(connection):
    received = bytearray()
    with suppress(ConnectionResetError):
        while block := connection.recv(2**20):
            received += block
    return received


@pytest.mark.parametrize("sent", [b"", HEADERS[:30], HEADERS + b"abc"])
def test_stalled_request_is_closed(connection, sent):
    connection.sendall(sent)
    assert read_until_closed(connection) == b""


def test_trickled_request_is_closed(connection):
    def send_bytewise():
        for byte in HEADERS + bytes(200):
            connection.sendall(bytes([byte]))
            time.sleep(TIMEOUT / 10)

    with pytest.raises(ConnectionError):
        send_bytewise()


def test_unread_response_is_abandoned(connection):
    connection.sendall(b"GET /download HTTP/1.1\r\nHost: localhost\r\n\r\n")
    connection.recv(1)
    time.sleep(6 * TIMEOUT)
    assert len(read_until_closed(connection)) < DOWNLOAD_BYTES


def test_steady_upload_and_slow_response_outlast_the_timeout(connection):
    connection.sendall(HEADERS)
    for _ in range(20):
        connection.sendall(bytes(400))
        time.sleep(TIMEOUT / 10)
    connection.sendall(b"GET /slow HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    responses = read_until_closed(connection)
    assert b"\r\n\r\n8000HTTP" in responses
    assert responses.endswith(b'"done"')
