import polars as pl
import pytest
from polars.testing import assert_frame_equal

import wardlight


@pytest.fixture(scope="module")
def model(stays):
    equation = {"kind": "coefficients", "intercept": -1, "terms": {"marker": 1.5}}
    study = {
        "data": {"path": stays, "missing": "?"},
        "task": {"outcome": "died", "patient": "mrn"},
        "models": {"published": equation},
        "audit": {"resamples": 50},
    }
    return wardlight.run(study).models["published"]


def test_rows_keep_their_order_and_identifiers(model, stays):
    scores = wardlight.predict(model, stays, keep="mrn")
    assert scores["mrn"].equals(stays["mrn"])
    assert scores["score"].round(4).equals(stays["risk"])


def test_a_row_without_a_score_keeps_its_place(model, tmp_path):
    (tmp_path / "new.csv").write_text("id,marker\n007,?\n,\n008,0\n")
    scores = wardlight.predict(model, tmp_path / "new.csv", keep="id")
    assert scores["id"].to_list() == ["007", None, "008"]
    assert scores["score"].to_list() == [None, None, pytest.approx(0.2689414)]


@pytest.mark.parametrize(("name", "read"), [("s.csv", pl.read_csv), ("s.parquet", pl.read_parquet)])
def test_the_file_is_private(model, stays, tmp_path, name, read):
    scores = wardlight.predict(model, stays, out=tmp_path / name)
    assert_frame_equal(read(tmp_path / name), scores)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()}
    assert modes == {name: 0o600, f".{name}.wardlight": 0o600}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "new.csv"}, "overwrite their input"),
        ({"out": "scores.xlsx"}, r"\.csv or \.parquet"),
        ({"out": "absent/scores.csv"}, "there is no folder"),
        ({"keep": "score"}, "Cannot keep 'score'"),
    ],
)
def test_a_bad_request_changes_nothing(model, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "new.csv").write_text("marker,score\n1,2\n")
    with pytest.raises(wardlight.InputError, match=message):
        wardlight.predict(model, tmp_path / "new.csv", **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["marker,score\n1,2\n"]
