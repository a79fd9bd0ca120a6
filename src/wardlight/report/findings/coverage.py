"""Rows that the figures leave out."""

import math
from collections.abc import Iterator

from wardlight.analyses.flow import FORCED, UNMATCHED_EVENTS
from wardlight.cohort.predictions import NOT_SAMPLED
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import Result, View
from wardlight.report.wording import named_groups, quoted, series

_NOTABLE_SHARE = 0.05
_SERIOUS_SHARE = 0.2


def lost_rows(view: View) -> Iterator[Finding]:
    lost, read = view.rows("flow", method=FORCED), view.one("flow", metric="read").n
    share = sum(row.n or 0 for row in lost) / (read or math.inf)
    if share >= _NOTABLE_SHARE:
        yield Finding(
            Severity.SERIOUS if share >= _SERIOUS_SHARE else Severity.CAUTION,
            f"{share:.0%} of the rows could not be used.",
            f"The reasons: {series(str(row.stratum) for row in lost)}. If those rows differ from "
            "the rest, every figure here is biased, and calibration most of all.",
        )
    yield from _report_unmatched_events(view)


def _report_unmatched_events(view: View) -> Iterator[Finding]:
    unmatched = view.one("quality", method=UNMATCHED_EVENTS)
    if unmatched.n and unmatched.n >= _NOTABLE_SHARE * (view.one("flow", metric="events").n or 0):
        yield Finding(
            Severity.CAUTION,
            f"{unmatched.n:,} events in {unmatched.stratum} match no score.",
            "If they belong to scored patients under other identifiers, the outcome rate is too "
            "low, and risks seem too high.",
            "If their patients were not scored, give --allow-unmatched-events.",
        )


def unscored(view: View) -> Iterator[Finding]:
    judged, events = (view.one("flow", metric=metric).n for metric in ("judged", "events"))
    for model in view.models if judged else ():
        lacking = {row.stratum: row.n or 0 for row in view.rows("flow", model, metric="excluded")}
        if unasked := lacking.pop(NOT_SAMPLED, 0):
            yield from _unanswered(model, sum(lacking.values()) / max((judged or 0) - unasked, 1))
            continue
        share, neglected = sum(lacking.values()) / (judged or 1), _mostly_unscored(view, model)
        if share < _NOTABLE_SHARE and not neglected:
            continue
        detail = "Its figures describe only the rest."
        if len(view.models) > 1:
            detail += " Comparisons use the rows that both scored."
        if events and (scored := view.overall(model, "auroc").events) is not None:
            detail = f"Those rows hold {1 - scored / events:.0%} of the events. {detail}"
        if share < 0.5:
            detail += "".join(
                f" It leaves out most of {attribute} {named_groups(groups)}."
                for attribute, groups in neglected.items()
            )
        headline = f"{quoted(model)} has no score for {share:.0%} of the rows."
        yield Finding(Severity.CAUTION, headline, detail)


def _unanswered(model: str, share: float) -> Iterator[Finding]:
    if share >= _NOTABLE_SHARE:
        yield Finding(
            Severity.CAUTION,
            f"{quoted(model)} has no score for {share:.0%} of its sample.",
            "Its figures describe only the rest. See its coverage by outcome and group.",
        )


def _mostly_unscored(view: View, model: str) -> dict[str, list[Result]]:
    found: dict[str, list[Result]] = {}
    for attribute in view.attributes:
        for group in view.rows("characteristics", None, attribute, metric="outcome_rate"):
            scored = view.in_group(model, attribute, group.group, "auroc").n
            if group.n and scored is not None and scored < group.n / 2:
                found.setdefault(attribute, []).append(group)
    return found


def certainties(view: View) -> Iterator[Finding]:
    for model in view.ranked:
        certain = view.one("flow", model, metric="excluded_from_calibration_fits").n or 0
        share = certain / (view.overall(model, "auroc").n or 1)
        if share >= _NOTABLE_SHARE:
            yield Finding(
                Severity.CAUTION,
                f"{quoted(model)} gives a risk of exactly 0 or 1 to {share:.0%} of its rows.",
                "The calibration slope and intercept leave those out, so go by observed over "
                "expected events. A risk within 2e-9 of 1 counts as 1; check the units of an "
                "equation's inputs.",
                "If 0 stands for no score, say so with --missing COLUMN=0.",
            )
