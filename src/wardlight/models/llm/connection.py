"""Calls to one server, which go nowhere else and are tried again a bounded number of times."""

import os
import random
import ssl
import threading
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import httpx2
import openai

from wardlight.base.addresses import host, origin
from wardlight.base.errors import InputError
from wardlight.models.llm import replies
from wardlight.models.llm.backend import FAILED, Answer, RejectedRequestError, UnreachableError

if TYPE_CHECKING:
    from wardlight.models.llm.kind import LLM

LONGEST_WAIT = 300  # seconds
FIRST_WAIT = 0.5
REASONING_TOKENS = 4000  # the limit that error messages suggest for a reasoning model

_AZURE = (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")
_RESUME = "The same command then goes on from the answers that it has."


class Connection:
    def __init__(self, settings: LLM) -> None:
        assert settings.base_url
        self._settings, self.where = settings, origin(settings.base_url)
        self._variable = settings.key_variable or usual_key_variable(settings)
        self._key = os.environ.get(self._variable, "").strip()
        if settings.key_variable and not self._key:
            raise InputError("the environment variable that `key_variable` names is not set.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"the key in {self._variable} holds characters that no key has.")
        self._client, self._headers = _client(settings), _headers(settings, self._key or "none")
        self._paused_until = 0.0  # when one call is throttled, all wait

    def send(
        self, body: dict[str, Any], stop: threading.Event, *, is_check: bool = False
    ) -> tuple[Answer, bytes]:
        """What a server says of a patient's prompt may quote it, so is never passed on."""
        trouble, retries = "", self._settings.retries
        for attempt in range(retries + 1):
            backoff = min(FIRST_WAIT * 2 ** (attempt - 1), 30) * random.uniform(1, 1.25)
            if stop.wait(max(backoff * bool(attempt), self._paused_until - time.monotonic())):
                break
            try:
                content = self._client.post(
                    "/chat/completions",
                    body=body,
                    cast_to=bytes,
                    options={"headers": self._headers},
                )
            except openai.APIStatusError as error:
                status, text = error.status_code, error.response.text
                if reason := replies.reason_for_row(status, text):
                    return Answer(reason=reason), b""
                if is_check and (status in (400, 422) or (status == 403 and "logprobs" in text)):
                    raise RejectedRequestError(
                        f"{self.where} rejected a test question with HTTP {status}"
                        f"{self._quoted(text)}. {_suggest_request_change(text, body)}"
                    ) from None
                trouble = f"HTTP {status}{self._quoted(text) * is_check}"
                self._heed(error, is_last=attempt == retries)
                if not replies.is_passing(status):
                    break
            except openai.APIConnectionError as error:
                trouble = "no answer in time"
                if is_check and not isinstance(error, openai.APITimeoutError):
                    raise UnreachableError(self._describe_connection_error(error)) from None
            else:
                if answer := replies.read_answer(content):
                    return answer, content
                trouble = "something other than a chat completion"
        if is_check:
            raise InputError(
                f"{self.where} met a test question with {trouble}. Check the server, `base_url` "
                f"(which usually ends in /v1) and `model`. {_RESUME}"
            )
        return Answer(reason=FAILED), b""

    def _describe_connection_error(self, error: BaseException) -> str:
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLCertVerificationError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return (
                f"cannot verify the TLS certificate of {self.where} ({cause.verify_message}). If a "
                "private certificate authority issued it, set SSL_CERT_FILE to that authority's "
                "PEM file."
            )
        return (
            f"cannot connect to {self.where} ({type(error.__cause__).__name__}). "
            "Start the server, or correct `base_url`. No proxy is ever used."
        )

    def _heed(self, error: openai.APIStatusError, *, is_last: bool) -> None:
        """Stop for what concerns every call, or else wait as long as the server asks."""
        status, text = error.status_code, error.response.text
        wait, why = replies.wait_asked(error.response.headers, text), None
        if replies.is_exhausted(status, text):
            why = f"says that the quota is used up. Raise it. {_RESUME}"
        elif wait > LONGEST_WAIT:
            why = f"asks for a wait of {wait / 60:,.0f} minutes, so its quota is used up. {_RESUME}"
        elif status == 429 and is_last:
            why = f"is still throttling after every retry. Lower `concurrency`. {_RESUME}"
        elif status in (401, 403):
            why = f"refuses access (HTTP {status}). Put a valid key in {self._variable}."
        elif status < 400:
            why = "redirects elsewhere, which is never followed. Give the final address."
        if why:
            raise InputError(f"{self.where} {why}") from None
        self._paused_until = max(self._paused_until, time.monotonic() + wait)

    def _quoted(self, text: str) -> str:
        text = text.replace(self._key, "[key]") if self._key else text
        return f" ({' '.join(text.split())[:300]})"


def usual_key_variable(settings: LLM) -> str:
    """A maker's key goes to that maker alone."""
    name = host(settings.base_url or "")
    if name.endswith(_AZURE) or settings.api_version:
        return "AZURE_OPENAI_API_KEY"
    return "OPENAI_API_KEY" if name.endswith(".openai.com") else "WARDLIGHT_LLM_KEY"


def _suggest_request_change(error_body: str, request_body: dict[str, Any]) -> str:
    parameter = replies.find_rejected_parameter(
        error_body, request_body.keys() - {"model", "messages"}
    )
    match parameter:
        case None:
            return "Check `model`, and the fields of `request`."
        case "logprobs":
            return "This model gives no token probabilities. Use `score: stated`."
        case "response_format":
            return "This model does not accept a JSON schema. Try `score: tokens`."
        case "temperature" | "top_p" | "max_tokens":
            return (
                f"It does not accept `{parameter}`. For a reasoning model, use `score: stated` "
                f"with `request: {{temperature: None, max_completion_tokens: {REASONING_TOKENS}}}`."
            )
    return f"Change `{parameter}` in `request`, where None removes it."


def _create_ssl_context(address: str) -> ssl.SSLContext:
    """Trust the system's authorities, and those in SSL_CERT_FILE and SSL_CERT_DIR.

    `trust_env=False` turns proxies off, but it also makes the client ignore these variables.
    """
    context = httpx2.create_ssl_context(trust_env=False)
    file = os.environ.get("SSL_CERT_FILE") or None
    directory = os.environ.get("SSL_CERT_DIR") or None
    if (file or directory) and address.lower().startswith("https:"):
        try:
            context.load_verify_locations(file, directory)
        except OSError as error:
            raise InputError(
                f"SSL_CERT_FILE is {file!r}, which cannot be loaded ({error.strerror}). Set it to "
                "a PEM file of certificates, or unset it."
            ) from None
    return context


def _headers(settings: LLM, key: str) -> dict[str, Any]:
    # The client would add these from the environment, whatever the server.
    ambient = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    unsent = ["OpenAI-Organization", "OpenAI-Project", *(h.split(":")[0].strip() for h in ambient)]
    headers: dict[str, Any] = dict.fromkeys(filter(None, unsent), openai.omit)
    if settings.api_version:
        return headers | {"Authorization": openai.omit, "api-key": key}
    return headers | {"Authorization": f"Bearer {key}"}


def _client(settings: LLM) -> openai.OpenAI:
    address, query = str(settings.base_url).rstrip("/"), {}
    if settings.api_version:
        address += f"/openai/deployments/{quote(str(settings.model), safe='')}"
        query = {"api-version": settings.api_version}
    return openai.OpenAI(
        base_url=address,
        api_key="none",
        default_query=query,
        timeout=settings.timeout,
        max_retries=0,
        http_client=openai.DefaultHttpxClient(
            verify=_create_ssl_context(address), trust_env=False, follow_redirects=False
        ),
    )
