"""How well does a model carry over to another site, or to a later period?"""

from collections.abc import Iterator

from wardlight.analyses.conditions import Condition
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.settings import AuditSettings
from wardlight.cohort import Cohort, Predictions
from wardlight.stats.contrasts import gap, paired

SITE = "test site"
PERIODS = ("random", "temporal")


def site_matrix(conditions: dict[str, Condition]) -> Iterator[Row]:
    """Each training site's model at each test site, and against that site's own model."""
    judged = next(iter(conditions.values())).scorings[0].judged
    (sites,) = (each for each in judged.groupings if each.attribute == SITE)
    for site in sites.groups:
        areas = {stratum: condition.auroc(site) for stratum, condition in conditions.items()}
        for stratum, condition in conditions.items():
            columns = condition.columns(site) | {
                "attribute": SITE,
                "group": site.name,
                "stratum": stratum,
            }
            yield row("auroc", areas[stratum], **columns)
            if stratum != site.name and site.name in conditions:
                columns["withheld"] |= conditions[site.name].columns(site)["withheld"]
                yield tested("auroc_change", paired(areas[stratum], areas[site.name]), **columns)


def periods(
    cohort: Cohort, predictions: Predictions, settings: AuditSettings, seed: int
) -> Iterator[Row]:
    """The cohort's one attribute says which of the `PERIODS` a row is in."""
    plain = AuditSettings(resamples=settings.resamples, min_cell=settings.min_cell)
    judged = Judged(cohort, predictions, plain, seed)
    groups = judged.groupings[0].groups
    for model in judged.models if len(groups) == len(PERIODS) else ():
        condition = Condition.of(judged, model, None)
        areas = [condition.auroc(group) for group in groups]
        columns: list[Row] = [
            condition.columns(g) | {"analysis": "periods", "stratum": g.name} for g in groups
        ]
        for area, own in zip(areas, columns, strict=True):
            yield row("auroc", area, **own)
        columns[1]["withheld"] |= columns[0]["withheld"]
        yield tested("auroc_change", gap(areas[1], areas[0], overlap=True), **columns[1])
