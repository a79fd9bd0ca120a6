"""Saving a model deletes or overwrites only files that Wardlight wrote."""

import pytest

from tests.models.wards import cohort_of, first, specs, ward
from wardlight import InputError, load_model
from wardlight.models import refit


@pytest.fixture(scope="module")
def models():
    cohort = cohort_of(ward())
    settings = specs(
        ensemble={"kind": "ensemble", "of": ["young", "old"]},
        young={"kind": "coefficients", "intercept": -3, "terms": {"age": 0.01}},
        old={"kind": "coefficients", "intercept": -7, "terms": {"age": 0.1}},
    )
    return refit(settings, cohort, first(cohort, 500), 0)


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def read_files(directory):
    files = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize("replacement", ["ensemble", "old"])
def test_save_keeps_user_files_at_any_depth(models, tmp_path, replacement):
    user_files = dict.fromkeys(("0/review.txt", "1/a/b.json", "7/c.parquet", "d.json"), "signed")
    directory = tmp_path / "saved" / "model"
    models["ensemble"].save(directory)
    write_files(directory, user_files)
    models[replacement].save(directory)
    models[replacement].save(tmp_path / "clean")
    assert read_files(directory) == read_files(tmp_path / "clean") | user_files
    assert list(directory.parent.iterdir()) == [directory]
    assert load_model(directory).card == models[replacement].card


@pytest.mark.parametrize(
    ("saved_first", "user_files"),
    [
        (None, {"card.json": '{"title": "ours"}', "cohort.parquet": "rows", "2024/a.txt": "b"}),
        (None, {"card.json": "{}", "checksums.json": '{"sha256": {}}', "finish.json": "ours"}),
        ("old", {"checksums.json": "{", "approval.json": "signed"}),
        ("old", {"coefficients.json": "edited"}),
        ("old", {"shares.json": "ours"}),
        ("old", {"0": "a file where the ensemble has a directory"}),
        ("old", {"0/finish.json": "ours"}),
    ],
)
def test_save_refuses_to_replace_a_file_without_a_matching_checksum(
    models, tmp_path, saved_first, user_files
):
    directory = tmp_path / "model"
    if saved_first:
        models[saved_first].save(directory)
    write_files(directory, user_files)
    expected = read_files(tmp_path)
    with pytest.raises(InputError, match="new directory"):
        models["ensemble"].save(directory)
    assert read_files(tmp_path) == expected
