"""The peers of `wardlight serve`: python -m bench.wrappers KIND MODEL PORT

None has a token or limits, and only `logged` stores anything.
"""

import sqlite3
import sys
from typing import Any

import numpy as np
import polars as pl
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from scipy.special import expit

import wardlight

app = FastAPI()


class Rows(BaseModel):
    rows: list[dict[str, Any]]


def plain(folder: str) -> None:
    """Around the saved model's own `predict`."""
    model = wardlight.load_model(folder)

    @app.post("/predict")
    def predict(body: Rows) -> dict[str, list[float]]:
        return {"scores": model.predict(pl.DataFrame(body.rows))["score"].to_list()}


def lightgbm(folder: str, log: sqlite3.Connection | None = None) -> None:
    """Around the bare trees, with categories looked up by hand and nothing checked."""
    fitted = wardlight.load_model(folder).trained.fitted
    [booster] = fitted.trees.boosters
    codes = {
        name: levels and {level: code for code, level in enumerate(levels)}
        for name, levels in fitted.blend.encoding.levels.items()
    }

    @app.post("/predict")
    async def predict(body: Rows) -> dict[str, list[float]]:
        cells = [
            [known.get(row[name]) if known else row[name] for name, known in codes.items()]
            for row in body.rows
        ]
        scores = booster.predict(np.array(cells, float), num_threads=1).tolist()
        if log:
            log.execute("INSERT INTO log VALUES (?, ?)", (body.model_dump_json(), str(scores)))
        return {"scores": scores}


def logged(folder: str) -> None:
    """The same, with each request on disk before it is answered."""
    log = sqlite3.connect(f"{folder}.peer.sqlite", isolation_level=None)
    log.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE log (rows, scores)"
    )
    lightgbm(folder, log)


def transformers(folder: str) -> None:
    """Around the same weights, as that library loads and runs them."""
    import torch
    from transformers import AutoModel

    fitted = wardlight.load_model(folder).trained.fitted
    backbone = AutoModel.from_pretrained(f"{folder}/backbone", add_pooling_layer=False).eval()

    @app.post("/predict")
    @torch.inference_mode()
    def predict(body: Rows) -> dict[str, list[float]]:
        logits = []
        for row in body.rows:
            ids = torch.tensor([fitted.cutter.tokenizer.encode(row["text"]).ids])
            states = backbone(input_ids=ids).last_hidden_state
            logits.append(fitted.network.head(states.mean(dim=1))[0, 0].item())
        return {"scores": expit(np.add(logits, fitted.base.intercepts)).tolist()}


if __name__ == "__main__":
    kind, folder, port = sys.argv[1:]
    {each.__name__: each for each in (plain, lightgbm, logged, transformers)}[kind](folder)
    uvicorn.run(app, port=int(port), access_log=False, log_level="warning")
