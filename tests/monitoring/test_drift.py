import shutil

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency

import wardlight
from tests.monitoring.feeds import COLUMNS, after, day, discharges
from wardlight.stats.shift import Shares, shift

IS_LATE = pl.col("at") >= after([699])[0]  # the last month


@pytest.fixture(scope="module")
def steady():
    return discharges(np.random.default_rng(0), 20_000, each=2).drop("back")


def watched(rows, **options):
    return wardlight.monitor(rows, **COLUMNS, since=day(365), as_of=day(729), **options)


def moved(monitored):
    return monitored.results.filter(analysis="drift", verdict="beyond")["feature", "group"].rows()


def lately(name, changed):
    return pl.when(IS_LATE).then(changed).otherwise(name).alias(name)


def test_the_test_is_scipys_and_copied_rows_add_no_evidence():
    def shares(hits, rows, copies):
        has = sparse.csr_array(np.repeat(np.arange(rows) < hits, copies)[:, None].astype(float))
        return Shares.of(has, np.ones(rows * copies), np.repeat(np.arange(rows), copies))

    table = [[30, 970], [21, 279]]
    expected = chi2_contingency(table, correction=False, lambda_="log-likelihood").pvalue
    for copies in 1, 5:
        found = shift(shares(30, 1000, copies), shares(21, 300, copies))
        assert found.p_value[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lately("sodium", None), [("sodium", "(missing)")]),
        (
            lately(
                "temperature",
                pl.col("temperature")
                * pl.when(pl.col("mrn").str.ends_with("1")).then(2.66).otherwise(1),
            ),
            [("temperature", "38.4 and over")],
        ),
        (
            lately(
                "sodium",
                pl.when(pl.col("sodium") > 140).then(pl.lit("see note")).otherwise("sodium"),
            ),
            [("sodium", "(missing)")],
        ),
        (lately("sex", pl.col("sex").replace("M", "Man")), [("sex", "Man")]),
        (lately("dx", pl.col("dx").str.replace_all(r"C3\b", "U07")), [("dx", "C3"), ("dx", "U07")]),
        (lately("risk", pl.col("risk").sqrt()), [("risk", "0.687 and over")]),
    ],
)
def test_what_moved_is_named_without_any_outcome(steady, change, named):
    monitored = watched(steady.with_columns(change), codes="dx")
    assert monitored.status == 4
    assert sorted(feature for feature, _ in moved(monitored)) == [feature for feature, _ in named]
    if named[0][0] != "risk":
        assert sorted(moved(monitored)) == named
    assert all(group in monitored.report.html for _, group in moved(monitored))


def test_one_patient_with_many_rows_is_no_drift(steady):
    crowd = steady.filter(IS_LATE).with_columns(mrn=pl.lit("one"), sodium=170.0, dx=pl.lit("C9;Z1"))
    assert watched(pl.concat([steady, crowd]), codes="dx").status == 0


def test_words_are_named_only_in_private(steady, tmp_path):
    note = pl.format("Seen for {} today.", pl.col("sex").replace({"F": "cough", "M": "fever"}))
    rows = steady.with_columns(note=note).with_columns(
        lately("note", note.str.replace("cough", "zzyzx"))
    )
    monitored = watched(rows, text="note", ignore="dx", out=tmp_path)
    assert "the wording of “note” has drifted" in repr(monitored)
    public = [tmp_path / "report.html", tmp_path / "results.csv", *(tmp_path / "figures").iterdir()]
    assert not [file for file in public if "zzyzx" in file.read_text("utf-8")]
    assert set(pl.read_csv(tmp_path / "private/drift.csv").filter("alarm")["trait"]) == {
        "cough",
        "zzyzx",
    }


def test_rare_values_are_not_named_and_shares_give_no_count(steady):
    rare = pl.format("Dr {}", pl.col("mrn").str.tail(2))
    results = watched(steady.with_columns(lately("sex", rare)), input="sex").results
    assert not results.filter(pl.col("group").str.starts_with("Dr")).height
    for row in results.filter(analysis="drift").rows(named=True):
        step = float(row["note"].split()[2].rstrip(","))
        assert step * (row["n"] + 50) >= 11
        assert row["estimate"] / step == pytest.approx(round(row["estimate"] / step))


def test_empty_columns_are_no_drift(steady):
    empty = {name: pl.lit(None, pl.String) for name in ("blank", "dx", "note")}
    assert watched(steady.head(3000).with_columns(**empty), codes="dx", text="note").status == 0


def test_a_feed_that_stops_is_an_alarm(steady):
    monitored = watched(steady.filter(~IS_LATE))
    assert monitored.status == 4
    assert "no score was made in 2022-12" in repr(monitored)


def test_a_code_that_leaves_the_health_record_is_named(hospital, tmp_path):
    """A study gives the outcomes, and the history that a vendor's scores lack."""
    for file in hospital.iterdir():
        shutil.copy(file, tmp_path)
    concepts = pl.read_parquet(hospital / "concept.parquet")
    sodium = concepts.filter(pl.col("concept_name").str.contains("(?i)sodium")).row(0, named=True)
    is_recoded = (pl.col("measurement_concept_id") == sodium["concept_id"]) & (
        pl.col("measurement_date").dt.year() >= 2020
    )
    measurements = pl.read_parquet(hospital / "measurement.parquet")
    measurements.filter(~is_recoded).write_parquet(tmp_path / "measurement.parquet")
    scores = pl.read_parquet(hospital / "vendor_scores.parquet")
    study = {"data": {"format": "omop", "path": tmp_path}, "task": "readmission-30d"}
    monitored = wardlight.monitor(
        scores,
        **{"score": "vendor_score", "patient": "person_id", "time": "scored_at", "resamples": 64},
        outcomes=study | {"audit": {"by": "race"}},
        since="2020-01-01",
        min_cell=0,
    )
    assert monitored.status
    assert [
        g for f, g in moved(monitored) if f == "codes in the record" and sodium["concept_name"] in g
    ]
    oe_ratio = monitored.results.filter(analysis="subgroup", metric="oe_ratio", group="Black")
    assert oe_ratio["estimate"][0] > 1.4
