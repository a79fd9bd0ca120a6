import httpx2 as httpx
import pytest
from fastapi import FastAPI, Request
from hypothesis import given
from hypothesis import strategies as st

from tests.web.listening import running
from wardlight import InputError
from wardlight.web import Guard, Listener, Rate, only

TOKEN = {"Authorization": "Bearer open-sesame"}


def guarded(**limits):
    app = FastAPI()

    @app.post("/echo")
    @app.post("/open")
    async def echo(request: Request):
        return [request.user, len(await request.body())]

    @app.post("/parsed")
    async def parsed(numbers: list[int]):
        return len(numbers)

    return Guard(app, only("open-sesame", "ward"), 100, public={"/open"}, **limits)


@pytest.fixture(scope="module")
def client():
    with running(Listener(guarded())) as url, httpx.Client(base_url=url, trust_env=False) as client:
        yield client


@pytest.mark.parametrize("given", [b"Bearer", b"Bearer open", b"Basic open-sesame", b"Bearer \xe9"])
def test_only_the_token_opens_a_path_that_is_not_public(client, given):
    refused = client.post("/echo", headers={"Authorization": given})
    assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert client.post("/echo", headers=TOKEN).json() == ["ward", 0]
    assert client.post("/open").json() == [None, 0]


@pytest.mark.parametrize("path", ["/echo", "/parsed"])
@pytest.mark.parametrize("sent", [bytes, lambda body: iter([body[:60], body[60:]])])
def test_a_long_body_is_refused_whether_or_not_it_states_its_length(client, path, sent):
    headers = TOKEN | {"Content-Type": "application/json"}
    assert client.post(path, headers=headers, content=sent(b"[1]".ljust(100))).status_code == 200
    refused = client.post(path, headers=headers, content=sent(b"[1]".ljust(101)))
    assert (refused.status_code, "100 bytes" in refused.json()["detail"]) == (413, True)


def test_strangers_do_not_use_up_a_callers_rate():
    with (
        running(Listener(guarded(rate=Rate(2, 60)))) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        assert [client.post("/echo").status_code for _ in range(3)] == [401, 401, 429]
        answers = [client.post("/echo", headers=TOKEN) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 0 < int(answers[2].headers["Retry-After"]) <= 30


@given(st.integers(1, 9), st.lists(st.floats(0, 5), min_size=1, max_size=60))
def test_a_rate_allows_its_burst_and_then_its_pace(count, pauses):
    now = [1e6]
    rate = Rate(count, 10, lambda: now[0])
    assert [rate.wait("a") == 0 for _ in range(count + 1)] == [True] * count + [False]
    allowed = 0
    for pause in pauses:
        now[0] += pause
        allowed += rate.wait("a") == 0
    assert allowed <= sum(pauses) * count / 10 + 1e-6
    now[0] += rate.wait("a") + 10 / count
    assert rate.wait("a") == rate.wait("b") == 0


def test_a_taken_port_and_a_wrong_certificate_are_bad_input(client, tmp_path):
    assert client.base_url.host == "127.0.0.1"
    with pytest.raises(InputError, match="cannot listen"):
        Listener(guarded(), port=client.base_url.port)
    (tmp_path / "site.pem").write_text("no certificate")
    with pytest.raises(InputError, match=r"site\.pem"):
        Listener(guarded(), certificate=tmp_path / "site.pem")


def test_a_request_costs_one_look_for_a_token():
    asked = []
    guard = Guard(FastAPI(), asked.append, 100)
    with running(Listener(guard)) as url:
        answer = httpx.get(url, headers=[*TOKEN.items()] * 50, trust_env=False)
    assert (answer.status_code, asked) == (401, ["open-sesame"])
