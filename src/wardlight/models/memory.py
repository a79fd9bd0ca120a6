"""What a fold shows of a model, and how finished fits are kept from one run to the next."""

import json
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from wardlight.base.cache import Cache
from wardlight.cohort import Cohort, Usage
from wardlight.cohort.splits import Fold
from wardlight.models.importance import Shuffle
from wardlight.models.model import Model
from wardlight.models.trainer import with_members


@dataclass(frozen=True, eq=False)
class Showing:
    predictions: pl.DataFrame
    inputs: tuple[str, ...]
    shuffle: Shuffle | None
    seconds: float
    scoring: Usage  # for a model that reports none, the rows scored and the time taken
    thresholds: tuple[float, ...]
    remark: str
    parameter_count: int | None

    def write(self, folder: Path) -> None:
        self.predictions.write_parquet(folder / "predictions.parquet")
        about = {"inputs": self.inputs, "seconds": self.seconds, "remark": self.remark}
        about |= {"scoring": astuple(self.scoring), "thresholds": self.thresholds, "shuffled": None}
        about["parameter_count"] = self.parameter_count
        if each := self.shuffle:
            arrays = (each.positions, each.weights, each.intact, *each.shuffled.values())
            np.savez(folder / "shuffle.npz", *arrays)
            about["shuffled"] = tuple(each.shuffled)
        (folder / "showing.json").write_text(json.dumps(about), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        about, shuffle = json.loads((folder / "showing.json").read_bytes()), None
        if about["shuffled"] is not None:
            with np.load(folder / "shuffle.npz") as stored:
                positions, weights, intact, *rest = stored.values()
            shuffle = Shuffle(
                positions, weights, intact, dict(zip(about["shuffled"], rest, strict=True))
            )
        predictions = pl.read_parquet(folder / "predictions.parquet", glob=False)
        scoring = Usage(*about["scoring"])
        inputs, thresholds = tuple(about["inputs"]), tuple(about["thresholds"])
        return cls(
            predictions,
            inputs,
            shuffle,
            about["seconds"],
            scoring,
            thresholds,
            about["remark"],
            about["parameter_count"],
        )


class Memory:
    """Spares a run the fits that an earlier one finished."""

    def __init__(self, cache: Cache | None, cohort: Cohort, seed: int) -> None:
        self._cache = cache
        self._shared = cache and [cohort.content_hash(), seed]

    def key(self, name: str, models: Mapping[str, Model], fold: Fold, *more: object) -> object:
        used = {part: models[part] for part in sorted(with_members(name, models))}
        is_worth_it = any(model.learns for model in used.values())
        if not (self._cache and is_worth_it and all(m.is_repeatable for m in used.values())):
            return None
        rows = [
            sha256(part.tobytes()).hexdigest() for part in (fold.train, fold.test, fold.validation)
        ]
        settings = {part: model.fingerprint for part, model in used.items()}
        return [self._shared, name, settings, fold.split, rows, more]

    def recall[T](
        self,
        key: object,
        make: Callable[[], T],
        write: Callable[[T, Path], None],
        read: Callable[[Path], T],
    ) -> T:
        if key is None or self._cache is None:
            return make()
        made: list[T] = []

        def store(folder: Path) -> None:
            made.append(make())
            write(made[0], folder)

        return self._cache.stage(key, store, lambda folder: made[0] if made else read(folder))
