"""Stage 1's patients, who are shaped like the real ones and are nobody."""

import tempfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from wardlight.base.cache import Cache
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort
from wardlight.cohort.splits import RandomSplit, absent_class, divide
from wardlight.ehr import Definition, Extract, opened
from wardlight.study.records import take_in_records
from wardlight.study.schema import AnyStudy, RecordStudy
from wardlight.study.synthesis import likeness_of
from wardlight.synth import write_hospital
from wardlight.synth.imitation import like_columns, like_events, like_table
from wardlight.synth.likeness import MORE_PATIENTS_THAN, TooFewPatientsError

_STAND_IN = {"name": "mortality-180d", "index": "last-visit", "history": "none"}
_FEWEST_DEATHS = 100  # however rare the real ones are, so that there are some to score
_COMMON = f"only what over {MORE_PATIENTS_THAN} real patients share"


def synthetic_sets(
    study: AnyStudy, real: Cohort, patients: int, cache: Cache
) -> tuple[Cohort, Cohort, str]:
    """Rows to train on and to score, and what teams should know of them."""
    random = np.random.default_rng(study.seed)
    if not isinstance(study, RecordStudy):
        about = f"The synthetic data have the real columns and {_COMMON}. They predict nothing."
        return *_halves(like_table(real, patients, random)), about
    if study.data.format == "omop":
        extract, about = _hospital(study, patients, cache.folder / "hospital")
        # Labels and exclusions can name real patients, and the hospital may lack what a task needs.
        if study.task.labels is None:
            with suppress(InputError):
                task = study.task.model_copy(update={"exclude": {}, "history": None})
                return *_halves(_cohort(extract, task, cache)), about
        about += " Death within 180 days stands in for the real outcome."
    else:
        with (
            tempfile.TemporaryDirectory(dir=cache.folder) as work,
            opened(study.data, Path(work)) as records,
        ):
            events = like_events(records, patients, random)
        extract = Extract(format="events", path={"events": events}, shifted_dates=True)
        about = f"The synthetic data have the real tables and {_COMMON}. They predict nothing."
    cohort = _cohort(extract, Definition.model_validate(_STAND_IN), cache)
    inputs, texts = like_columns(real, len(cohort), random)
    return *_halves(replace(cohort, inputs=inputs, texts=texts)), about


def _hospital(study: RecordStudy, patients: int, folder: Path) -> tuple[Extract, str]:
    try:
        like, about = likeness_of(study.data), f"The synthetic data imitate {_COMMON}."
    except TooFewPatientsError:
        like, about = (
            None,
            "The real patients are too few to imitate, so the synthetic are generic.",
        )
    if like and like.deaths is not None:
        like = replace(like, deaths=max(like.deaths, _FEWEST_DEATHS / patients))
    folder.mkdir(parents=True)
    notes = bool(study.task.notes)
    seed = study.seed + 2**31  # the real data may be a trial, made with the study's own
    write_hospital(folder, patients, seed, like=like, parquet=True, notes=notes)
    return Extract(format="omop", path=folder), about


def _cohort(extract: Extract, task: Definition, cache: Cache) -> Cohort:
    study = RecordStudy(data=extract, task=task).model_copy(update={"models": {}})
    return take_in_records(study, cache, charts=True).cohort


def _halves(cohort: Cohort) -> tuple[Cohort, Cohort]:
    """With one row to score for each patient, which makes one /infer."""
    cohort, plan = divide(RandomSplit(test=0.3), cohort, 0)
    test = cohort.take(plan.folds[0].test)
    is_last = test.rows["patient"].is_last_distinct() | test.rows["patient"].is_null()
    last = is_last.arg_true().to_numpy()
    if absent := absent_class(test, last):
        raise InputError(f"Stage 1 would have no row {absent}. Raise `synthetic_patients`.")
    return cohort.take(plan.training), test.take(last)
