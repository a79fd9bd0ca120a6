"""Held-out predictions by a plan, and the final fit."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from wardlight.base.arrays import Bools, Ints
from wardlight.base.cache import Cache
from wardlight.base.progress import track
from wardlight.cohort import Cohort, Predictions, Usage
from wardlight.cohort.predictions import PREDICTIONS, VALIDATION
from wardlight.cohort.splits import Fold, Plan
from wardlight.cohort.storage import conform
from wardlight.models import importance
from wardlight.models.column import percentages
from wardlight.models.memory import Memory, Showing
from wardlight.models.model import Cases, Model, Scores
from wardlight.models.predictor import Predictor
from wardlight.models.reload_check import save_verified
from wardlight.models.sampling import in_sample, most_rows, predict_some
from wardlight.models.summary import summarise
from wardlight.models.trained import Trained
from wardlight.models.trainer import Trainer, bind, naming, with_members

# While a plan lives, so do the fits to its final training rows: what is saved is what was judged.
_final_fits: WeakKeyDictionary[Plan, tuple[Cohort, Trainer]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Part:
    """A fold's test or validation rows."""

    positions: Ints
    cases: Cases
    keys: list[pl.DataFrame]  # for each label, the columns that every model's predictions share


def cross_fit(
    models: Mapping[str, Model],
    cohort: Cohort,
    plan: Plan,
    seed: int,
    cache: Cache | None = None,
    *,
    explain: bool = True,
    cuts: Sequence[int] = (),
) -> Predictions:
    """Score each test and validation row with models that did not learn from it.

    Models that read text also score it cut to each of `cuts` words, as variants.
    """
    bound, memory = bind(models, cohort), Memory(cache, cohort, seed)
    shown: dict[str, list[Showing]] = {name: [] for name in models}
    asked = {
        name: in_sample(plan, len(cohort), most_rows(bound[name], bound), seed) for name in bound
    }
    tested = sum(len(fold.test) for fold in plan.folds)
    steps = list(product(enumerate(plan.folds), enumerate(bound)))
    for (number, fold), (place, name) in track(steps, "Fitting and scoring models"):
        if place == 0:
            trainer = _trainer(bound, cohort, plan, fold, seed, cache)
            parts = _parts(cohort, plan, number)
        is_costly = any(bound[part].is_costly for part in with_members(name, bound))
        share = len(fold.test) / tested if explain and not is_costly else 0
        show = partial(_show, trainer, name, cohort, parts, asked[name], share, cuts)
        with naming(name):
            key = memory.key(name, bound, fold, number, share, list(cuts))
            shown[name].append(memory.recall(key, show, Showing.write, Showing.read))
    tables = [showing.predictions for showings in shown.values() for showing in showings]
    return Predictions(
        pl.concat(tables, rechunk=False) if tables else PREDICTIONS.to_frame(),
        {name: summarise(name, bound, shown, cohort, plan) for name in models},
    )


def refit(
    models: Mapping[str, Model],
    cohort: Cohort,
    plan: Plan,
    seed: int,
    missing: Sequence[str] = (),
    cache: Cache | None = None,
) -> dict[str, Predictor]:
    """Fit each model to all training rows. `missing` lists the data's marks for no value."""
    same = (fold for fold in plan.folds if np.array_equal(fold.train, plan.training))
    final = next(same, Fold("final", plan.training, test=np.arange(0)))
    bound, memory = bind(models, cohort), Memory(cache, cohort, seed)
    trainer = _trainer(bound, cohort, plan, final, seed, cache)
    predictors, in_percent = {}, percentages(models.values())
    for name in track(models, "Fitting the final models"):
        with naming(name):
            trained = memory.recall(
                memory.key(name, bound, final, "final"),
                partial(trainer.train, name),
                partial(save_verified, cohort=cohort),
                partial(Trained.load, trusted=()),
            )
        predictors[name] = Predictor.of(
            trained, trainer.cohort or cohort, missing, in_percent, cohort
        )
    return predictors


def _show(
    trainer: Trainer,
    name: str,
    cohort: Cohort,
    parts: list[Part],
    asked: Bools,
    share: float,
    cuts: Sequence[int],
) -> Showing:
    """`share` is the fold's part of the budget for importance."""
    started = time.perf_counter()
    trained = trainer.train(name)
    seconds, scoring, tables = time.perf_counter() - started, Usage(), []
    for part in parts:
        started, chosen = time.perf_counter(), asked[part.positions]
        scores = predict_some(trained, part.cases, chosen)
        scoring += scores.usage or Usage(int(chosen.sum()), seconds=time.perf_counter() - started)
        tables += _tables(name, scores, part.keys)
    for words in cuts if trained.text_columns else ():
        test = parts[0]
        scores = predict_some(trained, test.cases.cut_to(words), asked[test.positions])
        variant = pl.lit(f"note_length: {words}")
        tables += (
            table.with_columns(variant=variant) for table in _tables(name, scores, test.keys)
        )
    shuffle = None
    if share and (trained.input_columns or trained.leading_codes):
        shuffle = importance.shuffle(trained, cohort, parts[0].positions, share, trainer.seed)
    predictions = pl.concat(tables, rechunk=False) if tables else PREDICTIONS.to_frame()
    inputs = (*trained.input_columns, *trained.text_columns)
    seconds += scoring.seconds
    return Showing(
        predictions,
        inputs,
        shuffle,
        seconds,
        scoring,
        trained.thresholds,
        trained.remark,
        trained.parameter_count,
    )


def _trainer(
    models: Mapping[str, Model],
    cohort: Cohort,
    plan: Plan,
    fold: Fold,
    seed: int,
    cache: Cache | None,
) -> Trainer:
    is_final = np.array_equal(fold.train, plan.training)
    if is_final and plan in _final_fits:
        source, trainer = _final_fits[plan]
        if source is cohort and trainer.models == models and trainer.seed == seed:
            return trainer
    validation = cohort.take(fold.validation) if len(fold.validation) else None
    trainer = Trainer(
        models, cohort.take(fold.train), validation, seed, cache.folder if cache else None
    )
    if is_final:
        _final_fits[plan] = cohort, trainer
    return trainer


def _parts(cohort: Cohort, plan: Plan, number: int) -> list[Part]:
    fold = plan.folds[number]
    labels = [None] if cohort.outcome.kind == "binary" else cohort.labels

    def part(split: str, positions: Ints) -> Part:
        cases = Cases.of(cohort)
        if len(positions) < len(cohort):
            cases = cases.take(positions)
        keys = cohort.rows.select("row")[positions].with_columns(split=pl.lit(split), fold=number)
        labelled = [conform(keys.with_columns(label=pl.lit(x)), PREDICTIONS) for x in labels]
        return Part(positions, cases, labelled)

    held_out = {fold.split: fold.test, VALIDATION: fold.validation}
    return [part(split, positions) for split, positions in held_out.items() if len(positions)]


def _tables(name: str, scores: Scores, keys: list[pl.DataFrame]) -> list[pl.DataFrame]:
    version = ", ".join(scores.usage.versions) if scores.usage else None
    columns = np.broadcast_to(scores.values, (len(scores.values), len(keys))).T
    calls = [None] * len(keys) if scores.calls is None else scores.calls.T
    is_scored = pl.col("score").is_not_null()
    return [
        table.with_columns(
            model=pl.lit(name),
            version=pl.lit(version, pl.String),
            score=pl.Series(values, dtype=pl.Float64, nan_to_null=True),
        ).with_columns(
            decision=pl.when(is_scored).then(pl.lit(called, pl.Boolean)),
            reason=pl.when(~is_scored).then(scores.why_none()),
        )
        for table, values, called in zip(keys, columns, calls, strict=True)
    ]
