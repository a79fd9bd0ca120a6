"""A transformer that reads every window of a note, and weighs what each one says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from wardlight.base.arrays import Bools, Floats
from wardlight.models.devices import batches
from wardlight.models.text.cutting import Note, belonging, padded

_MOST_TOKENS_KEPT = 8192  # with more in a batch, activations are computed again and not stored
_NOTES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Batch:
    notes: Sequence[Note]
    offsets: Floats  # the logits that the structured inputs give
    truth: Bools
    weights: Floats


class Classifier(torch.nn.Module):
    def __init__(self, backbone: Any, labels: int, pad: int, *, exclusive: bool) -> None:
        super().__init__()
        self.backbone, self.pad, self.exclusive = backbone, pad, exclusive
        backbone.config.use_cache = False
        # For each label a logit, and how much this window counts among the note's.
        self.head = torch.nn.Linear(backbone.config.hidden_size, 2 * labels)
        torch.nn.init.normal_(self.head.weight, std=0.02)
        torch.nn.init.zeros_(self.head.bias)

    def forward(self, batch: Batch) -> torch.Tensor:
        offsets, truth, weights = (
            torch.tensor(each, dtype=torch.float32, device=self.head.weight.device)
            for each in (batch.offsets, batch.truth, batch.weights)
        )
        return loss(self.logits(batch.notes) + offsets, truth, weights, exclusive=self.exclusive)

    def read(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """The mean over tokens serves encoders and decoders alike."""
        states = self.backbone(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        shares = mask / mask.sum(dim=1, keepdim=True)
        with torch.autocast(states.device.type, enabled=False):
            return functional.linear(
                (states * shares[..., None]).sum(dim=1), self.head.weight, self.head.bias
            )

    def logits(self, notes: Sequence[Note]) -> torch.Tensor:
        device, windows = self.head.weight.device, [window for note in notes for window in note]
        is_large = self.training and sum(map(len, windows)) > _MOST_TOKENS_KEPT
        order, said = [], []
        for places in batches([len(window) for window in windows], device.type):
            arrays = padded([windows[place] for place in places], self.pad)
            ids, mask = (torch.from_numpy(each).to(device) for each in arrays)
            said.append(
                checkpoint(self.read, ids, mask, use_reentrant=False)
                if is_large
                else self.read(ids, mask)
            )
            order += places
        return pooled(torch.cat(said), torch.from_numpy(belonging(notes)[:, order]).to(device))

    @torch.no_grad()
    def predict(self, notes: Sequence[Note]) -> Floats:
        parts = [notes[at : at + _NOTES_AT_ONCE] for at in range(0, len(notes), _NOTES_AT_ONCE)]
        none = np.empty((0, self.head.out_features // 2))
        return np.vstack([none, *(self.logits(part).cpu().numpy() for part in parts)])


def pooled(said: torch.Tensor, belongs: torch.Tensor) -> torch.Tensor:
    """Each note's logits, from what was said of its windows."""
    labels = said.shape[1] // 2
    weights = said[:, labels:].clamp(-30, 30).exp()
    with torch.autocast(said.device.type, enabled=False):
        return belongs @ (weights * said[:, :labels]) / (belongs @ weights)


def loss(
    logits: torch.Tensor, truth: torch.Tensor, weights: torch.Tensor, *, exclusive: bool
) -> torch.Tensor:
    if exclusive:
        return (functional.cross_entropy(logits, truth, reduction="none") * weights).mean()
    losses = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    return (losses.sum(dim=1) * weights).mean()
