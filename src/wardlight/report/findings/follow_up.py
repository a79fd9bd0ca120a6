"""The finding about rows whose observation period ends before their horizon."""

from collections.abc import Iterator

from wardlight.analyses.follow_up import CENSORED, DEPENDS_ON_CENSORING, UNCENSORED
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import View
from wardlight.report.wording import count, estimate, quoted, series


def report_incomplete_follow_up(view: View) -> Iterator[Finding]:
    incomplete = view.one("flow", metric="incomplete_follow_up")
    if not incomplete.metric:
        return
    gated_models = [
        model
        for model in view.listed
        if any(
            DEPENDS_ON_CENSORING in (result.note or "")
            for result in view.rows("performance", model)
            + [row for name in view.attributes for row in view.rows("subgroup", model, name)]
        )
    ]
    if incomplete.withheld and not gated_models:
        return
    sentences = []
    uncensored = view.one("follow_up", metric="outcome_rate", stratum=UNCENSORED)
    censored = view.one("follow_up", metric="outcome_rate", stratum=CENSORED)
    if censored.estimate is not None:
        sentences.append(
            f"The outcome rate is {estimate(uncensored)} if nothing happened to those patients "
            f"afterwards, and {estimate(censored)} if they were lost to follow-up."
        )
    sentences.append("The other estimates assume that nothing happened after a period ended.")
    if gated_models:
        sentences.append(
            f"Calibration verdicts for {series(map(quoted, gated_models))} are inconclusive where "
            "they would differ under loss to follow-up."
        )
    rows = "A few" if incomplete.withheld else count(incomplete.n)
    yield Finding(
        Severity.CAUTION,
        f"{rows} rows have an observation period that ends before the horizon.",
        " ".join(sentences),
        "Set data.censoring to true if patients may have had the outcome elsewhere, or to false "
        "if the records would show it.",
    )
