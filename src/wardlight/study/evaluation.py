"""Running a study's stages, and what comes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from wardlight.analyses import analyse, check, exact_curves
from wardlight.analyses.results import Row
from wardlight.base.addresses import allowing
from wardlight.base.cache import Cache
from wardlight.cohort import Cohort, Predictions
from wardlight.cohort.splits import CrossValidation, Plan, divide, whole
from wardlight.experiments.privacy import Coarsening
from wardlight.experiments.refitting import Refitting
from wardlight.experiments.treatment import audit_treatment, describe
from wardlight.models import Model, Predictor, cross_fit, refit
from wardlight.models.record import TrackRecord
from wardlight.models.reload_check import verify_saved_model
from wardlight.report import Context, Finding, Report, write_csv
from wardlight.report.pack.writing import write_pack
from wardlight.report.report import framed
from wardlight.study.folder import PRIVATE, OutputFolder, model_folders, output_folder, writing_to
from wardlight.study.intake import Intake, take_in
from wardlight.study.loading import load_study
from wardlight.study.manifest import manifest
from wardlight.study.meds import as_meds, write_meds
from wardlight.study.records import take_in_records
from wardlight.study.schema import AnyStudy, Study


@dataclass(frozen=True, eq=False)
class Design:
    """All that comes before the first fit, and that can be found wrong by then."""

    study: AnyStudy
    intake: Intake
    cohort: Cohort
    plan: Plan
    coarsening: Coarsening | None

    @classmethod
    def of(cls, study: AnyStudy, cache: Cache | None = None) -> Self:
        intake = _intake(study, cache)
        cohort, learns = intake.cohort, any(model.learns for model in intake.models.values())
        if not study.models or (intake.split is None and not learns):
            plan = whole(cohort)
        else:
            split = intake.split or CrossValidation()
            cohort, plan = divide(split, cohort, study.seed, intake.parts)
        cohort = study.experiments.prepare(cohort, plan)
        if study.saves_models:
            check(cohort, intake.models, intake.audit)
        coarsening = Coarsening.of(study.privacy, cohort) if study.privacy else None
        return cls(study, intake, cohort, plan, coarsening)

    def fit(
        self, models: Mapping[str, Model], cache: Cache | None = None
    ) -> tuple[Predictions, dict[str, Predictor], list[Row]]:
        """Held-out predictions, the models to save, and the experiments' own results."""
        study, cohort, plan, audit = self.study, self.cohort, self.plan, self.intake.audit
        cuts, final = sorted(set(study.experiments.note_length)), {}
        with allowing(study.allow):
            predictions = cross_fit(models, cohort, plan, study.seed, cache, cuts=cuts)
            if study.saves_models:
                final = refit(models, cohort, plan, study.seed, self.intake.missing, cache)
            again = Refitting(study.experiments, models, cohort, plan, study.seed, cache)
            predictions = predictions.with_variants(again.variants())
            rows = list(again.random_against_temporal(predictions, audit))
            if self.coarsening:
                levels = self.coarsening.predictions(models, predictions, plan, study.seed, cache)
                predictions = predictions.with_variants(levels)
                rows += self.coarsening.small_groups(audit.min_cell)
        return predictions, final, rows


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A finished study. `results` and `findings` are fit to share; the rest is private."""

    cohort: Cohort
    predictions: Predictions
    models: Mapping[str, Predictor]
    exact_results: pl.DataFrame
    report: Report
    manifest: Mapping[str, object]
    inputs: Sequence[Path]  # the files that were read, which saving never touches
    categories: pl.DataFrame | None = None  # what each demographic became at each privacy level

    @classmethod
    def of(
        cls,
        study: AnyStudy,
        *,
        inputs: Sequence[Path] = (),
        cache: Cache | None = None,
        synthetic: bool = False,
    ) -> Self:
        design = Design.of(study, cache)
        intake, cohort, coarsening = design.intake, design.cohort, design.coarsening
        treatment, rows, method = study.treatment, [], ""
        if treatment and intake.treated:
            rows = audit_treatment(intake.treated, treatment, intake.audit, study.seed, cache)
            method = describe(treatment, intake.treated)
        predictions, final, experiments = design.fit(intake.models, cache)
        rows += experiments
        is_confined = any(model.is_confined for model in intake.models.values())
        models = {
            name: _with_record(model, cohort, predictions, name).built_by(
                intake.recipe, intake.identifiers, intake.patient if is_confined else None
            )
            for name, model in final.items()
        }
        exact = analyse(cohort, predictions, intake.audit, study.seed, rows)
        context = Context(
            title=study.title or _title(study, cohort),
            source=cohort.source.name,
            outcome=cohort.outcome,
            split=design.plan.description if study.models else "No prediction model was judged.",
            models=predictions.models,
            settings=intake.audit,
            seed=study.seed,
            patient=intake.patient,
            weight=intake.weight,
            control=treatment.control if treatment else None,
            treatment=method,
            treated_by=treatment.column if treatment else None,
            privacy=coarsening.describe() if coarsening else "",
            synthetic=synthetic,
            notes=intake.notes,
            trained=tuple(name for name, model in intake.models.items() if model.learns),
            tabular=tuple(name for name, model in intake.models.items() if model.is_tabular),
        )
        report = Report.build(exact, context)
        return cls(
            cohort,
            predictions,
            models,
            exact,
            report,
            manifest(intake, context, models),
            inputs,
            coarsening.table() if coarsening else None,
        )

    @property
    def results(self) -> pl.DataFrame:
        return self.report.results

    @property
    def findings(self) -> list[Finding]:
        return self.report.findings

    def to_meds(self, model: str) -> pl.DataFrame:
        """A model's held-out predictions in the form that meds-evaluation reads."""
        return as_meds(self.cohort, self.predictions, model)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the output folder, in place of any earlier output there."""
        with output_folder(Path(folder), inputs=self.inputs, trains=bool(self.models)) as output:
            self.publish(output)

    def publish(self, output: OutputFolder) -> None:
        private = output.draft / PRIVATE
        with writing_to(output.path):
            self.report.write(output.draft)
            write_pack(self.report, self.manifest, output.draft)
            self.cohort.write(private / "cohort.parquet")
            self.predictions.write(private / "predictions.parquet")
            write_csv(self.exact_results, private / "results.csv")
            if self.categories is not None:
                write_csv(self.categories, private / "privacy.csv")
            if self.predictions.models:
                exact_curves(self.cohort, self.predictions).write_parquet(
                    private / "curves.parquet"
                )
            for name, place in model_folders(self.models).items():
                model = self.models[name]
                model.save(output.draft / place)
                verify_saved_model(name, model, output.draft / place, self.cohort, self.predictions)
            if self.cohort.source.format == "meds":
                write_meds(self.cohort, self.predictions, private / "meds")
            output.publish(self.manifest)

    def __repr__(self) -> str:
        findings = (f"- {finding.text}" for finding in self.findings)
        return "\n".join([self.report.context.title, *findings])

    def _repr_html_(self) -> str:
        return framed(self.report.html)


def run(
    study: str | PathLike[str] | Mapping[str, Any], *, out: str | PathLike[str] | None = None
) -> Evaluation:
    """Run a study file, or a mapping with the same keys, and save it if `out` is given.

    In a mapping, `data` may be a data frame and a model may be any scikit-learn estimator.
    """
    return evaluate(load_study(study), out, () if isinstance(study, Mapping) else [Path(study)])


def evaluate(
    study: AnyStudy, out: str | PathLike[str] | None, study_files: Sequence[Path] = ()
) -> Evaluation:
    inputs = [file.absolute() for file in (*study_files, *study.files)]
    if out is None:
        return Evaluation.of(study, inputs=inputs)
    with output_folder(Path(out), inputs=inputs, trains=study.saves_models) as output:
        evaluation = Evaluation.of(study, inputs=inputs, cache=output.cache)
        evaluation.publish(output)
    return evaluation


def build_cohort(
    study: str | PathLike[str] | Mapping[str, Any], *, out: str | PathLike[str] | None = None
) -> Cohort:
    """A study's cohort alone, with nothing trained. A later run into `out` starts from it."""
    loaded = load_study(study)
    if out is None:
        return _intake(loaded, None).cohort
    inputs = [*loaded.files, *([] if isinstance(study, Mapping) else [Path(study)])]
    with output_folder(Path(out), inputs=inputs) as output:
        intake = _intake(loaded, output.cache)
        with writing_to(output.path):
            intake.cohort.write(output.draft / PRIVATE / "cohort.parquet")
            output.publish(manifest(intake))
    return intake.cohort


def _with_record(model: Predictor, cohort: Cohort, given: Predictions, name: str) -> Predictor:
    """Only a model that reads text can screen reports."""
    if not model.trained.text_columns:
        return model
    record = TrackRecord.of(cohort, given, name)
    return replace(model, trained=replace(model.trained, record=record))


def _title(study: AnyStudy, cohort: Cohort) -> str:
    if not isinstance(study, Study):
        return cohort.outcome.name
    return f"{'Predicting' if study.models else 'An audit of'} {cohort.outcome.name}"


def _intake(study: AnyStudy, cache: Cache | None) -> Intake:
    return take_in(study) if isinstance(study, Study) else take_in_records(study, cache)
