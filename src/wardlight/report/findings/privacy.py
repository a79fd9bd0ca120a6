"""What coarser demographics cost."""

from collections.abc import Iterator

from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import View
from wardlight.report.wording import estimate, quoted, series, with_interval


def cost_of_privacy(view: View) -> Iterator[Finding]:
    steady = []
    for model in view.models:
        test = view.one("privacy", model, metric="auroc_differs")
        changes = view.rows("privacy", model, metric="auroc_change")
        if test.is_significant:
            largest = max(changes, key=lambda change: abs(change.estimate or 0))
            yield Finding(
                Severity.RESULT,
                f"Coarser demographics change how well {quoted(model)} ranks patients.",
                f"At level {largest.stratum} its AUROC changes by {with_interval(largest)}.",
            )
        elif test.p_value is not None:
            steady.append(quoted(model))
    if steady:
        shares = view.rows("privacy", metric="share_in_groups_under_11")
        known = [f"{estimate(s)} at level {s.stratum}" for s in shares if s.estimate is not None]
        detail = "That does not show that they cost nothing: see the intervals."
        if known:
            detail += f" Patients in a demographic group of under 11: {series(known)}."
        yield Finding(
            Severity.RESULT,
            f"Coarser demographics are not shown to change the AUROC of {series(steady)}.",
            detail,
        )
