"""The summary for a committee: one page, unless its safety text needs more."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, zip_longest

from wardlight.report.findings import Finding, Severity
from wardlight.report.pack.card import calibration_verdicts, group_verdicts
from wardlight.report.pack.facts import Facts
from wardlight.report.ranking import rank_models
from wardlight.report.view import Result
from wardlight.report.wording import NAMES

MOST_MODELS, MOST_CLASSES, MOST_EFFECTS = 15, 4, 3
_MOST_ROOMY = 5  # models with two lines each
_LINE_LENGTH = 108  # characters of a finding in one printed line
# Printed heights, in lines of text. The page's is what its fixed parts leave.
_PAGE_HEIGHT = 46.0
_ROW_HEIGHT = 1.3
_ROOMY_ROW_HEIGHT = 2.1
_HEADING_HEIGHT = 3.7
_FINDING_PADDING = 0.3

_BINARY = ("auroc", "oe_ratio", "flag_rate", "sensitivity", "ppv")
_LABELS = ("f1_samples", "precision_samples", "recall_samples", "exact_match")


@dataclass(frozen=True)
class Line:
    model: str
    threshold: float | None
    figures: Sequence[Result]
    calibration: str  # the gravest verdict
    gaps: str


@dataclass(frozen=True)
class Summary:
    facts: Facts

    @property
    def headings(self) -> list[str]:
        if self.facts.study.outcome.kind == "multiclass":
            return ["Mean AUROC", *(str(view.label) for view in self.facts.judged[:MOST_CLASSES])]
        return [NAMES[metric] for metric in (_LABELS if self.facts.has_labels else _BINARY)]

    @cached_property
    def lines(self) -> list[Line]:
        """The best on shared rows come first, each at its first threshold."""
        whole = self.facts.whole
        ranked = rank_models(whole, "f1_samples") if self.facts.has_labels else whole.ranked
        lines = [self._line(model) for model in dict.fromkeys([*ranked, *whole.models])]
        return lines[: MOST_MODELS // 2 if self.facts.whole.contrasts else MOST_MODELS]

    @property
    def is_roomy(self) -> bool:
        return len(self.lines) <= _MOST_ROOMY

    @property
    def is_uneven(self) -> bool:
        """Whether models were judged on different numbers of rows."""
        return len({line.figures[0].n for line in self.lines} - {None}) > 1

    @property
    def findings(self) -> list[Finding]:
        return [each for each in self._findings if each.severity != Severity.UNJUDGED]

    @property
    def unjudged(self) -> list[Finding]:
        return [each for each in self._findings if each.severity == Severity.UNJUDGED]

    @cached_property
    def shown_findings(self) -> list[Finding]:
        """Every warning, the first of each other severity, and as many others as fit the page."""
        results = [finding for finding in self.findings if not finding.is_warning]
        warnings = [finding for finding in self.findings if finding.is_warning]
        shown = [*warnings, *results[:1], *self.unjudged[:1]]
        remaining_height = _PAGE_HEIGHT - self._fixed_height - sum(map(_measure_finding, shown))
        for finding in filter(None, chain(*zip_longest(results[1:], self.unjudged[1:]))):
            remaining_height -= _measure_finding(finding)
            if remaining_height >= 0:
                shown.append(finding)
        return shown

    @property
    def _fixed_height(self) -> float:
        """The printed height of the tables, and of the text that is never left out."""
        facts = self.facts
        about = facts.about
        texts = (
            *(about.purpose, about.action, about.not_for, about.owner, about.review_date),
            f"{facts.sample} {facts.design}",
            facts.size.statement if facts.size else "",
            facts.attributes,
            f"{facts.whereabouts} {facts.privacy} {facts.data}",
        )
        effect_count = len(facts.whole.contrasts[:MOST_EFFECTS])
        return (
            sum(map(_count_lines, texts))
            + len(self.lines) * (_ROOMY_ROW_HEIGHT if self.is_roomy else _ROW_HEIGHT)
            + effect_count * _ROOMY_ROW_HEIGHT
            + _HEADING_HEIGHT * bool(effect_count)
        )

    @property
    def _findings(self) -> list[Finding]:
        return [each for each in self.facts.findings if each != self.facts.size]

    def _line(self, model: str) -> Line:
        facts, whole = self.facts, self.facts.whole
        if facts.study.outcome.kind == "multiclass":
            views = [whole, *facts.judged[:MOST_CLASSES]]
            figures = [view.overall(model, "auroc") for view in views]
        else:
            metrics = _LABELS if facts.has_labels else _BINARY
            figures = [whole.one("performance", model, metric=metric) for metric in metrics]
        calibration, gaps = calibration_verdicts(facts, model), group_verdicts(facts, model)
        return Line(model, figures[-1].threshold, figures, _gravest(calibration), _gravest(gaps))


def _count_lines(text: str) -> int:
    return max(math.ceil(len(text) / _LINE_LENGTH), 1)


def _measure_finding(finding: Finding) -> float:
    return _count_lines(finding.statement) + _FINDING_PADDING


def _gravest(results: Iterable[Result]) -> str:
    verdicts = {result.verdict for result in results}
    return next((each for each in ("beyond", "inconclusive", "within") if each in verdicts), "")
