"""Where a model treats groups differently."""

from collections.abc import Iterator, Sequence

from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import Result, View
from wardlight.report.wording import (
    estimate,
    in_sentence,
    named_groups,
    plain,
    quoted,
    series,
    with_interval,
)

_DESCRIPTIVE_GAPS = ("auroc", "specificity", "ppv", "npv", "flag_rate", "net_benefit")
_CASE_MIX = "A calibrated model also has such gaps where groups differ in risk."


def missed_events(view: View) -> Iterator[Finding]:
    for attribute in view.attributes:
        if not (gaps := _beyond(view, attribute, ("sensitivity",))):
            continue
        worst = max(gaps, key=lambda gap: abs(gap.estimate or 0))
        model, group, reference = str(worst.model), quoted(worst.group), quoted(worst.reference)
        headline = f"differs in sensitivity between {attribute} {group} and {reference}"
        detail = "The figures are withheld."
        if worst.estimate is not None:
            direction = "lower" if worst.estimate < 0 else "higher"
            headline = f"has {direction} sensitivity for {attribute} {group} than for {reference}"
            own, usual = (
                estimate(view.in_group(model, attribute, name, "sensitivity", worst.threshold))
                for name in (worst.group, worst.reference)
            )
            detail = (
                f"At a threshold of {plain(worst.threshold)}, sensitivity is {own} against {usual} "
                f"for {reference}, a gap of {with_interval(worst)}."
            )
        if others := [gap for gap in gaps if (gap.model, gap.group) != (model, worst.group)]:
            detail += f" Sensitivity also differs for {_concerned(others)}."
        yield Finding(Severity.CAUTION, f"{quoted(model)} {headline}.", f"{detail} {_CASE_MIX}")


def other_gaps(view: View) -> Iterator[Finding]:
    for attribute in view.attributes:
        if gaps := _beyond(view, attribute, _DESCRIPTIVE_GAPS):
            yield Finding(
                Severity.RESULT,
                f"Groups of {attribute} differ in {series(in_sentence(g.metric) for g in gaps)}.",
                f"This concerns {_concerned(gaps)}.{_widest(gaps)} {_CASE_MIX}",
            )


def _beyond(view: View, attribute: str, metrics: Sequence[str]) -> list[Result]:
    gaps = (gap for model in view.models for gap in view.gaps(model, attribute, verdict="beyond"))
    return [gap for gap in gaps if gap.metric in metrics]


def _widest(gaps: Sequence[Result]) -> str:
    gap = max(gaps, key=lambda gap: abs(gap.estimate or 0))
    if gap.estimate is None:
        return ""
    return (
        f" The widest gap shown is {with_interval(gap)} in {in_sentence(gap.metric)}, for "
        f"{quoted(gap.group)} against {quoted(gap.reference)} under {quoted(gap.model)}."
    )


def _concerned(gaps: Sequence[Result]) -> str:
    return f"{named_groups(gaps)} under {series(quoted(gap.model) for gap in gaps)}"
