"""Replacing known outcomes by unknown ones never biases the outcome rate, in any command.

The rows to replace are drawn independently of the outcome, so the rate is unbiased if a command
uses exactly the other rows, with their true outcomes. It must do so, and count what it excluded,
for every marker that is built in or declared. It may instead refuse an undeclared marker, or a
layout in which exclusion would itself be biased.
"""

import shutil
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import wardlight
from tests.audits import one
from tests.monitoring.feeds import COLUMNS, as_seismometer, day, discharges
from tests.serve.clients import serving
from wardlight import InputError
from wardlight.tables.text import MISSING

pytestmark = pytest.mark.usefixtures("no_figures")

ROW_COUNT = 600
TABLE = (
    discharges(np.random.default_rng(0), ROW_COUNT, 300, base=-0.5)
    .select("at", "risk", "back", mrn="P" + pl.col("mrn"))
    .with_columns(when=pl.when("back").then(pl.col("at") + timedelta(days=9)))
)
# (event, non-event, the `event` setting)
CODINGS = [
    ("1", "0", ()),
    ("yes", "no", ()),
    ("TRUE", "FALSE", ()),
    ("Dead", "Alive", ("Dead",)),
    ("2", "1", ("2",)),
    ("Readmitted", "Not readmitted", ("Readmitted",)),
]
OTHER_MARKERS = [
    *("Unknown", "UNK", "Lost to follow-up", "Censored", "pending", "inconnu", "Transferred"),
    *("?", "-", "9", "99", "-1"),
]
QUICK = {"resamples": 50, "min_cell": 0}
MONITOR = {**COLUMNS, **QUICK, "horizon": "30 days", "as_of": day(400), "period": "year"}
MODELS = {"m": {"kind": "column", "column": "risk"}}


@dataclass(frozen=True)
class Corruption:
    seed: int
    share: float
    coding: tuple[str, str, tuple[str, ...]]
    marker: str
    is_declared: bool

    @property
    def is_accepted(self):
        return self.is_declared or self.marker in MISSING

    @property
    def missing(self):
        return [self.marker] if self.is_declared and self.marker else []

    @property
    def options(self):
        return {"outcome": "status", "event": self.coding[2], "missing": self.missing}

    def draw_mask(self, row_count=ROW_COUNT):
        ranks = np.random.default_rng(self.seed).permutation(row_count)
        return pl.Series(ranks < round(self.share * row_count))

    def apply(self, table=TABLE, coding=None):
        """Replace `back` by a text column `status`. An unknown outcome also has no event time."""
        event, non_event, _ = coding or self.coding
        is_unknown = self.draw_mask(len(table))
        status = pl.when(is_unknown).then(pl.lit(self.marker)).when("back").then(pl.lit(event))
        return table.with_columns(
            pl.when(~is_unknown).then(pl.col("^when$")), status=status.otherwise(pl.lit(non_event))
        ).drop("back")


CORRUPTIONS = st.builds(
    Corruption,
    seed=st.integers(0, 10_000),
    share=st.floats(0.02, 0.8),
    coding=st.sampled_from(CODINGS),
    marker=st.sampled_from(MISSING) | st.sampled_from(OTHER_MARKERS),
    is_declared=st.booleans(),
)


def for_corruptions(example_count):
    """Always try a blank, a declared and an undeclared marker, and then random corruptions."""

    def decorate(test):
        test = given(corruption=CORRUPTIONS)(test)
        for marker, is_declared in ("", False), ("UNK", True), ("Lost to follow-up", False):
            test = example(corruption=Corruption(0, 0.3, CODINGS[3], marker, is_declared))(test)
        return settings(max_examples=example_count, phases=[Phase.explicit, Phase.generate])(test)

    return decorate


@dataclass(frozen=True)
class Counts:
    rows: int
    events: int
    excluded: int


def count_cohort(cohort):
    excluded_count = sum(exclusion.rows for exclusion in cohort.exclusions)
    return Counts(len(cohort), cohort.truth[:, 0].sum(), excluded_count)


def count_results(evaluation):
    """Read the counts from the public results, and check that the reported rate follows them."""
    flow = evaluation.results.filter(analysis="flow")
    row_count, event_count = (one(flow, metric=metric)["n"] for metric in ("judged", "events"))
    rate = one(evaluation.results, analysis="performance", metric="outcome_rate")["estimate"]
    assert rate == pytest.approx(event_count / row_count)
    return Counts(row_count, event_count, flow.filter(metric="excluded")["n"].sum())


def write_csv(table, directory, name="table.csv"):
    table.write_csv(directory / name, quote_style="never")
    return directory / name


def write_scores(directory):
    return write_csv(TABLE.select("mrn", "at", "risk"), directory, "scores.csv")


def write_labels(corruption, directory, *columns):
    return write_csv(corruption.apply().select("mrn", "status", *columns), directory)


def write_known_labels(corruption, directory, *columns):
    labels = corruption.apply().select("mrn", "status", *columns)
    return write_csv(labels.filter(~corruption.draw_mask()), directory)


def make_study(corruption, directory):
    path = write_csv(corruption.apply().drop("when"), directory)
    task = {"outcome": "status", "event": corruption.coding[2], "patient": "mrn", "time": "at"}
    data = {"path": path, "missing": corruption.missing}
    return {"data": data, "task": task, "models": MODELS, "audit": QUICK}


def audit(scores, corruption, **options):
    options = corruption.options | QUICK | options
    return count_results(wardlight.audit(scores, score="risk", patient="mrn", **options))


def monitor(scores, corruption, **options):
    return count_results(wardlight.monitor(scores, **MONITOR | corruption.options | options))


def audit_column(corruption, directory):
    return audit(write_csv(corruption.apply().drop("when"), directory), corruption)


def audit_label_table(corruption, directory):
    labels = write_labels(corruption, directory)
    return audit(write_scores(directory), corruption, outcomes=labels, on="mrn")


def audit_absent_labels(corruption, directory):
    labels = write_known_labels(corruption, directory)
    return audit(write_scores(directory), corruption, outcomes=labels, on="mrn")


def run_study(corruption, directory):
    study = make_study(corruption, directory)
    study["models"] = {"m": {"kind": "logistic", "penalty": 1.0}}
    return count_results(wardlight.run(study | {"split": {"kind": "cv", "folds": 2}}))


def build_cohort(corruption, directory):
    return count_cohort(wardlight.build_cohort(make_study(corruption, directory)))


def monitor_column(corruption, directory):
    return monitor(write_csv(corruption.apply().drop("when"), directory), corruption)


def monitor_column_and_event_time(corruption, directory):
    return monitor(write_csv(corruption.apply(), directory), corruption, event_time="when")


def monitor_label_table(corruption, directory):
    labels = write_labels(corruption, directory)
    return monitor(write_scores(directory), corruption, outcomes=labels)


def monitor_absent_labels(corruption, directory):
    labels = write_known_labels(corruption, directory)
    return monitor(write_scores(directory), corruption, outcomes=labels)


def monitor_status_table(corruption, directory):
    labels = write_labels(corruption, directory, "when")
    return monitor(write_scores(directory), corruption, outcomes=labels, event_time="when")


def monitor_absent_statuses(corruption, directory):
    labels = write_known_labels(corruption, directory, "when")
    return monitor(write_scores(directory), corruption, outcomes=labels, event_time="when")


def monitor_study(corruption, directory):
    study = make_study(corruption, directory)
    return count_results(wardlight.monitor(write_scores(directory), **MONITOR, outcomes=study))


def monitor_seismometer_column(corruption, directory):
    """The target is a column of seismometer's predictions."""
    scores = corruption.apply().select(Id="mrn", Time="at", Score="risk", Target="status")
    config = as_seismometer(directory, scores, scores.select("Id"))
    (directory / "usage.yml").write_text("data_usage: {primary_target: Target}")
    options = corruption.options | {"outcome": "Target" if corruption.coding[2] else None}
    monitored = wardlight.monitor(
        config, **options, horizon="30 days", as_of=day(400), period="year", resamples=50
    )
    return count_cohort(monitored.cohort)


def assert_unbiased(run_command, corruption, table=TABLE):
    known = table.filter(~corruption.draw_mask(len(table)))
    with TemporaryDirectory() as directory:
        try:
            counts = run_command(corruption, Path(directory))
        except InputError:
            if corruption.is_accepted:
                raise
            return
    assert counts == Counts(len(known), known["back"].sum(), len(table) - len(known))


@pytest.mark.parametrize(
    "run_command",
    [
        audit_column,
        audit_label_table,
        audit_absent_labels,
        run_study,
        monitor_column,
        monitor_column_and_event_time,
        monitor_label_table,
        monitor_absent_labels,
        monitor_status_table,
        monitor_absent_statuses,
        monitor_study,
        monitor_seismometer_column,
    ],
)
@for_corruptions(4)
def test_unknown_outcomes_are_excluded_and_counted_or_refused(run_command, corruption):
    assert_unbiased(run_command, corruption)


@for_corruptions(100)
def test_cohort_excludes_or_refuses_unknown_outcomes(corruption):
    assert_unbiased(build_cohort, corruption)


@pytest.mark.parametrize("column", ["status", "mrn", "when"])
@for_corruptions(10)
def test_event_list_with_unknown_cells_is_refused(column, corruption):
    """Only patients with a row can be excluded for it, so no exclusion would be unbiased."""
    events = TABLE.filter("back").select(
        "mrn", pl.col("when").dt.to_string("%F %T"), status=pl.lit(corruption.coding[0])
    )
    is_unknown = corruption.draw_mask(len(events))
    cells = pl.when(is_unknown).then(pl.lit(corruption.marker)).otherwise(column)
    events = events.with_columns(cells.alias(column))
    with pytest.raises(InputError):
        monitor(TABLE.select("mrn", "at", "risk"), corruption, outcomes=events, event_time="when")


@for_corruptions(10)
def test_seismometer_events_with_unknown_values_are_refused(corruption):
    """A blank value is the event in seismometer's format, so only other markers mean unknown."""
    scores = TABLE.select(Id="mrn", Stay="mrn", Time="at", Score="risk", Age=pl.int_range(20, 620))
    marker = pl.lit(corruption.marker or "NA")
    events = TABLE.select(
        Id="mrn",
        Stay="mrn",
        Type=pl.lit("Sepsis"),
        EventTime=pl.col("at") + timedelta(hours=9),
        Value=pl.when(corruption.draw_mask()).then(marker).otherwise(pl.col("back").cast(pl.Int8)),
    )
    with TemporaryDirectory() as directory:
        config = as_seismometer(Path(directory), scores, events)
        with pytest.raises(InputError, match="column 'Value'"):
            wardlight.monitor(config, as_of=day(400), missing=corruption.missing)


@pytest.fixture(scope="module")
def serving_log(tmp_path_factory):
    directory = tmp_path_factory.mktemp("serving")
    study = {
        "data": TABLE.select("risk", "back"),
        "task": {"outcome": "back"},
        "models": {"m": {"kind": "logistic", "penalty": 1.0}},
        "split": {"kind": "cv", "folds": 2},
        "audit": QUICK,
    }
    wardlight.run(study).models["m"].save(directory / "model")
    requests = TABLE.select("risk", patient="mrn", time=pl.col("at").dt.to_string("%FT%T"))
    with serving(directory / "model", directory / "log", rate=1e5) as service:
        service.predict(*requests.rows(named=True)).raise_for_status()
    return directory / "log"


@pytest.mark.parametrize("event_time", [None, "when"])
@for_corruptions(2)
def test_serving_log_outcomes_are_excluded_or_refused(serving_log, event_time, corruption):
    def monitor_log(corruption, directory):
        options = {key: value for key, value in MONITOR.items() if key not in COLUMNS}
        options |= corruption.options | {"on": "patient=mrn", "event_time": event_time}
        labels = write_labels(corruption, directory, "when")
        return count_results(wardlight.monitor(serving_log, **options, outcomes=labels))

    assert_unbiased(monitor_log, corruption)


@for_corruptions(10)
def test_event_time_column_with_unknown_markers_is_refused(corruption):
    """A blank time states that there was no event, so only other markers mean unknown."""
    marker = pl.lit(corruption.marker or "NA")
    times = pl.when(corruption.draw_mask()).then(marker).otherwise(pl.col("when").cast(pl.String))
    scores = TABLE.drop("back").with_columns(when=times)
    with pytest.raises(InputError):
        wardlight.monitor(scores, **MONITOR, event_time="when", missing=corruption.missing)


@pytest.mark.slow
@for_corruptions(3)
def test_health_record_labels_are_excluded_or_refused(hospital, corruption):
    visits = pl.read_parquet(hospital / "visit_occurrence.parquet").sort("visit_occurrence_id")
    table = visits.unique("person_id", keep="first", maintain_order=True).select(
        subject_id="person_id",
        prediction_time="visit_start_date",
        back=pl.col("person_id") % 3 == 0,
    )

    def build_record_cohort(corruption, directory):
        labels = corruption.apply(table, CODINGS[0]).rename({"status": "label"})
        data = {"format": "omop", "path": hospital, "missing": corruption.missing}
        task = {"labels": write_csv(labels, directory), "history": "none"}
        return count_cohort(wardlight.build_cohort({"data": data, "task": task}))

    assert_unbiased(build_record_cohort, corruption, table)


@pytest.mark.skipif(shutil.which("bwrap") is None, reason="needs bubblewrap")
@for_corruptions(2)
def test_challenge_sets_exclude_or_refuse_unknown_outcomes(corruption):
    def create_challenge(corruption, directory):
        study = make_study(corruption, directory) | {"split": {"kind": "random"}}
        study["models"] = {"m": {"kind": "logistic"}}
        rules = {"synthetic_patients": 500}
        sizes = wardlight.Challenge.create(directory / "challenge", study, rules).design["sizes"]
        row_count, event_count = np.sum(list(sizes.values()), axis=0)
        return Counts(row_count, event_count, ROW_COUNT - row_count)

    assert_unbiased(create_challenge, corruption)


@pytest.fixture(scope="module")
def worksheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "worksheet.csv"
    wardlight.monitor(TABLE, **MONITOR, outcome="back", question="planned", worksheet=path)
    return pl.read_csv(path).select("case", back=pl.int_range(pl.len()) % 3 == 0)


@for_corruptions(5)
def test_unknown_review_answers_are_excluded_and_counted_or_refused(worksheet, corruption):
    def read_reviews(corruption, directory):
        answers = corruption.apply(worksheet, CODINGS[1]).rename({"status": "planned"})
        options = {"reviews": write_csv(answers, directory), "missing": corruption.missing}
        results = wardlight.monitor(
            TABLE, **MONITOR, **options, outcome="back", question="planned"
        ).results.filter(analysis="review")
        share = one(results, metric="share")
        yes_count = pytest.approx(share["estimate"] * share["n"])
        return Counts(share["n"], yes_count, one(results, metric="excluded")["n"])

    assert_unbiased(read_reviews, corruption, worksheet)
