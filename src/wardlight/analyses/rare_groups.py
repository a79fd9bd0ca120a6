"""Private result rows that list the groups whose names `report.disclosure` must remove."""

from collections.abc import Iterator

from wardlight.analyses.groups import Grouping, audited_groupings, levels, mark_rare_groups
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row
from wardlight.cohort.cohort import SEVERITY

RARE_GROUPS = "rare_groups"
# Values of `metric`. Treatment analyses use the full cohort, and all others the evaluation set.
IN_EVALUATION_SET = "evaluation_set"
IN_FULL_COHORT = "full_cohort"
SEVERITY_BAND = "severity_band"


def list_rare_groups(judged: Judged) -> Iterator[Row]:
    settings = judged.settings
    for grouping in judged.groupings:
        yield from _make_rows(grouping, IN_EVALUATION_SET)
    if judged.whole.rows["treatment"].count():
        for grouping in audited_groupings(judged.whole, settings):
            yield from _make_rows(grouping, IN_FULL_COHORT)
    if SEVERITY in judged.cohort.measures.columns:
        edges = settings.bands.get(str(settings.severity))
        bands = Grouping.of(SEVERITY, *levels(judged.cohort.measures[SEVERITY], edges))
        bands = mark_rare_groups(bands, judged.cohort.patients, settings.min_cell)
        yield from _make_rows(bands, SEVERITY_BAND)


def _make_rows(grouping: Grouping, scope: str) -> Iterator[Row]:
    for code in sorted(grouping.rare_codes):
        yield {
            "analysis": RARE_GROUPS,
            "metric": scope,
            "attribute": grouping.attribute,
            "group": grouping.names[code],
            "note": "not a count",
            "withheld": True,
        }
