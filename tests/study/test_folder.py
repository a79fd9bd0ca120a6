import errno
import json
import shutil
from itertools import count
from pathlib import Path

import pytest

from wardlight import InputError
from wardlight.study.folder import model_folders, output_folder, writing_to

FIRST = {
    "report.html": "first",
    "figures/old.svg": "old",
    "figures/same.svg": "same",
    "private/models/old/weights": "old",
}
SECOND = {
    "report.html": "second",
    "figures/same.svg": "same",
    "private/models/new/weights": "new",
}


def publish(folder, files, inputs=(), trains=True):
    with output_folder(folder, inputs=inputs, trains=trains) as output, writing_to(folder):
        write(output.draft, files)
        output.publish({})


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def output(folder):
    skipped = ("manifest.json", "private/earlier-models/")
    return {name: text for name, text in contents(folder).items() if not name.startswith(skipped)}


def read_archives(directory):
    archives = sorted(directory.glob("private/earlier-models/*"))
    assert all((archive / "manifest.json").is_file() for archive in archives)
    return [output(archive) for archive in archives]


def test_a_rerun_leaves_nothing_stale(tmp_path):
    publish(tmp_path, FIRST)
    publish(tmp_path, SECOND)
    assert output(tmp_path) == SECOND
    assert not (tmp_path / "private/models/old").exists()


def test_rerun_archives_each_replaced_model_whole(tmp_path):
    def make_models(**weights):
        return {
            f"private/models/{model}/{name}": text
            for model, weight in weights.items()
            for name, text in (("card", "same"), ("0/weights", weight))
        }

    publish(tmp_path, make_models(changed="1", dropped="1", unchanged="1"))
    for weight in "223":
        publish(tmp_path, make_models(changed=weight, unchanged="1"))
    assert output(tmp_path) == make_models(changed="3", unchanged="1")
    assert read_archives(tmp_path) == [
        {name.removeprefix("private/models/"): text for name, text in models.items()}
        for models in (make_models(changed="1", dropped="1"), make_models(changed="2"))
    ]


@pytest.mark.parametrize("move_count", range(9))
def test_next_run_recovers_from_a_kill_at_any_move(tmp_path, monkeypatch, move_count):
    old_model = {"m/card": "same", "m/weights": "old"}
    first = {"report.html": "first", "figures/same.svg": "same"}
    first |= {f"private/models/{name}": text for name, text in old_model.items()}
    second = first | {"report.html": "second", "private/models/m/weights": "new"}
    directory = tmp_path / "out"
    killed = tmp_path / "killed"
    publish(directory, first)
    moves = count(1)
    replace = Path.replace

    def snapshot_after_move(source, target):
        """A kill leaves the disk as it is at that moment."""
        replace(source, target)
        if next(moves) == move_count:
            shutil.copytree(directory, killed)

    if move_count == 0:
        write(shutil.copytree(directory, killed) / "private/.unfinished/new", second)
    monkeypatch.setattr(Path, "replace", snapshot_after_move)
    publish(directory, second)
    monkeypatch.undo()

    with pytest.raises(InputError, match="typo"), output_folder(killed, trains=True):
        raise InputError("a typo")
    expected = (first, []) if move_count <= 4 else (second, [old_model])
    assert (output(killed), read_archives(killed)) == expected


def test_private_is_closed_before_anything_is_written(tmp_path):
    with output_folder(tmp_path / "out") as folder:
        assert (tmp_path / "out/private").stat().st_mode & 0o777 == 0o700
        assert folder.draft.is_relative_to(tmp_path / "out/private")


def test_other_files_are_kept(tmp_path):
    theirs = {"notes.txt": "a", "figures/mine.svg": "b", "private/models/old/notes.txt": "c"}
    publish(tmp_path, FIRST)
    write(tmp_path, theirs)
    publish(tmp_path, SECOND)
    assert output(tmp_path) == SECOND | theirs


@pytest.mark.parametrize("name", ["report.html", "results.csv", "manifest.json"])
def test_another_file_in_the_way_stops_the_run_before_it_starts(tmp_path, name):
    write(tmp_path, {name: "[]"})
    with pytest.raises(InputError, match="did not write"), output_folder(tmp_path):
        pytest.fail("the work began")
    assert contents(tmp_path) == {name: "[]"}


@pytest.mark.parametrize("name", ["report.html", "figures/same.svg"])
def test_an_edited_file_is_not_overwritten(tmp_path, name):
    publish(tmp_path, FIRST)
    write(tmp_path, {name: "edited"})
    with pytest.raises(InputError, match="changed since"), output_folder(tmp_path, trains=True):
        pytest.fail("the work began")
    assert output(tmp_path) == FIRST | {name: "edited"}


def test_an_input_is_neither_removed_nor_overwritten(tmp_path):
    publish(tmp_path, FIRST)
    with pytest.raises(InputError, match="its input"):
        publish(tmp_path, SECOND, inputs=[tmp_path / "report.html"])
    publish(tmp_path, SECOND, inputs=[tmp_path / "figures/old.svg"])
    assert output(tmp_path) == SECOND | {"figures/old.svg": "old"}


def test_a_manifest_cannot_claim_files_outside_its_folder(tmp_path):
    publish(tmp_path / "out", FIRST)
    write(tmp_path, {"theirs": "old"})
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    for name in ("../theirs", str(tmp_path / "theirs")):
        manifest["files"][name] = manifest["files"]["figures/old.svg"]
    write(tmp_path, {"out/manifest.json": json.dumps(manifest)})
    publish(tmp_path / "out", SECOND)
    assert (tmp_path / "theirs").read_text() == "old"


def test_an_audit_does_not_remove_trained_models(tmp_path):
    publish(tmp_path, FIRST)
    with pytest.raises(InputError, match="holds trained models"):
        publish(tmp_path, {"report.html": "audit"}, trains=False)
    assert output(tmp_path) == FIRST


@pytest.mark.parametrize("failing_move", range(7))
@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failure_at_any_move_leaves_the_earlier_output(
    tmp_path, monkeypatch, failing_move, failure, seen
):
    publish(tmp_path, FIRST)
    before, moves, replace = contents(tmp_path), count(), Path.replace

    def failing(source, target):
        if next(moves) == failing_move:
            raise failure
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(seen):
        publish(tmp_path, SECOND)
    assert contents(tmp_path) == before
    assert not (tmp_path / "private/models/new").exists()


def test_a_file_that_windows_holds_open_is_named(tmp_path):
    held = PermissionError(errno.EACCES, "In use", "results.csv")
    held.winerror = 32
    with pytest.raises(InputError, match=r"results\.csv is open in"), writing_to(tmp_path):
        raise held


def test_a_failed_first_run_leaves_no_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), output_folder(tmp_path / "a/b"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_the_draft_of_a_killed_run_is_cleared(tmp_path):
    write(tmp_path, {"private/.unfinished/new/figures/half.svg": "half"})
    publish(tmp_path, FIRST)
    assert output(tmp_path) == FIRST


def test_two_runs_are_kept_apart(tmp_path):
    with output_folder(tmp_path) as first:
        write(first.draft, FIRST)
        with pytest.raises(InputError, match="Another run"):
            publish(tmp_path, SECOND)
        first.publish({})
    assert output(tmp_path) == FIRST


def test_a_file_is_no_folder(tmp_path):
    write(tmp_path, {"out": "text"})
    with pytest.raises(InputError, match="Cannot write to"):
        publish(tmp_path / "out", FIRST)


def test_any_model_name_gives_a_safe_folder_of_its_own():
    names = ["boosted", "../x", "a/b", "a\\b", "..", "NUL", "risk", "Risk", "é" * 300, "C:"]
    folders = model_folders(names)
    assert folders["boosted"] == "private/models/boosted"
    assert len({folder.lower() for folder in folders.values()}) == len(names)
    for folder in folders.values():
        last = folder.removeprefix("private/models/")
        assert last.replace("-", "_").isidentifier()
        assert len(last) <= 64
        assert last != "NUL"
