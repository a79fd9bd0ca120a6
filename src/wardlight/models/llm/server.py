"""A language model behind an OpenAI-compatible server, which is tested before it is trusted."""

import json
import threading
from collections import defaultdict
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from wardlight.base.errors import InputError
from wardlight.models.hub import public_name
from wardlight.models.llm import replies
from wardlight.models.llm.backend import (
    ALTERNATIVES,
    FAILED,
    TEMPLATE_DATE_STRING,
    TOKEN_LIMIT_REACHED,
    TOO_LONG,
    Answer,
    RejectedRequestError,
    Request,
)
from wardlight.models.llm.connection import REASONING_TOKENS, Connection, usual_key_variable
from wardlight.models.llm.first_token import require_first_token_answer
from wardlight.models.llm.truncation import TruncationDetector

if TYPE_CHECKING:
    from wardlight.models.llm.kind import LLM

MOST_CHARACTERS = 1_000_000
_GREETING = "Say hello."
_ONLY_BY_SCHEMA = {"check": "passed"}
_SCHEMA = {
    "type": "object",
    "properties": {"check": {"type": "string", "enum": ["passed"]}},
    "required": ["check"],
    "additionalProperties": False,
}
_TOKEN_LIMIT_FIELDS = {"max_completion_tokens", "max_tokens"}
_PROBE_TOKEN_LIMIT = 4
_DISABLE_REASONING = (
    "turn reasoning off in `request`, with `{reasoning_effort: none}` or "
    "`{chat_template_kwargs: {enable_thinking: False}}`"
)
_MOST_FAILURES_IN_A_ROW = 20


class Server:
    def __init__(self, settings: LLM) -> None:
        self._settings = settings
        self._versions: dict[bool, str] = {}
        # Keyed by the answer's token limit, which some servers subtract from their context.
        self._truncation = defaultdict[int, TruncationDetector](TruncationDetector)
        self._is_openai = "OPENAI" in usual_key_variable(settings)
        self._sends_template_date = not self._is_openai
        self._ignores_max_completion_tokens = False

    @property
    def name(self) -> str:
        return self._settings.model_dump_json(
            include={"base_url", "model", "api_version", "request"}
        )

    def version(self, request: Request) -> str:
        if (is_json := request.schema is not None) not in self._versions:
            self._versions[is_json] = self._check(request)
        return self._versions[is_json]

    def answer(self, prompts: Sequence[str], request: Request) -> Generator[tuple[int, Answer]]:
        if not prompts:
            return
        probe_request = Request(most_tokens=request.most_tokens)
        self._truncation[request.most_tokens].probe(
            [prompt for prompt in prompts if len(prompt) <= MOST_CHARACTERS],
            lambda filler: self._test(filler, probe_request)[0].prompt_tokens,
        )
        stop, faults, failures = threading.Event(), [], 0

        def ask(prompt: str) -> Answer:
            try:
                return self._ask(prompt, request, stop)
            except InputError as error:
                faults.append(str(error))
                stop.set()
                return Answer(reason=FAILED)

        workers = ThreadPoolExecutor(self._settings.concurrency)
        try:
            places = {workers.submit(ask, prompt): place for place, prompt in enumerate(prompts)}
            # After a fault, the calls under way have been paid for, so they are still handed over.
            for done in as_completed(places):
                answer = done.result()
                failures = failures + 1 if answer.reason == FAILED else 0
                if failures == _MOST_FAILURES_IN_A_ROW and not stop.is_set():
                    faults.append(f"{self._connection.where} fails on every prompt. See its log.")
                    stop.set()
                if answer.reason != FAILED or not stop.is_set():
                    yield places[done], answer
        finally:
            stop.set()
            workers.shutdown(wait=False, cancel_futures=True)
        if faults:
            raise InputError(faults[0])

    def _ask(self, prompt: str, request: Request, stop: threading.Event) -> Answer:
        if len(prompt) > MOST_CHARACTERS:
            return Answer(reason=TOO_LONG)
        answer, _ = self._connection.send(self._body(prompt, request), stop)
        if answer.reason == FAILED and not stop.is_set():
            self._test(_GREETING, Request())  # or else the fault is not this prompt's
        count_tokens = partial(self._count_prompt_tokens, request=request, stop=stop)
        detector = self._truncation[request.most_tokens]
        if detector.is_truncated(prompt, answer.prompt_tokens, count_tokens):
            return replace(answer, text="", tokens=[], reason=TOO_LONG)
        return answer

    def _count_prompt_tokens(self, prompt: str, request: Request, stop: threading.Event) -> int:
        return self._connection.send(self._body(prompt, request), stop)[0].prompt_tokens

    def _check(self, request: Request) -> str:
        """Many servers answer 200 to fields that they ignore."""
        try:
            answer, reply = self._check_format(request)
        except RejectedRequestError:
            if not self._sends_template_date:
                raise
            self._sends_template_date = False  # a strict server rejects fields that OpenAI lacks
            answer, reply = self._check_format(request)
        if not answer.prompt_tokens:
            raise InputError(
                f"{self._connection.where} does not count a prompt's tokens, so one that it cut "
                "short could not be noticed. Use a server that reports `usage`."
            )
        named = str(json.loads(reply).get("model") or self._settings.model)
        return public_name(named.encode(errors="replace").decode())[:200]

    def _check_format(self, request: Request) -> tuple[Answer, bytes]:
        """Raise `InputError` unless the server answers a test question as `request` specifies."""
        self._probe_token_limit()
        return self._check_schema(request) if request.schema else self._check_tokens(request)

    def _check_schema(self, request: Request) -> tuple[Answer, bytes]:
        answer, reply = self._test(_GREETING, replace(request, schema=_SCHEMA))
        # Reasoning that fits the default limit for a greeting would not fit it for a patient.
        has_limit = bool(_TOKEN_LIMIT_FIELDS & self._settings.request.keys())
        is_reasoning = replies.has_reasoning(reply) or answer.text.lstrip().startswith("<think>")
        if answer.reason == TOKEN_LIMIT_REACHED or (is_reasoning and not has_limit):
            raise InputError(
                f"the model at {self._connection.where} reasons before it answers, which the token "
                f"limit does not allow for. Set `request: {{max_completion_tokens: "
                f"{REASONING_TOKENS}}}` or higher, or {_DISABLE_REASONING}."
            )
        with suppress(ValueError):
            if json.loads(answer.text) == _ONLY_BY_SCHEMA:
                return answer, reply
        raise InputError(
            f"{self._connection.where} does not hold its answer to a JSON schema, though it was "
            "asked to. Try `score: tokens`."
        )

    def _check_tokens(self, request: Request) -> tuple[Answer, bytes]:
        answer, reply = self._test("Pick Yes or No at random, and say only that.", request)
        remedy = f"Use `score: stated`, or {_DISABLE_REASONING}."
        if sum(probability > 0 for _, probability in answer.tokens) < 2:
            raise InputError(
                f"{self._connection.where} does not give the probabilities of its tokens, though "
                f"it was asked to. {remedy}"
            )
        require_first_token_answer(
            lambda prompt, test_request: self._test(prompt, test_request)[0],
            f"the model at {self._connection.where}",
            remedy,
        )
        return answer, reply

    def _probe_token_limit(self) -> None:
        """Detect a server that ignores the study's `max_completion_tokens`, as Ollama does."""
        body = self._body("Count from 1 to 20.", Request())
        if _TOKEN_LIMIT_FIELDS & body.keys() == {"max_completion_tokens"} and not self._is_openai:
            body["max_completion_tokens"] = _PROBE_TOKEN_LIMIT
            answer, _ = self._connection.send(body, threading.Event(), is_check=True)
            self._ignores_max_completion_tokens = answer.answer_tokens > 2 * _PROBE_TOKEN_LIMIT

    def _test(self, prompt: str, request: Request) -> tuple[Answer, bytes]:
        return self._connection.send(self._body(prompt, request), threading.Event(), is_check=True)

    def _body(self, prompt: str, request: Request) -> dict[str, Any]:
        settings = self._settings
        body: dict[str, Any] = {
            "model": settings.model,
            "messages": [{"role": "user", "content": prompt}],
        }
        # OpenAI and Azure refuse both names at once. OpenAI's newer models take only the first,
        # and most versions of Ollama only the second.
        if not settings.request.keys() & _TOKEN_LIMIT_FIELDS:
            uses_new_name = self._is_openai and not settings.api_version
            body["max_completion_tokens" if uses_new_name else "max_tokens"] = request.most_tokens
        elif self._ignores_max_completion_tokens:
            body["max_tokens"] = settings.request["max_completion_tokens"]
        if request.schema:
            form = {"name": "answer", "strict": True, "schema": request.schema}
            body |= {
                "temperature": 0,
                "response_format": {"type": "json_schema", "json_schema": form},
            }
        elif request.options:
            # Some servers report probabilities after sampling's settings, so those are neutral.
            body |= {"temperature": 1, "top_p": 1, "logprobs": True, "top_logprobs": ALTERNATIVES}
        body |= settings.request
        variables = body.get("chat_template_kwargs", {})
        if self._sends_template_date and isinstance(variables, dict):
            body["chat_template_kwargs"] = {"date_string": TEMPLATE_DATE_STRING} | variables
        return {key: value for key, value in body.items() if value is not None}

    @cached_property
    def _connection(self) -> Connection:
        return Connection(self._settings)
