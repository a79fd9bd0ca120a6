"""What Prometheus is told. No label or value comes from a request, and no score is shown."""

import collections
from collections.abc import Sequence
from functools import cache

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
)

from wardlight.serve.case import Scored

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_CASES = (1, 2, 4, 8, 16, 32, 64, 256, 1024)


class Metrics:
    def __init__(self, model: dict[str, str]) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        Info("wardlight_model", "The model that is served.", registry=own).info(model)
        self.waiting = Gauge("wardlight_waiting", "Requests in the queue.", registry=own)
        self.outbox = Gauge("wardlight_outbox", "Alerts that are yet to be sent.", registry=own)
        self.notes = Counter("wardlight_notes", "Notes, by their fate.", ["fate"], registry=own)
        self.alerts = Counter("wardlight_alerts", "Tries to alert.", ["result"], registry=own)
        self._predictions = Counter(
            "wardlight_predictions", "Cases given to the model.", ["result"], registry=own
        )
        self._input_issues = Counter(
            "wardlight_input_issues",
            "Cases in which an input was imputed, out of range or unseen.",
            ["issue", "input"],
            registry=own,
        )
        self._batches = Histogram(
            "wardlight_batch_size", "Cases scored together.", buckets=_CASES, registry=own
        )
        seconds = Histogram(
            "wardlight_request_seconds",
            "From arrival to answer.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=own,
        )
        self._seconds = cache(seconds.labels)

    def count_request(self, route: str, status: int | str, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)

    def count_batch(self, scored: Sequence[Scored]) -> None:
        unscored = sum(each.score is None for each in scored)
        self._predictions.labels("scored").inc(len(scored) - unscored)
        self._predictions.labels("unscored").inc(unscored)
        self._batches.observe(len(scored))
        issue_counts = collections.Counter(
            (kind, name)
            for row in scored
            for kind, names in row.input_issues.items()
            for name in names
        )
        for labels, count in issue_counts.items():
            self._input_issues.labels(*labels).inc(count)
