"""What stands out where a row has several labels."""

from collections.abc import Iterator, Sequence

from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.ranking import get_differences, is_nominally_significant, rank_models
from wardlight.report.view import View
from wardlight.report.wording import count, quoted, series, with_interval

_POOR = 0.5


def shared_texts(view: View) -> Iterator[Finding]:
    for found in view.rows("copies"):
        some = (
            "Some judged rows"
            if found.withheld
            else f"{count(found.events)} of {count(found.n)} judged rows"
        )
        yield Finding(
            Severity.SERIOUS,
            f"{some} have the same text as a training or validation row.",
            "A model that learns can recall their labels, which flatters it.",
            "Keep identical texts in one part, or let the study make the split.",
        )


def label_findings(whole: View, labels: Sequence[View]) -> Iterator[Finding]:
    yield from _best(whole)
    for model in whole.models:
        yield from _gaps(whole, model)
        recalls = {view.label: view.one("performance", model, metric="recall") for view in labels}
        if missed := [quoted(label) for label, recall in recalls.items() if recall.below(_POOR)]:
            headline = f"{quoted(model)} misses most rows that have {series(missed)}."
            yield Finding(Severity.CAUTION, headline, "Do not choose patients by these labels.")
        areas = {view.label: view.overall(model, "auroc") for view in labels}
        if blind := [
            quoted(x) for x, area in areas.items() if area.lower is not None and not area.above(0.5)
        ]:
            headline = f"{quoted(model)} is not shown to beat chance for {series(blind)}."
            yield Finding(Severity.SERIOUS, headline)
    if any(
        row.withheld for view in labels for m in view.models for row in view.rows("performance", m)
    ):
        yield Finding(
            Severity.UNJUDGED,
            "Some labels' figures are withheld.",
            "They have too few rows, misses or false calls to be shown. They count in the "
            "averages, and are in private/results.csv.",
        )


def _best(view: View) -> Iterator[Finding]:
    if not (ranked := rank_models(view, "f1_samples")):
        return
    model = ranked[0]
    name = quoted(model)
    best = view.one("performance", model, metric="f1_samples")
    figure = f"{name} has a per-report F1 of {with_interval(best)}, on {count(best.n)} rows."
    exact = view.one("performance", model, metric="exact_match")
    detail = f"It gets every label right in {with_interval(exact)} of them."
    differences = get_differences(view, model, "f1_samples")
    is_best = all(is_nominally_significant(row) and row.above(0) for row in differences.values())
    leads = dict.fromkeys((other for other in view.models if other != model), False) | {
        other: is_best or (row.is_significant and row.above(0))
        for other, row in differences.items()
    }
    if beaten := [quoted(other) for other in leads if leads[other]]:
        detail += f" On shared rows it beats {series(beaten)}."
    if close := [quoted(other) for other in leads if not leads[other]]:
        detail += f" It is not shown to beat {series(close)}."
    yield Finding(Severity.RESULT, figure, detail)


def _gaps(view: View, model: str) -> Iterator[Finding]:
    for attribute in view.attributes:
        for gap in view.gaps(model, attribute, metric="f1_samples", verdict="beyond"):
            yield Finding(
                Severity.CAUTION,
                f"{quoted(model)} does not label {attribute} {quoted(gap.group)} and "
                f"{quoted(gap.reference)} equally well.",
                f"The gap in per-report F1 is {with_interval(gap)}. Groups with more findings "
                "are harder to label.",
            )
