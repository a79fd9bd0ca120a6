from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.wards import cohort_of, first, specs, ward
from wardlight import Challenge
from wardlight.base.errors import InputError
from wardlight.models import load_model, refit
from wardlight.models.input_checks import ISSUE_KINDS
from wardlight.models.inputs import Input
from wardlight.tables import ReadOptions, read_table

UNITS = ["Medical", " MEDICAL", "Cardiac", "cardiac", "4", "4.0", "TRUE", "Renal", "NA", "", "?"]
EQUATION = {
    "kind": "coefficients",
    "intercept": -7,
    "terms": {"age": 0.1, "unit": {"Medical": 0, "Surgical": 0, "Cardiac": 1}},
}


def predictor(model, table=None, missing=()):
    cohort = cohort_of(ward() if table is None else table)
    return refit(specs(m=model), cohort, first(cohort, 500), 0, missing)["m"]


def test_a_one_row_file_is_read_as_the_training_file_was(tmp_path):
    table = ward().with_columns(pl.col("unit").replace("Surgical", "4"))
    model = predictor({"kind": "logistic"}, table, missing=["?"])
    model.save(tmp_path / "model")
    scores = set()
    for written, meant in [("CARDIAC", "Cardiac"), ("4", "4"), ("Renal", "Burns")]:
        (tmp_path / "new.csv").write_text(f"unit,noise,lactate,age\n{written},0,?,70\n")
        row = table[0].with_columns(unit=pl.lit(meant), noise=0.0, lactate=None, age=70.0)
        score = load_model(tmp_path / "model").predict(tmp_path / "new.csv")["score"].item()
        assert score == model.predict(row)["score"].item()
        scores.add(score)
    assert len(scores) == 3


def test_a_column_keeps_the_scale_that_it_was_judged_on():
    new = pl.DataFrame({"risk": [0.9, 7, None], "id": [1, 2, 3]}, strict=False)
    model = {"kind": "column", "column": "risk", "lower_is_riskier": True}
    assert predictor(model).predict(new).drop(ISSUE_KINDS).rows() == [
        (0.1, None),
        (None, "the score is outside 0 to 1"),
        (None, "the score is missing"),
    ]
    points = predictor(model, ward().with_columns(risk=pl.col("age")))
    assert points.predict(new[0])["score"].item() == -0.9


def test_reasons_name_the_main_inputs_and_their_direction():
    new = pl.DataFrame({"age": [90, 62, None], "unit": ["Medical", "Cardiac", "Medical"]})
    assert predictor(EQUATION).predict(new, reasons=3).drop("score", *ISSUE_KINDS).rows() == [
        (None, "age (90) raises the score", None, None),
        (None, "unit (Cardiac) raises the score", "age (62) lowers the score", None),
        ("age is missing", None, None, None),
    ]


def test_an_absent_column_is_named():
    with pytest.raises(InputError, match="unit"):
        predictor(EQUATION).predict(ward().drop("unit"))


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    predictor({"kind": "logistic", "penalty": 1}).save(tmp_path / "model")
    (tmp_path / "model/approval.txt").write_text("Mine.")
    predictor(EQUATION).save(tmp_path / "model")
    assert {path.stem for path in tmp_path.rglob("*")} == {
        *("model", "approval", "card", "checksums", "coefficients", "finish")
    }
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o700
    with pytest.raises(InputError, match="something other than a model"):
        predictor(EQUATION).save(tmp_path)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_an_interrupted_save_loses_nothing(is_in_place, tmp_path, monkeypatch):
    def interrupted(path, target):
        if path.name != "new" or is_in_place:
            rename(path, target)
        if path.name == "new":
            raise KeyboardInterrupt

    model, rename = predictor(EQUATION), Path.rename
    model.save(tmp_path / "model")
    (tmp_path / "model/approval.txt").write_text("Mine.")
    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.save(tmp_path / "model")
    assert load_model(tmp_path / "model").card == model.card
    assert (tmp_path / "model/approval.txt").read_text() == "Mine."


def test_another_users_model_or_challenge_is_not_taken_for_an_absent_one(tmp_path, monkeypatch):
    def refused(path):
        raise PermissionError

    for opened in (load_model, Challenge):
        with monkeypatch.context() as patch:
            patch.setattr(Path, "stat", refused)  # since root may read anything
            with pytest.raises(InputError, match="may not read"):
                opened(tmp_path)


@given(
    st.lists(st.none() | st.sampled_from(UNITS), min_size=1, max_size=6),
    st.sampled_from([(), ("?",), ("unit=medical",), ("age=Cardiac", "4")]),
)
def test_categories_are_read_as_a_table_reads_them(cells, missing):
    known = Input(typical="Medical", spellings=("Medical", "Cardiac", "4", "Yes"))
    frame = pl.DataFrame({"unit": cells, "age": 1}, {"unit": pl.String, "age": pl.Int8})
    table = read_table(frame, ReadOptions(missing=missing))
    meant = {"medical": "Medical", "cardiac": "Cardiac", "true": "Yes", "renal": "Renal"}
    expected = [cell and meant.get(cell.lower(), cell) for cell in table.categories("unit")]
    assert known.read_from(table, "unit").to_list() == expected


def test_a_wrong_damaged_or_newer_folder_is_explained(tmp_path):
    with pytest.raises(InputError, match="not a saved model"):
        load_model(tmp_path)
    predictor(EQUATION).save(tmp_path)
    file = tmp_path / "coefficients.json"
    file.write_text(file.read_text().replace("-7", "-6"))
    with pytest.raises(InputError, match=r"coefficients\.json is missing, changed or damaged"):
        load_model(tmp_path)
    (tmp_path / "card.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match=r"format 2.*upgrade"):
        load_model(tmp_path)


@pytest.mark.parametrize("method", ["logistic", "isotonic"])
def test_a_recalibrated_ensemble_is_saved_whole(method, tmp_path):
    cohort = cohort_of(ward())
    models = specs(
        m={"kind": "ensemble", "of": ["vendor", "published"], "recalibrate": method},
        vendor={"kind": "column", "column": "risk", "points": True, "recalibrate": method},
        published=EQUATION,
    )
    model = refit(models, cohort, first(cohort, 500), 0)["m"]
    model.save(tmp_path)
    new = ward(50, seed=1)
    new[0, "risk"] = None
    scores = load_model(tmp_path).predict(new, reasons=1)
    assert scores.equals(model.predict(new, reasons=1))
    assert scores.row(0) == (None, "the score is missing", None, None, None, None)
    assert (scores["score"] - new["risk"]).abs().mean() < 0.08
