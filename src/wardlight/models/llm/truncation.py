"""Detection of prompts that a server truncates without an error."""

from collections.abc import Callable, Sequence

_LENGTH_TOLERANCE = 16  # tokens by which truncated prompts may differ in length
_PADDING_TOKENS = 4 * _LENGTH_TOLERANCE


class TruncationDetector:
    """Recognises a truncated prompt by its reported token count.

    A server truncates every overlong prompt to one length. That length need not be the limit:
    Ollama keeps half of its context, so longer prompts may still be complete.
    """

    def __init__(self) -> None:
        self._probed_length = 0
        self._truncated_length: int | None = None

    def probe(self, prompts: Sequence[str], count_tokens: Callable[[str], int]) -> None:
        """Find the truncated length, with filler text that is longer than any of `prompts`."""
        max_length = max((len(prompt.encode()) for prompt in prompts), default=0) * 2 // 3
        if self._truncated_length is None and max_length > self._probed_length:
            filler_length = max_length * 5 // 4
            token_count = count_tokens(_make_filler(filler_length))
            self._probed_length = filler_length
            self._truncated_length = token_count if 0 < token_count < filler_length else None

    def is_truncated(
        self, prompt: str, token_count: int, count_tokens: Callable[[str], int]
    ) -> bool:
        """Return whether `prompt`, for which the server reported `token_count`, was truncated."""
        if 0 < token_count < len(prompt.split()) / 2:
            return True
        if self._truncated_length is None:
            return False
        if abs(token_count - self._truncated_length) > _LENGTH_TOLERANCE:
            return False
        # A complete prompt may have that length by chance. Padding lengthens only a complete one.
        padded_count = count_tokens(f"{_make_filler(_PADDING_TOKENS)} {prompt}")
        return padded_count - token_count <= _LENGTH_TOLERANCE


def _make_filler(token_count: int) -> str:
    return " ".join("abcdefg"[index % 7] for index in range(token_count))
