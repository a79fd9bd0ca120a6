"""Which of the baseline's columns stand against which of today's."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from wardlight.analyses.judged import Judged
from wardlight.analyses.thresholds import sign
from wardlight.base.errors import InputError
from wardlight.base.markup import extract_texts
from wardlight.cohort import Cohort, Predictions
from wardlight.models.inputs import Input
from wardlight.monitoring.baseline import Baseline
from wardlight.monitoring.drift import Comparison
from wardlight.monitoring.scored import Scored
from wardlight.monitoring.traits import Seen
from wardlight.study.identifiers import seems_assigned


def within_feed(scored: Scored, since: datetime, now: datetime) -> list[Comparison]:
    """The rows before `since` against those after it."""
    inputs = pl.DataFrame([scored.values(name) for name in _inputs(scored)])
    pairs = [(_of_feed(scored, inputs), now)]
    if (study := _of_study(scored, inputs.columns)) is not None:
        pairs.append((study, scored.outcomes.end - scored.outcomes.horizon))
    return [
        Comparison(seen.take(np.flatnonzero(early)), seen.take(np.flatnonzero(~early)), until)
        for seen, until in pairs
        for early in [(seen.times < since).to_numpy()]
    ]


def against_study(
    scored: Scored, baseline: Baseline, judged: Judged, now: datetime
) -> list[Comparison]:
    """Its held-out rows against the feed's. Inputs are read as that study read them."""
    cohort = baseline.cohort.take(np.flatnonzero(judged.is_judged))
    columns = pl.DataFrame(cohort.attributes.to_dict() | cohort.inputs.to_dict())
    scores = pl.DataFrame({each.model: each.score for each in judged.scorings}, nan_to_null=True)
    table, watch = scored.feed.table, scored.feed.watch
    inputs = [
        Input.of(columns[name]).read_from(table, name)
        if columns.schema[name] == pl.String or table.dtype(name).is_numeric()
        else scored.numbers(name)
        for name in _inputs(scored, columns.columns)
        if name in columns.columns
    ]
    after = _of_feed(scored, pl.DataFrame(inputs))
    before = replace(
        _of_cohort(cohort, columns),
        scores=_in_own_units(scores, baseline.predictions),
        codes=columns.select(n for n in watch.codes if columns.schema.get(n) == pl.String),
    )
    if before.texts.width == after.texts.width == 1:  # a log's note has no name of its own
        after = replace(after, texts=after.texts.to_series().to_frame(before.texts.columns[0]))
    found = [Comparison(before, after, now)]
    if (study := _of_study(scored, after.inputs.columns)) is not None:
        alike = (each for each in study.inputs if columns.schema.get(each.name) == each.dtype)
        study = replace(study, inputs=pl.DataFrame(list(alike)))
        found.append(Comparison(before, study, scored.outcomes.end - scored.outcomes.horizon))
    return found


def _inputs(scored: Scored, among: list[str] | None = None) -> list[str]:
    """Those that are named, or else every column that has no other part and names nobody."""
    table, watch = scored.feed.table, scored.feed.watch
    is_own = scored.outcomes.cohort is None  # or else it may name one of the study's inputs
    ignored = {table.resolve(name) for name in watch.ignore if is_own or name in table.columns}
    if watch.input or scored.feed.is_log:
        names = [name for name in dict.fromkeys(watch.input) if table.resolve(name) not in ignored]
        for name in () if scored.feed.is_log else names:
            if why := scored.unfit(name):
                raise InputError(
                    f"{table.name}: column {name!r} cannot be an input, because it is {why}. "
                    "Leave it out with --ignore, or give it as --codes or --text."
                )
        return names
    outcome = [watch.outcome, watch.event_time] if watch.outcomes is None else []
    others = [*watch.score, *watch.codes, *watch.text, watch.time, *outcome]
    taken = ignored | {table.resolve(name) for name in others if name}
    return [
        name
        for name in table.columns
        if name not in taken
        and (among is None or name in among)
        and not scored.unfit(name)
        and not seems_assigned(scored.values(name), scored.rows["patient"])
    ]


def _of_feed(scored: Scored, inputs: pl.DataFrame) -> Seen:
    table, watch, rows = scored.feed.table, scored.feed.watch, scored.rows
    for name in watch.codes:
        if scored.unfit(name) == "an identifier":
            raise InputError(f"{table.name}: column {name!r} names patients, so it holds no codes.")
    return Seen(
        scored.patients,
        np.ones(len(rows)),
        rows["time"],
        _in_own_units(scored.scores, scored.predictions),
        inputs,
        pl.DataFrame([table.verbatim(name) for name in dict.fromkeys(watch.codes)]),
        pl.DataFrame([extract_texts(table.text(name)) for name in dict.fromkeys(watch.text)]),
    )


def _of_study(scored: Scored, covered: list[str]) -> Seen | None:
    """What the study of the outcomes knows of the matured rows, and the feed does not."""
    study, watch = scored.outcomes.cohort, scored.feed.watch
    if study is None:
        return None
    places = scored.rows.filter(pl.col("why").is_null())["place"].unique().sort()
    cohort = study.take(places.cast(pl.Int64).to_numpy())
    columns = cohort.attributes.to_dict() | cohort.inputs.to_dict()
    inputs = [each for name, each in columns.items() if name not in (*covered, *watch.ignore)]
    seen = _of_cohort(cohort, pl.DataFrame(inputs))
    return replace(seen, texts=pl.DataFrame()) if watch.text else seen


def _of_cohort(cohort: Cohort, inputs: pl.DataFrame) -> Seen:
    return Seen(
        cohort.patients,
        cohort.weights,
        cohort.rows["time"],
        inputs=inputs,
        texts=cohort.texts,
        history=cohort.history,
    )


def _in_own_units(scores: pl.DataFrame, predictions: Predictions) -> pl.DataFrame:
    return pl.DataFrame([each * sign(predictions.models[each.name].scale) + 0.0 for each in scores])
