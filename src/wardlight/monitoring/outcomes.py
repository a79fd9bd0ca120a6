"""What became of each prediction, as far as is known by the day of the report."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

from wardlight.analyses import AuditSettings
from wardlight.base.errors import InputError
from wardlight.base.settings import duration
from wardlight.cohort import Cohort, Outcome, Source
from wardlight.cohort.cohort import Remark
from wardlight.monitoring.event_keys import SIGNIFICANCE_LEVEL, validate_event_keys
from wardlight.monitoring.event_table import raise_if_only_events_known
from wardlight.monitoring.events import from_events
from wardlight.monitoring.feed import Feed, other_table
from wardlight.monitoring.public_settings import describe_non_events
from wardlight.monitoring.reasons import PENDING, UNASKED, excluding
from wardlight.study.intake import take_in
from wardlight.study.loading import load_study
from wardlight.study.records import take_in_records
from wardlight.study.schema import RecordStudy
from wardlight.tables import Table

_TIME = pl.col("time")
_SAME_PREDICTION = timedelta(days=1)
_NO_HORIZON = (
    "Say how long after a score its outcome is settled, as in --horizon '30 days'. Scores that "
    "are younger are left out, since only their early events are known."
)


@dataclass(frozen=True, eq=False)
class Outcomes:
    """`rows` gain `truth`, or `why` there is none, and perhaps a `lead` in hours and a `weight`."""

    rows: pl.DataFrame
    end: datetime  # up to which outcomes are complete
    horizon: timedelta
    name: str = "the outcome"
    sources: tuple[Source, ...] = ()
    files: tuple[Path, ...] = ()
    notes: tuple[str, ...] = ()
    cohort: Cohort | None = None  # a study's, in which each of `rows` has its `place`
    audit: AuditSettings = field(default_factory=AuditSettings)
    sent_to: tuple[str, ...] = ()
    remarks: tuple[Remark, ...] = ()
    table: Table | None = None  # the table that has the outcome or event time column


def join_outcomes(feed: Feed, rows: pl.DataFrame, risks: pl.DataFrame) -> Outcomes:
    """`rows` are the feed's: each one's `row`, `patient`, `encounter` and `time`.

    `risks` has their scores from each model that predicts a probability.
    """
    watch, given = feed.watch, feed.watch.outcomes
    if isinstance(given, Mapping) or (
        isinstance(given, Path) and given.suffix in (".yaml", ".yml")
    ):
        return _from_study(feed, rows)
    last = rows.select(_TIME.max()).item()
    if not (watch.outcome or watch.event_time):
        if given is not None:
            raise InputError(
                "Name a column of --outcomes: --outcome COL if it says what happened to each "
                "prediction, or --event-time COL if it lists events."
            )
        unjudged = rows.with_columns(truth=pl.lit(None, pl.Boolean), why=pl.lit(UNASKED))
        return Outcomes(unjudged, watch.end or last, timedelta())
    if not (watch.horizon or feed.is_open_ended):
        raise InputError(_NO_HORIZON)
    if watch.horizon and not watch.end:
        raise InputError(
            "Give the last day that the outcomes cover, as in --as-of 2024-03-31 or --as-of "
            "yesterday. It decides which predictions have reached their horizon."
        )
    end, table = watch.end or last, feed.table if given is None else other_table(given, watch)
    # An event at the horizon's last moment counts, and `watch.end` is already the next day.
    is_young = _TIME + watch.window >= end if watch.end else pl.lit(False)
    rows = rows.with_columns(why=pl.when(is_young).then(pl.lit(PENDING)))
    remarks: tuple[Remark, ...] = ()
    if watch.event_time:
        rows, notes, remarks = from_events(feed, table, rows, risks)
    else:
        truth = table.events(str(watch.outcome), watch.event, watch.non_event)
        rows = _from_labels(feed, table, truth, rows)
        notes = describe_non_events(feed, table, truth)
    sources = () if given is None else (Source(table.name, table.sha256),)
    name = feed.outcome or str(watch.outcome or watch.event_time)
    return Outcomes(
        rows, end, watch.window, name, sources, notes=notes, remarks=remarks, table=table
    )


def of_one_label(cohort: Cohort, label: str | None) -> Cohort:
    """With that class or label as a yes-or-no outcome, if it has it among several."""
    if label is None or cohort.outcome.kind == "binary" or label not in cohort.labels:
        return cohort
    return replace(cohort, truth=cohort.truth.select(label), outcome=Outcome(label))


def _from_labels(feed: Feed, table: Table, truth: pl.Series, rows: pl.DataFrame) -> pl.DataFrame:
    watch = feed.watch
    raise_if_only_events_known(table, truth, watch)
    if table is not feed.table:
        key_columns = watch.join_keys(watch.encounter or watch.patient)
        found = feed.table.look_up(table, *key_columns)
        if (found.is_null() & rows["why"].is_null()).any():
            if truth.all() and truth.any():
                raise InputError(
                    f"{table.name}, column {watch.outcome!r}: every row is an event, so the table "
                    "seems to list events alone, and every non-event would be excluded. Give "
                    "--event-time COL to read it as a list of events, or add the non-events to it."
                )
            _validate_label_keys(feed, table, truth, found, key_columns)
        rows = excluding(rows, pl.lit(found.is_null()), f"no match in {table.name}")
        truth = truth.gather(found)
    rows = rows.with_columns(truth=truth)
    return excluding(rows, pl.col("truth").is_null(), f"no outcome in {watch.outcome!r}")


def _validate_label_keys(
    feed: Feed,
    table: Table,
    truth: pl.Series,
    matched_indices: pl.Series,
    key_columns: tuple[list[str], list[str]],
) -> None:
    """Excluding unmatched scores is biased if the events' keys fail more often than the others'."""
    from scipy.stats import fisher_exact  # slow to import

    is_unmatched = ~pl.int_range(len(table), eager=True).is_in(
        matched_indices.drop_nulls().implode()
    )
    counts = [
        [(is_unmatched & rows).sum(), (~is_unmatched & rows).sum()] for rows in (truth, ~truth)
    ]
    if fisher_exact(counts, alternative="greater").pvalue < SIGNIFICANCE_LEVEL:
        validate_event_keys(feed, table.filter(truth.fill_null(False)), *key_columns)


def _from_study(feed: Feed, rows: pl.DataFrame) -> Outcomes:
    """Each prediction takes the outcome of its patient's nearest row in the study's cohort."""
    watch = feed.watch
    if named := [
        name for name in ("on", "outcome", "non_event", "event_time") if getattr(watch, name)
    ]:
        option = named[0].replace("_", "-")
        raise InputError(f"The study's task defines the outcome. Leave out --{option}.")
    study = load_study(watch.outcomes)
    is_record, horizon = isinstance(study, RecordStudy), study.task.horizon
    if not (is_record or watch.end):
        raise InputError("Give the last day that the study's table covers: --as-of 2024-03-31.")
    if not (is_record or horizon or watch.horizon):
        raise InputError(_NO_HORIZON)
    if horizon and watch.horizon and duration(horizon) != watch.window:
        raise InputError(
            f"The scores have a horizon of {watch.horizon}, and the study's task one of {horizon}. "
            "Give a study of the same task."
        )
    intake = take_in_records(study, None) if isinstance(study, RecordStudy) else take_in(study)
    cohort = of_one_label(intake.cohort, feed.label)
    known = cohort.rows.select("patient", "encounter", "time", "outcome_time", "weight")
    if cohort.outcome.kind != "binary" or not known.drop_nulls(["patient", "time"]).height:
        raise InputError("The study must have a yes-or-no outcome, task.patient and task.time.")
    known = known.with_columns(truth=cohort.truth.to_series()).with_row_index("place")
    keys = ["patient", *["encounter"] * bool(watch.encounter and known["encounter"].count())]
    rows = (
        rows.sort("time")
        .join_asof(
            known.drop_nulls("time").drop({"encounter"} - {*keys}).sort("time"),
            on="time",
            by=keys,
            strategy="nearest",
            tolerance=None if "encounter" in keys and not horizon else _SAME_PREDICTION,
            check_sortedness=False,
        )
        .sort("row")
    )
    last = known.select(pl.max_horizontal("time", "outcome_time").max()).item()
    end = min(watch.end, last) if watch.end and is_record else watch.end or last
    window = duration(horizon) if horizon else watch.window
    settled = pl.max_horizontal("outcome_time", _TIME + window)
    is_young = settled >= end if end == watch.end else settled > end
    rows = rows.with_columns(why=pl.when(is_young).then(pl.lit(PENDING)))
    if rows["why"].has_nulls() and not rows["place"].count():
        raise InputError(
            f"No prediction has a row in the study's cohort with the same {' and '.join(keys)}, "
            "within a day of its time. Check that both use the same identifiers."
        )
    return Outcomes(
        excluding(rows, pl.col("place").is_null(), "no row with an outcome in the study's cohort"),
        end,
        window,
        cohort.outcome.name,
        intake.sources,
        tuple(study.files),
        ("Each outcome is that of the study's task for the same patient and time.",),
        cohort,
        study.audit,
        intake.sent_to,
    )
