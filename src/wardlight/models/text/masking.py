"""Masked language modelling on notes that are packed end to end."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from wardlight.base.arrays import Floats, Ints

MASKED_SHARE = 0.15
_MOST_CHECKED_TOKENS = 200_000


@dataclass(frozen=True)
class Blocks:
    """A file of tokens as full windows. The last goes round to the start, so none is lost."""

    path: Path
    window: int
    opening: int  # the token that each starts with

    @property
    def tokens(self) -> int:
        return self.path.stat().st_size // 4

    def __len__(self) -> int:
        return math.ceil(self.tokens / (self.window - 1))

    def frequencies(self, vocabulary: int) -> Floats:
        """In the file's start, which is a random sample of the notes."""
        counts = np.bincount(np.fromfile(self.path, np.int32, 10**7), minlength=vocabulary) + 1
        return np.asarray(counts / counts.sum())

    def take(self, places: Ints) -> torch.Tensor:
        # Mapped anew each time, so that the pages already read do not stay with the process.
        tokens = np.memmap(self.path, np.int32, "r")
        spots = (places[:, None] * (self.window - 1) + np.arange(self.window - 1)) % len(tokens)
        return torch.from_numpy(
            np.insert(np.asarray(tokens[spots], np.int64), 0, self.opening, axis=1)
        )


class Filler(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: tuple[torch.Tensor, torch.Tensor, torch.Tensor]) -> torch.Tensor:
        shown, chosen, truth = (each.to(self.model.device) for each in batch)
        # Scoring the vocabulary at the masked places alone saves most of a small model's work.
        decoder = self.model.get_output_embeddings()
        with decoder.register_forward_pre_hook(lambda _, states: states[0][chosen]):
            logits = self.model(input_ids=shown).logits
        logits = logits[chosen] if logits.ndim == 3 else logits
        return torch.nn.functional.cross_entropy(logits.float(), truth)


@dataclass(frozen=True, eq=False)
class Masking:
    network: Filler
    learning: Blocks
    held_out: Blocks
    size: int
    mask: int
    special: list[int]
    vocabulary: int

    def epoch(self, random: np.random.Generator) -> Ints:
        order = random.permutation(len(self.learning))
        size = min(self.size, len(order))
        return np.resize(order, (math.ceil(len(order) / size), size))

    def batch(self, examples: Ints) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        return self._masked(self.learning.take(examples), None)

    def check(self) -> tuple[float, str]:
        """Always with the same masks, so that checks can be compared."""
        count = min(len(self.held_out), _MOST_CHECKED_TOKENS // self.held_out.window)
        random, total, masked = torch.Generator().manual_seed(0), 0.0, 0
        for places in np.split(np.arange(count), range(self.size, count, self.size)):
            batch = self._masked(self.held_out.take(places), random)
            total, masked = (
                total + float(self.network(batch)) * len(batch[2]),
                masked + len(batch[2]),
            )
        return -total / masked, f"held-out perplexity {np.exp(total / masked):,.1f}"

    def _masked(
        self, ids: torch.Tensor, random: torch.Generator | None
    ) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Of the chosen tokens, 80% are hidden, 10% replaced and 10% left, as for BERT."""
        lots = torch.rand(ids.shape, generator=random) / MASKED_SHARE
        lots[torch.isin(ids, torch.tensor(self.special))] = 2
        chosen = lots <= max(float(lots.min()), 1)
        others = torch.randint(self.vocabulary, ids.shape, generator=random)
        shown = torch.where(lots < 0.8, self.mask, torch.where(lots < 0.9, others, ids))
        return shown, chosen, ids[chosen]
