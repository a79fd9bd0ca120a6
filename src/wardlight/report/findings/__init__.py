"""The results in plain sentences, the most serious first."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from wardlight.report.findings import (
    adequacy,
    best,
    calibration,
    coverage,
    experiments,
    follow_up,
    gaps,
    labels,
    models,
    monitoring,
    privacy,
    severity,
    treatment,
    unjudged,
)
from wardlight.report.findings.finding import Finding, Severity, leading
from wardlight.report.view import View
from wardlight.report.wording import capitalised, quoted, sentences, series

__all__ = ["Finding", "Severity", "findings", "leading"]

# Within a severity, findings keep this order.
_QUESTIONS = (
    monitoring.alarms,
    monitoring.drift,
    monitoring.quiet,
    models.leakage,
    labels.shared_texts,
    experiments.pretraining_overlap,
    severity.adjusted_gaps,
    coverage.lost_rows,
    follow_up.report_incomplete_follow_up,
    models.ranking,
    calibration.in_groups,
    calibration.overall,
    models.usefulness,
    gaps.missed_events,
    coverage.unscored,
    coverage.certainties,
    treatment.effects,
    treatment.heterogeneity,
    treatment.recommendations,
    treatment.balance,
    best.best_model,
    best.at_the_threshold,
    models.predict_new_site,
    monitoring.burden,
    monitoring.reviews,
    experiments.decline_over_time,
    experiments.against_clinicians,
    privacy.cost_of_privacy,
    gaps.other_gaps,
    models.chosen_thresholds,
    monitoring.unwatched,
    unjudged.unjudged_models,
    unjudged.unjudged_thresholds,
    unjudged.unjudged_groups,
)

# With several labels to a row, the others would say much the same of each.
_FOR_MANY_LABELS = (
    models.leakage,
    labels.shared_texts,
    experiments.pretraining_overlap,
    coverage.lost_rows,
    coverage.unscored,
    gaps.missed_events,
    experiments.decline_over_time,
    privacy.cost_of_privacy,
)


def findings(views: Sequence[View]) -> list[Finding]:
    has_many = views[0].context.outcome.kind == "multilabel"
    found = list(labels.label_findings(views[0], views[1:])) if has_many else []
    for question in _FOR_MANY_LABELS if has_many else _QUESTIONS:
        found += _of_each(views, question)
    found += adequacy.sizes(views)
    return sorted(found, key=lambda finding: list(Severity).index(finding.severity))


def _of_each(
    views: Sequence[View], question: Callable[[View], Iterable[Finding]]
) -> Iterator[Finding]:
    """What is said alike of several classes or labels is said once."""
    whole, *labelled = views
    said: dict[Finding, dict[str, str]] = {}
    for view in labelled:
        for finding in question(view):
            said.setdefault(replace(finding, detail=""), {})[quoted(view.label)] = finding.detail
    every = f"every {whole.noun.lower()}"
    for finding in question(whole):
        if labelled and len(said.get(key := replace(finding, detail=""), ())) == len(labelled):
            del said[key]
            yield replace(finding, detail=f"The same holds for {every}. {finding.detail}".strip())
        else:
            yield finding
    for finding, details in said.items():
        noun = whole.plural if len(details) > 1 else whole.noun
        which = f"{noun} {series(details, most=len(details))}"
        if len(details) == len(labelled) > 1:
            which = every
        headline = f"{capitalised(which)}: {finding.headline}"
        yield replace(finding, headline=headline, detail=_merged(details))


def _merged(details: Mapping[str, str]) -> str:
    """Each label's own sentences, and then those that all of them end with."""
    own, shared = [sentences(detail) for detail in details.values()], list[str]()
    while all(own) and len({each[-1] for each in own}) == 1:
        shared.insert(0, own[0][-1])
        own = [each[:-1] for each in own]
    named = (
        f"For {name}: {' '.join(each)}" for name, each in zip(details, own, strict=True) if each
    )
    return " ".join([*named, *shared])
