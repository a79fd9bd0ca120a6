"""Whether the sample was large enough."""

from collections.abc import Iterator, Sequence

from wardlight.analyses.adequacy import AT_THE_MARGIN
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.pack.sizes import is_short, largest, needs, training
from wardlight.report.view import View
from wardlight.report.wording import count, quoted, series

_PRECISION = {
    "oe_ratio": "ratio of observed to expected events",
    "calibration_slope": "calibration slope",
    "auroc": "AUROC",
    "net_benefit": "net benefit",
}


def sizes(views: Sequence[View]) -> Iterator[Finding]:
    yield from sample_size(views)
    yield from _training_size(views)


def sample_size(views: Sequence[View]) -> Iterator[Finding]:
    whole, *labels = views
    return _of_labels(labels) if labels else _of_one_outcome(whole)


def _of_one_outcome(view: View) -> Iterator[Finding]:
    if not (overall := needs(view)):
        return
    short = [need for need in overall if is_short(need)]
    worst = max(short or overall, key=lambda need: (need.estimate or 0) / (need.events or 1))
    what = _PRECISION[worst.metric.removesuffix("_events_needed")]
    detail = (
        f"Riley's criteria ask for up to {count(worst.estimate)} events, for the {what} of "
        f"{quoted(worst.model)}, and it was judged on {count(worst.events)} events."
    )
    groups = [
        f"{attribute} {quoted(group)}"
        for attribute in view.attributes
        for group in view.groups(attribute)
        if any(map(is_short, needs(view, attribute, group)))
    ]
    if short:
        whose = (
            "" if len(short) == len(overall) else f" of {series(quoted(n.model) for n in short)}"
        )
        headline = f"The sample is too small for precise figures{whose}."
        yield Finding(Severity.UNJUDGED, headline, detail + _to_settle(view))
    elif view.has_site_summaries:
        headline = "There are enough events overall, but precision depends on the number of sites."
        if groups:
            detail += f" Too few are in {series(groups)}."
        yield Finding(Severity.UNJUDGED, headline, detail)
    elif groups:
        headline = "The sample is large enough overall, but not in every group."
        detail += f" Too few are in {series(groups)}."
        yield Finding(Severity.UNJUDGED, headline, detail + _to_settle(view))
    else:
        headline = "The sample is large enough for precise overall figures."
        if not any(map(view.is_risk, view.ranked)):
            headline = "The sample is large enough for a precise AUROC."
            detail += " The other criteria need a risk."
        yield Finding(Severity.RESULT, headline, detail + _to_settle(view))


def _training_size(views: Sequence[View]) -> Iterator[Finding]:
    if short := [need for need in training(views) if is_short(need)]:
        worst = largest(short)
        parameter_count = views[0].context.models[str(worst.model)].parameter_count
        yield Finding(
            Severity.CAUTION,
            f"{series(quoted(need.model) for need in short)} had few rows to learn from.",
            f"There were {count(worst.n)}, and by Riley's criteria {quoted(worst.model)} needs at "
            f"least {count(worst.estimate)}, for {count(parameter_count)} or more parameters. "
            "The held-out figures "
            "stand, but another sample would give another model. Use fewer inputs or more rows.",
        )


def _of_labels(labels: Sequence[View]) -> Iterator[Finding]:
    """One finding for all classes or labels."""
    noun = labels[0].plural
    if short := [quoted(view.label) for view in labels if any(map(is_short, needs(view)))]:
        yield Finding(
            Severity.UNJUDGED,
            f"The sample is too small for precise figures of {len(short)} of {len(labels)} {noun}.",
            f"Riley's criteria ask for more rows with {series(short)}.",
        )
    elif all(map(needs, labels)):
        headline = f"The sample is large enough for precise overall figures of all {noun}."
        yield Finding(Severity.RESULT, headline, "It meets Riley's criteria for each.")


def _to_settle(view: View) -> str:
    """Of the leading model's overall calibration."""
    model = view.ranked[0]
    if view.rows("performance", model, verdict="beyond"):
        return ""
    rows = [row for row in view.rows("adequacy", model) if row.metric.endswith("_more_events")]
    if any(row.note == AT_THE_MARGIN for row in rows):
        return (
            " If its estimates hold, no practical number of events would settle the calibration "
            f"of {quoted(model)}, since an estimate lies at its margin."
        )
    if not rows or any(row.estimate is None for row in rows):
        return ""
    return (
        f" If its estimates hold, about {count(largest(rows).estimate)} more events would settle "
        f"the overall calibration of {quoted(model)}."
    )
