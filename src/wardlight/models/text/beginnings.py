"""First weights that spare a new BERT thousands of steps in which it would learn no context."""

from typing import Any

import torch

from wardlight.base.arrays import Floats

_HEAD = 64  # dimensions


@torch.no_grad()
def give_head_start(model: Any, frequencies: Floats) -> None:
    """The output knows how common each token is, and two heads look at the neighbouring tokens.

    Neither helps much alone. Without the first, every state collapses into one that holds the
    frequencies.
    """
    model.get_output_embeddings().bias.copy_(torch.tensor(frequencies).log())
    positions = model.bert.embeddings.position_embeddings.weight.zero_()
    speeds = 1.5 * torch.logspace(0, -1.5, _HEAD // 2)
    angles = torch.arange(len(positions))[:, None] * speeds
    positions[:, :_HEAD] = 0.06 * torch.cat([angles.sin(), angles.cos()], dim=1)
    for layer in model.bert.encoder.layer:
        attention = layer.attention.self
        for head, offset in enumerate((1, -1)):
            # Turning a position's waves by this much gives its neighbour's.
            cos, sin = torch.diag((speeds * offset).cos()), torch.diag((speeds * offset).sin())
            turn = torch.cat([torch.cat([cos, sin], dim=1), torch.cat([-sin, cos], dim=1)])
            rows = slice(head * _HEAD, (head + 1) * _HEAD)
            attention.query.weight[rows, :_HEAD] += 0.7 * turn
            attention.key.weight[rows, :_HEAD] += 0.7 * torch.eye(_HEAD)
