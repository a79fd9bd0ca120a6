"""Chart review: a worksheet of flagged cases goes out, and the reviewers' answers come back."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.base.arrays import Bools
from wardlight.base.errors import InputError, listed
from wardlight.monitoring.feed import other_table
from wardlight.monitoring.settings import Watch
from wardlight.stats.agreement import agreement
from wardlight.stats.decisions import share
from wardlight.stats.estimate import undefined
from wardlight.study.eligibility import first_row
from wardlight.study.listings import Listing
from wardlight.tables import Table
from wardlight.tables.text import NO, YES, loose_name
from wardlight.tables.writing import inert_table

_CASE, _REVIEWER, _COMMENT = "case", "reviewer", "comment"
_ABOUT_THE_CASE = (_CASE, "patient", "encounter", "time")
_ANSWERS = {
    **dict.fromkeys([*YES, "y"], True),
    **dict.fromkeys([*NO, "n"], False),
    **dict.fromkeys(["unsure", "unclear", "unknown", "?"]),
}


def flagged_cases(scoring: Scoring) -> pl.DataFrame:
    return _cases(scoring.judged, scoring.score >= min(scoring.cuts))


def _cases(judged: Judged, among: Bools) -> pl.DataFrame:
    """Each encounter's first such score that the event followed.

    A case's code depends on nothing but the case, and no spreadsheet takes it for a number.
    """
    rows = judged.cohort.rows.select("patient", "encounter", "time")
    if not (rows["patient"].count() or rows["encounter"].count()):
        raise InputError("Reviewers must find each chart, so give --patient or --encounter.")
    whose = pl.coalesce("encounter", pl.col("time").dt.to_string("%FT%T%.6f"))
    cases = (
        rows.with_columns(person=judged.cohort.patients)
        .filter(judged.truth(None) & among)
        .sort("time")
        .with_columns(key=pl.concat_str("patient", whose, separator="\n", ignore_nulls=True))
        .unique("key", keep="first", maintain_order=True)
    )
    codes = [f"case-{_digest(key)}" for key in cases["key"]]
    return cases.drop("key").insert_column(0, pl.Series(_CASE, codes, pl.String))


def check_questions(questions: Sequence[str]) -> None:
    names = [*_ABOUT_THE_CASE, _REVIEWER, _COMMENT, *map(loose_name, questions)]
    if not questions or len(set(names)) < len(names):
        raise InputError(
            f"Each --question needs a name of its own, other than {listed(names[:6])}."
        )
    header = inert_table(pl.DataFrame(schema=list(questions))).columns
    if live := [name for name in questions if name not in header]:
        raise InputError(f"A spreadsheet would run --question {live[0]!r}. Start it with a letter.")


def check_worksheet(path: Path, out: Path | None) -> None:
    if path.exists():
        raise InputError(f"{path} is already there, and may hold answers. Choose a new file.")
    if out and out.resolve() in path.resolve().parents:
        raise InputError(f"The worksheet names patients, so write it outside the report, {out}.")
    if path.suffix.lower() != ".csv":
        raise InputError(f"The worksheet is a CSV file, so end {path} in .csv.")
    Listing(path).check()


def worksheet(scoring: Scoring, watch: Watch) -> pl.DataFrame:
    """A simple random sample, in random order and without scores, so that reviewers are blind."""
    if (cases := flagged_cases(scoring)).is_empty():
        raise InputError("No flagged prediction has had its event yet. Leave out --worksheet.")
    lots = pl.Series([_digest(f"{watch.seed} {case}") for case in cases[_CASE]])
    blanks = (pl.lit(None, pl.String).alias(n) for n in (_REVIEWER, *watch.question, _COMMENT))
    return cases[lots.arg_sort().head(watch.sample)].select(_ABOUT_THE_CASE).with_columns(blanks)


def reviewed(scoring: Scoring, watch: Watch) -> Iterator[Row]:
    """Each case counts once, shared among the answers about it."""
    cases = flagged_cases(scoring)
    tables = [other_table(source, watch) for source in watch.reviews]
    if len({table.sha256 for table in tables}) < len(tables):
        raise InputError("--reviews has the same file twice, which would pass for agreement.")
    answers = pl.concat(
        _answers(table, place, cases, watch.question) for place, table in enumerate(tables)
    ).join(cases.select(_CASE, "person"), _CASE)
    columns = scoring.columns(scoring.overall, min(scoring.cuts)) | {"analysis": "review"}
    # A review of every case gives their number, which the rest of the report may withhold.
    missed = len(_cases(scoring.judged, scoring.scored)) - len(cases)
    hides_cases = 0 < missed < watch.min_cell or scoring.withholds(None, ("", min(scoring.cuts)))
    shown: list[set[str]] = []  # for each question so far, the cases with a yes
    for place, question in enumerate(watch.question):
        given = answers.select(_CASE, _REVIEWER, "person", "where", yes=str(place)).drop_nulls()
        if (again := given.filter(~pl.struct(_CASE, _REVIEWER).is_first_distinct())).height:
            raise InputError(
                f"{again['where'][0]}: one reviewer has answered {question!r} twice for this "
                f"case. Keep one answer, or tell the reviewers apart in the column {_REVIEWER!r}."
            )
        tallies = given.group_by(_CASE, "person").agg(pl.col("yes").sum(), pl.len()).sort(_CASE)
        own = set(tallies.filter(pl.col("yes") > 0)[_CASE])
        is_census = len(cases) - len(tallies) < watch.min_cell
        follows = (is_census and hides_cases) or any(
            _is_nearly(own, other, watch.min_cell) for other in shown
        )
        rows = [*_question(tallies, columns | {"outcome": question}, watch.min_cell, follows)]
        if not rows[0]["withheld"]:
            shown.append(own)
        yield from rows
        if unanswered_count := answers[_CASE].n_unique() - len(tallies):
            yield columns | {
                "metric": "excluded",
                "outcome": question,
                "stratum": "cases with no answer, or only unsure ones",
                "estimate": unanswered_count,
                "n": unanswered_count,
                "events": None,
                "note": "an exact count",
                # With another question's `n`, it would give the number of cases in a census.
                "withheld": hides_cases or rows[0]["withheld"],
            }


def _is_nearly(one: set[str], other: set[str], min_cell: int) -> bool:
    """If only unplanned cases can be penalised, subtraction gives those that were not."""
    return (one < other or other < one) and len(one ^ other) < min_cell


def _question(tallies: pl.DataFrame, columns: Row, min_cell: int, follows: bool) -> Iterator[Row]:
    yes, answers = (tallies[name].cast(pl.Float64).to_numpy() for name in ("yes", "len"))
    patients = tallies["person"].to_numpy()

    def is_few(*kinds: Bools) -> bool:
        return any(0 < len(np.unique(patients[kind])) < min_cell for kind in kinds)

    sides, parts = np.repeat([True, False], len(yes)), np.append(yes, answers - yes)
    found = undefined("no answers")
    if len(yes):
        found = share(sides, parts / np.tile(answers, 2), np.tile(patients, 2))
    hidden = follows or is_few(yes > 0, yes < answers, 2 * yes >= answers, 2 * yes <= answers)
    yield row("share", found, **columns | {"n": len(yes), "events": None, "withheld": hidden})
    paired = answers > 1
    kinds = yes == 0, yes == answers, (yes > 0) & (yes < answers)
    hidden |= is_few(*(paired & kind for kind in kinds), ~paired & (yes > 0), ~paired & (yes == 0))
    counts = {"n": int(paired.sum()), "events": None, "withheld": hidden and bool(paired.any())}
    for metric, estimate in agreement(yes, answers, patients).items():
        yield row(metric, estimate, **columns | counts)


def _answers(
    table: Table, place: int, cases: pl.DataFrame, questions: Sequence[str]
) -> pl.DataFrame:
    """A file whose rows name no reviewer is one reviewer's."""
    codes = table.text(_CASE).str.to_lowercase()
    answers = {str(number): _yes(table, question) for number, question in enumerate(questions)}
    is_answered = (
        pl.DataFrame(answers).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )
    if (unknown := is_answered & ~codes.is_in(cases[_CASE].implode()).fill_null(False)).any():
        raise InputError(
            f"{table.name}, column {_CASE!r}, {first_row(table, unknown)}: this is not one of the "
            "flagged cases with the event. Use the scores, outcomes and threshold that made the "
            "worksheet, or remove the row."
        )
    names = pl.repeat(None, len(table), dtype=pl.String, eager=True)
    if _REVIEWER in map(loose_name, table.columns):
        names = table.verbatim(_REVIEWER).str.to_lowercase()
    where = f"{table.name}, data row " + (table.positions + 1).cast(pl.String)
    reviewers = names.fill_null(f"file {place}")
    return pl.DataFrame({_CASE: codes, _REVIEWER: reviewers, "where": where, **answers})


def _yes(table: Table, question: str) -> pl.Series:
    words = table.text(question).str.to_lowercase().str.replace(r"^([01])[.,]0+$", "$1")
    if (unread := ~words.is_in([*_ANSWERS])).any():
        raise InputError(
            f"{table.name}, column {question!r}, {first_row(table, unread.fill_null(False))}: "
            f"{table.text(question).filter(unread)[0]!r} is not yes, no or unsure. Correct it, "
            "and put remarks in another column."
        )
    return words.replace_strict(_ANSWERS, return_dtype=pl.Boolean)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
