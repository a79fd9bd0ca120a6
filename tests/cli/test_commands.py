import inspect
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import wardlight
from tests.cli.stays import stays
from wardlight.cli import commands
from wardlight.study.loading import load_study
from wardlight.tables import ReadOptions

TABLE = stays()
AUDIT = "audit stays.csv --outcome deteriorated --score vendor_score --out out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.write_csv("stays.csv")
    return tmp_path


def command(line, *more):
    return CliRunner().invoke(commands.app, [*line.split(), *more], catch_exceptions=False)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    shown = python(
        "import atexit, sys; from wardlight.cli import main; sys.argv[1:] = ['--help']\n"
        "atexit.register(lambda: print({'numpy', 'polars', 'rich'} & sys.modules.keys())); main()"
    )
    assert "predict" in shown.stdout
    assert shown.stdout.endswith("set()\n")


def test_version():
    assert command("--version").output == f"wardlight {wardlight.__version__}\n"


@pytest.mark.parametrize("name", ["audit", "init", "predict"])
def test_every_option_is_a_keyword_of_the_api(name):
    options = inspect.signature(getattr(commands, name)).parameters.keys() - {"context", "data"}
    keywords = inspect.signature(getattr(wardlight, name)).parameters.keys()
    assert options <= keywords | ReadOptions.model_fields.keys()


def test_every_public_function_and_method_has_a_signature():
    public = [getattr(wardlight, name) for name in wardlight.__all__]
    members = [member for each in filter(inspect.isclass, public) for member in vars(each).values()]
    signatures = {f: inspect.signature(f) for f in filter(inspect.isfunction, public + members)}
    assert "quantise" in signatures[wardlight.export].parameters
    assert "tell" in signatures[wardlight.Challenge.work].parameters


def test_a_long_help_has_headings_and_loses_no_option():
    shown = command("audit --help").stdout
    options = inspect.signature(commands.audit).parameters.keys() - {"context", "data"}
    assert all(f"  --{name.replace('_', '-')} " in shown for name in options)
    assert shown.index("--patient") < shown.index("\nGroups:\n") < shown.index("--intersect")


def test_audit(folder):
    done = command(f"{AUDIT} --patient patient_id --by sex --threshold 0.1 --min-cell 0")
    assert done.exit_code == 0
    assert "- Result: “vendor_score” has an AUROC" in done.stdout
    assert done.stdout.endswith(f"Report: {Path('out/report.html')}\n")
    results = pl.read_csv("out/results.csv", infer_schema_length=None).filter(
        analysis="performance"
    )
    expected = roc_auc_score(TABLE["deteriorated"], TABLE["vendor_score"])
    assert results.filter(metric="auroc")["estimate"].item() == pytest.approx(expected)
    assert results.filter(metric="ppv")["threshold"].item() == 0.1
    assert not (folder / "out/private/models").exists()


def test_init_then_run_then_predict(folder):
    assert "Replace each FILL_IN" in command("init stays.csv --outcome deteriorated").stdout
    assert "task.patient is still FILL_IN" in command("run study.yaml --out out").stderr
    study = folder / "study.yaml"
    study.write_text(
        study.read_text().replace("FILL_IN", "patient_id").replace("folds: 5", "folds: 2")
    )
    assert command("run study.yaml --out out").exit_code == 0
    model = "out/private/models/logistic"
    done = command(f"predict {model} stays.csv --keep encounter_id --reasons 1 --out scores.csv")
    assert done.stdout == f"Wrote {TABLE.height} rows to scores.csv\n"
    scores = pl.read_csv("scores.csv")
    assert scores["encounter_id"].equals(TABLE["encounter_id"])
    assert roc_auc_score(TABLE["deteriorated"], scores["score"]) > 0.7


def test_the_demo_names_its_planted_faults(folder):
    leak, miscalibration, *_ = " ".join(command("demo").stdout.split()).split(" - ")
    assert "“days_to_next_contact” nearly gives the outcome away" in leak
    assert all(word in miscalibration for word in ("vendor", "Black", "underestimates"))
    report = (folder / "demo/report.html").read_text("utf-8")
    assert "synthetic" in report
    assert "(rare values)" in report.split("<svg")[0]
    assert "Pacific Islander" not in report
    assert load_study("demo/study.yaml").data.path.samefile("demo/private/hospital")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (AUDIT, "values of 'patient_id' repeat"),
        (f"{AUDIT} --patient none --by sexx", "Did you mean 'sex'?"),
        (f"{AUDIT} --resamples many", "--resamples"),
        (f"{AUDIT} --out stays.csv", "Cannot write to stays.csv"),
        ("audit stays.csv --out out", "Missing option"),
        ("run stays.csv --out out", "stays.csv"),
        ("run absent.yaml --out out", "absent.yaml"),
        ("predict . stays.csv --out s.csv", "not a saved model"),
        ("init absent.csv", "absent.csv"),
    ],
)
def test_bad_input_exits_2_with_one_message(folder, line, message):
    done = command(line)
    assert (done.exit_code, done.stdout, done.stderr.count("Error:")) == (2, "", 1)
    assert message in done.stderr
    assert "E100001" not in done.stderr
    assert [path.name for path in folder.iterdir()] == ["stays.csv"]


def test_users_text_is_not_markup_or_an_escape():
    assert r"[red]\x1b[2J.csv" in command("init", "[red]\x1b[2J.csv").stderr


def test_a_narrow_terminal_encoding_is_no_error(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = python(
        "import sys, wardlight; from wardlight.cli import main; wardlight.__version__ = '\u2212'\n"
        "sys.argv[1:] = ['--version']; main()"
    )
    assert (done.returncode, done.stdout) == (0, "wardlight \\u2212\n")


def test_a_bug_shows_no_local_variable():
    crashed = python(
        "import sys, wardlight; from wardlight.cli import main; sys.argv[1:] = ['demo']\n"
        "def bug(out): record = 'MRN' + '12345'; 1 / 0\n"
        "wardlight.demo = bug; main()"
    )
    assert (crashed.returncode, "ZeroDivisionError" in crashed.stderr) == (1, True)
    assert "MRN12345" not in crashed.stderr
