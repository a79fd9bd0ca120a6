"""One run of the monitor: from scores and outcomes to a report and an exit status."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl
from threadpoolctl import threadpool_limits

from wardlight.analyses import analyse
from wardlight.analyses.flow import nothing_judged
from wardlight.analyses.judged import Judged
from wardlight.analyses.registry import select_rounded_rows
from wardlight.analyses.results import Row, table
from wardlight.analyses.scoring import Scoring
from wardlight.base.errors import InputError
from wardlight.base.versions import versions
from wardlight.monitoring import charts, drift, reviews
from wardlight.monitoring.feed import Feed, table_feed
from wardlight.monitoring.outages import outages
from wardlight.monitoring.scored import SPLIT, Scored
from wardlight.monitoring.seismometer import is_configuration, seismometer_feed
from wardlight.monitoring.served import log_feed
from wardlight.monitoring.settings import Watch, as_option
from wardlight.monitoring.trial import Trial
from wardlight.report import Context, Report, write_csv
from wardlight.serve.log import is_log
from wardlight.study.evaluation import Evaluation
from wardlight.study.folder import PRIVATE, OutputFolder, writing_to
from wardlight.study.listings import Listing
from wardlight.study.loading import validated
from wardlight.study.manifest import FORMAT_VERSION

QUIET, PERFORMANCE_ALARM, DRIFT_ALARM = 0, 3, 4

_PLACES = {"outcomes", "baseline", "worksheet", "reviews", "threshold"}  # not for the manifest


@dataclass(frozen=True, eq=False, repr=False)
class Monitored(Evaluation):
    """An evaluation of the predictions that have matured, with its alarms."""

    drift: pl.DataFrame = field(default_factory=pl.DataFrame)  # every test, exactly; private

    @property
    def status(self) -> int:
        """0 if quiet, 3 if performance is outside its limits, and 4 for drift alone."""
        alarms = self.exact_results.filter(verdict="beyond")["analysis"].to_list()
        if "control" in alarms:
            return PERFORMANCE_ALARM
        return DRIFT_ALARM if "drift" in alarms else QUIET

    def publish(self, output: OutputFolder) -> None:
        if self.drift.height:
            with writing_to(output.path):
                write_csv(self.drift, output.draft / PRIVATE / "drift.csv")
        super().publish(output)


def monitor(scores: Any, *, out: str | PathLike[str] | None = None, **options: Any) -> Monitored:
    """Judge a model in use, from the log of `serve`, a table or seismometer's files.

    Keywords are the options of `wardlight monitor`; a repeatable one takes a value or a list.
    Any table may be a data frame, and `outcomes` may be a study file or a mapping with its keys.
    """
    given = {name: value for name, value in options.items() if value is not None}
    watch = validated(Watch, given, as_option)
    reviews.check_questions(watch.question)
    if watch.worksheet:
        reviews.check_worksheet(watch.worksheet, None if out is None else Path(out))
    trial = Trial.of(Scored.of(_feed(scores, watch)))
    sheet = reviews.worksheet(_leading(trial), watch) if watch.worksheet else None
    monitored = _monitored(trial)
    if out is not None:
        monitored.save(out)
    if sheet is not None and watch.worksheet:
        Listing(watch.worksheet).write(sheet)
    return monitored


def _feed(source: Any, watch: Watch) -> Feed:
    if not isinstance(source, str | PathLike):
        return table_feed(source, watch)
    path = Path(source).expanduser()
    read = log_feed if is_log(path) else seismometer_feed if is_configuration(path) else table_feed
    feed = read(path, watch)
    return replace(feed, files=(path, *feed.files))


def _monitored(trial: Trial) -> Monitored:
    scored, watch = trial.scored, trial.scored.feed.watch
    tests = drift.drift_tests(
        trial.comparisons(), watch.period, watch.tolerance.drift, watch.min_cell
    )
    # A threaded BLAS adds in an order that depends on the number of threads.
    with threadpool_limits(1, user_api="blas"):
        by_period = trial.by_period() if len(trial.cohort) else None
        own = table(_rows(trial, by_period, tests))
    row_sets = [judged for judged in (by_period, trial.before) if by_period and judged]
    is_rounded = pl.any_horizontal(False, *map(select_rounded_rows, row_sets))
    parts = [own.with_columns(split=pl.lit(SPLIT), rounded=is_rounded)]
    if len(trial.cohort):
        parts.insert(0, analyse(trial.cohort, trial.predictions, trial.audit, watch.seed))
    exact = pl.concat(parts).sort(pl.col("analysis") == "curve", maintain_order=True)
    context = _context(trial)
    files = [
        *scored.feed.files,
        *scored.outcomes.files,
        *(trial.baseline.files if trial.baseline else ()),
        *(each for each in (watch.outcomes, *watch.reviews) if isinstance(each, Path)),
    ]
    return Monitored(
        trial.cohort,
        trial.predictions if len(trial.cohort) else replace(trial.predictions, models={}),
        {},
        exact,
        Report.build(exact, context),
        _manifest(trial, context),
        [file.absolute() for file in files],
        drift=tests,
    )


def _rows(trial: Trial, by_period: Judged | None, tests: pl.DataFrame) -> Iterator[Row]:
    watch, now, before = trial.scored.feed.watch, trial.now, trial.before
    settings = {
        "false_alarms_in_a_year": charts.FALSE_ALARMS + drift.FALSE_ALARMS,
        **{f"{metric}_tolerance": size for metric, size in watch.tolerance},
    }
    for metric, value in settings.items():
        yield {"analysis": "monitoring", "metric": metric, "estimate": value, "note": "a setting"}
    if now is None or by_period is None:
        yield from nothing_judged(trial.cohort)
    else:
        if before:
            yield from charts.beside_baseline(now, before)
        by_attribute = Judged(trial.cohort, trial.predictions, trial.audit, watch.seed)
        yield from charts.over_time(
            by_period, by_attribute, before, watch.period, trial.periods(now), watch.tolerance
        )
    yield from drift.drift_rows(tests, watch.min_cell)
    yield from outages(trial.scored, trial.today)
    if watch.reviews:
        yield from reviews.reviewed(_leading(trial), watch)


def _leading(trial: Trial) -> Scoring:
    if trial.now is None:
        raise InputError("No prediction has reached its horizon, so there is no case to review.")
    return trial.now.scorings[0]


def _context(trial: Trial) -> Context:
    scored, watch = trial.scored, trial.scored.feed.watch
    models, outcomes = scored.predictions.models, scored.outcomes
    design = ["Scores were judged as they were made."]
    if outcomes.horizon:
        design.append(
            "Only those whose horizon had passed by the end of "
            f"{(outcomes.end - timedelta(seconds=1)).date()} count, whatever their outcome."
        )
    if trial.baseline:
        design.append(f"The baseline is {trial.baseline.description}.")
    if trial.chosen:
        design.append("Where no threshold was given, it is the baseline's.")
    return Context(
        title=watch.title or f"Monitoring {', '.join(models)}",
        source=scored.source.name,
        outcome=trial.cohort.outcome,
        split=" ".join(design),
        models=models if len(trial.cohort) else {},
        settings=trial.audit,
        seed=watch.seed,
        patient=watch.patient,
        notes=(*scored.feed.notes, *outcomes.notes),
    )


def _manifest(trial: Trial, context: Context) -> dict[str, object]:
    scored = trial.scored
    settings = scored.feed.watch.model_dump(mode="json", exclude=_PLACES)
    settings |= scored.public_settings
    return {
        "format_version": FORMAT_VERSION,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "synthetic": False,
        "inputs": [asdict(source) for source in (scored.source, *scored.outcomes.sources)],
        "data_sent_to": list(scored.outcomes.sent_to),
        "settings": {"monitor": settings, "audit": trial.audit.model_dump(mode="json")},
        "split": context.split,
        "models": {name: {"kind": info.kind} for name, info in context.models.items()},
        "versions": versions(),
    }
