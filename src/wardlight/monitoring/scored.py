"""A feed's rows with their scores and outcomes, from which every cohort here is cut."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from wardlight.analyses.alerts import HOURS_TO_EVENT
from wardlight.base.arrays import Ints
from wardlight.base.errors import InputError
from wardlight.cohort import Cohort, Exclusion, ModelInfo, Outcome, Predictions, Source
from wardlight.models.column import Column, read_scores
from wardlight.models.model import Cases
from wardlight.monitoring.feed import Feed, clock_times
from wardlight.monitoring.outcomes import Outcomes, join_outcomes
from wardlight.monitoring.public_settings import redact_settings
from wardlight.monitoring.reasons import BY_DESIGN, excluding
from wardlight.monitoring.settings import as_option
from wardlight.study.auditing import column_models
from wardlight.study.duplicates import mark_duplicates, validate_distinct_rows
from wardlight.study.eligibility import Sieve, first_row
from wardlight.study.identifiers import identifying, repeats
from wardlight.study.loading import validated
from wardlight.study.placeholders import validate_measurements
from wardlight.study.schema import NO_PATIENT

SPLIT = "prospective"


@dataclass(frozen=True, eq=False)
class Scored:
    """`feed.table`, `outcomes.rows` and each of `predictions` are row for row."""

    feed: Feed
    outcomes: Outcomes
    predictions: Predictions
    _values: dict[str, pl.Series] = field(default_factory=dict)

    @classmethod
    def of(cls, feed: Feed) -> Self:
        feed, rows = _usable(feed)
        predictions = _predictions(feed, rows)
        risk_models = [name for name, info in predictions.models.items() if info.scale == "risk"]
        outcomes = join_outcomes(feed, rows, _pivot_scores(predictions).select(risk_models))
        if feed.watch.patient:
            rows = excluding(outcomes.rows, pl.col("patient").is_null(), "no patient")
            outcomes = replace(outcomes, rows=rows)
        return cls(feed, outcomes, predictions)

    @property
    def rows(self) -> pl.DataFrame:
        return self.outcomes.rows

    @property
    def source(self) -> Source:
        return Source(self.feed.table.name, self.feed.table.sha256)

    def values(self, name: str) -> pl.Series:
        table = self.feed.table
        if name not in self._values:
            is_code = table.resolve(name) in map(table.resolve, self.feed.watch.categorical)
            try:
                self._values[name] = table.categories(name) if is_code else table.values(name)
            except InputError:
                if name in self.feed.watch.by:
                    raise
                self._values[name] = self.numbers(name)
        return self._values[name]

    def numbers(self, name: str) -> pl.Series:
        """Words that turn up among an input's numbers are drift, so they count as missing."""
        table = self.feed.table
        words = table.text(name).is_in(table.stray_words(name))
        return table.with_cells(name, table.text(name).set(words.fill_null(False), None)).numbers(
            name
        )

    def unfit(self, name: str) -> str | None:
        """Why a column's values cannot be named in public."""
        table, watch = self.feed.table, self.feed.watch
        own = [watch.patient, watch.encounter, *(key.partition("=")[0] for key in watch.on)]
        if table.resolve(name) in map(table.resolve, filter(None, own)):
            return "an identifier"
        outcome = watch.outcome if watch.outcomes is None else None
        if outcome and table.resolve(name) == table.resolve(outcome):
            return "the outcome"
        if table.kind(name) in ("time", "other"):
            return "neither numbers nor categories"
        return identifying(name, self.values(name), self.rows["patient"] if watch.patient else None)

    def cohort(self, why: pl.Series, by_design: tuple[str, ...] = ()) -> tuple[Cohort, Predictions]:
        """The rows that have no reason to be left out, and a count for each reason."""
        counts = why.alias("why").drop_nulls().value_counts().sort("why").rows()
        exclusions = (
            *self.feed.exclusions,
            *(Exclusion(each, n, each in (*BY_DESIGN, *by_design)) for each, n in counts),
        )
        is_kept = why.is_null()
        rows = self.rows.filter(is_kept)
        kept = pl.concat([is_kept] * len(self.predictions.models))
        predictions = replace(self.predictions, table=self.predictions.table.filter(kept))
        lead = rows.select(pl.col("^lead$")).rename({"lead": HOURS_TO_EVENT}, strict=False)
        cohort = Cohort.assemble(
            rows=rows.with_columns(outcome_time=pl.col("time") + self.outcomes.horizon),
            truth=rows.select(pl.col("truth").alias(self.outcomes.name)),
            outcome=Outcome(self.outcomes.name, event=tuple(self.public_settings["event"])),
            source=self.source,
            attributes=pl.DataFrame([each.filter(is_kept) for each in self._attributes]),
            scores=pl.DataFrame([each.filter(is_kept) for each in self.scores]),
            measures=lead if lead.width else None,
            exclusions=exclusions,
        )
        return replace(cohort, remarks=self.outcomes.remarks), predictions

    @cached_property
    def public_settings(self) -> dict[str, list[str]]:
        return redact_settings(self.feed, self.outcomes.table)

    @cached_property
    def patients(self) -> Ints:
        """Each row's, numbered. A row that names none is a patient of its own."""
        first = pl.col("row").min().over("patient")
        number = pl.when(pl.col("patient").is_null()).then("row").otherwise(first).rank("dense")
        return self.rows.select(number.cast(pl.Int64) - 1).to_series().to_numpy()

    @cached_property
    def scores(self) -> pl.DataFrame:
        return _pivot_scores(self.predictions)

    @cached_property
    def _attributes(self) -> list[pl.Series]:
        study, found = self.outcomes.cohort, []
        if study is not None:
            found = [each.gather(self.rows["place"]) for each in study.attributes]
        for name in dict.fromkeys(self.feed.watch.by):
            if name in (each.name for each in found):
                continue
            if why := self.unfit(name):
                raise InputError(
                    f"{self.source.name}: column {name!r} cannot be audited by group, because it "
                    f"is {why}. Leave it out, or name another column."
                )
            validate_measurements(self.feed.table, name, self.values(name))
            found.append(self.values(name))
        return found


def _pivot_scores(predictions: Predictions) -> pl.DataFrame:
    """Return a column of scores for each model."""
    by_model = predictions.table["score"].to_numpy().reshape(len(predictions.models), -1)
    return pl.DataFrame(dict(zip(predictions.models, by_model, strict=True)), nan_to_null=True)


def _usable(feed: Feed) -> tuple[Feed, pl.DataFrame]:
    watch, sieve = feed.watch, Sieve(feed.table, list(feed.exclusions))
    if str(watch.patient).lower() == NO_PATIENT:
        watch = watch.changed(patient=None)
        if watch.encounter and repeats(feed.table, watch.encounter):
            watch = watch.changed(patient=watch.encounter)
    if watch.snooze and not watch.encounter:
        raise InputError("An alert is snoozed within its encounter, so give --encounter COL.")
    if watch.duplicates == "drop":
        sieve.drop(mark_duplicates(sieve.table), "a copy of an earlier row", by_design=True)
    times = clock_times(sieve.table, str(watch.time), watch.time_zone)
    sieve.drop(times.is_null(), f"no time in {watch.time!r}")
    times = times.drop_nulls()
    if watch.end:
        sieve.drop(times >= watch.end, f"a score made after {watch.as_of}", by_design=True)
        times = times.filter(times < watch.end)
    table, nobody = sieve.table, pl.repeat(None, len(times), dtype=pl.String, eager=True)
    rows = pl.DataFrame(
        {
            "row": table.positions,
            "patient": table.identifiers(watch.patient) if watch.patient else nobody,
            "encounter": table.identifiers(watch.encounter) if watch.encounter else nobody,
            "time": times,
        }
    )
    if watch.encounter and not feed.is_log:
        moment = pl.lit(table.times(str(watch.time)))  # the clock shows an autumn hour twice
        is_new = pl.struct("patient", "encounter", moment=moment).is_first_distinct()
        if (again := rows.select(~is_new & pl.col("encounter").is_not_null()).to_series()).any():
            raise InputError(
                f"{table.name}, {first_row(table, again)}: an earlier row has the same patient, "
                "encounter and time. Remove the copies, as with --duplicates drop."
            )
    if not (watch.duplicates or feed.is_log):
        validate_distinct_rows(table, [watch.patient, watch.encounter, watch.time])
    return replace(feed, table=table, watch=watch, exclusions=tuple(sieve.exclusions)), rows


def _predictions(feed: Feed, rows: pl.DataFrame) -> Predictions:
    watch, nothing = feed.watch, pl.DataFrame()
    traits = {name: getattr(watch, name) for name in ("lower_is_riskier", "percent", "points")}
    scores = read_scores(feed.table, dict.fromkeys(watch.score), watch.percent)
    unjudged = Cohort(rows, nothing, nothing, nothing, scores, Outcome(""), Source("", ""))
    tables, infos = [], {}
    for name, settings in column_models(list(watch.score), traits).items():
        try:
            model = validated(Column, settings, lambda _: as_option(("score",))).bind(unjudged)
        except InputError as error:
            raise InputError(f"{feed.table.name}: {error}") from error
        found = model.predict(Cases(nothing, scores))
        description = feed.descriptions.get(name) or model.describe()
        infos[name] = ModelInfo("column", model.scale, description)
        tables.append(
            rows.select("row", score=np.asarray(found.values[:, 0])).with_columns(
                model=pl.lit(name), split=pl.lit(SPLIT), reason=found.why_none()
            )
        )
    return Predictions.assemble(pl.concat(tables), infos)
