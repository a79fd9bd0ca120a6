"""The command that watches a model in use."""

from pathlib import Path
from typing import Annotated

import typer

import wardlight
from wardlight.cli.commands import app, given
from wardlight.cli.options import (
    By,
    Columns,
    DateFormat,
    Decimal,
    Duplicates,
    Encoding,
    Event,
    MinCell,
    Missing,
    NonEvent,
    Out,
    Percent,
    Points,
    Resamples,
    Sheet,
    Snooze,
    Threshold,
    Title,
    examples,
    headed,
    option,
)
from wardlight.cli.terminal import say, summarise, working

Column = str | None


@app.command(
    cls=headed(
        score="Scores",
        outcomes="Outcomes",
        baseline="Limits",
        input="Drift",
        by="Groups and alerts",
        worksheet="Chart review",
        resamples="The report",
        missing="Reading files",
    ),
    epilog=examples(
        "wardlight monitor wardlight-log.sqlite --outcomes study.yaml --out watch",
        "wardlight monitor config.yml --as-of 2024-06-30 --out watch",
    ),
)
def monitor(
    context: typer.Context,
    scores: Annotated[
        Path,
        typer.Argument(
            metavar="SCORES",
            help="The log of serve, a table of scores, or seismometer's config.yml.",
        ),
    ],
    out: Out,
    score: Annotated[Columns, option("COL", "A table's scores. Repeatable.")] = None,
    time: Annotated[Column, option("COL", "When each score was made.")] = None,
    patient: Annotated[Column, option("COL", "Identifies patients, or 'none'.")] = None,
    encounter: Annotated[Column, option("COL", "Identifies encounters.")] = None,
    duplicates: Duplicates = None,
    threshold: Threshold = None,
    lower_is_riskier: Annotated[Columns, option("COL", "Falls as risk rises. Repeatable.")] = None,
    percent: Percent = None,
    points: Points = None,
    model_version: Annotated[
        str | None, option("NAME", "A log's version to judge.  [default: the latest]")
    ] = None,
    outcomes: Annotated[
        Path | None, option("FILE", "A table of outcomes or of events, or a study file.")
    ] = None,
    on: Annotated[
        Columns, option("COL", "Their key; OURS=THEIRS if its names differ. Repeatable.")
    ] = None,
    outcome: Annotated[Column, option("COL", "What happened.")] = None,
    event: Event = None,
    non_event: NonEvent = None,
    event_time: Annotated[Column, option("COL", "When each event came.")] = None,
    allow_unmatched_events: Annotated[
        bool | None,
        typer.Option(
            "--allow-unmatched-events", help="Events with other keys are of unscored patients."
        ),
    ] = None,
    horizon: Annotated[
        str | None, option("TIME", "How far a score looks ahead, such as '30 days'.")
    ] = None,
    gap: Annotated[
        str | None, option("TIME", "Drop scores this close to the event, as too late.")
    ] = None,
    as_of: Annotated[
        str | None, option("DATE", "The last day that the outcomes cover, or 'yesterday'.")
    ] = None,
    time_zone: Annotated[
        str | None, option("NAME", "The hospital's, for times that bear a zone.")
    ] = None,
    baseline: Annotated[
        Path | None, option("DIR", "The output of an earlier run or audit, to compare with.")
    ] = None,
    since: Annotated[
        str | None, option("DATE", "Monitor from this day; earlier scores are the baseline.")
    ] = None,
    period: Annotated[
        str | None, option("UNIT", "week, month, quarter or year.  [default: month]")
    ] = None,
    tolerance: Annotated[
        list[str] | None, option("METRIC=SIZE", "A change too small for an alarm. Repeatable.")
    ] = None,
    input: Annotated[
        Columns, option("COL", "Watch this column for drift. Repeatable.  [default: all]")
    ] = None,
    codes: Annotated[
        Columns, option("COL", "Watch these codes, parted by ; or , or |. Repeatable.")
    ] = None,
    text: Annotated[Columns, option("COL", "Watch this text's words. Repeatable.")] = None,
    ignore: Annotated[Columns, option("COL", "Do not watch this input. Repeatable.")] = None,
    categorical: Annotated[Columns, option("COL", "Its numbers are codes. Repeatable.")] = None,
    by: By = None,
    snooze: Snooze = None,
    worksheet: Annotated[
        Path | None, option("FILE", "Write flagged cases for chart review to a new CSV file.")
    ] = None,
    sample: Annotated[int | None, option("N", "Cases in the worksheet.  [default: 100]")] = None,
    reviews: Annotated[list[Path] | None, option("FILE", "A filled worksheet. Repeatable.")] = None,
    question: Annotated[
        list[str] | None,
        option("NAME", "For reviewers. Repeatable.  [default: unplanned, penalised, preventable]"),
    ] = None,
    resamples: Resamples = None,
    seed: Annotated[int | None, option("N", "Seeds resampling and sampling.  [default: 0]")] = None,
    min_cell: MinCell = None,
    title: Title = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
) -> None:
    """Watch a model in use. Exits 3 if performance is outside its limits, and 4 for drift alone."""
    with working():
        monitored = wardlight.monitor(scores, **given(context))
    summarise(monitored, out)
    if worksheet:
        say(f"Worksheet, which names patients: {worksheet}")
    raise typer.Exit(monitored.status)
