"""How does a model's AUROC change under an experiment's conditions, on the same rows?"""

from collections.abc import Iterator

import numpy as np

from wardlight.analyses.conditions import Condition
from wardlight.analyses.judged import Judged
from wardlight.analyses.published import anova
from wardlight.analyses.results import Row, row, tested
from wardlight.analyses.transfer import site_matrix
from wardlight.base.arrays import Bools
from wardlight.stats.contrasts import auroc_lead
from wardlight.stats.estimate import Estimate, undefined
from wardlight.stats.influence import Influenced, all_equal

# What each experiment calls the models as the study gives them.
AS_GIVEN = {
    "privacy": "0",
    "learning_curve": "all",
    "note_length": "whole",
    "seeds": "1",
    "sites": "(all sites)",
}


def variants(judged: Judged) -> Iterator[Row]:
    for (experiment, model), series in judged.series.items():
        named, rows = (
            {AS_GIVEN[experiment]: None, **series.variants},
            shared_rows(judged, model, series.rows[judged.is_judged]),
        )
        conditions = {
            stratum: Condition.of(judged, model, each, rows) for stratum, each in named.items()
        }
        where = {"analysis": experiment}
        analysis = {"seeds": _seeds, "sites": site_matrix}.get(experiment, _overall)
        yield from (result | where for result in analysis(conditions))
        for stratum, reason in series.absent.items():
            yield row("auroc", undefined(reason), model=model, stratum=stratum, **where)
        if experiment == "privacy" and series.variants:
            yield from _by_group(judged, conditions)
            if judged.settings.as_published:
                yield from _as_published(list(conditions.values()))


def shared_rows(judged: Judged, model: str, rows: Bools) -> Bools:
    """Where conditions lose only a few rows, others go too, so that subtraction shows none."""
    lost = np.isfinite(judged.scores(model, judged.labels[0])).sum() - rows.sum()
    if 0 < lost < judged.settings.min_cell:
        lots = np.random.default_rng(judged.resampler.seed).permutation(np.flatnonzero(rows))
        rows[lots[: judged.settings.min_cell - lost]] = False
    return rows


def _overall(conditions: dict[str, Condition]) -> Iterator[Row]:
    given, *others = conditions.values()
    for stratum, condition in conditions.items():
        columns = condition.columns() | {"stratum": stratum}
        yield row("auroc", condition.auroc(), **columns)
        if condition is not given:
            change = auroc_lead(
                condition.auroc(), given.auroc(), condition.influence, given.influence
            )
            columns["withheld"] |= given.columns()["withheld"]
            yield tested("auroc_change", change, **columns)
    if not others:
        return
    areas = [condition.auroc() for condition in conditions.values()]
    columns = _of_all(list(conditions.values()))
    if not all(area.testable for area in areas):
        yield row("auroc_differs", undefined("too few patients for a test"), **columns)
        return
    statistic, p_value = all_equal(
        [
            Influenced(condition.unsummarized_auroc, condition.influence, area.support)
            for area, condition in zip(areas, conditions.values(), strict=True)
        ]
    )
    method = "Wald test of DeLong's paired differences, clustered by patient"
    test = Estimate(statistic, method=method, note="a test statistic; no interval")
    yield row("auroc_differs", test, p_value=p_value, **columns)


def _seeds(conditions: dict[str, Condition]) -> Iterator[Row]:
    """Their spread leaves out the chance of which patients were tested, so it is no interval."""
    for stratum, condition in conditions.items():
        yield row("auroc", condition.auroc(), stratum=stratum, **condition.columns())
    areas = np.array([condition.auroc().value for condition in conditions.values()])
    if len(areas) > 1:
        for metric, value in ("auroc_median", np.median(areas)), ("auroc_sd", areas.std(ddof=1)):
            spread = Estimate(float(value), note="over the seeds; no interval")
            yield row(metric, spread, **_of_all(list(conditions.values())))


def _by_group(judged: Judged, conditions: dict[str, Condition]) -> Iterator[Row]:
    """Groups are those of the true attributes, whatever the model was shown."""
    for grouping in judged.groupings:
        for group in judged.groups(grouping):
            where = {"attribute": grouping.attribute, "group": group.name}
            for stratum, condition in conditions.items():
                columns = condition.columns(group) | where | {"stratum": stratum}
                yield row("auroc", condition.auroc(group), analysis="privacy_subgroup", **columns)


def _as_published(conditions: list[Condition]) -> Iterator[Row]:
    if test := anova([condition.auroc() for condition in conditions]):
        estimate, p_value = test
        columns = _of_all(conditions) | {"analysis": "as_published", "p_value": p_value}
        yield row("privacy_anova", estimate, **columns)


def _of_all(conditions: list[Condition]) -> Row:
    withheld = any(condition.columns()["withheld"] for condition in conditions)
    return conditions[0].columns() | {"withheld": withheld}
