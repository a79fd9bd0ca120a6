"""What an OpenAI-compatible server's replies mean, in the forms that its makers give them."""

import email.utils
import json
import math
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from wardlight.models.llm.backend import (
    FILTERED,
    REFUSED,
    TOKEN_LIMIT_REACHED,
    TOO_LONG,
    UNREADABLE,
    Answer,
)

_NO_VALUE = -700  # a lower log probability rounds to 0, and -9999 says that a server lacks it
_FILTERED = re.compile(r"content_filter|content_?policy|ResponsibleAI|invalid_prompt", re.I)
_TOO_LONG = re.compile(
    r"context[_ ](length|size|window)|maximum model length|max_model_len|too long|request too large"
    r"|string_above_max_length",
    re.I,
)
_OUTPUT_LIMIT = "model output limit was reached"
_EXHAUSTED = re.compile(r"insufficient_quota|billing_hard_limit|out of \w+ volume quota", re.I)
_WAIT = re.compile(r"(?:retry after|try again in) (\d+(?:\.\d+)?) ?(?:seconds?|s\b)", re.I)


def read_answer(body: bytes) -> Answer | None:
    """None if this is no chat completion."""
    try:
        reply = json.loads(body)
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        message = choice.get("message") or {}
        first = ((choice.get("logprobs") or {}).get("content") or [{}])[0]
        tokens = [
            (str(each["token"]), math.exp(each["logprob"]))
            for each in first.get("top_logprobs") or ()
            if each["logprob"] is not None and _NO_VALUE < each["logprob"] <= 1e-6
        ]
        return Answer(
            str(message.get("content") or "").encode(errors="replace").decode(),
            tokens,
            _why_none(choice, message, tokens),
            _count(usage.get("prompt_tokens")),
            _count(usage.get("completion_tokens")),
        )
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
        return None


def reason_for_row(status: int, body: str) -> str | None:
    """An error that concerns this one prompt, and that asking again would not change."""
    if status == 400 and _FILTERED.search(body):
        return FILTERED
    if status == 400 and _OUTPUT_LIMIT in body:
        return TOKEN_LIMIT_REACHED
    # OpenAI answers 429 to a prompt that exceeds a whole minute's allowance.
    is_over = status in (400, 422) or (status == 429 and "Request too large" in body)
    return TOO_LONG if status == 413 or (is_over and _TOO_LONG.search(body)) else None


def has_reasoning(body: bytes) -> bool:
    """Return whether a chat completion reports reasoning tokens or reasoning text."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        reply = json.loads(body)
        message = reply["choices"][0]["message"]
        texts = (message.get(key) or "" for key in ("reasoning", "reasoning_content"))
        if any(text.strip() for text in texts):
            return True
        return bool(reply["usage"]["completion_tokens_details"]["reasoning_tokens"])
    return False


def find_rejected_parameter(body: str, parameters: Iterable[str]) -> str | None:
    """Return the first of `parameters` that the error `body` names."""
    match = re.search(rf"\b({'|'.join(map(re.escape, parameters))})\b", body)
    return match[1] if match else None


def is_exhausted(status: int, body: str) -> bool:
    return status == 402 or bool(_EXHAUSTED.search(body))


def is_passing(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def wait_asked(headers: Mapping[str, str], body: str) -> float:
    """In seconds, or 0 if the server names no time."""
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := email.utils.parsedate_tz(headers.get("retry-after", "")):
            return max(email.utils.mktime_tz(date) - time.time(), 0)
    return float(found[1]) if (found := _WAIT.search(body)) else 0


def _count(given: Any) -> int:
    if not 0 <= (count := int(given or 0)) < 2**31:
        raise ValueError(given)
    return count


def _why_none(choice: Any, message: Any, tokens: list[tuple[str, float]]) -> str | None:
    if choice.get("finish_reason") == "content_filter":
        return FILTERED
    if message.get("refusal"):
        return REFUSED
    if message.get("content") or tokens:
        return None
    return TOKEN_LIMIT_REACHED if choice.get("finish_reason") == "length" else UNREADABLE
