"""What the data could not settle."""

from collections.abc import Iterator

from wardlight.analyses.follow_up import DEPENDS_ON_CENSORING
from wardlight.report.findings.finding import Finding, Severity, is_pool
from wardlight.report.view import View
from wardlight.report.wording import named_groups, plain, quoted, sentence, series, with_interval


def unjudged_models(view: View) -> Iterator[Finding]:
    reasons: dict[str, list[str]] = {}
    for model in view.models:
        if (area := view.overall(model, "auroc")).lower is None and area.note:
            reasons.setdefault(area.note, []).append(model)
    for reason, models in reasons.items():
        yield Finding(
            Severity.UNJUDGED,
            f"{series(map(quoted, models))} could not be judged here.",
            sentence(reason),
        )
    if points := [model for model in view.ranked if not view.is_risk(model)]:
        yield Finding(
            Severity.UNJUDGED,
            f"Calibration and net benefit do not apply to {series(map(quoted, points))}.",
            "Scores outside 0 to 1 are judged as points.",
            "For percentages, give --percent.",
        )
    unsure: dict[str, list[str]] = {}
    for model in view.ranked:
        rows = [row for row in view.rows("performance", model) if row.verdict]
        if {row.verdict for row in rows} - {"within"} == {"inconclusive"}:
            why = next((row.note for row in rows if row.estimate is None), None)
            if any(DEPENDS_ON_CENSORING in (row.note or "") for row in rows):
                why = DEPENDS_ON_CENSORING
            if any(row.is_site_summary for row in rows):
                why = why or "the confidence interval of the summary over sites spans a margin"
            why = why or (
                "allowing for its three tests, the data cannot yet place it inside or outside the "
                "margins"
            )
            unsure.setdefault(why, []).append(model)
    for why, models in unsure.items():
        headline = f"The overall calibration of {series(map(quoted, models))} is inconclusive."
        detail = sentence(why)
        ratio = view.overall(models[0], "oe_ratio")
        if len(models) == 1 and ratio.lower is not None and ratio.events != ratio.n:
            figure = f"The ratio of observed to predicted events is {with_interval(ratio)}"
            lean = "too low" if ratio.above(1) else "too high" if ratio.below(1) else ""
            sense = f"so its risks seem {lean}" if lean else "where 1 is ideal"
            detail = f"{figure}, {sense}. {detail}"
        yield Finding(Severity.UNJUDGED, headline, detail)


def unjudged_thresholds(view: View) -> Iterator[Finding]:
    for model in view.ranked:
        withheld = [row for row in view.rows("performance", model) if row.withheld]
        if thresholds := series(plain(row.threshold) for row in withheld):
            yield Finding(
                Severity.UNJUDGED,
                f"Figures for {quoted(model)} at a threshold of {thresholds} are withheld.",
                "Too few events or non-events lie on one side of it, or between two thresholds.",
            )


def unjudged_groups(view: View) -> Iterator[Finding]:
    if not view.ranked or not view.thresholds(view.ranked[0]):
        return
    if not view.attributes:
        how = "Name the columns to compare with --by (in a study, audit.by)."
        yield Finding(Severity.UNJUDGED, "No subgroup was audited.", hint=how)
    for attribute in view.attributes:
        rows = [row for model in view.ranked for row in view.rows("subgroup", model, attribute)]
        withheld = [row for row in rows if row.withheld and not row.reference]
        wholly = [row for row in withheld if row.metric == "auroc"]
        hidden = {row.group for row in wholly}
        partly = [row for row in withheld if row.group not in hidden]
        unsure = [
            row
            for row in rows
            if row.reference and row.verdict == "inconclusive" and row.group not in hidden
        ]
        pools = [row for row in rows if row.estimate is not None and is_pool(view, row, hidden)]
        sentences = [
            wholly and f"Figures are withheld for {named_groups(wholly)}, to protect small counts.",
            pools and f"They are judged together as {named_groups(pools)}.",
            unsure
            and f"Some gaps are inconclusive for {named_groups(unsure)}: that is not a pass.",
            partly and f"Figures at a threshold are withheld for {named_groups(partly)}.",
        ]
        if detail := " ".join(each for each in sentences if isinstance(each, str)):
            yield Finding(Severity.UNJUDGED, f"The audit of {attribute} is inconclusive.", detail)
