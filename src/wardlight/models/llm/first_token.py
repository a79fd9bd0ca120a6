"""A check that a model answers in its first token, as `score: tokens` requires."""

from collections.abc import Callable

from wardlight.base.errors import InputError
from wardlight.models.llm.backend import Answer, Request
from wardlight.models.llm.forms import Tokens

_FORM = Tokens(())
# A small model misses some questions, but a reasoning model misses all of them.
_QUESTIONS = (
    "Is ice cold?",
    "A patient has a temperature of 40 C. Does the patient have a fever?",
    "A patient is 30 years old. Is the patient older than 80?",
)


def require_first_token_answer(
    send: Callable[[str, Request], Answer], model_name: str, remedy: str
) -> None:
    """Raise `InputError` unless `send` gives a readable answer to one of the test questions."""
    for question in _QUESTIONS:
        answer = send(f"{question} {_FORM.instruction}", _FORM.request)
        if not isinstance(_FORM.read(answer), str):
            return
    token, _ = max(answer.tokens, key=lambda pair: pair[1], default=("", 0.0))
    raise InputError(
        f"{model_name} starts its answer to a Yes or No test question with {token[:40]!r}, as a "
        f"reasoning model does, so `score: tokens` would score no row. {remedy}"
    )
