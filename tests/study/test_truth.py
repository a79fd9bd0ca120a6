import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import wardlight
from tests.study.factories import build_cohort, count_exclusions, make_scores
from wardlight import InputError
from wardlight.cli import app

pytestmark = pytest.mark.usefixtures("no_figures")

ROW = pl.int_range(pl.len())
SCORES = make_scores()
STATUS = pl.col("died").replace_strict({1: "Dead", 0: "Alive"})
LOST = SCORES.with_columns(died=pl.when(ROW < 100).then(pl.lit("Moved away")).otherwise(STATUS))
LOGISTIC = {"model": {"kind": "logistic"}}


def test_audit_refuses_undeclared_outcome_value(tmp_path):
    LOST.write_csv(tmp_path / "scores.csv")
    arguments = ["audit", str(tmp_path / "scores.csv"), "--out", str(tmp_path / "out")]
    arguments += ["--outcome", "died", "--event", "Dead", "--score", "risk", "--resamples", "50"]
    result = CliRunner().invoke(app, arguments)
    assert result.exit_code == 2
    assert "--missing 'died=Moved away'" in result.output
    assert CliRunner().invoke(app, [*arguments, "--non-event", "Moved away"]).exit_code == 0


def test_value_declared_missing_is_excluded_and_counted():
    cohort = build_cohort({"path": LOST, "missing": "died=Moved away"}, event="Dead")
    assert count_exclusions(cohort) == {"no outcome in 'died'": 100}
    assert cohort.truth["died"].sum() == SCORES["died"][100:].sum()


def test_init_refuses_undeclared_outcome_value(tmp_path):
    LOST.write_csv(tmp_path / "scores.csv")
    options = {"outcome": "died", "event": "Dead", "out": tmp_path / "study.yaml"}
    with pytest.raises(InputError, match="'Moved away' is not the event"):
        wardlight.init(tmp_path / "scores.csv", **options)
    study = wardlight.init(tmp_path / "scores.csv", non_event="Moved away", **options)
    assert len(wardlight.build_cohort(study)) == len(LOST)


def make_label_lists(label, row_count):
    labels = np.random.default_rng(0).choice(["a", "b", "a|b", "normal"], len(SCORES)).tolist()
    return SCORES.with_columns(died=pl.Series([label] * row_count + labels[row_count:]))


@pytest.mark.parametrize(("label", "row_count"), [("awaiting review", 40), ("Unknown", 3)])
def test_label_that_may_be_unknown_is_refused(label, row_count):
    table = make_label_lists(label, row_count)
    with pytest.raises(InputError, match=f"'{label}' is never listed with another label"):
        build_cohort(table, LOGISTIC, label_separator="|")
    assert len(build_cohort(table, LOGISTIC, label_separator="|", non_event=label)) == len(table)


def test_label_declared_missing_is_excluded_where_blank_means_none():
    data = {"path": make_label_lists("illegible", 40), "missing": "illegible"}
    cohort = build_cohort(data, LOGISTIC, label_separator="|", blank_labels="none")
    assert count_exclusions(cohort) == {"no outcome in 'died'": 40}


@pytest.mark.parametrize("levels", [["none", "drug", "Not recorded"], ["0", "1", "9"]])
def test_treatment_level_that_may_be_unknown_is_refused(levels):
    table = SCORES.with_columns(arm=(ROW % 3).replace_strict(range(3), levels))
    sections = {"treatment": {"column": "arm", "control": levels[0]}}
    with pytest.raises(InputError, match=f"'{levels[2]}' may mean that the treatment is unknown"):
        build_cohort(table, {}, sections)
    cohort = build_cohort({"path": table, "missing": f"arm={levels[2]}"}, {}, sections)
    assert cohort.measures["treated"].null_count() == 133


def test_third_answer_to_yes_or_no_does_not_count_as_treated():
    table = SCORES.with_columns(arm=(ROW % 4).replace_strict(range(4), ["No", "Yes", "No", "ask"]))
    cohort = build_cohort(table, {}, {"treatment": {"column": "arm", "control": "no"}})
    assert cohort.measures["treated"].mean() == pytest.approx(1 / 3)


def test_outcomes_table_of_events_alone_is_refused_until_unmatched_is_set():
    table = SCORES.with_columns(stay=ROW)
    events = table.filter(died=1).select("stay", "died")
    options = {"outcome": "died", "score": "risk", "on": "stay", "resamples": 50}
    with pytest.raises(InputError, match=r"events alone.*--unmatched non-event"):
        wardlight.audit(table.drop("died"), outcomes=events, **options)
    audit = wardlight.audit(table.drop("died"), outcomes=events, unmatched="non-event", **options)
    ratio = audit.results.filter(analysis="performance", metric="oe_ratio")["estimate"].item()
    assert ratio == pytest.approx(table["died"].sum() / table["risk"].sum())


def test_unmatched_non_event_refuses_event_with_unmatched_key():
    table = SCORES.with_columns(stay=ROW)
    events = table.filter(died=1).select("died", stay=pl.when(ROW % 2 == 0).then("stay"))
    data = {"path": table.drop("died"), "outcomes": events, "on": "stay", "unmatched": "non-event"}
    with pytest.raises(InputError, match=r"data row 2: the key of .* is blank or not in"):
        build_cohort(data)


def test_blanks_declared_as_non_events_are_counted():
    status = pl.when(ROW < 10).then(pl.lit("?")).when(pl.col("died") == 1).then(pl.lit("x"))
    data = {"path": SCORES.with_columns(died=status), "missing": "?"}
    cohort = build_cohort(data, event="x", non_event="(missing)")
    assert count_exclusions(cohort) == {"no outcome in 'died'": 10}
    assert len(cohort) == len(SCORES) - 10
    assert cohort.truth.to_series().sum() == SCORES["died"][10:].sum()


def test_outcome_of_events_and_blanks_is_refused():
    with pytest.raises(InputError, match=r"an event or blank.*--non-event .\(missing\)"):
        build_cohort(SCORES.with_columns(died=pl.when(pl.col("died") == 1).then(1)))
