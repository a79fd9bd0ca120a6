"""Repeated scores within encounters, and the alerts that they would raise."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.stats.decisions import share
from wardlight.stats.estimate import Estimate, mapped, undefined
from wardlight.stats.influence import Influenced, by_patient, kish
from wardlight.stats.sample import Sample

DAY = 86_400_000_000


@dataclass(frozen=True, eq=False)
class Stream:
    """Rows by encounter and then by time, in microseconds. Encounters are numbered from 0."""

    encounters: Ints
    times: Ints
    truth: Bools  # whether the event followed this score in time to count
    score: Floats
    weight: Floats
    patients: Ints
    folds: Ints | None = None

    @cached_property
    def starts(self) -> Ints:
        return self.first_of(np.arange(len(self.times)))

    @cached_property
    def has_event(self) -> Bools:
        return np.asarray(np.logical_or.reduceat(self.truth, self.starts))

    def first_of(self, rows: Ints) -> Ints:
        """Each encounter's first among these rising rows."""
        return np.asarray(rows[np.diff(self.encounters[rows], prepend=-1) > 0])

    def highest(self) -> Sample:
        """A row for each encounter. With an event, only scores that foretold it in time count."""
        counts = self.truth | ~self.has_event[self.encounters]
        top = np.maximum.reduceat(np.where(counts, self.score, -np.inf), self.starts)
        weight, patients = self.weight[self.starts], self.patients[self.starts]
        folds = None if self.folds is None else self.folds[self.starts]
        return Sample.ranked(self.has_event, top, weight, patients, folds)

    def snoozed(self, flagged: Ints, silence: int) -> Ints:
        """The flagged rows that come at least `silence` after their encounter's last alert."""
        alerts, last, until = [], -1, 0
        columns = flagged, self.encounters[flagged], self.times[flagged]
        for row, encounter, time in zip(*(column.tolist() for column in columns), strict=True):
            if encounter != last or time >= until:
                alerts.append(row)
                last, until = encounter, time + silence
        return np.array(alerts, np.int64)

    def caught(self, alerts: Ints) -> Ints:
        """Each encounter's first alert that the event followed."""
        return self.first_of(alerts[self.truth[alerts]])

    def sensitivity(self, alerts: Ints) -> Estimate:
        events = self.starts[self.has_event]
        is_caught = np.isin(self.encounters[events], self.encounters[self.caught(alerts)])
        found = share(is_caught, self.weight[events], self.patients[events])
        return found if len(events) else undefined("no events")

    def ppv(self, alerts: Ints) -> Estimate:
        found = share(self.truth[alerts], self.weight[alerts], self.patients[alerts])
        return found if len(alerts) else undefined("nobody is flagged")

    def per_day(self, alerts: Ints) -> Estimate:
        days = int(self.times.max() // DAY - self.times.min() // DAY + 1)
        counts = self._total(self.weight[alerts], alerts)
        return self._rate(counts.sum() / days, counts / days, alerts)

    def per_100_patient_days(self, alerts: Ints) -> Estimate:
        if self._patient_days is None:
            return undefined("no encounter has two scores, so time under watch is unknown")
        counts, days = self._total(self.weight[alerts], alerts), self._patient_days / 100
        rate = counts.sum() / days.sum()
        return self._rate(rate, (counts - rate * days) / days.sum(), alerts)

    @cached_property
    def _patient_days(self) -> Floats | None:
        """By patient. An encounter is watched from its first score until one more was due."""
        steps = np.diff(self.times)[np.diff(self.encounters) == 0]
        if not steps.any():
            return None
        spans = np.maximum.reduceat(self.times, self.starts) - self.times[self.starts]
        days = (spans + np.median(steps[steps > 0])) / DAY
        return self._total(days * self.weight[self.starts], self.starts)

    def _total(self, values: Floats, rows: Ints) -> Floats:
        return by_patient(values, self.patients[rows], int(self.patients.max()) + 1)

    def _rate(self, rate: float, influence: Floats, alerts: Ints) -> Estimate:
        if not len(alerts):
            return Estimate(0.0, note="no interval: nobody is flagged")
        support = kish(self.weight[alerts], self.patients[alerts])
        return Influenced(rate, influence, support).log().exp_estimate()


def number_needed(ppv: Estimate) -> Estimate:
    """How many alerts must be looked into for each that is right."""
    if not ppv.value > 0:
        return undefined(ppv.note or "no alert is right")
    limits = mapped(ppv.limits, lambda limit: 1 / limit if limit else np.inf)
    return Estimate(1 / ppv.value, ppv.se / ppv.value**2, limits, ppv.method)


def quantile(values: Floats, level: float, weight: Floats, patients: Ints) -> Estimate:
    """With Woodruff's interval: that of the share below it, read back through the values."""

    def at(place: float) -> float:
        return float(
            np.quantile(values, np.clip(place, 0, 1), method="inverted_cdf", weights=weight)
        )

    if not len(values):
        return undefined("no event was caught")
    # Ranks part tied values, which would otherwise put every row on one side.
    is_below = np.argsort(np.argsort(values, kind="stable")) < level * len(values)
    below = share(is_below, weight, patients)
    limits = mapped(below.limits, lambda limit: at(level + limit - below.value))
    return Estimate(at(level), limits=limits, method="Woodruff")
