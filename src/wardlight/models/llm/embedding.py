"""Reports as points of length 1, so that a product of two is their similarity."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.base.errors import InputError
from wardlight.models import hub
from wardlight.models.model import Cases
from wardlight.models.space import Space
from wardlight.models.state import State


class Embedding(State):
    """By a frozen `encoder`, or else by the words in `space`."""

    encoder: str | None
    revision: str | None
    space: Space | None
    centre: tuple[float, ...] = ()

    @classmethod
    def fit(cls, texts: pl.Series, encoder: str | None) -> Self:
        space = None if encoder else Space.fit(pl.DataFrame(), _cases(texts), ("text",))
        raw = cls(encoder=encoder, revision=encoder and hub.revision(encoder), space=space)
        return raw.model_copy(update={"centre": tuple(raw._raw(texts).mean(axis=0).tolist())})

    def __call__(self, texts: pl.Series) -> Floats:
        """What all reports have in common is taken away."""
        points = self._raw(texts) - self.centre
        return np.asarray(points / np.linalg.norm(points, axis=1, keepdims=True).clip(1e-9))

    def _raw(self, texts: pl.Series) -> Floats:
        if self.space:
            return self.space(pl.DataFrame(), _cases(texts))
        assert self.encoder
        return _mean_states(*_encoder(self.encoder, self.revision), texts.to_list())


def _cases(texts: pl.Series) -> Cases:
    return Cases(pl.DataFrame(), pl.DataFrame(), texts=texts.to_frame("text"))


@lru_cache(1)
def _encoder(name: str, revision: str | None) -> tuple[Any, Any]:
    if hub.revision(name) != revision:
        raise InputError(f"the encoder {name!r} has changed since this model was made. Run again.")
    from wardlight.models.devices import for_scoring

    return hub.tokenizer(name), for_scoring(hub.network("AutoModel", name))


def _mean_states(tokenizer: Any, network: Any, texts: list[str]) -> Floats:
    import torch

    from wardlight.models.devices import batches

    ids = tokenizer(texts, truncation=True, max_length=hub.window_of(network.config))["input_ids"]
    points = np.zeros((len(texts), network.config.hidden_size))
    for places in batches([len(row) for row in ids], network.device.type):
        batch = tokenizer.pad({"input_ids": [ids[place] for place in places]}, return_tensors="pt")
        with torch.inference_mode():
            states = network(**batch.to(network.device)).last_hidden_state
        mask = batch["attention_mask"][..., None]
        points[places] = ((states * mask).sum(dim=1) / mask.sum(dim=1)).cpu().numpy()
    return points
