"""What the present is compared with: an earlier study, or the first of the same scores."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from wardlight.analyses import AuditSettings
from wardlight.analyses.judged import Judged
from wardlight.analyses.thresholds import given_thresholds, sign
from wardlight.base.errors import InputError, suggestion
from wardlight.cohort import Cohort, Predictions
from wardlight.monitoring.outcomes import of_one_label
from wardlight.study.folder import MANIFEST, PRIVATE, model_folders

_COHORT, _PREDICTIONS = f"{PRIVATE}/cohort.parquet", f"{PRIVATE}/predictions.parquet"


@dataclass(frozen=True, eq=False)
class Baseline:
    cohort: Cohort
    predictions: Predictions
    description: str
    settings: AuditSettings  # as it was judged then
    files: tuple[Path, ...] = ()

    @classmethod
    def read(cls, folder: Path, now: Predictions, label: str | None) -> Self:
        """From the output of `run` or `audit`, or one of its saved models."""
        if (run := _run_of(folder)) is None:
            raise InputError(
                f"{folder} is not the output of `wardlight run` or `wardlight audit`, with its "
                f"folder {PRIVATE}. Give one, or a first day of monitoring with --since."
            )
        cohort, stored = Cohort.read(run / _COHORT), Predictions.read(run / _PREDICTIONS)
        if cohort.outcome.kind != "binary":
            if label not in cohort.labels:
                raise InputError(f"{run} has several classes, so it is no baseline. Use --since.")
            cohort, stored = of_one_label(cohort, label), _for_label(stored, label)
        saved = {run / place: name for name, place in model_folders(stored.models).items()}
        names = _counterparts([*now.models], [*stored.models], saved.get(folder.resolve()), run)
        for theirs, ours in names.items():
            if (then := stored.models[theirs].scale) != (scale := now.models[ours].scale):
                raise InputError(
                    f"{ours!r} is read as {scale} here, and was read as {then} in {run}. Give the "
                    "same --percent, --points and --lower-is-riskier."
                )
        manifest = json.loads((run / MANIFEST).read_bytes())
        settings = AuditSettings.model_validate(manifest["settings"].get("audit", {}))
        given = given_thresholds(settings, stored.models)
        table = stored.variant(None).filter(pl.col("model").is_in(names)).collect()
        return cls(
            cohort,
            Predictions(
                table.with_columns(pl.col("model").replace(names)),
                {ours: stored.models[theirs] for theirs, ours in names.items()},
            ),
            f"the held-out rows of an earlier study of {cohort.source.name}",
            AuditSettings(thresholds={ours: given[theirs] for theirs, ours in names.items()}),
            tuple(run / name for name in (MANIFEST, _COHORT, _PREDICTIONS)),
        )

    @property
    def rows_for_an_event(self) -> float:
        """For each patient with the event, or without it if those are fewer."""
        truth, patients = self.cohort.truth.to_series().to_numpy(), self.cohort.patients
        fewer = min(len(np.unique(patients[side])) for side in (truth, ~truth))
        return len(truth) / fewer if fewer else math.inf

    def thresholds(self, min_cell: int) -> dict[str, tuple[float, ...]]:
        """Those of its own report, which then stay fixed from one run to the next."""
        judged = self.judged(self.settings.model_copy(update={"min_cell": min_cell}), 0)
        return {
            name: tuple(sign(info.scale) * cut for cut in judged.cuts(name, None))
            for name, info in self.predictions.models.items()
        }

    def judged(self, settings: AuditSettings, seed: int) -> Judged:
        plain = replace(self.cohort, attributes=pl.DataFrame(), inputs=pl.DataFrame())
        return Judged(plain, self.predictions, settings, seed)


def _for_label(stored: Predictions, label: str | None) -> Predictions:
    return Predictions.assemble(
        stored.table.filter(label=label).drop("label", "decision"),
        {name: replace(info, thresholds=()) for name, info in stored.models.items()},
    )


def is_run(folder: Path) -> bool:
    return _run_of(folder) is not None


def _run_of(folder: Path) -> Path | None:
    folder = folder.resolve()
    for run in (folder, *folder.parents[2:3]):
        if all((run / name).is_file() for name in (MANIFEST, _COHORT, _PREDICTIONS)):
            return run
    return None


def _counterparts(
    ours: Sequence[str], theirs: Sequence[str], chosen: str | None, run: Path
) -> dict[str, str]:
    if len(ours) == 1 and (chosen or len(theirs) == 1):
        return {chosen or theirs[0]: ours[0]}
    for name in ours:
        if name not in theirs:
            raise InputError(f"{run} has no model named {name!r}. {suggestion(name, theirs)}")
    return {name: name for name in ours}
