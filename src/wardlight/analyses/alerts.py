"""What would repeated scores ask of those who answer their alerts?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from wardlight.analyses.groups import rounded
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.base.arrays import Floats, Ints
from wardlight.base.settings import duration
from wardlight.stats.alerts import DAY, Stream, number_needed, quantile
from wardlight.stats.estimate import Estimate, mapped
from wardlight.stats.measures import measure

HOURS_TO_EVENT = "hours to the event"  # among a cohort's measures
HIGHEST, EVERY, SNOOZED, FIRST = "highest", "every score", "snoozed", "first crossing"

_ROLLED_UP = ("outcome_rate", "auroc", "auprc")
_ROLLED_UP_AT_A_THRESHOLD = ("flag_rate", "sensitivity", "specificity", "ppv", "npv")
_LEADS = {"lead_hours": 0.5, "lead_hours_lower_quartile": 0.25, "lead_hours_upper_quartile": 0.75}


class Tally:
    """The counts shown so far, of events and of others. No two may differ by a small count."""

    def __init__(self, min_cell: int) -> None:
        self._min_cell, self._shown = min_cell, ({0}, {0})

    def withholds(self, events: int, others: int = 0) -> bool:
        """If it does not, the counts are taken as shown."""
        sides = list(zip((events, others), self._shown, strict=True))
        if any(0 < abs(count - each) < self._min_cell for count, shown in sides for each in shown):
            return True
        for count, shown in sides:
            shown.add(count)
        return False


def alerts(judged: Judged) -> Iterator[Row]:
    if judged.settings.alerts is None:
        return
    rows = judged.cohort.rows.select("patient", "encounter", time=pl.col("time").dt.epoch("us"))
    rows, earliest = rows.with_row_index(), pl.col("index").min().over("patient", "encounter")
    # A row that names no encounter is one of its own.
    first = pl.when(pl.col("encounter").is_null()).then("index").otherwise(earliest).cast(pl.Int64)
    encounters, times = rows.select(first).to_series().to_numpy(), rows["time"].to_numpy()
    order = np.lexsort((times, encounters))
    for scoring in judged.scorings:
        if len(own := order[scoring.scored[order]]):
            stream = Stream(
                np.cumsum(np.diff(encounters[own], prepend=-1) > 0) - 1,
                times[own],
                judged.truth(scoring.label)[own],
                scoring.score[own],
                judged.cohort.weights[own],
                judged.cohort.patients[own],
                None if judged.folds is None or scoring.is_pooled else judged.folds[own],
            )
            lead = judged.cohort.measures.get_column(HOURS_TO_EVENT, default=None)
            yield from _Burden(scoring, stream, None if lead is None else lead.to_numpy()[own])


class _Burden:
    def __init__(self, scoring: Scoring, stream: Stream, lead: Floats | None) -> None:
        self._scoring, self._stream, self._lead = scoring, stream, lead
        self._tally = Tally(scoring.judged.settings.min_cell)
        # The rest of the report shows the rows, and those that are flagged.
        for cut in (-np.inf, *scoring.cuts):
            self._withholds(np.flatnonzero(stream.score >= cut))
        self._events = int(stream.has_event.sum())
        others = len(stream.starts) - self._events
        self._hides_encounters = scoring.withholds(None) or self._tally.withholds(
            self._events, others
        )

    def __iter__(self) -> Iterator[Row]:
        stream, settings = self._stream, self._scoring.judged.settings.alerts
        repeats = len(stream.starts) < len(stream.times)
        if repeats:
            yield from self._highest()
        for cut in self._scoring.cuts:
            flagged = np.flatnonzero(stream.score >= cut)
            rules = {EVERY: flagged}
            if repeats and settings and settings.snooze:
                silence = round(duration(settings.snooze).total_seconds() / 86_400 * DAY)
                rules[SNOOZED] = stream.snoozed(flagged, silence)
            if repeats:
                rules[FIRST] = stream.first_of(flagged)
            for rule, raised in rules.items():
                yield from self._rule(raised, self._columns(rule, cut), cut)

    def _highest(self) -> Iterator[Row]:
        scoring, sample = self._scoring, self._stream.highest()
        measures = measure(sample, scoring.cuts, scoring.judged.resampler, is_risk=False)
        counts = {"n": measures.n, "events": measures.events}
        for metric in _ROLLED_UP:
            columns = self._columns(HIGHEST, None) | counts | {"withheld": self._hides_encounters}
            yield row(metric, measures.metrics[metric, None], **columns)
        for cut in scoring.cuts:
            found = sample.truth[sample.score >= cut]
            withheld = self._hides_encounters or self._tally.withholds(
                int(found.sum()), int((~found).sum())
            )
            columns = self._columns(HIGHEST, cut) | counts | {"withheld": withheld}
            for metric in _ROLLED_UP_AT_A_THRESHOLD:
                yield row(metric, measures.metrics[metric, cut], **columns)
            needed = number_needed(measures.metrics["ppv", cut])
            yield row("number_needed_to_evaluate", needed, **columns)

    def _rule(self, raised: Ints, columns: Row, cut: float) -> Iterator[Row]:
        stream, is_veiled = self._stream, self._scoring.withholds(None, ("", cut))
        of_alerts = columns | {
            "n": len(raised),
            "events": int(stream.truth[raised].sum()),
            "withheld": is_veiled or self._withholds(raised),
        }
        yield row("alerts_per_day", stream.per_day(raised), **of_alerts)
        yield row("alerts_per_100_patient_days", stream.per_100_patient_days(raised), **of_alerts)
        yield row("ppv", ppv := stream.ppv(raised), **of_alerts)
        yield row("number_needed_to_evaluate", number_needed(ppv), **of_alerts)

        caught = stream.caught(raised)
        columns["withheld"] = (
            is_veiled or self._hides_encounters or self._tally.withholds(len(caught))
        )
        counts = {"n": len(stream.starts), "events": self._events}
        yield row("sensitivity", stream.sensitivity(raised), **columns, **counts)
        if self._lead is not None:
            timed = caught[~np.isnan(self._lead[caught])]
            columns["withheld"] |= self._tally.withholds(len(timed))
            for metric, level in _LEADS.items():
                hours = quantile(
                    self._lead[timed], level, stream.weight[timed], stream.patients[timed]
                )
                yield row(metric, _to_two_digits(hours), **columns, n=len(timed))

    def _withholds(self, rows: Ints) -> bool:
        right = int(self._stream.truth[rows].sum())
        return self._tally.withholds(right, len(rows) - right)

    def _columns(self, rule: str, cut: float | None) -> Row:
        usual = self._scoring.columns(self._scoring.overall, cut)
        named = {name: usual[name] for name in ("model", "label", "threshold")}
        return {"analysis": "alerts", "stratum": rule, **named}


def _to_two_digits(estimate: Estimate) -> Estimate:
    """A quantile is some patient's own value."""

    def short(value: float) -> float:
        return float(rounded(np.array([value]), 2)[0])

    if not estimate.defined:
        return estimate
    return replace(estimate, value=short(estimate.value), limits=mapped(estimate.limits, short))
