"""What earlier releases stored still opens. Each archive is a study and its output."""

import tarfile
from pathlib import Path

import polars as pl
import pytest

import wardlight
from wardlight.cohort import Cohort, Predictions

ARCHIVES = sorted((Path(__file__).parents[1] / "stored").glob("*.tar.xz"))


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_a_stored_study_opens_whole(archive, tmp_path):
    with tarfile.open(archive) as packed:
        packed.extractall(tmp_path, filter="data")
    (study,) = tmp_path.rglob("study.yaml")
    folder, private = study.parent, study.parent / "out/private"
    for expected in pl.read_parquet(folder / "scores.parquet"):
        scores = wardlight.predict(private / "models" / expected.name, folder / "ward.csv")
        assert scores["score"].to_numpy() == pytest.approx(expected.to_numpy(), nan_ok=True)
    cohort, predictions = (
        Cohort.read(private / "cohort.parquet"),
        Predictions.read(private / "predictions.parquet"),
    )
    again = wardlight.run(study, out=folder / "out")
    assert again.cohort.rows.equals(cohort.rows)
    assert (
        again.predictions.table["row", "model"]
        .sort(pl.all())
        .equals(predictions.table["row", "model"].sort(pl.all()))
    )
