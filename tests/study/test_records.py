"""Studies of a health record, from the study to the report and on to new patients."""

import json
import os
import shutil
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import wardlight
import wardlight.study.record_stage
from tests.ehr import worlds
from wardlight import InputError
from wardlight.cli import commands
from wardlight.cohort import Cohort
from wardlight.models.tabular import historical
from wardlight.models.tabular.learner import Learner
from wardlight.models.tabular.vocabulary import Vocabulary

pytestmark = pytest.mark.usefixtures("no_figures")


def study_of(folder, **changes):
    return {
        "data": {"format": "omop", "path": str(folder)},
        "task": {"name": "readmission-30d"},
        "split": {"kind": "cv", "folds": 2},
        "models": {"logistic": {"kind": "logistic", "penalty": 30}},
        "audit": {"by": ["sex"], "resamples": 200},
    } | changes


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    wardlight.synthesize(folder, patients=300, parquet=True, notes=False)
    return folder


@pytest.fixture(scope="module")
def undisturbed(small):
    return wardlight.run(study_of(small)).exact_results


@pytest.fixture
def work(monkeypatch):
    """The fits and cohort builds that have been made."""
    done = []

    def counted(name, function):
        return lambda *given, **named: done.append(name) or function(*given, **named)

    monkeypatch.setattr(Learner, "fit", counted("fit", Learner.fit))
    monkeypatch.setattr(
        "wardlight.study.record_stage.build", counted("build", wardlight.study.record_stage.build)
    )
    return done


@pytest.fixture(scope="module")
def finished(hospital, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    models = {
        "boosted": {"kind": "boosted"},
        "forest": {"kind": "forest", "trees": 20},
        "lace": {"kind": "logistic", "preset": "lace"},
        "both": {"kind": "ensemble", "of": ["boosted", "lace"]},
    }
    study = study_of(
        hospital, models=models, split=None, task={"name": "readmission-30d", "preset": "dream"}
    )
    return wardlight.run(study, out=out), out


def test_the_report_tells_the_task_and_names_concepts(finished):
    evaluation, _ = finished
    html = evaluation.report.html
    assert "at the end of each hospital stay" in html
    assert "trained on earlier rows" in html
    assert "Never filled at 1 of 4 sites" in html
    assert "The patients held out for tuning were the latest" in html
    features = evaluation.results.filter(analysis="importance", model="boosted")["feature"]
    assert features.str.contains(r"^[A-Z][a-z]+ .*\(OMOP//\d+\)$").any()
    assert evaluation.predictions.models["lace"].inputs == (
        "days_in_visit",
        "urgent",
        "charlson",
        "earlier_emergency_visits",
    )
    assert "charlson" not in evaluation.predictions.models["boosted"].inputs


def test_a_saved_model_scores_a_new_extract_as_it_was_judged(finished, hospital, tmp_path):
    evaluation, out = finished
    for file in hospital.glob("*.parquet"):
        table = pl.read_parquet(file)
        table = table.filter(pl.col("person_id") > 1000) if "person_id" in table else table
        table.write_csv(tmp_path / f"{file.stem}.csv")
    for name in "forest", "both":  # dense histories, and sparse ones within an ensemble
        scores = wardlight.predict(out / "private/models" / name, tmp_path, keep="age", reasons=1)
        judged = evaluation.predictions.table.filter(model=name).join(evaluation.cohort.rows, "row")
        both = scores.join(judged, "encounter")
        assert len(both) > 20
        assert both["score"].to_numpy() == pytest.approx(both["score_right"].to_numpy(), abs=1e-6)
        assert scores["time"].max() > judged["time"].max()  # it needs no outcome
        assert scores["reason_1"].str.contains("on record").any()


def test_an_extract_that_lacks_a_table_or_a_plain_table_is_refused(finished, hospital, tmp_path):
    evaluation, _ = finished
    shutil.copytree(hospital, tmp_path / "new", ignore=shutil.ignore_patterns("drug_exposure*"))
    with pytest.raises(InputError, match="lacks 'drug_exposure'"):
        wardlight.predict(evaluation.models["boosted"], tmp_path / "new")
    with pytest.raises(InputError, match="histories"):
        evaluation.models["boosted"].predict(evaluation.cohort.inputs)


def test_the_stored_cohort_opens_with_its_history(finished):
    evaluation, out = finished
    stored = Cohort.read(out / "private/cohort.parquet")
    assert stored.remarks == evaluation.cohort.remarks
    assert (stored.history.matrix() != evaluation.cohort.history.matrix()).nnz == 0


def test_a_vocabulary_counts_training_patients_and_no_others(finished):
    cohort = finished[0].cohort.take(np.arange(300))
    present = cohort.history.matrix()
    present.data[:] = 1
    patients = pl.DataFrame(dict(zip(("row", "column"), present.nonzero(), strict=True)))
    patients = patients.group_by("column").agg(
        pl.lit(pl.Series(cohort.patients)).gather("row").n_unique().alias("n")
    )
    vocabulary = Vocabulary.fit(cohort.history, cohort.patients, most=10**6)
    chosen = cohort.history.columns([(term.code, term.summary) for term in vocabulary.terms])
    assert set(chosen) == set(patients.filter(pl.col("n") >= 20)["column"])


def test_thinning_keeps_the_events_and_the_rate(finished, monkeypatch):
    cohort = finished[0].cohort
    monkeypatch.setattr(historical, "MOST_CELLS", cohort.history.cells // 2)
    thin = historical.thinned(cohort, seed=0)
    assert len(thin) == pytest.approx(len(cohort) / 2, abs=3)
    assert thin.truth.sum().equals(cohort.truth.sum())
    rates = [np.average(each.truth.to_series(), weights=each.weights) for each in (thin, cohort)]
    assert rates[0] == pytest.approx(rates[1], rel=0.01)


def test_a_code_that_gives_the_outcome_away_is_found():
    world = worlds.world(1, patients=600)
    tables = worlds.as_meds(world)
    told = [
        {"subject_id": s.patient, "time": s.arrived - worlds.STEP, "code": "ORDER//comfort care"}
        for s in world.stays
        if s.died
    ]
    tables["data"] = pl.concat([tables["data"], pl.DataFrame(told)], how="diagonal_relaxed")
    data, models = {"format": "meds", "path": tables}, {"logistic": {"kind": "logistic"}}
    evaluation = wardlight.run(study_of("", data=data, task="inpatient-mortality", models=models))
    assert "ORDER//comfort care" in evaluation.findings[0].text
    exported = evaluation.to_meds("logistic")
    assert exported.schema == {
        "subject_id": pl.Int64,
        "prediction_time": pl.Datetime("us"),
        "boolean_value": pl.Boolean,
        "predicted_boolean_value": pl.Boolean,
        "predicted_boolean_probability": pl.Float32,
    }
    assert (exported["boolean_value"] == exported["predicted_boolean_value"]).mean() > 0.97


def test_only_what_changed_is_done_again(small, tmp_path, work):
    data = shutil.copytree(small, tmp_path / "data")
    study, out = study_of(data), tmp_path / "out"
    wardlight.build_cohort(study, out=out)
    first = wardlight.run(study, out=out)
    assert work == ["build", "fit", "fit", "fit"]

    work.clear()
    audit = {"by": ["race", "site", "charlson"], "thresholds": [0.3], "resamples": 300}
    second = wardlight.run(study | {"audit": audit}, out=out)
    assert "fit" not in work
    assert_frame_equal(first.predictions.table, second.predictions.table)

    work.clear()
    file, before = data / "measurement.parquet", (data / "measurement.parquet").stat()
    pl.read_parquet(file).with_columns(pl.col("value_as_number").reverse()).write_parquet(file)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    third = wardlight.run(study, out=out)
    assert work == ["build", "fit", "fit", "fit"]
    assert not third.predictions.table.equals(first.predictions.table)
    assert len(list((out / "private/cache").iterdir())) == 4

    work.clear()
    (values,) = out.glob("private/cache/*/history/values.float32")
    values.write_bytes(bytes(values.stat().st_size))
    assert_frame_equal(wardlight.run(study, out=out).exact_results, third.exact_results)
    assert work == ["build"]


@pytest.mark.parametrize("stages", [0, 1, 2])
def test_a_killed_run_resumes_with_equal_results(small, undisturbed, tmp_path, work, stages):
    study, out = study_of(small), tmp_path / "out"
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    command = [sys.executable, "-m", "wardlight", "run", tmp_path / "study.yaml", "--out", out]
    with subprocess.Popen(command) as process:
        cache = out / "private/cache"
        while process.poll() is None and not (
            len(list(cache.glob("[!.]*"))) >= stages and any(cache.glob(".draft-*"))
        ):
            time.sleep(0.002)
        process.kill()
    kept = len(list(cache.glob("[!.]*")))
    assert stages <= kept < 4
    resumed = wardlight.run(study, out=out)
    assert work == ["build", "fit", "fit", "fit"][kept:]
    assert not list(cache.glob(".*"))
    assert_frame_equal(resumed.exact_results, undisturbed)


def test_the_commands(tmp_path, monkeypatch):
    def command(line):
        return CliRunner().invoke(commands.app, line.split(), catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    command("synth --out cdm --patients 300 --no-notes")
    (tmp_path / "study.yaml").write_text(json.dumps(study_of("cdm", task="length-of-stay")))
    assert "over 5 days" in command("cohort study.yaml --out out")
    command("run study.yaml --out out")
    patient, admitted = pl.read_parquet("out/private/cohort.parquet")["patient", "time"].row(0)
    (tmp_path / "times.csv").write_text(f"patient,time\n{patient},{admitted}\n")
    command("predict out/private/models/logistic study.yaml --times times.csv --out scores.csv")
    assert pl.read_csv("scores.csv").select("patient", pl.sum_horizontal("^score_.*$")).row(0) == (
        int(patient),
        pytest.approx(1),
    )
