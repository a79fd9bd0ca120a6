"""Predictions in the form that meds-evaluation reads."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from wardlight.base.errors import InputError, suggestion
from wardlight.cohort import Cohort, Predictions
from wardlight.cohort.predictions import VALIDATION
from wardlight.study.folder import model_folders


def as_meds(cohort: Cohort, predictions: Predictions, model: str) -> pl.DataFrame:
    if model not in predictions.models:
        raise InputError(f"There is no model {model!r}. {suggestion(model, predictions.models)}")
    patients = cohort.rows["patient"]
    subjects = patients.cast(pl.Int64, strict=False)
    needs = {
        "an outcome of two classes": cohort.outcome.kind == "binary",
        "a model that gives risks": predictions.models[model].scale == "risk",
        "a time in every row": not cohort.rows["time"].has_nulls(),
        "patients with plain whole numbers": not subjects.cast(pl.String).ne_missing(patients).any()
        and not patients.has_nulls(),
    }
    if lacking := [need for need, is_met in needs.items() if not is_met]:
        raise InputError(f"Predictions in MEDS need {lacking[0]}.")
    rows = cohort.rows.select(
        "row", subject_id=subjects, prediction_time="time", boolean_value=cohort.truth.to_series()
    )
    scored = predictions.variant(None).filter(pl.col("split") != VALIDATION, model=model)
    return (
        rows.join(scored.select("row", "score").drop_nulls().collect(), "row")
        .with_columns(
            predicted_boolean_value=pl.col("score") >= 0.5,
            predicted_boolean_probability=pl.col("score").cast(pl.Float32),
        )
        .sort("row")
        .drop("row", "score")
    )


def write_meds(cohort: Cohort, predictions: Predictions, folder: Path) -> None:
    """A file for each model whose predictions have that form."""
    folder.mkdir()
    for model, place in model_folders(predictions.models).items():
        with suppress(InputError):
            as_meds(cohort, predictions, model).write_parquet(
                folder / f"{Path(place).name}.parquet"
            )
