"""Counts what was set aside or mended on the way from the tables to the events."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from wardlight.cohort import Remark

_PROBLEMS = {
    "orphan": "Set aside: the patient is unknown",
    "undated": "Set aside: no date",
    "future": "Set aside: dated in the future",
    "early": "Set aside: an impossible date, or one before birth",
    "posthumous": "Set aside: dated over 60 days after death",
    "backwards": "Set aside: ends before it begins",
    "uncoded": "Set aside: no usable code",
    "death_date": "Set aside: a date of death that is missing, impossible or before a later visit",
    "sentinel": "Value set aside: a sentinel such as 9999999",
    "range": "Value set aside: a vital sign out of range",
    "fahrenheit": "Converted from Fahrenheit",
    "converted": "Converted from another unit",
    "other_unit": "Kept as a separate code: a value in a unit that cannot be converted",
    "multiday": "Not counted as a stay, though it spans two or more midnights",
    "not_icd": "Not counted as an ICD diagnosis: no known ICD vocabulary",
    "transfer": "Joined to the stay that it overlaps or continues",
    "stray": "Kept, though its visit is unknown",
}


@dataclass
class Tally:
    problems: Counter[tuple[str, str]] = field(default_factory=Counter)
    sites: set[str] = field(default_factory=set)
    filled_at: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    omitted_components: dict[str, list[str]] = field(default_factory=dict)  # by score

    def count(self, rows: Iterable[tuple[str | None, str | None, int]]) -> None:
        """Rows of table, problem and number. Events that repeat a row have no table."""
        for table, problem, number in rows:
            if table and problem and number:
                self.problems[table, problem] += number

    def remarks(self, absent: Iterable[str]) -> list[Remark]:
        order = list(_PROBLEMS)
        counted = sorted(
            self.problems.items(), key=lambda each: (each[0][0], order.index(each[0][1]))
        )
        remarks = [Remark(table, _PROBLEMS[problem], rows) for (table, problem), rows in counted]
        for table, filling in sorted(self.filled_at.items()):
            if lacking := sorted(self.sites - filling):
                few = ", ".join(lacking[:3]) + (" and others" if len(lacking) > 3 else "")
                sites = f"{len(lacking)} of {len(self.sites)} sites"
                remarks.append(Remark(table, f"Never filled at {sites}: {few}"))
        for score, components in self.omitted_components.items():
            remarks.append(Remark(score, f"Computed without {', '.join(components)}: no records"))
        return remarks + [Remark(table, Remark.ABSENT) for table in absent]
