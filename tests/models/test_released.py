"""Models that were saved in format 1, with rows to score and the scores that they then gave."""

import shutil
import tarfile
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from wardlight.base.errors import InputError
from wardlight.models import load_model

NAMES = [
    *("column", "coefficients", "ensemble", "logistic", "logistic-classes", "boosted"),
    *("catboost", "xgboost", "forest", "sklearn", "rules", "tfidf", "tfidf-labels"),
]
ESTIMATORS = [
    *("gradient-boosting", "adaboost", "extra-trees", "passive-aggressive", "splines"),
    *("calibrated", "isotonic"),
]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


@pytest.mark.parametrize("name", [*NAMES, *ESTIMATORS])
@pytest.mark.filterwarnings("error::sklearn.exceptions.InconsistentVersionWarning")
def test_it_gives_the_same_scores(stored, name):
    scores = load_model(stored / name).predict(stored / "new.csv", reasons=1)
    expected = pl.read_parquet(stored / f"{name}.parquet")
    assert_frame_equal(scores[expected.columns], expected, rel_tol=1e-7)


def test_model_without_stored_ranges_checks_what_it_can(stored):
    model = load_model(stored / "logistic")
    row = pl.read_csv(stored / "new.csv")[list(model.card.inputs)].drop_nulls().head(1)
    rows = [row.with_columns(age=pl.lit(age, pl.Float64)) for age in (500, None, -70)]
    scores = model.predict(pl.concat([*rows, rows[0].clear(1)]))
    assert scores["score"].is_null().to_list() == [False, False, True, True]
    assert scores["out_of_range"].to_list() == ["age", None, "age", None]
    assert scores["imputed"].to_list() == [None, "age", None, None]


def test_converted_model_keeps_its_scores_when_saved_again(stored, tmp_path):
    load_model(stored / "calibrated").save(tmp_path / "model")
    scores = load_model(tmp_path / "model").predict(stored / "new.csv", reasons=1)
    expected = pl.read_parquet(stored / "calibrated.parquet")
    assert_frame_equal(scores[expected.columns], expected, rel_tol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_that_is_cut_short_or_absent_is_refused_even_without_checksums(
    stored, name, tmp_path
):
    folder = shutil.copytree(stored / name, tmp_path / name)
    for file in sorted(folder.rglob("*.*")):
        whole = file.read_bytes()
        for length in (1, len(whole) // 3, len(whole) - 40, None):
            file.unlink() if length is None else file.write_bytes(whole[:length])
            with pytest.raises(InputError, match=r"damaged|not a saved model"):
                load_model(folder)
        file.write_bytes(whole)
