"""No command that writes loses anything, whatever stops it."""

import io
import shlex
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import wardlight
from wardlight.cli import app
from wardlight.study.drafts import new_file, new_folder
from wardlight.study.folder import output_folder
from wardlight.study.listings import Listing

resource = pytest.importorskip("resource")

SCORES = "stays.csv --outcome died --score risk --patient mrn --resamples 50"
MODEL = "earlier/private/models/tfidf"
REPORTS = {
    "audit": f"audit {SCORES} --out",
    "run": "run study.yaml --out",
    "cohort": "cohort study.yaml --out",
    "demo": "demo --out",
    "pool": "pool north south --out",
    "screen": f"screen {MODEL} stays.csv --patient mrn --criteria died --out",
    "monitor": f"monitor {SCORES} --time day --horizon '2 days' --as-of 2025-06-01 --out",
}
FOLDERS = {
    "synth": "synth --patients 20 --out",
    "starter": "challenge starter",
    "challenge": "challenge init --study study.yaml",
}
FILES = {
    "init": "init stays.csv --out",
    "predict": f"predict {MODEL} stays.csv --out",
    "simulate": "simulate --patients 200 --replications 10 --gap 0 --out",
}
WRITERS = REPORTS | FOLDERS | FILES


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, stays):
    folder = tmp_path_factory.mktemp("inputs")
    stays.with_columns(
        day=pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(600) // 10),
        note=pl.format("seen on ward {}, aged {}", "ward", "age"),
    ).write_csv(folder / "stays.csv")
    (folder / "study.yaml").write_text(
        "data: stays.csv\ntask: {outcome: died, patient: mrn, text: note}\n"
        "split: {kind: random}\naudit: {resamples: 50}"
    )
    wardlight.run(folder / "study.yaml", out=folder / "earlier")
    scores = {"outcome": "died", "score": "risk", "patient": "mrn", "resamples": 50}
    for name, rows in (("north", stays.head(300)), ("south", stays.tail(300))):
        wardlight.audit(rows, **scores, out=folder / name)
    return folder


@pytest.fixture
def write(inputs, tmp_path, monkeypatch, name):
    """Runs a command that is to fail, and checks that nothing around its output has changed."""
    if name == "challenge" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    monkeypatch.chdir(inputs)

    def write(out):
        before = contents(tmp_path)
        done = CliRunner().invoke(app, [*shlex.split(WRITERS[name]), str(out)])
        assert contents(tmp_path) == before
        return done

    return write


@pytest.fixture
def out(tmp_path, name):
    return tmp_path / ("out.csv" if name in FILES else "out")


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@contextmanager
def full_disk(room=100):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_named_and_leaves_nothing(write, out, monkeypatch):
    # The limit holds for every file, and would cut short the caches of Python and Numba.
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setattr("numba.core.caching.Cache.save_overload", lambda *_: None)
    with full_disk():
        done = write(out)
    assert done.exit_code == 2
    assert "Cannot write to" in done.output


@pytest.mark.parametrize("name", ["cohort", "screen", "synth", "starter", *FILES])
def test_an_interrupt_at_the_last_moment_leaves_nothing(write, out, monkeypatch):
    replace = Path.replace

    def interrupted(source, target):
        if out in (target, target.parent):
            signal.raise_signal(signal.SIGINT)
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    assert write(out).exit_code == 130


@pytest.mark.parametrize("name", REPORTS | FOLDERS)
def test_a_second_run_on_one_folder_is_refused(write, out, name):
    with (output_folder if name in REPORTS else new_folder)(out):
        assert "Another run is writing" in write(out).output


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_of_the_users_is_never_replaced(write, out, name):
    theirs = out if name in FILES else out / "results.csv"
    theirs.parent.mkdir(exist_ok=True)
    theirs.write_text("mrn,score\n1,0.5\n")
    done = write(out)
    assert done.exit_code == 2
    assert any(words in done.output for words in ("already", "would overwrite"))


def test_a_disk_that_fills_at_any_point_of_a_parquet_file_is_named(tmp_path, stays):
    stays.write_parquet(whole := io.BytesIO())
    for room in range(0, whole.tell(), 499):
        with full_disk(room), pytest.raises(wardlight.InputError, match="Cannot write to"):
            Listing(tmp_path / "scores.parquet").write(stays)
    assert contents(tmp_path) == {}


def test_of_two_runs_to_one_new_file_the_first_to_finish_keeps_it(tmp_path):
    def slower():
        with new_file(tmp_path / "out") as draft:
            draft.write_text("slower")
            with new_file(tmp_path / "out") as other:
                other.write_text("faster")

    with pytest.raises(wardlight.InputError, match="already there"):
        slower()
    assert contents(tmp_path) == {tmp_path / "out": b"faster"}


def test_scores_replace_earlier_scores(inputs, tmp_path, stays):
    for out in (tmp_path / "scores.csv", tmp_path / "scores.parquet"):
        for keep in (["mrn"], []):
            wardlight.predict(inputs / MODEL, inputs / "stays.csv", keep=keep, out=out)
    assert pl.read_csv(tmp_path / "scores.csv").columns[0] == "score"
    assert pl.read_parquet(tmp_path / "scores.parquet").columns[0] == "score"


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda scores: scores.insert_column(1, pl.Series("reviewed", ["yes"] * len(scores))),
        lambda scores: scores.with_columns(reason=pl.lit("checked by the ward")),
        lambda scores: scores.head(10),
    ],
    ids=["added column", "edited cells", "deleted rows"],
)
def test_predict_refuses_to_replace_an_edited_output(inputs, tmp_path, suffix, edit):
    out = tmp_path / f"scores.{suffix}"
    scores = wardlight.predict(inputs / MODEL, inputs / "stays.csv", out=out)
    getattr(edit(scores), f"write_{suffix}")(out)
    expected = out.read_bytes()
    with pytest.raises(wardlight.InputError, match="not an unmodified output"):
        wardlight.predict(inputs / MODEL, inputs / "stays.csv", out=out)
    assert out.read_bytes() == expected
