"""Running many prompts through a decoder with as little repeated work as can be."""

import copy
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from wardlight.models.devices import batches

Ids = list[int]


@torch.inference_mode()
def last_logits(network: Any, rows: dict[int, Ids]) -> Iterator[tuple[int, torch.Tensor]]:
    """The next token's logits for each row. What all rows start with is computed once."""
    device, takes = network.device, inspect.signature(network.forward).parameters
    shared, prefix = shared_start(network, rows, windows=True)
    for places in like_rows(rows, device.type, shared):
        # Padding on the right needs no mask, since no token sees those after it.
        tails = [torch.tensor(rows[place][shared:]) for place in places]
        ids = torch.nn.utils.rnn.pad_sequence(tails, batch_first=True).to(device)
        ends = torch.tensor([len(tail) - 1 for tail in tails])
        options: dict[str, Any] = {"use_cache": bool(shared)}
        if prefix is not None:
            options["cache"] = _lent(prefix, len(places))
        if "logits_to_keep" in takes:
            positions, ends = torch.unique(ends, return_inverse=True)
            # accelerate moves a tensor argument to the first GPU, where it cannot index the
            # hidden states on the last GPU. A list indexes a tensor on any device.
            options["logits_to_keep"] = positions.tolist()
        logits = network(ids, **options).logits[torch.arange(len(places)), ends]
        yield from zip(places, logits.cpu(), strict=True)


def shared_start(network: Any, rows: dict[int, Ids], *, windows: bool) -> tuple[int, Any]:
    """How many tokens all rows start with, and their cache; 0 and None if it cannot be shared."""
    first, last = min(rows.values()), max(rows.values())  # any two rows share as much as these
    shortest = min(map(len, rows.values()))
    shared = next((i for i in range(shortest) if first[i] != last[i]), shortest - 1)
    takes = inspect.signature(network.forward).parameters
    if not shared or len(rows) == 1 or not {"cache", "logits_to_keep"} <= takes.keys():
        return 0, None
    start = torch.tensor([first[:shared]], device=network.device)
    prefix = network(start, use_cache=True, logits_to_keep=1).cache
    # A recurrent state does not always go on rightly by several tokens at once.
    known = {DynamicLayer, *[DynamicSlidingWindowLayer] * windows}
    return (shared, prefix) if {type(layer) for layer in prefix.layers} <= known else (0, None)


def like_rows(rows: dict[int, Ids], device: str, shared: int = 0) -> Iterator[list[int]]:
    places = list(rows)
    for batch in batches([len(row) - shared for row in rows.values()], device, shared // 8):
        yield [places[each] for each in batch]


class _SharedLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """Lends one row's keys and values to every row of a batch, and keeps none of theirs."""

    def update(self, *states: Any, **_: Any) -> tuple[torch.Tensor, torch.Tensor]:
        own: tuple[Any, Any] = self.keys, self.values
        keys, values = (
            torch.cat([kept.expand(len(new), -1, -1, -1), new], dim=-2)
            for kept, new in zip(own, states, strict=False)
        )
        return keys, values


def _lent(prefix: Any, rows: int) -> Any:
    if all(type(layer) in (DynamicLayer, _SharedLayer) for layer in prefix.layers):
        for layer in prefix.layers:
            layer.__class__ = _SharedLayer
        return prefix
    return for_each_row(prefix, rows)  # a sliding window moves as it is read


def for_each_row(prefix: Any, rows: int) -> Any:
    copied = copy.deepcopy(prefix)
    copied.reorder_cache(torch.zeros(rows, dtype=torch.long))
    return copied
