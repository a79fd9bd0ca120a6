"""Greedy decoding in this process, held to a JSON schema."""

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher, LLTokenizer
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from wardlight.base.arrays import Singles
from wardlight.models.llm.backend import LONGEST_STRING, Request
from wardlight.models.llm.batching import Ids, for_each_row, shared_start

_TOKENS_AT_ONCE = 12_000  # whose keys and values are in memory together
_SPACING: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


@torch.inference_mode()
def written(
    network: Any, tokenizer: LLTokenizer, rows: dict[int, Ids], request: Request
) -> Iterator[tuple[int, Ids]]:
    """Each row's reply. What all rows start with is computed once."""
    grammar = LLMatcher.grammar_from_json_schema(_bounded(request.schema), _SPACING)
    start = LLMatcher(tokenizer, grammar, log_level=0)
    shared, prefix = shared_start(network, rows, windows=False)
    order = sorted(rows, key=lambda place: len(rows[place]))
    size = max(_TOKENS_AT_ONCE // (len(rows[order[-1]]) + request.most_tokens), 1)
    for places in (order[at : at + size] for at in range(0, len(order), size)):
        # Padding stands between the shared start and the rest, and is masked.
        tails = [torch.tensor(rows[place][shared:]) for place in places]
        ids = pad_sequence(tails, batch_first=True, padding_side="left")
        seen = pad_sequence([*map(torch.ones_like, tails)], batch_first=True, padding_side="left")
        batch = _Batch(network, ids, pad(seen, (shared, 0), value=1))
        batch.cache = for_each_row(prefix, len(places)) if shared else None
        replies = [(place, start.deep_copy(), list[int]()) for place in places]
        while replies:
            going = []
            for row, logits in enumerate(batch.next_logits()):
                place, matcher, reply = replies[row]
                allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(logits)]
                reply.append(int(np.where(allowed, logits[: len(allowed)], -np.inf).argmax()))
                matcher.consume_token(reply[-1])
                if matcher.is_stopped() or len(reply) == request.most_tokens:
                    yield place, reply
                else:
                    going.append(row)
            replies = [replies[row] for row in going]
            batch.go_on(going, [reply[-1] for *_, reply in replies])


@dataclass
class _Batch:
    """Rows leave it as they finish, so that one long reply does not hold the others' cost."""

    network: Any
    ids: torch.Tensor  # those that the cache does not hold
    mask: torch.Tensor
    cache: Any = None

    def next_logits(self) -> Singles:
        device, takes = self.network.device, inspect.signature(self.network.forward).parameters
        offered = {
            "attention_mask": self.mask.to(device),
            "position_ids": (self.mask.cumsum(1) - 1).clamp(0)[:, -self.ids.shape[1] :].to(device),
            "cache": self.cache,
            "use_cache": "cache" in takes,
            "logits_to_keep": 1,
        }
        said = self.network(self.ids.to(device), **{k: x for k, x in offered.items() if k in takes})
        self.cache = said.cache if "cache" in takes else None
        return np.asarray(said.logits[:, -1].float().cpu())

    def go_on(self, rows: list[int], tokens: Ids) -> None:
        new = torch.tensor(tokens, dtype=torch.long)[:, None]
        if self.cache is not None and 0 < len(rows) < len(self.ids):
            self.cache.reorder_cache(torch.tensor(rows))
        self.ids = new if self.cache is not None else torch.cat([self.ids[rows], new], dim=1)
        self.mask = pad(self.mask[rows], (0, 1), value=1)


def _bounded(schema: Any) -> Any:
    """A small model may never stop by itself. Some servers would refuse these limits."""
    match schema:
        case {"type": "object", "properties": properties}:
            return schema | {"properties": {k: _bounded(each) for k, each in properties.items()}}
        case {"type": "array", "items": {"enum": choices}}:
            return schema | {"maxItems": len(choices)}
        case {"type": "string"}:
            return schema | {"maxLength": LONGEST_STRING}
    return schema
