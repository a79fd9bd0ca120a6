from typing import Literal

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import wardlight
from tests import servers
from tests.models.wards import ward
from wardlight import InputError
from wardlight.models import Fitted, Model, Scores, State
from wardlight.models.llm.shots import Pool
from wardlight.models.tabular.logistic import Regression

pytestmark = pytest.mark.usefixtures("no_figures")


class FittedSlope(State, Fitted):
    slope: float
    defect: str

    @property
    def input_columns(self):
        return () if self.defect == "undeclared input" else ("age",)

    def predict(self, cases):
        return Scores(1 / (1 + np.exp(1 - self.slope * cases.inputs[["age"]].to_numpy())))

    def save(self, folder):
        slope = round(self.slope, 2) if self.defect == "rounded" else self.slope
        if self.defect != "no file":
            State.save(self.model_copy(update={"slope": slope}), folder)


class Slope(Model):
    kind: Literal["defective-slope"] = "defective-slope"
    defect: str = ""

    def describe(self):
        return "A fixed slope on age."

    def fit(self, training):
        return FittedSlope(slope=0.0123, defect=self.defect)

    @classmethod
    def load(cls, folder, trusted):
        return FittedSlope.read(folder)


def run_study(models, out, split="random"):
    study = {
        "data": ward(150),
        "task": {"outcome": "event", "patient": "patient", "inputs": ["age", "noise"]},
        "split": {"kind": split},
        "models": models,
        "audit": {"resamples": 50},
    }
    return wardlight.run(study, out=out)


@pytest.mark.parametrize(
    ("defect", "split", "message"),
    [
        ("rounded", "random", "other scores"),
        ("rounded", "cv", "other scores"),
        ("no file", "random", "FileNotFoundError"),
        ("undeclared input", "random", "age"),
    ],
)
def test_run_fails_if_a_saved_model_does_not_reproduce_its_scores(tmp_path, defect, split, message):
    with pytest.raises(InputError, match=f"(?s)Model 'slope': it failed.*{message}"):
        run_study({"slope": Slope(defect=defect)}, tmp_path / "out", split)
    assert not list(tmp_path.rglob("card.json"))


def test_failed_check_keeps_the_earlier_output(tmp_path):
    run_study({"slope": Slope()}, tmp_path / "out")
    with pytest.raises(InputError, match="other scores"):
        run_study({"slope": Slope(defect="rounded")}, tmp_path / "out")
    saved = wardlight.load_model(tmp_path / "out/private/models/slope")
    assert saved.trained.fitted.slope == 0.0123


def halve(values):
    return values / 2


def test_estimators_with_user_code_are_still_evaluated(tmp_path):
    functions = {"named": halve, "anonymous": lambda values: values / 2}
    models = {
        name: make_pipeline(FunctionTransformer(function), LogisticRegression())
        for name, function in functions.items()
    }
    run_study(models, tmp_path)
    named = wardlight.load_model(tmp_path / "private/models/named", [f"{__name__}.halve"])
    assert named.predict(ward(5))["score"].count() == 5
    with pytest.raises(InputError, match="could not be saved"):
        wardlight.load_model(tmp_path / "private/models/anonymous")


def test_language_model_is_checked_by_its_prompts_without_a_call(tmp_path, monkeypatch):
    with servers.serving() as server:
        models = {
            "llm": server.model(examples="nearest", shots=2),
            "slope": Slope(),
            "mean": {"kind": "ensemble", "of": ["llm", "slope"]},
        }
        evaluation = run_study(models, None, "cv")
        server.prompts.clear()
        evaluation.save(tmp_path / "out")
        assert server.prompts == []
    assert not list((tmp_path / "out/private/models").rglob("*.sqlite"))
    read_pool = Pool.read

    def read_flipped_pool(directory):
        pool = read_pool(directory)
        pool.rows.replace_column(pool.rows.get_column_index("truth"), 1 - pool.rows["truth"])
        return pool

    monkeypatch.setattr(Pool, "read", read_flipped_pool)
    with pytest.raises(InputError, match="Model 'llm': it failed"):
        evaluation.save(tmp_path / "again")


def test_model_of_history_features_alone_scores_an_extract(hospital, tmp_path):
    study = {
        "data": {"format": "omop", "path": hospital},
        "task": {"name": "readmission-30d", "inputs": ["weekday"], "history": {}},
        "split": {"kind": "random"},
        "models": {"top": {"kind": "logistic", "top_k": 2}},
        "audit": {"resamples": 50},
    }
    evaluation = wardlight.run(study, out=tmp_path)
    assert evaluation.models["top"].card.inputs == {}
    scores = wardlight.predict(tmp_path / "private/models/top", hospital, reasons=1)
    held_out = evaluation.predictions.table.join(evaluation.cohort.rows, "row")
    both = held_out.join(scores, "encounter", suffix="_predicted")
    assert len(both) == len(held_out)
    assert both["score_predicted"].to_list() == pytest.approx(both["score"].to_list())
    assert both.select(pl.col("reason_1").count()).item() > 0


def test_second_run_does_not_take_a_lossy_model_from_the_cache(tmp_path, monkeypatch):
    def save_lossily(model, directory):
        rounded = np.round(model.additive.coefficients, 1).tolist()
        additive = model.additive.model_copy(update={"coefficients": rounded})
        State.save(model.model_copy(update={"additive": additive}), directory)

    monkeypatch.setattr(Regression, "save", save_lossily)
    for _ in range(2):
        with pytest.raises(InputError, match="other scores"):
            run_study({"risk": {"kind": "logistic"}}, tmp_path / "out", "cv")
