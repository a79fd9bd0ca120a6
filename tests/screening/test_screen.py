import json

import polars as pl
import pytest
from typer.testing import CliRunner

import wardlight
from tests.reports import reports, study
from wardlight import InputError
from wardlight.cli import app

WANTED = 'effusion and not "medical device"'
NEW = pl.DataFrame(
    [
        ("007", "2024-01-01", "A left pleural effusion. The catheter was removed."),
        ("008", "2024-01-01", "Pacemaker noted."),
        ("008", "2024-02-01", "Normal heart size. There is a right pleural effusion."),
        ("009", "2024-01-01", "There is a left pleural effusion."),
        ("009", "2024-02-01", "The left effusion has resolved."),
        ("=1+1", "2024-01-01", "<script>alert(1)</script> effusion"),
        ("=1+1", "2024-02-01", None),
        ("011", "2024-01-01", "Possible effusion."),
        ("012", "2024-01-01", None),
    ],
    ["mrn", "day", "report"],
    orient="row",
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory, no_figures):
    out = tmp_path_factory.mktemp("models")
    models = {"rules": {"kind": "rules"}, "tfidf": {"kind": "tfidf"}}
    wardlight.run(study(reports(1600, noise=0.05), models, {"time": "day"}), out=out)
    return out / "private" / "models"


@pytest.mark.parametrize(
    ("within", "expected"),
    [
        ("patient", ["007", "009", "=1+1"]),
        ("report", ["007", "008", "009", "=1+1"]),
        ("latest", ["007", "008"]),
    ],
)
def test_which_reports_must_fit(saved, within, expected):
    options = {"patient": "mrn", "time": "day", "within": within}
    listed = wardlight.screen(saved / "rules", NEW, WANTED, **options).patients
    assert listed["patient"].to_list() == expected
    backwards = wardlight.screen(saved / "rules", NEW.reverse(), WANTED, **options).patients
    assert listed.drop("^.*data_row$").equals(backwards.drop("^.*data_row$"))


def test_each_criterion_has_its_sentence(saved):
    done = wardlight.screen(
        saved / "rules", NEW, ["effusion", "not device"], patient="mrn", keep="day"
    )
    first, second, third = done.patients.rows(named=True)
    assert (first["effusion: basis"], first["effusion: sentence"]) == (
        "stated",
        "A left pleural effusion.",
    )
    assert first["medical device: sentence"] == "The catheter was removed."
    assert (second["medical device: basis"], second["effusion: day"]) == (
        "not mentioned",
        "2024-01-01",
    )
    assert third["unread_reports"] == 1
    assert done.unread["data_row"].to_list() == [7, 9]
    assert done.to_label["report"].to_list() == ["Possible effusion."]


def test_a_trained_model_shows_the_wording_that_the_graph_lacks(saved):
    new = pl.DataFrame(
        {"report": ["Normal heart size. Fluid layers on the left. Pacemaker noted."]}
    )
    (found,) = wardlight.screen(saved / "tfidf", new, "effusion").patients.rows(named=True)
    assert (found["effusion: basis"], found["effusion: sentence"]) == (
        "scored highest",
        "Fluid layers on the left.",
    )


@pytest.fixture(scope="module")
def new():
    return reports(6000, seed=1, noise=0.05)


@pytest.mark.parametrize("within", ["patient", "latest"])
@pytest.mark.parametrize("model", ["rules", "tfidf"])
def test_the_expected_precision_and_recall_are_those_on_new_patients(saved, new, model, within):
    done = wardlight.screen(saved / model, new, WANTED, patient="mrn", time="day", within=within)
    counted = new.filter(day="2024-01-02") if within == "latest" else new
    has = pl.col("labels").str.join("|").str.contains
    fits = counted.group_by("mrn").agg(fits=has("effusion") & ~has("device")).filter("fits")["mrn"]
    right = len(set(fits) & set(done.patients["patient"]))
    precision, recall = done.expected.filter(cutoff=0.5).rows(named=True)
    assert precision["lower"] < right / len(done.patients) < precision["upper"]
    assert recall["lower"] < right / len(fits) < recall["upper"]
    assert done.patients["score"].is_sorted(descending=True)
    assert done.to_label["patient"].is_unique().all()


@pytest.mark.parametrize(
    ("task", "criteria"),
    [
        ({"classes": {"well": "normal", "wet": "effusion", "big": "cardiomegaly"}}, "wet"),
        ({"event": "effusion", "non_event": "cardiomegaly"}, "labels"),
    ],
)
def test_a_model_of_one_outcome_screens_too(task, criteria):
    table = reports(400).filter(pl.col("labels").is_in(["normal", "effusion", "cardiomegaly"]))
    task |= {"graph": None, "label_separator": None}
    model = wardlight.run(study(table, {"m": {"kind": "tfidf"}}, task)).models["m"]
    done = wardlight.screen(model, table, criteria, patient="none")
    assert set(table["labels"][done.patients["patient"] - 1]) == {"effusion"}
    assert done.expected.filter(cutoff=0.5)["estimate"].min() > 0.9


def test_the_command_keeps_everything_private_and_as_text(saved, tmp_path):
    NEW.write_csv(tmp_path / "new.csv")
    out, private = tmp_path / "out", tmp_path / "out" / "private"
    arguments = [
        saved / "rules",
        tmp_path / "new.csv",
        "--criteria",
        WANTED,
        "--patient",
        "mrn",
        "--out",
        out,
    ]
    ran = CliRunner().invoke(app, ["screen", *map(str, arguments)])
    assert "3 of 6 patients fit" in ran.output
    assert "Expect a precision of" in ran.output
    assert sorted(path.name for path in out.iterdir()) == ["manifest.json", "private"]
    assert private.stat().st_mode & 0o777 == 0o700
    assert json.loads((out / "manifest.json").read_text())["data_sent_to"] == []
    listed = pl.read_csv(private / "patients.csv", infer_schema=False)
    assert listed["patient"].to_list() == ["007", "009", "'=1+1"]
    page = (private / "review.html").read_text()
    assert "<script" not in page
    assert "<mark>A left pleural effusion.</mark>" in page

    # Labels that somebody has typed in are never written over.
    (private / "to-label.csv").write_text("my labels")
    again = CliRunner().invoke(app, ["screen", *map(str, arguments)])
    assert (again.exit_code, (private / "to-label.csv").read_text()) == (2, "my labels")


def test_a_report_is_not_replaced_by_a_screen(saved):
    with pytest.raises(InputError, match="holds a report"):
        wardlight.screen(saved / "rules", NEW, WANTED, patient="mrn", out=saved.parents[1])


def test_nobody_may_fit(saved, tmp_path):
    done = wardlight.screen(
        saved / "tfidf", NEW, "normal and effusion", patient="mrn", within="report", out=tmp_path
    )
    assert done.patients.is_empty()
    assert "No patient reaches" in (tmp_path / "private" / "review.html").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (NEW, {}, "'mrn' repeat"),
        (NEW, {"patient": "mrn", "within": "latest"}, "needs each report's --time"),
        (NEW, {"patient": "mrn", "cutoff": 50}, "--cutoff"),
        (NEW, {"patient": "report"}, "data row 7 is blank"),
        (NEW.drop("report"), {"patient": "mrn"}, "report"),
    ],
)
def test_bad_input_is_explained(saved, table, options, message):
    with pytest.raises(InputError, match=message):
        wardlight.screen(saved / "rules", table, WANTED, **options)


def test_a_patient_is_normal_only_if_every_report_is(saved):
    texts = ["No effusion.", "Left effusion.", "No effusion.", "Clear.", "Possible effusion."]
    new = pl.DataFrame({"mrn": list("aabbc"), "report": texts})
    normal, others = (
        wardlight.screen(saved / "rules", new, x, patient="mrn", keep=["mrn", "mrn"])
        for x in ("normal", "not normal")
    )
    assert normal.patients["patient"].to_list() == ["b"]
    assert others.patients["patient", "normal: data_row"].rows() == [("a", 2), ("c", 5)]
    with pytest.raises(InputError, match="'mrn' repeat"):
        wardlight.screen(saved / "rules", new, "normal")
