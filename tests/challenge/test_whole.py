"""From a study to the final report."""

import io
import runpy
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from tests.challenge.contest import RULES, SECRET, patients, scoring, study
from wardlight import Challenge, InputError
from wardlight.challenge.evidence import Answers
from wardlight.challenge.features import shown
from wardlight.challenge.store import Store
from wardlight.cli import app
from wardlight.sandbox import SHIPPED

pytestmark = pytest.mark.usefixtures("untouched", "no_figures")  # the first skips without a sandbox

BY_PERSON = (
    "tail -n +2 /infer/prediction_times.csv | cut -d, -f1 | sed 's/$/,0.5/; 1i person_id,score' "
    "> /output/predictions.csv"
)
BY_AGE = (
    """awk -F, 'NR == 1 {{print "person_id,score"; next}} {{print $1 "," 1 / int($3 / {})}}' """
    "/infer/person.csv > /output/predictions.csv"
)
NAMES = (  # the commonest conditions
    "tail -n +2 /infer/condition_occurrence.csv | cut -d, -f3 | sort | uniq -c | "
    """awk 'BEGIN {print "feature,weight"} {print "condition " $2 "," $1}' > /output/features.csv"""
)


def command(*words, status=0):
    done = CliRunner().invoke(app, ["challenge", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def headers(folder):
    return {file.name: file.read_text().partition("\n")[0] for file in folder.iterdir()}


def assert_stages_look_alike(folder):
    data = folder / "private" / "data"
    for step in ("train", "infer"):
        assert headers(data / "synthetic" / step / "0") == headers(
            data / "leaderboard" / step / "0"
        )


def test_the_example_runs_a_whole_challenge(tmp_path, written, monkeypatch):
    # Each shipped entry has a test of its own, so quick ones stand in.
    quick = {name: written(BY_AGE.format(10 * n + 1), NAMES) for n, name in enumerate(SHIPPED)}
    monkeypatch.setattr("wardlight.sandbox.shipped", quick.get)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/challenge.py"))
    evaluation = example["main"](tmp_path, 3000, resamples=256, synthetic_patients=500)
    board, results = Challenge(tmp_path / "challenge").leaderboard(), evaluation.results
    assert set(board["team"]) == set(example["TEAMS"])
    assert_stages_look_alike(tmp_path / "challenge")

    rows = evaluation.cohort.rows.with_columns(died=evaluation.cohort.truth.to_series())
    scored = evaluation.predictions.table.join(rows, "row")
    for team, *figures in board["team", "auroc", "lower", "upper"].rows():
        own = scored.filter(model=team)
        assert figures[0] == round(roc_auc_score(own["died"], own["score"]), 3) > 0.55
        reported = results.filter(analysis="performance", model=team, metric="auroc")
        assert reported["estimate", "lower", "upper"].row(0) == pytest.approx(figures, abs=5e-4)
    ranking = Answers.read(tmp_path / "challenge/private/data/leaderboard").rows
    assert rows.filter(pl.col("row").is_in(ranking))["outcome_time"].max() < scored["time"].min()

    subgroups = set(results.filter(analysis="subgroup")["attribute"])
    assert subgroups >= {"race", "sex", "age", "ethnicity", "visit_type"}
    own = results.filter(analysis="challenge")
    assert set(own.filter(metric="rank")["stratum"]) == {"leaderboard", "validation", "resplit"}
    assert own["feature"].str.contains(r"^condition \d+ \(\w").sum() >= 10
    page = (tmp_path / "report" / "report.html").read_text()
    assert all(
        words in page for words in ("From phase to phase", "ensemble (host)", "Top features")
    )


def test_the_report_adds_changes_an_ensemble_and_baselines(tmp_path, written):
    rules = RULES | {"ensemble": 2}
    challenge = Challenge.create(tmp_path / "c", study(models={"A": {"kind": "logistic"}}), rules)
    for team, column in (("A", "strong"), ("B", "weak"), ("C", "sex")):
        challenge.submit(written(scoring(column)), team)
    challenge.submit(written("exit 1"), "Never scored")
    challenge.work()
    early = dict(challenge.leaderboard()["team", "auroc"].rows())
    challenge.move_to("closed")
    challenge.work()
    evaluation = challenge.report(tmp_path / "c" / "report")

    ensemble = "top entries' ensemble (host)"
    scores = evaluation.predictions.table.pivot("model", index="row", values="score")
    assert scores.columns == ["row", "A", "B", "C", ensemble, "A (host)"]
    assert scores[ensemble].to_numpy() == pytest.approx((scores["A"] + scores["B"]).to_numpy() / 2)
    sealed = patients()[scores["row"]]
    change = evaluation.results.filter(model="B", metric="auroc_change").row(0, named=True)
    fall = roc_auc_score(sealed["died"], sealed["weak"]) - early["B"]
    assert change["lower"] < change["estimate"] == pytest.approx(fall, abs=6e-4)
    assert evaluation.manifest["entries"]["A"] == challenge.entries()[0].sha256


@pytest.mark.slow
def test_the_commands_run_the_dream_study_on_a_hundred_shifted_patients(shared, tmp_path, written):
    folder, team = tmp_path / "c", "=SUM(A1)"
    (rules := tmp_path / "rules.yaml").write_text("synthetic_patients: 500\nresamples: 256")
    told = command("init", folder, "--study", shared / "studies/omop-dream.yaml", "--rules", rules)
    assert all(words in told for words in ("too few to imitate", "nobody outside", "round 1"))
    assert_stages_look_alike(folder)
    command("submit", folder, written("echo hello", BY_PERSON), "--team", team)
    assert "leaderboard data: scored" in command("work", folder, "--once")
    board = pl.read_csv(io.StringIO(command("leaderboard", folder, "--csv")))
    assert board["team", "auroc"].rows() == [(f"'{team}", 0.5)]
    assert "hello" in command("log", folder, 1)
    assert "scored 0.5" in command("entries", folder)
    assert "sealed" in command("report", folder, "--out", tmp_path / "out", status=2)

    command("phase", folder, "closed")
    command("work", folder, "--once")
    command("report", folder, "--out", tmp_path / "out")
    results = pl.read_csv(tmp_path / "out" / "results.csv", infer_schema_length=None)
    assert results.filter(metric="auroc")["estimate"].is_null().all()  # three deaths are too few


def test_wrong_commands_get_one_message_and_change_nothing(folder, tmp_path, written):
    (rules := tmp_path / "rules.yaml").write_text("quota: 5\nqouta: 2")
    command("team", "add", folder, "Acme")
    before = command("log", folder, "--csv")
    wrong = {
        "line 2: qouta is not a setting": ("rules", folder, rules),
        "already a team": ("team", "add", folder, "ACME"),
        "Did you mean 'Acme'": ("team", "token", folder, "Acne"),
        "printable": ("submit", folder, written("true"), "--team", "\x1b[2J"),
        "no file infer.sh": ("submit", folder, folder / "synthetic.zip", "--team", "New"),
        "Did you mean 'closed'": ("phase", folder, "close"),
        "no entry 1": ("withdraw", folder, 1),
        "already there": ("starter", folder),
    }
    for words, line in wrong.items():
        assert words in command(*line, status=2)
    assert command("log", folder, "--csv") == before
    assert command("team", "list", folder, "--csv") == "team,has_token,entries\nAcme,true,0\n"


def test_a_later_extract_replaces_the_sealed_rows(tmp_path, written):
    day = pl.date(2020, 1, 1) + pl.duration(days=pl.int_range(pl.len()))
    table = patients().with_columns(day=day)
    task = study()["task"] | {"time": "day", "horizon": "30 days"}
    challenge = Challenge.create(tmp_path / "c", study(data=table[:1000], task=task), RULES)
    challenge.submit(written(scoring("strong")), "A")
    with pytest.raises(InputError, match="other columns"):
        challenge.reseal(study(data=table.drop("weak"), task=task))
    later = table.filter(pl.col("day") >= pl.date(2022, 4, 1))  # row 800 is of 11 March
    assert challenge.reseal(study(data=table, task=task)) == (len(later), later["died"].sum())
    challenge.move_to("closed")
    challenge.work()
    area = roc_auc_score(later["died"], later["strong"])
    assert challenge.leaderboard()["auroc"].item() == round(area, 3)
    assert len(list((tmp_path / "c").glob("private/sealed-*"))) == 1
    with pytest.raises(InputError, match="closed"):
        challenge.reseal(study(data=table, task=task))


@pytest.mark.parametrize(
    ("name", "public"),
    [
        ("age", "age"),
        ("condition 201826 30d", "condition 201826 30d (Diabetes)"),
        ("condition 555123 30d", None),
        ("condition 201826 47d", None),
        ("condition 201826 30d 201826", None),
    ],
)
def test_only_feature_names_that_stage_1_foretold_are_shown(name, public):
    assert shown(name, {"age", "condition 4000 30d"}, {"201826": "Diabetes"}) == public


def test_a_study_too_small_to_rank_on_leaves_no_folder(tmp_path):
    table = patients(200).with_columns(died=np.arange(200) < 2)
    with pytest.raises(InputError, match="more patients"):
        Challenge.create(tmp_path / "c", study(data=table), RULES)
    assert not any(tmp_path.iterdir())


def test_a_table_of_events_is_imitated_in_its_common_codes_alone(tmp_path, written):
    n, table = 400, patients(400).with_row_index("patient").with_columns(time=pl.date(2020, 5, 1))
    events = [
        table.select("patient", "time", code="ward", value="strong"),
        table.select("patient", pl.col("time").dt.offset_by("9d"), code=pl.lit("OUTPATIENT_VISIT")),
        table.filter("died").select("patient", time=pl.date(2020, 7, 1), code=pl.lit("DEATH")),
    ]
    data = {"path": {"events": pl.concat(events, how="diagonal")}, "shifted_dates": True}
    given = {"data": data | {"format": "events"}, "task": "mortality-180d"}
    challenge = Challenge.create(folder := tmp_path / "c", given, RULES)
    assert sum(rows for rows, _ in challenge.design["sizes"].values()) == n
    assert_stages_look_alike(folder)
    with zipfile.ZipFile(folder / "synthetic.zip") as download:
        codes = set(pl.read_csv(download.read("train/events.csv"))["code"])
    assert {"east", "west"} <= codes
    assert SECRET not in codes
    challenge.submit(written(BY_PERSON), "A")
    challenge.work()
    assert challenge.leaderboard()["auroc"].to_list() == [0.5]


def test_reseal_keeps_the_coding_delay_that_entries_were_ranked_under(hospital, tmp_path):
    data = {"format": "omop", "path": hospital}
    task = {"name": "readmission-30d", "index": "first"}
    original = {"data": data | {"coding_delay": "0 days"}, "task": task}
    Challenge.create(tmp_path / "c", original, RULES).reseal({"data": data, "task": task})
    with Store.open(tmp_path / "c").reading() as state:
        assert state.setting("seal")["manifest"]["settings"]["data"]["coding_delay"] == "0 days"
