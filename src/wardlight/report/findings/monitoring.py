"""Whether a model in use still works, and what its alerts cost."""

from collections.abc import Iterator

from wardlight.analyses.alerts import EVERY, SNOOZED
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import Result, View
from wardlight.report.wording import (
    NAMES,
    count,
    estimate,
    in_sentence,
    plain,
    quoted,
    series,
    with_interval,
)

# What it means to pass the lower and the upper limit.
_MEANINGS = {
    "auroc": ("ranks patients worse than at the baseline", ""),
    "ppv": ("raises more false alerts than at the baseline", ""),
    "oe_ratio": ("now overestimates risk", "now underestimates risk"),
    "calibration_slope": (
        "now gives risks that are too extreme",
        "now gives risks too close together",
    ),
}
_KINDS = {
    "score": "the scores have drifted.",
    "input": "inputs have drifted: {}.",
    "codes": "code frequencies have drifted in {}.",
    "words": "the wording of {} has drifted.",
}
_OUTAGES = {
    "no_scores": "no score was made in {}.",
    "few_scores": "in {}, under a tenth of the usual number of scores were made.",
    "few_outcomes": "in {}, under half the usual share of scores could be given an outcome.",
    "old_outcomes": "the study's records end in {}, so no later score can be judged.",
}
_WATCHED = {"score": "scores", "input": "inputs", "codes": "codes", "words": "words"}
_MOST_TOLD = 4


def alarms(view: View) -> Iterator[Finding]:
    for model in view.models:
        for alarm in view.rows("control", model, verdict="beyond"):
            usual = view.one("baseline", model, metric=alarm.metric, threshold=alarm.threshold)
            meaning, detail = f"is outside its limits for {in_sentence(alarm.metric)}", ""
            if alarm.estimate is not None:
                # The limits always hold the ideal, which is 1, and the baseline may be withheld.
                meaning = _MEANINGS[alarm.metric][alarm.estimate > 1]
                detail = (
                    f"{NAMES[alarm.metric]} was {with_interval(alarm)} in {alarm.stratum}, against "
                    f"{estimate(usual)} at the baseline. "
                )
            detail += f"The alarm has stood since {_since(view, alarm)}."
            yield Finding(Severity.SERIOUS, f"Alarm: {quoted(model)} {meaning}.", detail)


def drift(view: View) -> Iterator[Finding]:
    for metric, headline in _OUTAGES.items():
        for gap in view.rows("drift", metric=metric):
            advice = "Check that the feed still runs."
            if metric == "old_outcomes":
                advice = "Refresh its extract, and move its `ends` if it has one."
            yield Finding(Severity.SERIOUS, f"Alarm: {headline.format(gap.stratum)}", advice)
    for kind, headline in _KINDS.items():
        if moved := view.rows("drift", metric="share", contrast=kind, verdict="beyond"):
            features = series(quoted(row.feature) for row in moved)
            told = [_movement(view, row) for row in moved[:_MOST_TOLD]]
            more = ["The table of drift has more."] * (len(moved) > _MOST_TOLD)
            yield Finding(
                Severity.SERIOUS, f"Alarm: {headline.format(features)}", " ".join(told + more)
            )


def quiet(view: View) -> Iterator[Finding]:
    """Silence shows only as much as the limits could have caught."""
    for model in view.models:
        rows = view.rows("control", model)
        charted = [row for row in rows if row.metric in _MEANINGS and _limits(view, row)]
        if charted and not any(row.verdict for row in rows):
            reach = series(f"{in_sentence(r.metric)} {_limits(view, r)}" for r in charted)
            yield Finding(
                Severity.RESULT,
                f"{quoted(model)} is within its limits.",
                f"For {charted[0].stratum}, an alarm needed {reach}.",
            )
        change = view.one("baseline", model, metric="auroc", reference="baseline")
        if change.estimate is not None:
            now, then = view.overall(model, "auroc"), view.one("baseline", model, metric="auroc")
            yield Finding(
                Severity.RESULT,
                f"In use, {quoted(model)} has an AUROC of {estimate(now)}, against "
                f"{estimate(then)} at the baseline.",
                f"The change is {with_interval(change)}.",
            )
    yield from _unmoved(view)


def _unmoved(view: View) -> Iterator[Finding]:
    watched = view.rows("drift", metric="share")
    if not watched or any(row.verdict for row in view.rows("drift")):
        return
    kinds = {row.contrast for row in watched}
    what = series(name for kind, name in _WATCHED.items() if kind in kinds)
    detail = f"Drift was sought in {series(quoted(row.feature) for row in watched)}."
    if any(view.rows("control", model, verdict="beyond") for model in view.models):
        detail += (
            " So look for the alarm's cause in the outcomes, in how they are recorded, or in what "
            "was not watched."
        )
    yield Finding(Severity.RESULT, f"The {what} look as they did at the baseline.", detail)


def burden(view: View) -> Iterator[Finding]:
    for model in view.models:
        for threshold in view.thresholds(model):
            rows = view.rows("alerts", model, threshold=threshold)
            rule = SNOOZED if any(row.stratum == SNOOZED for row in rows) else EVERY
            shown = {r.metric: r for r in rows if r.stratum == rule and r.estimate is not None}
            if "number_needed_to_evaluate" not in shown:
                continue
            rate = f"{estimate(shown['alerts_per_day'])} alerts a day"
            if by_patient := shown.get("alerts_per_100_patient_days"):
                rate += f", or {estimate(by_patient)} per 100 patient-days"
            detail = f"One in {with_interval(shown['number_needed_to_evaluate'])} is right."
            if found := shown.get("sensitivity"):
                detail += f" They catch {estimate(found)} of events."
            if lead := shown.get("lead_hours"):
                detail += f" The median warning is {estimate(lead)} hours."
            how = " and with snoozing" if rule == SNOOZED else ""
            headline = f"At a threshold of {plain(threshold)}{how}, {quoted(model)} raises {rate}."
            yield Finding(Severity.RESULT, headline, detail)


def reviews(view: View) -> Iterator[Finding]:
    for model in view.models:
        shares = [r for r in view.rows("review", model, metric="share") if r.estimate is not None]
        if shares:
            told = series(f"{with_interval(r)} of {count(r.n)} as {r.outcome}" for r in shares)
            unanswered = [
                f"{count(row.n)} for {row.outcome}"
                for row in view.rows("review", model, metric="excluded")
                if row.n
            ]
            detail = f"They judged {told}."
            if unanswered:
                detail += f" Cases left out as unsure or unanswered: {series(unanswered)}."
            yield Finding(
                Severity.RESULT,
                f"Reviewers read the charts of cases that {quoted(model)} caught.",
                detail,
            )


def unwatched(view: View) -> Iterator[Finding]:
    if "monitoring" not in view.analyses:
        return
    if not view.models:
        why = series(str(row.stratum) for row in view.rows("flow", metric="excluded"))
        yield Finding(Severity.UNJUDGED, "No prediction can be judged yet.", f"The reasons: {why}.")
    elif "baseline" not in view.analyses:
        yield Finding(
            Severity.UNJUDGED,
            "There is no baseline, so performance has no limits and raises no alarm.",
            hint="Give an earlier study with --baseline, or the first day of monitoring with "
            "--since.",
        )
    for model in view.models if "baseline" in view.analyses else ():
        if not any(row.metric.endswith("_limit") for row in view.rows("control", model)):
            yield Finding(
                Severity.UNJUDGED,
                f"{quoted(model)} has no limits yet, so it raises no alarm.",
                "The baseline and one whole period each need enough events.",
            )
    if not view.rows("drift", metric="share"):
        yield Finding(
            Severity.UNJUDGED,
            "Drift was not tested.",
            "It needs a baseline, and a hundred patients in periods that are over.",
        )


def _since(view: View, alarm: Result) -> str | None:
    """The first period of the unbroken run of alarms that the latest is in."""
    own = view.rows("over_time", alarm.model, metric=alarm.metric, threshold=alarm.threshold)
    raised, first = {row.stratum for row in own if row.verdict}, None
    for period in reversed(list(dict.fromkeys(row.stratum for row in own))):
        if period in raised:
            first = period
        elif first:
            break
    return first


def _limits(view: View, charted: Result) -> str:
    told = []
    for side, word in ("lower", "under"), ("upper", "over"):
        name = f"{charted.metric}_{side}_limit"
        limit = view.one("control", charted.model, metric=name, threshold=charted.threshold)
        if limit.estimate is not None:
            told.append(
                f"{word} {estimate(Result(metric=charted.metric, estimate=limit.estimate))}"
            )
    return " or ".join(told)


def _movement(view: View, now: Result) -> str:
    same = {"feature": now.feature, "group": now.group, "contrast": now.contrast}
    then = view.one("drift", metric="baseline_share", **same)
    what = str(now.group) if now.contrast == "words" else quoted(now.group)
    return (
        f"In {quoted(now.feature)}, the share of rows with {what} went from {_about(then)} to "
        f"{_about(now)} in {now.stratum}."
    )


def _about(share: Result) -> str:
    is_rounded = (share.note or "").startswith("rounded")
    return f"about {plain(100 * (share.estimate or 0))}%" if is_rounded else estimate(share)
