"""Does each model work here?"""

from collections.abc import Iterator

from wardlight.analyses.groups import Group
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row
from wardlight.analyses.scoring import Scoring
from wardlight.analyses.thresholds import is_scarce
from wardlight.analyses.verdicts import IDEAL, with_verdict, withdraw_events_only_verdict
from wardlight.base.progress import track
from wardlight.stats.estimate import Estimate
from wardlight.stats.measures import Measures


def performance(judged: Judged) -> Iterator[Row]:
    for scoring in track(judged.scorings, "Measuring models"):
        yield from measured(scoring, scoring.overall, None, analysis="performance")
        for cut in scoring.cuts:
            columns = scoring.columns(scoring.overall, cut)
            rule = Estimate(columns["threshold"], method=_rule(scoring), note="a setting")
            yield row(
                "threshold", rule, analysis="threshold", **columns | {"n": None, "events": None}
            )


def measured(
    scoring: Scoring, measures: Measures, group: Group | None, /, **columns: str | None
) -> Iterator[Row]:
    """A row for every metric, with a verdict where it has an ideal value."""
    for key, estimate in measures.metrics.items():
        metric, cut = key
        withheld = scoring.withholds(group, key)
        result = row(
            metric, estimate, withheld=withheld, **scoring.columns(measures, cut), **columns
        )
        if metric in IDEAL and scoring.scale == "risk":
            result = with_verdict(result, estimate, scoring.judged.settings.margins, IDEAL[metric])
            result = withdraw_events_only_verdict(result, scoring.sample)
        yield result


def _rule(scoring: Scoring) -> str:
    if scoring.judged.given[scoring.model]:
        return "given"
    if scoring.judged.models[scoring.model].thresholds:
        return "the model's own, for its target recall"
    if scoring.called is not None:
        return "even odds, after which labels are made to agree with each other"
    judged, label = scoring.judged, scoring.label
    rows = f"the {judged.guide[0]} rows"
    rate = f"the outcome rate in {rows}"
    if is_scarce(judged.guiding_truth(label), judged.settings.min_cell):
        rate = f"a stand-in for the outcome rate, as {rows} have too few events or non-events"
        if scoring.scale == "risk":
            return rate
    elif label is not None and judged.hides_label(label):
        rate = f"the rate of all the withheld classes together in {rows}"
    if scoring.scale == "risk":
        return f"a round figure near {rate}"
    return f"a round score that flags a share of rows near {rate}"
