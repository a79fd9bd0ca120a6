"""One thing that a committee should know."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from wardlight.report.view import Result, View


class Severity(StrEnum):
    SERIOUS = "serious"
    CAUTION = "caution"
    RESULT = "result"
    UNJUDGED = "not judged"


@dataclass(frozen=True)
class Finding:
    severity: Severity
    headline: str
    detail: str = ""
    hint: str = ""  # for whoever runs the study, and so not in the evidence pack

    @property
    def is_warning(self) -> bool:
        return self.severity in (Severity.SERIOUS, Severity.CAUTION)

    @property
    def statement(self) -> str:
        return f"{self.headline} {self.detail}".strip()

    @property
    def text(self) -> str:
        return f"{self.statement} {self.hint}".strip()


def leading(findings: Sequence[Finding], most: int) -> list[Finding]:
    """The first `most`, every serious finding, and the main result."""
    serious = [finding for finding in findings if finding.severity is Severity.SERIOUS]
    results = [each for each in findings if each.severity is Severity.RESULT]
    return list(dict.fromkeys([*findings[:most], *serious, *results[:1]]))


def is_pool(view: View, row: Result, groups: set[str | None]) -> bool:
    """Whether the row is a pool that shows the figures of one of these withheld groups."""
    members = view.rows("pool", None, row.attribute, group=row.group)
    return any(member.stratum in groups for member in members)
