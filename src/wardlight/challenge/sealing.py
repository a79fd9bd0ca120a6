"""The test set that no entry meets until the end, and all that the final report will need."""

import shutil
import tempfile
import uuid
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from wardlight.analyses import check as check_audit
from wardlight.base.addresses import allowing
from wardlight.base.cache import Cache
from wardlight.base.errors import InputError
from wardlight.base.settings import PUBLIC
from wardlight.challenge import phases
from wardlight.challenge.evidence import Answers
from wardlight.challenge.rules import Rules
from wardlight.challenge.sets import Sets
from wardlight.challenge.store import (
    BASELINES,
    COHORT,
    INFER,
    RESPLIT,
    TRAIN,
    VALIDATION,
    Store,
    Transaction,
)
from wardlight.cohort import Cohort
from wardlight.cohort.splits import TemporalSplit
from wardlight.ehr.calendars import is_shifted
from wardlight.models import cross_fit
from wardlight.models.tabular.boosted import Boosted
from wardlight.report import Context
from wardlight.sandbox import Staged, stage_inference, stage_training
from wardlight.study.disk import writing_to
from wardlight.study.intake import Intake, take_in
from wardlight.study.manifest import manifest
from wardlight.study.records import take_in_records
from wardlight.study.schema import AnyStudy, RecordStudy

SUBGROUPS = ("race", "sex", "age", "ethnicity", "visit_type")
# Keys of `task` that a later extract may change without changing what entries predict.
_EXTRACT_KEYS = ("history", "non_event", "duplicates", "baseline", "horizon_verified")
_RESEALED = "The leaderboard's rows came from an earlier extract than those of this report."


@dataclass(frozen=True)
class Seal:
    folder: str
    context: Context
    manifest: dict[str, Any]
    split: str  # the sealed rows' name in results
    later_from: date | None  # in a later extract, rows from this day are unseen

    @classmethod
    def read(cls, state: Transaction) -> Seal:
        return TypeAdapter(Seal).validate_python(state.setting("seal"))

    def keep(self, state: Transaction) -> None:
        state.settle("seal", TypeAdapter(Seal).dump_python(self, mode="json"))


def divided(study: AnyStudy, cache: Cache) -> tuple[Intake, Sets]:
    if study.privacy:
        raise InputError(
            "Entries are shown the records as they are, which `privacy` does not change. Leave it "
            "out. To keep a column from them, list it in task.ignore."
        )
    intake = _intake(study, cache)
    if intake.cohort.outcome.kind != "binary":
        raise InputError("An entry gives one score, so a challenge needs a yes-or-no outcome.")
    shifted = isinstance(study, RecordStudy) and is_shifted(study.data)
    sets = Sets.of(intake, study.split, shifted, study.seed)
    check_audit(sets.sealed, intake.models, intake.audit)
    return intake, sets


def seal(parent: Path, study: AnyStudy, intake: Intake, sets: Sets, rules: Rules) -> Seal:
    """Into a new folder under `parent`. Its training rows are the caller's to stage."""
    (folder := parent / f"sealed-{uuid.uuid4().hex[:8]}").mkdir()
    with allowing(study.allow):
        baselines = cross_fit(intake.models, sets.cohort, sets.plan, study.seed)
    baselines.write(folder / BASELINES)
    replace(sets.cohort, history=None, notes=None).write(folder / COHORT)
    stage(folder / VALIDATION, None, sets.sealed)
    stage(folder / RESPLIT, *sets.resplit)
    context = Context(
        title=study.title or sets.cohort.outcome.name,
        source=sets.cohort.source.name,
        outcome=sets.cohort.outcome,
        split=sets.plan.description,
        models=baselines.models,
        settings=intake.audit.model_copy(update={"resamples": rules.resamples}),
        seed=study.seed,
        patient=intake.patient,
        weight=intake.weight,
        notes=intake.notes,
    )
    split, later_from = sets.plan.folds[0].split, None
    if split == "temporal":
        # A month's start, since the report names the day, and the first row's is a patient's.
        eves = sets.sealed.rows["time"].dt.date().dt.offset_by("-1d")
        later_from = eves.dt.month_end().dt.offset_by("1d").sort()[0]
    return Seal(folder.name, context, manifest(intake, context), split, later_from)


def reseal(store: Store, study: AnyStudy) -> Sets:
    """Take the sealed rows, and the rows to train on for them, from an extract made since."""
    with store.reading() as state:
        old, rules = _unless_closed(state), state.rules
    if old.later_from is None:
        raise InputError("This challenge was not split by time, so no later rows can be sealed.")
    asked = study.split.test_from if isinstance(study.split, TemporalSplit) else None
    split = TemporalSplit(test_from=max(asked or old.later_from, old.later_from))
    study = study.model_copy(update={"split": split, "seed": old.context.seed})
    if isinstance(study, RecordStudy):
        study = _inherit_record_settings(study, old)
    with (
        writing_to(store.folder),
        tempfile.TemporaryDirectory(dir=store.private / "work") as scratch,
    ):
        intake, sets = divided(study, Cache(Path(scratch, "cache")))
        intake = replace(intake, notes=(_RESEALED, *intake.notes))
        new = seal(Path(scratch), study, intake, sets, rules)
        draft = Path(scratch, new.folder)
        stage_training(sets.training, draft / VALIDATION / TRAIN)
        with store.writing() as state:
            old = _unless_closed(state)
            if _contract(new, draft) != _contract(old, store.private / old.folder):
                raise InputError(
                    "This study has another task or other columns than those that entries were "
                    "written for. Change only where the data are."
                )
            draft.rename(store.private / new.folder)
            replace(new, later_from=old.later_from).keep(state)
            state.log("resealed", new.context.split)
    shutil.rmtree(store.private / old.folder)
    return sets


def stage(folder: Path, training: Cohort | None, test: Cohort) -> None:
    folder.mkdir()
    if training is not None:
        stage_training(training, folder / TRAIN)
    stage_inference(test, folder / INFER)
    truth = test.truth.to_series().to_numpy()
    Answers(test.rows["row"].to_numpy(), truth, test.weights, test.patients).save(folder)


def _intake(study: AnyStudy, cache: Cache) -> Intake:
    """Only models that the study names become baselines."""
    baselines = study.models if "models" in study.model_fields_set else {}
    if not isinstance(study, RecordStudy):
        # Entries are shown the columns that a learner would be.
        intake = take_in(study.model_copy(update={"models": {**baselines, "": Boosted()}}))
        told = study.model_copy(update={"models": baselines}).model_dump(
            mode="json", context=PUBLIC, include={"models"}
        )
        return replace(intake, models=baselines, settings={**intake.settings, **told})
    audit = study.audit.model_copy(update={"by": tuple(dict.fromkeys(SUBGROUPS + study.audit.by))})
    task = study.task if baselines else study.task.model_copy(update={"history": None})
    study = study.model_copy(update={"models": baselines, "audit": audit, "task": task})
    return take_in_records(study, cache, charts=True)


def _inherit_record_settings(study: RecordStudy, previous: Seal) -> RecordStudy:
    """Keep the values that entries were ranked under, where `study` relies on a default."""
    stored = {"mapping_version": 1} | previous.manifest["settings"]["data"]
    inherited = {
        key: stored[key]
        for key in ("coding_delay", "mapping_version")
        if key not in study.data.model_fields_set
    }
    return study.model_copy(update={"data": study.data.model_copy(update=inherited)})


def _unless_closed(state: Transaction) -> Seal:
    if phases.current(state).name == phases.CLOSED:
        raise InputError("The challenge is closed, so its test set stays as it is.")
    return Seal.read(state)


def _contract(seal: Seal, folder: Path) -> object:
    headers = {}
    for path in Staged.open(folder / VALIDATION / INFER).parts[0].iterdir():
        with path.open("rb") as file:
            headers[path.name] = file.readline()
    task = {
        key: value
        for key, value in seal.manifest["settings"]["task"].items()
        if key not in _EXTRACT_KEYS and value not in (None, [], {})
    }
    return task, headers
