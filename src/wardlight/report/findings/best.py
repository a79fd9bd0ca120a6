"""Which model ranks patients best, judged on shared rows alone."""

from collections.abc import Iterator

from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.ranking import get_differences, is_nominally_significant
from wardlight.report.view import View
from wardlight.report.wording import count, estimate, plain, quoted, series, with_interval


def best_model(view: View) -> Iterator[Finding]:
    if not view.ranked:
        return
    best, *rest = view.ranked
    area = view.overall(best, "auroc")
    kind = "an AUROC" if area.events is not None else "a mean one-vs-rest AUROC"
    events = "" if area.events is None else f" with {count(area.events)} events"
    figure = f"{quoted(best)} has {kind} of {with_interval(area)}, on {count(area.n)} rows{events}."
    differences = get_differences(view, best, "auroc")
    uncompared = series(quoted(other) for other in rest if other not in differences)
    too_few = uncompared and f"It shares too few rows with {uncompared} to be compared."
    if not differences:
        yield Finding(Severity.RESULT, figure, too_few or "0.5 is chance and 1 is perfect.")
        return

    others = sorted(differences, key=lambda other: differences[other].estimate or 0)
    nominal = [other for other in others if is_nominally_significant(differences[other])]
    leading = [other for other in nominal if (differences[other].estimate or 0) > 0]
    # Being best needs every test to pass (an intersection-union test), and so no correction.
    clear = others if leading == others else [o for o in others if differences[o].is_significant]
    beaten = [quoted(other) for other in clear if other in leading]
    close = [quoted(other) for other in others if other not in clear]
    if better := [quoted(other) for other in clear if other not in leading]:
        headline = f"No model ranks patients best: {quoted(best)} loses to {series(better)}."
    elif close:
        tied = (quoted(model) for model in view.models if quoted(model) in (quoted(best), *close))
        headline = f"{series(tied)} cannot be told apart in ranking patients."
        if len(close) > 1:
            headline = f"{quoted(best)} is not shown to rank patients better than {series(close)}."
    else:
        headline = f"{quoted(best)} ranks patients better than {series(beaten)}."
    nearest = view.comparison(best, others[0], "auroc")
    first, second = quoted(nearest.model), quoted(nearest.versus)
    detail = f"{figure} On shared rows, {first} minus {second} is {with_interval(nearest)}."
    if beaten and (close or better):
        detail += f" {quoted(best)} does beat {series(beaten)}."
    if unadjusted := series(quoted(other) for other in leading if other not in clear):
        detail += (
            f" Its lead over {unadjusted} is significant as a planned comparison of two models, "
            "but not after correcting for all pairs."
        )
    if uncompared:
        detail += f" {quoted(best)} shares too few rows with {uncompared} to be compared."
    yield Finding(Severity.RESULT, headline, detail)


def at_the_threshold(view: View) -> Iterator[Finding]:
    """What the leading model's flags would mean on the ward."""
    if not view.ranked or view.label is not None:
        return
    best = view.ranked[0]
    for threshold in view.thresholds(best)[:1]:
        flag_rate, sensitivity, ppv = (
            view.overall(best, metric, threshold) for metric in ("flag_rate", "sensitivity", "ppv")
        )
        if None not in (flag_rate.estimate, sensitivity.estimate, ppv.estimate):
            yield Finding(
                Severity.RESULT,
                f"At a threshold of {plain(threshold)}, {quoted(best)} flags {estimate(flag_rate)} "
                f"of the rows, with a sensitivity of {with_interval(sensitivity)}.",
                f"Its positive predictive value is {with_interval(ppv)}.",
            )
