import numpy as np
import polars as pl
import pytest

import wardlight
from tests.study.factories import build_cohort, count_exclusions, make_scores
from wardlight import InputError

ROW = pl.int_range(pl.len())
STAYS = make_scores(120).with_columns(mrn=ROW // 2, stay=ROW + 700)


def copy_events(table):
    return pl.concat([table, table.filter(died=1)])


@pytest.mark.parametrize(
    ("table", "patient"),
    [
        (copy_events(STAYS), "mrn"),
        (copy_events(STAYS.drop("stay")), "mrn"),
        (copy_events(STAYS.drop("mrn")), "none"),
        (copy_events(STAYS.select("risk", "died")), "none"),
        (copy_events(STAYS.with_columns((pl.col("risk") * 10).round())), "mrn"),
        (pl.concat([STAYS, STAYS[:1]]), "mrn"),
        (pl.concat([make_scores().with_columns(pl.col("risk").round(2))] * 2), "none"),
    ],
)
def test_copied_rows_are_refused(table, patient):
    with pytest.raises(InputError, match=r"repeat an earlier row.*--duplicates drop"):
        build_cohort(table, patient=patient)
    assert len(build_cohort(table, patient=patient, duplicates="keep")) == len(table)


def test_dropped_copies_are_counted():
    cohort = build_cohort(copy_events(STAYS), patient="mrn", duplicates="drop")
    assert count_exclusions(cohort) == {"a copy of an earlier row": STAYS["died"].sum()}
    assert cohort.truth["died"].sum() == STAYS["died"].sum()


def test_audit_with_encounter_and_no_time_finds_copies():
    with pytest.raises(InputError, match="repeat an earlier row"):
        wardlight.audit(
            copy_events(STAYS), outcome="died", score="risk", patient="mrn", encounter="stay"
        )


@pytest.mark.parametrize("decimals", [1, 2, 3])
@pytest.mark.parametrize("row_count", [60, 400, 5000])
def test_chance_ties_without_identifier_are_kept(row_count, decimals):
    table = make_scores(row_count).with_columns(pl.col("risk").round(decimals))
    assert len(build_cohort(table.with_columns(points=(pl.col("risk") * 20).round()))) == row_count


def test_repeated_points_of_one_patient_are_kept():
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(100), 24)
    points = (rng.normal(4, 2, 100)[patients] + rng.normal(0, 0.7, 2400)).round().clip(0)
    table = pl.DataFrame({"mrn": patients, "risk": points, "died": patients % 4 == 0})
    assert len(build_cohort(table, patient="mrn")) == 2400


def test_stacked_score_versions_are_refused():
    table = pl.concat(
        STAYS.with_columns(pl.col("risk") * factor, release=pl.lit(name))
        for name, factor in (("old", 0.8), ("new", 1.0))
    )
    outcomes = STAYS.select("stay", "mrn", "died")
    data = {"path": table.drop("mrn", "died"), "outcomes": outcomes, "on": "stay"}
    with pytest.raises(InputError, match=r"count 2 times.*--exclude 'release=new'"):
        build_cohort(data, patient="mrn")
    assert len(build_cohort(data, patient="mrn", exclude={"release": "old"})) == len(STAYS)


def test_unused_columns_of_any_type_are_compared():
    table = STAYS.select("risk", "died").with_columns(
        codes=["a", "b"], blank=None, raw=b"x", duration=pl.duration(days=1)
    )
    with pytest.raises(InputError, match="repeat an earlier row"):
        build_cohort(copy_events(table))
