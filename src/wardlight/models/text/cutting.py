"""A text of any length as the windows of tokens that a network can read.

An exported model takes a copy of this file, so it imports nothing of Wardlight's, and it must run
on Python 3.12, the version of Triton's Python back end.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Window = NDArray[np.int32]
Note = Sequence[Window]

NO_TEXT = "it has no text"
UNKNOWN_WORDS = "its words are unknown to the model"
TOO_LONG = "its text is too long"

MOST_TOKENS = 65_536
MOST_CHARACTERS = 1_000_000
_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Cutter:
    tokenizer: Tokenizer  # which truncates to one window
    whole: bool  # or else only the first window is read
    unknown: int | None  # the token for what the vocabulary lacks
    pad: int

    def __call__(self, texts: Sequence[str | None]) -> list[Note | str]:
        """Each text's windows, or why it cannot be read."""
        self.tokenizer.encode_special_tokens = True  # a note that says [SEP] means those letters
        found: list[Note | str] = []
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = [text or "" for text in texts[start : start + _TEXTS_AT_ONCE]]
            encoded = self.tokenizer.encode_batch_fast([text[:MOST_CHARACTERS] for text in some])
            for encoding, text in zip(encoded, some, strict=True):
                found.append(self._windows(encoding, len(text)))
        return found

    def _windows(self, first: Any, characters: int) -> Note | str:
        encodings = [first, *first.overflowing] if self.whole else [first]
        windows = [np.array(each.ids, np.int32) for each in encodings]
        added = len(windows) * self.tokenizer.num_special_tokens_to_add(False)
        tokens = sum(map(len, windows)) - added
        if self.whole and (tokens > MOST_TOKENS or characters > MOST_CHARACTERS):
            return TOO_LONG
        if not tokens:
            return NO_TEXT
        unknown = sum(int((window == self.unknown).sum()) for window in windows)
        return UNKNOWN_WORDS if 2 * unknown > tokens else windows

    def save(self, folder: Path) -> None:
        self.tokenizer.save(str(folder / "tokenizer.json"))
        settings = {"whole": self.whole, "unknown": self.unknown, "pad": self.pad}
        (folder / "cutter.json").write_text(json.dumps(settings), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Cutter:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer((folder / "tokenizer.json").read_bytes())
        return cls(tokenizer, **json.loads((folder / "cutter.json").read_bytes()))


def padded(windows: Sequence[Window], pad: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Token identifiers, and the mask of those that are real."""
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, pad, np.int64)
    ids[mask] = np.concatenate(windows)
    return ids, mask.astype(np.int64)


def belonging(notes: Sequence[Note]) -> NDArray[np.float32]:
    """`[note, window]`, which is 1 where the window is the note's."""
    return np.eye(len(notes), dtype=np.float32).repeat([len(note) for note in notes], axis=1)


def feed(notes: Sequence[Note], pad: int) -> dict[str, Any]:
    """The inputs of the exported network."""
    ids, mask = padded([window for note in notes for window in note], pad)
    return {"input_ids": ids, "attention_mask": mask, "belongs": belonging(notes)}
