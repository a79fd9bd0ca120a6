"""Behaviour of particular servers: Ollama, reasoning models, strict gateways and private TLS."""

import hashlib
import json
import math
import sqlite3
import ssl
import threading
from contextlib import closing, contextmanager

import polars as pl
import pytest
import trustme

from tests.models.wards import cohort_of, judged, specs, ward
from tests.servers import Reply, Scripted, completion, error, serving
from wardlight.base.errors import InputError
from wardlight.models import Cases, Training
from wardlight.models.llm.backend import TOO_LONG

COHORT = cohort_of(ward(3))


def set_truncation(server, truncate):
    """Report `truncate(token_count, body)` tokens, and return the true count of each prompt."""
    token_counts = {}
    reply_in_full = server.reply

    def reply(body):
        response = reply_in_full(body)
        usage = response.body["usage"]
        token_counts[body["messages"][0]["content"]] = usage["prompt_tokens"]
        usage["prompt_tokens"] = truncate(usage["prompt_tokens"], body)
        return response

    server.reply = reply
    return token_counts


@pytest.mark.parametrize(
    ("truncate", "context_length"),
    [
        (lambda count, _: count if count <= 400 else 202, 400),
        (lambda count, body: min(count, 443 - body["max_tokens"]), 400),
    ],
    ids=["to-half-the-context", "to-the-context-minus-the-answer"],
)
def test_only_truncated_prompts_lose_their_score(truncate, context_length):
    word_counts = [*range(10, 240, 10), 340, 360, 700]
    notes = pl.Series([f"Note{count}" + " x" * count for count in word_counts])
    table = ward(len(notes)).with_columns(note=notes)
    with serving() as server:
        token_counts = set_truncation(server, truncate)
        reasons = judged(server.model(), cohort_of(table, inputs=())).table.sort("row")["reason"]
    lengths = [
        min(count for prompt, count in token_counts.items() if f'"{note}"' in prompt)
        for note in notes
    ]
    assert any(abs(length - 202) <= 5 for length in lengths)
    assert reasons.to_list() == [TOO_LONG if n > context_length else None for n in lengths]
    assert reasons.count() == 3


@pytest.mark.parametrize("first_token", ["<think>", "Okay", "<|channel|>"])
def test_model_that_reasons_first_gets_no_patient_with_token_scores(first_token):
    reply = completion(first_token, {first_token: math.log(0.98), "Yes": -5, "No": -6})
    with serving(on_check=lambda _: reply) as server, pytest.raises(InputError) as raised:
        judged(server.model(score="tokens"), COHORT)
    assert repr(first_token) in str(raised.value)
    assert "`score: stated`" in str(raised.value)
    assert not server.prompts


def make_reasoning_reply(content, message=None, usage=None, finish="stop"):
    reply = completion(content, finish=finish)
    reply.body["choices"][0]["message"] |= message or {}
    reply.body["usage"] |= usage or {}
    return reply


@pytest.mark.parametrize(
    "reply",
    [
        make_reasoning_reply("", finish="length"),
        make_reasoning_reply("<think>\nThe user", finish="length"),
        make_reasoning_reply('{"check": "passed"}', message={"reasoning_content": "A greeting."}),
        make_reasoning_reply(
            '{"check": "passed"}', usage={"completion_tokens_details": {"reasoning_tokens": 9}}
        ),
        error(400, None, "Could not finish: max_tokens or model output limit was reached."),
    ],
)
def test_model_that_reasons_first_gets_no_patient_under_the_default_token_limit(reply):
    with serving(on_check=lambda body: reply if "max_tokens" in body else None) as server:
        with pytest.raises(InputError, match=r"`request: \{max_completion_tokens: 4000\}`"):
            judged(server.model(), COHORT)
        assert not server.prompts
        model = server.model(request={"max_completion_tokens": 4000})
        assert judged(model, COHORT).table["score"].count() == 3


def reject_like_gpt_5(body):
    if "max_tokens" in body:
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, "unsupported_parameter", message)
    if body.get("temperature", 1) != 1:
        return error(400, "unsupported_value", "Unsupported value: 'temperature' cannot be 0.")
    if "logprobs" in body:
        return error(403, None, "You are not allowed to request logprobs from this model")
    return None


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"request": {"max_completion_tokens": 4000}},
        {"request": {"max_completion_tokens": 4000}, "score": "tokens"},
    ],
)
def test_rejected_parameter_error_names_the_setting_that_works(settings):
    with serving(on_check=reject_like_gpt_5) as server:
        with pytest.raises(InputError, match="`score: stated`") as raised:
            judged(server.model(**settings), COHORT)
        assert "base_url" not in str(raised.value)
        assert not server.prompts
        model = server.model(request={"temperature": None, "max_completion_tokens": 4000})
        assert judged(model, COHORT).table["score"].count() == 3
    if "score" not in settings:
        assert "{temperature: None, max_completion_tokens: 4000}" in str(raised.value)


def test_token_limit_reaches_a_server_that_ignores_max_completion_tokens():
    def ignore_limit(body):
        if "response_format" in body or "max_tokens" in body:
            return None
        return make_reasoning_reply("1 2 3", usage={"completion_tokens": 60})

    with serving(on_check=ignore_limit) as server:
        judged(server.model(request={"max_completion_tokens": 900}), COHORT)
    assert server.requests[-1][2]["max_tokens"] == 900


def test_template_date_is_sent_with_the_studys_template_variables():
    with serving() as server:
        judged(server.model(request={"chat_template_kwargs": {"enable_thinking": False}}), COHORT)
    expected = {"date_string": "26 Jul 2024", "enable_thinking": False}
    assert server.requests[-1][2]["chat_template_kwargs"] == expected


def test_template_date_is_omitted_for_a_server_that_rejects_it():
    def reject_extra_fields(body):
        return Reply({"detail": "Extra inputs"}, 422) if "chat_template_kwargs" in body else None

    with serving(on_check=reject_extra_fields) as server:
        assert judged(server.model(), COHORT).table["score"].count() == 3
    assert "chat_template_kwargs" not in server.requests[-1][2]


def test_answers_cached_by_version_0_1_are_reused(tmp_path):
    with serving() as server, closing(sqlite3.connect(tmp_path / "answers.sqlite")) as store:
        model = specs(m=server.model(score="tokens"))["m"].fit(
            Training(COHORT, None, 0, {}, tmp_path)
        )
        name = f'{{"base_url":"{server.url}","model":"m","api_version":null,"request":{{}}}}'
        request = {"schema": None, "options": ["No", "Yes"], "most_tokens": 1}
        answer = {"text": "No", "tokens": [["No", 0.75], ["Yes", 0.25]], "reason": None}
        answer |= {"prompt_tokens": 90, "answer_tokens": 1, "seconds": 0.1}
        store.execute("CREATE TABLE answers (key TEXT PRIMARY KEY, value TEXT)")
        for prompt in model.prompts(Cases.of(COHORT)):
            key = json.dumps([json.dumps([name, request]), "scripted-1", prompt]).encode()
            row = [hashlib.sha256(key).hexdigest(), json.dumps(answer)]
            store.execute("INSERT INTO answers VALUES (?, ?)", row)
        store.commit()
        assert model.predict(Cases.of(COHORT)).values.tolist() == [[0.25]] * 3
    assert not server.prompts


@contextmanager
def serve_with_tls(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with Scripted() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = server.url.replace("http:", "https:")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def test_ssl_cert_file_is_trusted_and_proxies_stay_off(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with serve_with_tls(authority) as server, serving() as proxy:
        for name in ("HTTPS_PROXY", "https_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert judged(server.model(), COHORT).table["score"].count() == 3


def test_untrusted_certificate_error_names_ssl_cert_file(tmp_path, monkeypatch):
    with serve_with_tls(trustme.CA()) as server:
        with pytest.raises(InputError, match=r"cannot verify the TLS .* set SSL_CERT_FILE"):
            judged(server.model(), COHORT)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
        with pytest.raises(InputError, match=r"SSL_CERT_FILE is '.*absent.pem'"):
            judged(server.model(), COHORT)
    assert not server.requests
