"""The check that a saved model loads, and scores as the model that the study trained."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.base.arrays import Ints
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort, Predictions
from wardlight.models.ensemble import Mean
from wardlight.models.model import Cases, Fitted
from wardlight.models.predictor import Predictor, load_model
from wardlight.models.tabular.scikit import has_unsaved_estimator, list_estimator_types
from wardlight.models.trained import Trained
from wardlight.models.trainer import naming

_SAMPLE_SIZE = 16
_TOLERANCE = 1e-4  # absolute and relative; neural networks compute in single precision


def verify_saved_model(
    name: str, predictor: Predictor, directory: Path, cohort: Cohort, predictions: Predictions
) -> None:
    """Raise `InputError` unless the model in `directory` reproduces `predictor` on held-out rows.

    No language model is called and no container is run.
    """
    is_scored = ~np.isnan(predictions.matrix(cohort, name, "score")[:, 0])
    indices = np.flatnonzero(is_scored) if is_scored.any() else np.arange(len(cohort))
    with naming(name):
        cases = _sample_cases(cohort, indices)
        _verify(predictor.trained, directory, lambda *args: load_model(*args).trained, cases)


def save_verified(trained: Trained, directory: Path, cohort: Cohort) -> None:
    """Save `trained` for the cache, from which a later run would take a lossy copy unnoticed."""
    trained.save(directory)
    _verify(trained, directory, Trained.load, _sample_cases(cohort, np.arange(len(cohort))))


def _verify(
    trained: Trained, directory: Path, load: Callable[[Path, Sequence[str]], Trained], cases: Cases
) -> None:
    if has_unsaved_estimator(directory):  # such a model is evaluated, and says so when it is loaded
        return
    # Only the trained model can keep a patient out of their own prompt: saving drops identifiers.
    cases = replace(cases, patients=None)
    try:
        # The estimators' types came from this process, so loading them runs no new code.
        saved = load(directory, list_estimator_types(directory))
        expected = _compute_outputs(trained, cases)
        actual = _compute_outputs(saved, _select_model_columns(cases, saved))
        if all(_are_equal(*outputs) for outputs in zip(expected, actual, strict=True)):
            return
        problem = "it gives other scores than the trained model"
    except (Exception, pl.exceptions.PanicException) as error:  # a plug-in can raise anything
        cause = error.__cause__ or error
        problem = f"{type(cause).__name__}: {str(cause).rstrip('.')}"
    raise InputError(
        f"it failed when it was saved and reloaded ({problem}), so nothing was "
        f"written. Remove it from `models`, or correct `save` and `load` of the kind "
        f"{trained.finish.kind!r}."
    )


def _sample_cases(cohort: Cohort, indices: Ints) -> Cases:
    """Return the cases at evenly spaced `indices`."""
    return Cases.of(cohort).take(indices[:: max(len(indices) // _SAMPLE_SIZE, 1)][:_SAMPLE_SIZE])


def _select_model_columns(cases: Cases, model: Fitted) -> Cases:
    """Keep only the columns that the model declares, which are all that `predict` reads."""
    return replace(
        cases,
        inputs=pl.DataFrame({name: cases.inputs[name] for name in model.input_columns}),
        scores=pl.DataFrame({name: cases.scores[name] for name in model.score_columns}),
        texts=pl.DataFrame({name: cases.texts[name] for name in model.text_columns}),
    )


def _compute_outputs(model: Fitted, cases: Cases) -> Iterator[object]:
    """Yield the scores or, where they are costly, whatever determines them and is free."""
    if not (model.prompted or model.is_confined):
        yield model.predict(cases).values
    elif isinstance(model, Trained):
        yield model.finish
        yield from _compute_outputs(model.fitted, cases)
    elif isinstance(model, Mean):
        yield model.shares
        for member in model.members:
            yield from _compute_outputs(member, cases)
    elif model.prompted:
        from wardlight.models.llm.prompted import Prompted  # only a study with an `llm` needs it

        if isinstance(model, Prompted):
            yield model.prompts(cases)


def _are_equal(expected: object, actual: object) -> bool:
    if isinstance(expected, np.ndarray) and isinstance(actual, np.ndarray):
        return np.allclose(expected, actual, _TOLERANCE, _TOLERANCE, equal_nan=True)
    return expected == actual
