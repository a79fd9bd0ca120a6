"""What passes between reading, fitting, auditing and predicting."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import wardlight
from tests.audits import one, risks

TRUTH, RISK = risks(np.random.default_rng(0), 300)
TABLE = pl.DataFrame({"died": TRUTH, "vendor": (100 * RISK).round(1), "sex": ["f", "m"] * 150})


def test_a_saved_percentage_reads_12_and_12_percent_alike(tmp_path):
    vendor = {"kind": "column", "column": "vendor", "percent": True, "recalibrate": "logistic"}
    wardlight.run(
        {"data": TABLE, "task": {"outcome": "died"}, "models": {"m": vendor}}, out=tmp_path
    )
    (tmp_path / "new.csv").write_text("vendor,sex\n12%,f\n,\n12,m\n")
    scores = wardlight.load_model(tmp_path / "private/models/m").predict(tmp_path / "new.csv")
    signed, empty, bare = scores["score"]
    assert (signed, empty) == (bare, None)
    assert bare == pytest.approx(0.12, abs=0.04)


def test_a_mistyped_reference_stops_the_run_before_training(monkeypatch):
    monkeypatch.delattr("wardlight.study.evaluation.cross_fit")
    audit = {"by": ["sex"], "reference": {"sex": "male"}}
    with pytest.raises(wardlight.InputError, match="'male' is not a group"):
        wardlight.run({"data": TABLE, "task": {"outcome": "died"}, "audit": audit})


def test_the_report_says_what_counts_as_a_non_event():
    status = ["Unknown"] * 20 + ["Moved to Leeds"] + np.where(TRUTH, "Died", "Alive")[21:].tolist()
    table = TABLE.with_columns(status=pl.Series(status))
    non_event = ["Unknown", "Moved to Leeds"]
    audit = wardlight.audit(
        table, outcome="status", event="Died", non_event=non_event, score="vendor"
    )
    assert audit.report.context.notes == (
        "These count as non-events: 'Alive', 'Unknown' and values too rare to name.",
    )


def audit(table, **options):
    return wardlight.audit(
        table, **{"outcome": "died", "score": "vendor", "resamples": 64, **options}
    )


def run(table, model=None, task=None, **study):
    models = {"m": model or {"kind": "logistic"}}
    study = {"data": table, "task": {"outcome": "died", **(task or {})}, "models": models, **study}
    return wardlight.run(study)


@pytest.mark.parametrize("name", ["client_id", "PatientDurableKey", "RecordID", "who"])
def test_a_repeated_identifier_under_any_name_is_neither_input_nor_group(name):
    table = TABLE.with_columns(pl.Series(name, [f"K{70_000 + k // 3}" for k in range(300)]))
    with pytest.raises(wardlight.InputError, match="seems to have several rows"):
        run(table)
    assert name not in run(table, task={"patient": "none"}).cohort.inputs
    with pytest.raises(wardlight.InputError, match="an identifier"):
        audit(table, by=name, patient="none")


def test_a_value_that_one_patient_alone_has_is_not_named():
    table = TABLE.with_columns(language=pl.Series(["English"] * 299 + ["Tigrinya"]))
    report = audit(table, by="language").report
    assert "Tigrinya" not in report.html + report.results.write_csv()
    assert "(rare values)" in report.html


def test_predict_reads_yes_in_any_spelling_and_names_what_it_never_saw():
    table = TABLE.select("died", vent=pl.Series(np.where(RISK > 0.3, "Yes", "No")))
    scores = run(table).models["m"].predict(pl.DataFrame({"vent": ["Yes", "TRUE", "1", "maybe"]}))
    assert scores["score"][:3].n_unique() == 1
    assert scores["unseen"].to_list() == [None, None, None, "vent"]


def test_many_unusable_rows_are_the_leading_finding():
    table = TABLE.with_columns(died=pl.when(pl.int_range(300) % 3 > 0).then("died"))
    assert audit(table).findings[0].headline == "33% of the rows could not be used."


def test_a_marker_can_be_for_one_column_and_cannot_take_a_whole_class():
    table = TABLE.with_columns(pl.col("died").cast(int), vendor=np.where(RISK < 0.1, 0, RISK))
    with pytest.raises(wardlight.InputError, match="leaves one outcome"):
        audit(table, missing="0")
    area = one(audit(table, missing="vendor=0", min_cell=0).results, metric="auroc")
    assert area["n"] == (RISK >= 0.1).sum()


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [
        (RISK, {"percent": "vendor"}, "never exceeds 1"),
        (np.where(RISK < 0.1, -99.9, RISK), {}, "except for -99.9"),
        (np.append(RISK[1:], 1.0000001), {}, "except for 1.0000001"),
    ],
)
def test_a_doubtful_scale_is_refused(score, options, message):
    with pytest.raises(wardlight.InputError, match=message):
        audit(TABLE.with_columns(vendor=score), **options)


def test_a_score_can_have_its_own_threshold():
    results = audit(
        TABLE.with_columns(risk=RISK), score=["risk", "vendor"], threshold=[0.2, "vendor=35"]
    ).results
    assert results.filter(analysis="threshold")["estimate"].to_list() == [0.2, 35]


def test_ordinary_columns_are_accepted(tmp_path):
    TABLE.select(
        pl.col("died").cast(int),
        vendor=pl.col("vendor") > 20,
        admissions=pl.Series(["0", "1", "2", "3+"] * 75),
        member_code=pl.Series(list("abcdefghij") * 30),
        **{code: pl.lit(1) for code in ("4019", "25000", "2724", "42731", "5849")},
    ).write_csv(tmp_path / "flags.csv")
    cohort = audit(tmp_path / "flags.csv", by=["admissions", "member_code"]).cohort
    assert cohort.attributes["admissions"].n_unique() == 4
    assert cohort.scores["vendor"].sum() == (TABLE["vendor"] > 20).sum()


def test_dates_as_numbers_and_lists_are_left_out_of_the_inputs():
    table = TABLE.with_columns(born=19450301 + pl.int_range(300) % 28, codes=[1, 2])
    assert run(table).cohort.inputs.columns == ["vendor", "sex"]


def test_a_name_that_polars_takes_for_a_pattern_is_refused(tmp_path):
    (tmp_path / "odd.csv").write_text("died,^x$\n1,0.5\n0,0.2\n")
    with pytest.raises(wardlight.InputError, match="Rename"):
        audit(tmp_path / "odd.csv", score="^x$")


def test_sites_keep_their_results_beside_a_tumours_site():
    table = TABLE.with_columns(hospital=pl.Series(list("ABC") * 100), site=pl.col("sex"))
    study = run(table, task={"site": "hospital"}, split={"kind": "site"}, audit={"by": "site"})
    splits = study.results.filter(analysis="performance", metric="auroc")["split"]
    assert splits.to_list() == ["cv", "A", "B", "C"]


def test_a_saved_search_loads_and_its_scores_cannot_replace_public_results(tmp_path):
    table = TABLE.with_columns(mrn=pl.int_range(300) // 2)
    search = GridSearchCV(LogisticRegression(), {"alpha": [1, 2]})
    run(table, search, {"patient": "mrn"}).save(tmp_path)
    assert wardlight.predict(tmp_path / "private/models/m", table)["score"].is_between(0, 1).all()
    with pytest.raises(wardlight.InputError, match="gets shared"):
        wardlight.predict(tmp_path / "private/models/m", table, out=tmp_path / "results.csv")
