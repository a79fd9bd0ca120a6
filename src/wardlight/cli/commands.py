"""The commands. Each has the options of a function in the public API."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import wardlight
from wardlight.cli.options import (
    Allow,
    By,
    Columns,
    Data,
    DateFormat,
    Decimal,
    Duplicates,
    Encoding,
    Event,
    Keep,
    MinCell,
    Missing,
    NonEvent,
    Out,
    Patient,
    Percent,
    Points,
    Resamples,
    SavedModel,
    Seed,
    Sheet,
    Snooze,
    Threshold,
    Title,
    examples,
    headed,
    option,
)
from wardlight.cli.terminal import (
    say,
    show_attrition,
    show_bills,
    show_simulation,
    summarise,
    summarise_sentences,
    working,
)

app = typer.Typer(
    help=wardlight.__doc__,
    epilog=examples(
        "wardlight demo             see a report, on made-up patients",
        "wardlight audit --help     check scores that you already have",
        "wardlight init FILE        start to build models from a table",
    ),
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can print local variables, which hold patients' data
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"wardlight {wardlight.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    out: Out = Path("demo"),
    tables: Annotated[
        Path | None, option("DIR", "Only write sample tables here, to try the other commands on.")
    ] = None,
    seed: Annotated[int | None, option("N", "With --tables: another hospital's.")] = None,
) -> None:
    """Compare three models on synthetic patients, and find the planted faults."""
    if tables:
        with working():
            files = wardlight.sample_tables(tables, seed=seed or 0)
        say(f"Wrote {', '.join(map(str, files))}. The patients are made up.")
        return
    if seed is not None:
        raise typer.BadParameter("it goes with --tables.", param_hint="'--seed'")
    with working():
        evaluation = wardlight.demo(out)
    summarise(evaluation, out)
    say(f"A study file to copy: {out / 'study.yaml'}")


@app.command(
    cls=headed(
        lower_is_riskier="Scores that are not risks from 0 to 1",
        intersect="Groups",
        exclude="Rows",
        time="Repeated scores and alerts",
        resamples="The report",
        missing="Reading the file",
    ),
    epilog=examples(
        "wardlight audit scores.csv --outcome died --score vendor --patient mrn --out report"
    ),
)
def audit(
    context: typer.Context,
    data: Data,
    outcome: Annotated[str, option("COL", "The column that says what happened.")],
    score: Annotated[list[str], option("COL", "A model's scores. Repeatable.")],
    out: Out,
    event: Event = None,
    non_event: NonEvent = None,
    patient: Patient = None,
    by: By = None,
    threshold: Threshold = None,
    lower_is_riskier: Annotated[
        Columns, option("COL", "A score that falls as risk rises. Repeatable.")
    ] = None,
    percent: Percent = None,
    points: Points = None,
    intersect: Annotated[
        list[str] | None, option("COL,COL", "Compare combinations of groups. Repeatable.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        option("COL=GROUP", "Compare with this group, not the largest. Repeatable."),
    ] = None,
    bands: Annotated[
        list[str] | None, option("COL=N,N", "Cut a --by column of numbers here. Repeatable.")
    ] = None,
    categorical: Annotated[
        Columns, option("COL", "A --by column whose numbers are codes. Repeatable.")
    ] = None,
    severity: Annotated[str | None, option("COL", "Compare groups at equal severity.")] = None,
    stay: Annotated[str | None, option("COL", "With --severity: a length of stay too.")] = None,
    treated: Annotated[
        str | None, option("COL", "With --severity: a yes-or-no treatment too.")
    ] = None,
    exclude: Annotated[
        list[str] | None, option("COL=VALUE", "Leave out the rows with this value. Repeatable.")
    ] = None,
    duplicates: Duplicates = None,
    weight: Annotated[str | None, option("COL", "Sampling weights.")] = None,
    outcomes: Annotated[
        Path | None, option("FILE", "A second table, with the outcome and any groups.")
    ] = None,
    on: Annotated[Columns, option("COL", "The key that joins the two tables. Repeatable.")] = None,
    unmatched: Annotated[
        str | None, option("RULE", "For a row that --outcomes lacks: exclude or non-event.")
    ] = None,
    time: Annotated[str | None, option("COL", "When each prediction was made.")] = None,
    encounter: Annotated[
        str | None, option("COL", "Identifies encounters, to measure the burden of alerts.")
    ] = None,
    event_time: Annotated[
        str | None, option("COL", "When the event came. Later scores are dropped.")
    ] = None,
    snooze: Snooze = None,
    resamples: Resamples = None,
    seed: Annotated[int | None, option("N", "Seeds the resampling.  [default: 0]")] = None,
    min_cell: MinCell = None,
    title: Title = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
) -> None:
    """Judge scores that are already in a table."""
    with working():
        evaluation = wardlight.audit(data, **given(context))
    summarise(evaluation, out)


@app.command(epilog=examples("wardlight init patients.csv --outcome died --patient mrn"))
def init(
    context: typer.Context,
    data: Data,
    outcome: Annotated[str | None, option("COL", "What to predict.")] = None,
    event: Event = None,
    non_event: NonEvent = None,
    patient: Patient = None,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="The study file, which must be new.")
    ] = Path("study.yaml"),
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
) -> None:
    """Look at a table and write a commented study file."""
    with working():
        wardlight.init(data, **given(context))
    todo = "Replace each FILL_IN in it" if "FILL_IN" in out.read_text("utf-8") else "Read it"
    say(f"Wrote {out}. {todo}, then: wardlight run {out} --out report")


@app.command(epilog=examples("wardlight run study.yaml --out report"))
def run(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study file; see init.")],
    out: Annotated[
        Path | None, option("DIR", "The folder for the report and models. Needed unless --dry-run.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Only show a language model's prompt, and count its calls."),
    ] = False,
) -> None:
    """Train, compare and audit the models of a study."""
    if dry_run:
        with working():
            bills = wardlight.dry_run(study, out=out)
        show_bills(bills)
        return
    if out is None:
        raise typer.BadParameter("give the folder for the report.", param_hint="'--out'")
    with working():
        evaluation = wardlight.run(study, out=out)
    from wardlight.study.roles import DROPPED_INPUTS_PREFIX  # which would slow down --help

    for note in evaluation.report.context.notes:
        if note.startswith(DROPPED_INPUTS_PREFIX):
            say(note)
    summarise(evaluation, out)


@app.command()
def cohort(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")],
    out: Annotated[Path, option("DIR", "The folder for the cohort, from which run can go on.")],
) -> None:
    """Build a study's cohort, and train nothing."""
    with working():
        built = wardlight.build_cohort(study, out=out)
    show_attrition(built)
    say(f"\nCohort: {out / 'private' / 'cohort.parquet'}")


@app.command()
def synth(
    context: typer.Context,
    out: Annotated[Path, option("DIR", "A new folder for the tables.")],
    patients: Annotated[int | None, option("N", "How many patients.  [default: 5000]")] = None,
    seed: Seed = None,
    parquet: Annotated[bool, typer.Option("--parquet", help="Write Parquet, not CSV.")] = False,
    notes: Annotated[bool, typer.Option(help="Write clinical notes.")] = True,
    drift: Annotated[
        float | None, option("X", "Add this to readmission's log odds from 2021.  [default: 0.3]")
    ] = None,
    like: Annotated[
        Path | None, option("OMOP", "Imitate this folder's or study file's common codes.")
    ] = None,
) -> None:
    """Write a synthetic hospital as an OMOP database, with its planted truth."""
    with working():
        wardlight.synthesize(**given(context))
    say(f"Wrote {out}. What was planted is in {out / 'truth.json'}")


@app.command(
    epilog=examples("wardlight predict report/private/models/boosted new.csv --out risks.csv")
)
def predict(
    context: typer.Context,
    model: SavedModel,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A table, or a health record's extract.")
    ],
    out: Annotated[Path, option("FILE", "The scores, as .csv or .parquet.")],
    keep: Keep = None,
    reasons: Annotated[int | None, option("N", "Give each row's N main reasons.")] = None,
    times: Annotated[
        Path | None,
        option("FILE", "For an extract: the patients, and times or encounters, to score."),
    ] = None,
    allow: Allow = None,
    missing: Missing = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_format: DateFormat = None,
) -> None:
    """Score a table, or an extract of a health record, with a saved model."""
    with working():
        scores = wardlight.predict(model, data, **given(context))
    say(f"Wrote {scores.height:,} rows to {out}")
    if unscored_count := scores["reason"].count():
        say(f"Rows with no score: {unscored_count:,}. The column `reason` says why.")
    for column in ("imputed", "out_of_range", "unseen"):
        if row_count := scores[column].count():
            say(f"Rows with an input named in the column `{column}`: {row_count:,}.")


@app.command(epilog=examples("wardlight pool north/results.csv south/results.csv --out pooled"))
def pool(
    context: typer.Context,
    results: Annotated[
        list[Path], typer.Argument(metavar="RESULTS", help="Each site's results.csv or folder.")
    ],
    out: Out,
    name: Annotated[
        list[str] | None, option("NAME", "The sites' names, in order. Repeatable.")
    ] = None,
    min_cell: Annotated[
        int | None, option("N", "Refuse results that show a count below this.  [default: 11]")
    ] = None,
    title: Title = None,
) -> None:
    """Combine several hospitals' results, with no patient's data."""
    with working():
        pooled = wardlight.pool(results, **given(context))
    summarise_sentences(pooled.summary, out)


@app.command()
def schema() -> None:
    """Print the study file's JSON Schema, for an editor."""
    say(json.dumps(wardlight.study_schema(), indent=1))


@app.command()
def simulate(
    context: typer.Context,
    group: Annotated[list[str] | None, option("NAME=N", "A group's patients. Repeatable.")] = None,
    patients: Annotated[list[int] | None, option("N", "A study's size. Repeatable.")] = None,
    gap: Annotated[
        list[float] | None, option("P", "The second group's extra fall in risk. Repeatable.")
    ] = None,
    replications: Annotated[
        int | None, option("N", "Runs of each scenario.  [default: 500]")
    ] = None,
    seed: Seed = None,
    out: Annotated[Path | None, option("FILE", "A new CSV file, with every group's rows.")] = None,
) -> None:
    """Measure the treatment audit's bias, coverage and power on simulated patients."""
    with working():
        table = wardlight.simulate(**given(context))
    show_simulation(table)


def given(context: typer.Context) -> dict[str, Any]:
    """The options that have a value, under the names that the API shares."""
    names = [p.name for p in context.command.params if p.param_type_name == "option" and p.name]
    return {name: context.params[name] for name in names if context.params[name] not in (None, ())}
