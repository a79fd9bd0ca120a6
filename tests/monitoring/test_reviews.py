import os

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.inter_rater import fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

import wardlight
from tests.audits import one
from tests.monitoring.feeds import LABELLED, day, discharges
from wardlight import InputError
from wardlight.stats.agreement import agreement

ROWS = discharges(np.random.default_rng(0), 2500)
OPTIONS = {**LABELLED, "as_of": day(800), "threshold": 0.2}


def exported(path, rows=ROWS, **options):
    wardlight.monitor(rows, **OPTIONS, worksheet=path, **options)
    return pl.read_csv(path, infer_schema=False)


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("review") / "sheet.csv")


def answered(sheet, **answers):
    words = {name: np.where(yes, "Yes", "n") for name, yes in answers.items()}
    return sheet.with_columns(**words)


def test_the_worksheet_is_a_seeded_private_sample_of_caught_cases(sheet, tmp_path):
    caught = ROWS.filter("back", pl.col("risk") >= 0.2)["mrn"]
    assert sheet.columns == [
        *("case", "patient", "encounter", "time", "reviewer"),
        *("unplanned", "penalised", "preventable", "comment"),
    ]
    assert len(set(sheet["patient"]) & set(caught)) == 100 < len(caught)
    path = tmp_path / "same.csv"
    assert exported(path, ROWS.reverse()).equals(sheet)
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0
    assert set(exported(tmp_path / "other.csv", seed=1)["case"]) != set(sheet["case"])
    with pytest.raises(InputError, match="may hold answers"):
        exported(path)
    with pytest.raises(InputError, match="outside the report"):
        exported(tmp_path / "new.csv", out=tmp_path)


def test_answers_come_back_as_shares_and_agreement(sheet):
    rng = np.random.default_rng(0)
    first = rng.random(100) < 0.55
    second, once, rare = first ^ (rng.random(100) < 0.2), rng.random(100) < 0.4, np.arange(100) < 4
    reviews = [
        answered(sheet, unplanned=first, penalised=once, preventable=rare),
        answered(sheet, unplanned=second).with_columns(penalised=pl.lit("unsure")).reverse(),
    ]
    monitored = wardlight.monitor(ROWS, **OPTIONS, reviews=reviews)

    def found(question, metric):
        return one(monitored.results, analysis="review", outcome=question, metric=metric)

    yes = first.astype(int) + second
    assert found("unplanned", "share")["estimate"] == pytest.approx(yes.mean() / 2)
    assert found("unplanned", "agreement")["estimate"] == pytest.approx((first == second).mean())
    kappa = fleiss_kappa(np.stack([yes, 2 - yes], axis=1))
    assert found("unplanned", "kappa")["estimate"] == pytest.approx(kappa)
    alone = found("penalised", "share")
    wilson = proportion_confint(once.sum(), 100, method="wilson")
    assert (alone["lower"], alone["upper"]) == pytest.approx(wilson)
    assert found("penalised", "kappa")["note"] == "no case has two answers"
    assert found("preventable", "share")["note"].startswith("withheld")
    assert f"{kappa:.2f}<small>" in monitored.report.html


def test_the_interval_of_kappa_covers_it():
    """Each of two or three readers errs one time in ten."""
    rng, rate, covered = np.random.default_rng(0), 0.3 * 0.9 + 0.7 * 0.1, 0
    for _ in range(1000):
        readers = rng.integers(2, 4, 100)
        yes = rng.binomial(readers, np.where(rng.random(100) < 0.3, 0.9, 0.1))
        lower, upper = agreement(1.0 * yes, 1.0 * readers, np.arange(100))["kappa"].interval
        covered += lower <= 1 - 0.09 / (rate * (1 - rate)) <= upper
    assert 0.93 <= covered / 1000 <= 0.975


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda sheet: sheet.with_columns(unplanned=pl.lit("probably")), "'probably' is not yes"),
        (lambda sheet: sheet.with_columns(case=pl.lit("case-1")), "not one of the flagged cases"),
        (
            lambda sheet: pl.concat([sheet, sheet.head(1)]),
            "data row 101: one reviewer has answered",
        ),
        (lambda sheet: sheet.drop("penalised"), "has no column 'penalised'"),
    ],
)
def test_a_spoilt_worksheet_is_refused(sheet, spoil, message):
    filled = answered(sheet, unplanned=np.ones(100, bool))
    with pytest.raises(InputError, match=message):
        wardlight.monitor(ROWS, **OPTIONS, reviews=spoil(filled))


def test_one_worksheet_given_twice_is_not_two_reviewers(sheet):
    filled = answered(sheet, unplanned=np.arange(100) < 50)
    with pytest.raises(InputError, match="the same file"):
        wardlight.monitor(ROWS, **OPTIONS, reviews=[filled, filled])


def test_no_small_count_follows_from_one_question_within_another(sheet):
    place = np.arange(100)
    filled = answered(sheet, unplanned=place < 60, penalised=place < 55, preventable=place < 30)
    results = wardlight.monitor(ROWS, **OPTIONS, reviews=filled).results
    assert results.filter(metric="share")["estimate"].round(2).to_list() == [0.6, None, 0.3]


def test_a_worksheet_holds_no_formula_and_no_case_without_a_chart(tmp_path):
    path = tmp_path / "sheet.csv"
    with pytest.raises(InputError, match="would run --question"):
        exported(path, question="=1+1")
    with pytest.raises(InputError, match="must find each chart"):
        wardlight.monitor(ROWS, **OPTIONS | {"patient": "none"}, worksheet=path)
    sheet = exported(path, ROWS.with_columns(mrn="=" + pl.col("mrn")))
    assert sheet["patient"].str.starts_with("'=").all()


def test_a_review_of_every_case_does_not_show_how_few_were_missed(tmp_path):
    options = OPTIONS | {"threshold": ROWS.filter("back")["risk"].sort()[5]}
    wardlight.monitor(ROWS, **options, worksheet=tmp_path / "all.csv", sample=1000)
    sheet = pl.read_csv(tmp_path / "all.csv", infer_schema=False)
    filled = answered(sheet, unplanned=np.arange(len(sheet)) % 2 == 0)
    results = wardlight.monitor(ROWS, **options, reviews=filled).results
    assert one(results, analysis="performance", metric="sensitivity")["estimate"] is None
    assert one(results, metric="share", outcome="unplanned")["n"] is None
