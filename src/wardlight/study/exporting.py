"""Exporting a study's fine-tuned encoder for a user."""

from __future__ import annotations  # or inspect.signature fails on what is imported late

import json
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import TypeAdapter

from wardlight.base.errors import InputError
from wardlight.base.markup import extract_texts
from wardlight.cohort import Cohort, Outcome, Predictions
from wardlight.models import Cases, load_model
from wardlight.study.drafts import new_folder
from wardlight.tables import read_table

if TYPE_CHECKING:
    from wardlight.models.text.export import Exported


def export(
    model: str | PathLike[str],
    *,
    out: str | PathLike[str],
    notes: Any = None,
    quantise: bool = False,
) -> Exported:
    """Write a saved encoder as a Triton model repository, once its ONNX form is shown to agree.

    `notes` is a table with the model's columns of text; by default, its run's held-out notes.
    """
    predictor = load_model(model)
    trained = predictor.trained
    if trained.finish.kind != "encoder" or trained.input_columns or trained.finish.recalibration:
        raise InputError(
            "Only an `encoder` that reads text alone, with no `inputs` or `recalibrate`, can be "
            "exported. It is calibrated as it is trained."
        )
    from wardlight.models.text.export import write_repository

    if notes is not None:
        table = read_table(notes)
        texts = pl.DataFrame([extract_texts(table.text(name)) for name in trained.text_columns])
    elif (stored := Path(model).resolve().parent.parent / "cohort.parquet").is_file():
        cohort, scored = (
            Cohort.read(stored),
            Predictions.read(stored.with_name("predictions.parquet")),
        )
        held_out = cohort.rows["row"].is_in(scored.table["row"].unique().implode())
        texts = cohort.texts.filter(held_out)
    else:
        raise InputError("The export is checked on real notes. Give a table of them with --notes.")
    if not set(trained.text_columns) <= set(texts.columns):
        raise InputError("The run beside the model has other text. Give notes with --notes.")
    joined = Cases(pl.DataFrame(), pl.DataFrame(), texts=texts).text(trained.text_columns)
    about = {
        "outcome": TypeAdapter(Outcome).dump_python(predictor.card.outcome, mode="json"),
        "labels": predictor.card.labels,
        "thresholds": trained.thresholds,
        "text": trained.text_columns,
    }
    with new_folder(Path(out)) as draft:
        (draft.files / "about.json").write_text(json.dumps(about, indent=2), encoding="utf-8")
        return write_repository(
            trained.fitted, joined, draft.files, draft.scratch, quantise=quantise
        )
