"""What stands out about each model."""

from collections.abc import Iterator

from wardlight.cohort.splits import HELD_OUT_SITE
from wardlight.report.findings.finding import Finding, Severity
from wardlight.report.view import View
from wardlight.report.wording import in_sentence, interval, plain, quoted, series, with_interval

_NEARLY_PERFECT = 0.98


def leakage(view: View) -> Iterator[Finding]:
    for leak in view.rows("leakage", verdict="beyond"):
        column = quoted(leak.feature)
        what = f"Whether {column} is missing" if leak.metric == "missingness_auroc" else column
        users = [name for name, info in view.context.models.items() if leak.feature in info.inputs]
        effect = "No model here uses it."
        if users:
            effect = f"Until then, do not trust the figures of {series(map(quoted, users))}."
        yield Finding(
            Severity.SERIOUS,
            f"{what} nearly gives the outcome away: possible leakage.",
            f"Alone it has an AUROC of {with_interval(leak)}. Check that it is known at prediction "
            f"time. {effect}",
            "If it is not known then, add it to task.ignore.",
        )


def ranking(view: View) -> Iterator[Finding]:
    for model in view.ranked:
        area = view.overall(model, "auroc")
        figure = f"Its AUROC is {with_interval(area)}."
        if area.below(0.5):
            yield Finding(
                Severity.SERIOUS,
                f"{quoted(model)} ranks patients the wrong way round, worse than chance.",
                f"{figure} It was judged as given. Check the event's label, and whether a lower "
                "score means a higher risk.",
                "If it does, give --lower-is-riskier.",
            )
        elif (
            area.is_site_summary and not area.above(0.5) and _beats_chance_at_each_site(view, model)
        ):
            yield Finding(
                Severity.UNJUDGED,
                f"There are too few sites for a precise summary of {quoted(model)}.",
                f"{figure} It ranks patients better than chance at each site that is shown.",
            )
        elif area.lower is not None and not area.above(0.5):
            yield Finding(
                Severity.SERIOUS,
                f"{quoted(model)} is not shown to rank patients better than chance.",
                figure,
            )
        elif area.above(_NEARLY_PERFECT):
            yield Finding(
                Severity.CAUTION,
                f"{quoted(model)} is nearly perfect, which is rare without leakage.",
                f"{figure} Check that nothing it uses is recorded after the outcome.",
            )


def _beats_chance_at_each_site(view: View, model: str) -> bool:
    attribute = HELD_OUT_SITE if HELD_OUT_SITE in view.attributes else "site"
    rows = view.rows("subgroup", model, attribute, metric="auroc", reference=None)
    shown = [row for row in rows if row.lower is not None]
    return bool(shown) and all(row.above(0.5) for row in shown)


def predict_new_site(view: View) -> Iterator[Finding]:
    """Report the prediction intervals of each model whose estimates are summaries over sites."""
    for model in view.listed:
        rows = (view.overall(model, name) for name in ("auroc", "oe_ratio", "calibration_slope"))
        ranges = [
            f"{in_sentence(row.metric)} {limits}"
            for row in rows
            if (limits := interval(row.prediction))
        ]
        if ranges:
            yield Finding(
                Severity.RESULT,
                f"At a new site, expect of {quoted(model)}: {'; '.join(ranges)}.",
                "These are 95% prediction intervals, from a random-effects meta-analysis of the "
                "held-out sites.",
            )


def usefulness(view: View) -> Iterator[Finding]:
    for model in view.ranked:
        for threshold in view.thresholds(model):
            at = f"At a threshold of {plain(threshold)}, {quoted(model)}"
            flagged = view.overall(model, "flag_rate", threshold).estimate
            benefit = view.overall(model, "net_benefit", threshold)
            everyone = view.one("curve", model, metric="treat_all_curve", threshold=threshold)
            figure = f"Its net benefit is {with_interval(benefit)}"
            if flagged in (0, 1):
                who = "everybody" if flagged else "nobody"
                yield Finding(Severity.CAUTION, f"{at} flags {who}.", "Try another threshold.")
            elif benefit.below(0):
                yield Finding(
                    Severity.SERIOUS, f"{at} does worse than flagging nobody.", f"{figure}."
                )
            elif everyone.lower is not None and benefit.below(everyone.lower):
                yield Finding(
                    Severity.SERIOUS,
                    f"{at} does worse than flagging everybody.",
                    f"{figure}, against {plain(round(everyone.estimate or 0, 3))}.",
                )


def chosen_thresholds(view: View) -> Iterator[Finding]:
    by_rule: dict[str | None, dict[str, str]] = {}
    for model in view.ranked:
        for row in view.rows("threshold", model):
            by_rule.setdefault(row.method, {})[quoted(model)] = plain(row.threshold)
    by_rule.pop("given", None)
    rules = []
    for rule, chosen in by_rule.items():
        each = [f"{threshold} for {model}" for model, threshold in chosen.items()]
        is_shared = len(chosen) == len(view.ranked) and len(set(chosen.values())) == 1
        rules.append(f"It is {rule}: {series(chosen.values() if is_shared else each)}.")
    if rules:
        yield Finding(
            Severity.RESULT,
            "No threshold was given, so one was picked by rule.",
            " ".join(rules),
            "Set the threshold at which you would really act.",
        )
