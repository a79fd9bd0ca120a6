"""Gaps between groups at the same severity."""

from collections.abc import Iterator

from wardlight.analyses.severity import CRUDE, STANDARDISED
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import Result, View
from wardlight.report.wording import quoted, with_interval


def adjusted_gaps(view: View) -> Iterator[Finding]:
    for attribute in view.attributes:
        for gap in view.rows("severity", None, attribute, stratum=STANDARDISED):
            if not gap.is_significant:
                continue
            same = {"group": gap.group, "outcome": gap.outcome}
            crude = view.one("severity", None, attribute, stratum=CRUDE, **same)
            what, way = gap.outcome or "outcome rate", "higher" if gap.above(0) else "lower"
            way = (
                {"higher": "longer", "lower": "shorter"}[way]
                if gap.metric == "mean_difference"
                else way
            )
            claim = (
                f"the {what} is {way} for {attribute} {quoted(gap.group)} than for "
                f"{quoted(gap.reference)} at the same severity."
            )
            detail = (
                f"The crude gap is {with_interval(crude)}; standardised, it is "
                f"{with_interval(gap)}. This needs investigating. A severity score that reads one "
                "group too low gives the same picture."
            )
            if masking := _masking(crude, gap):
                yield Finding(
                    Severity.SERIOUS, f"The crude figure {masking} a gap: {claim}", detail
                )
            else:
                yield Finding(Severity.CAUTION, claim[0].upper() + claim[1:], detail)


def _masking(crude: Result, adjusted: Result) -> str | None:
    if crude.estimate is None or adjusted.estimate is None:
        return None
    agrees, opposes = (
        (crude.above, crude.below) if adjusted.above(0) else (crude.below, crude.above)
    )
    if opposes(0):
        return "reverses"
    # A crude gap that is merely less precise hides nothing.
    is_apart = (
        adjusted.above(crude.estimate) if adjusted.above(0) else adjusted.below(crude.estimate)
    )
    is_small = not agrees(0) or abs(crude.estimate) < abs(adjusted.estimate) / 2
    return "hides" if is_apart and is_small else None
