"""The threshold explorer: each step's figures, worded here and only laid out by its script."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files

from wardlight.analyses.explorer import WEIGHTED
from wardlight.report import wording
from wardlight.report.view import Result, View

SCRIPT = files("wardlight.report").joinpath("templates/explorer.js").read_text(encoding="utf-8")
# The page's content security policy lets this script run, and no other.
POLICY = (
    f"script-src 'sha256-{base64.b64encode(hashlib.sha256(SCRIPT.encode()).digest()).decode()}'"
)

Figure = tuple[str, str, int]  # its value, what stands beneath, and its bar's length in percent
Step = list[Figure]  # flags, missed cases and, for a risk, net benefit


def has_steps(views: Sequence[View]) -> bool:
    return any("explorer" in view.analyses for view in views)


@dataclass(frozen=True)
class Explorer:
    """One view's public steps. A step that a group lacks is withheld."""

    view: View

    @cached_property
    def models(self) -> list[str]:
        return [model for model in self.view.models if self.view.rows("explorer", model)]

    def steps(self, model: str) -> dict[float, Step]:
        """Everybody's figures, from the threshold that flags the most."""
        return self._steps(self.view.rows("explorer", model))

    def data(self) -> Mapping[str, object]:
        """For the script. Users' names are values and never keys, where one could be special."""
        view = self.view
        groups = [(name, group) for name in view.attributes for group in view.groups(name)]
        best = next((model for model in view.ranked if model in self.models), self.models[0])
        return {
            "groups": groups,
            "first": self.models.index(best),
            "models": [self._model(model, groups) for model in self.models],
        }

    def _model(self, model: str, groups: Sequence[tuple[str, str]]) -> Mapping[str, object]:
        view, steps = self.view, self.steps(model)

        def of(attribute: str | None, group: str | None) -> Mapping[str, object]:
            rows = view.rows("explorer", model, attribute, group=group)
            size = view.in_group(model, attribute, group, "auroc") if attribute else rows[0]
            own = self._steps(rows)
            return {"size": _size(size), "steps": [own.get(threshold) for threshold in steps]}

        everybody = (view.one("curve", model, metric="treat_all_curve", x=x) for x in steps)
        return {
            "name": model,
            "isRisk": view.is_risk(model),
            "sign": "≤" if view.context.models[model].scale == "reversed points" else "≥",
            "thresholds": [*steps],
            "labels": [*map(wording.plain, steps)],
            "reported": view.thresholds(model),
            "flagAll": [_benefit(each) if each.metric else None for each in everybody],
            "whole": of(None, None),
            "groups": [of(*group) for group in groups],
        }

    def _steps(self, rows: Sequence[Result]) -> dict[float, Step]:
        steps: dict[float, Step] = {}
        for row in rows:
            steps.setdefault(float(row.x or 0), []).append(self._figure(row))
        return steps

    def _figure(self, row: Result) -> Figure:
        if row.metric == "net_benefit_step":
            return _benefit(row)
        if row.estimate is None:
            return "0", str(row.note), 0
        rate, bar = replace(row, metric="flag_rate"), round(100 * row.estimate)
        share, limits = wording.estimate(rate), wording.interval(rate)
        if row.note == WEIGHTED:
            return share, limits, bar
        total = row.n if row.metric == "flag_rate_step" else row.events
        beneath = f"{share} ({limits})" if limits else share
        return wording.count(row.estimate * (total or 0)), beneath, bar


def _benefit(row: Result) -> Figure:
    benefit = replace(row, metric="net_benefit")
    return wording.estimate(benefit), wording.interval(benefit), 0


def _size(row: Result) -> str:
    if row.n is None:
        return ""
    return f"{wording.count(row.n)} rows, {wording.count(row.events)} events"
