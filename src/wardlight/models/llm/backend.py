"""What a language model is asked for, and what comes back."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Protocol

from wardlight.base.errors import InputError

Precision = Literal["float32", "weights"]

REFUSED = "the model refused"
FILTERED = "a content filter stopped it"
TOO_LONG = "the prompt is too long"
UNREADABLE = "the answer could not be read"
TOKEN_LIMIT_REACHED = "the token limit was reached before the answer"
FAILED = "the server failed on this prompt"

ALTERNATIVES = 20  # the likeliest first tokens that are asked for
LONGEST_STRING = 300  # characters of reasoning, in this process
# What a chat template is told is today, so that a prompt is the same on every day.
# Llama 3.1's template defaults to this date.
TEMPLATE_DATE = datetime(2024, 7, 26)
TEMPLATE_DATE_STRING = "26 Jul 2024"


@dataclass(frozen=True)
class Request:
    """Either a JSON object of this `schema`, or the chances of the first token."""

    schema: dict[str, Any] | None = None
    options: tuple[str, ...] = ()  # the first tokens that matter
    most_tokens: int = 1


@dataclass(frozen=True)
class Answer:
    text: str = ""
    tokens: list[tuple[str, float]] = field(default_factory=list)  # with their probabilities
    reason: str | None = None  # why there is neither
    prompt_tokens: int = 0
    answer_tokens: int = 0
    seconds: float = 0.0  # its share of the time that the job took


class UnreachableError(InputError):
    """Nothing answers at a back end's address."""


class RejectedRequestError(InputError):
    """A server rejected the body of a test request."""


class Backend(Protocol):
    @property
    def name(self) -> str:
        """All the settings that can shape an answer."""

    def version(self, request: Request) -> str:
        """Check that such requests are honoured, and name the model that will answer them."""

    def answer(self, prompts: Sequence[str], request: Request) -> Generator[tuple[int, Answer]]:
        """Each prompt's place and answer, as soon as it is there."""
