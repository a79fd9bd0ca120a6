"""Looks up public results by what they are about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import polars as pl

from wardlight.report.context import Context
from wardlight.report.disclosure import WITHHELD
from wardlight.report.ranking import rank_models
from wardlight.stats.pooling import is_random_effects

MOST_MODELS_DRAWN = 6
MOST_MODELS_UNSORTED = 3
Key = tuple[str, str | None, str | None]  # analysis, model and attribute


@dataclass(frozen=True, slots=True)
class Result:
    """One row of the results."""

    analysis: str = ""
    metric: str = ""
    model: str | None = None
    versus: str | None = None
    attribute: str | None = None
    group: str | None = None
    reference: str | None = None
    stratum: str | None = None
    label: str | None = None
    outcome: str | None = None
    contrast: str | None = None
    feature: str | None = None
    x: float | None = None
    threshold: float | None = None
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    method: str | None = None
    margin: float | None = None
    verdict: str | None = None
    n: int | None = None
    events: int | None = None
    note: str | None = None
    prediction_lower: float | None = None
    prediction_upper: float | None = None

    @property
    def withheld(self) -> bool:
        return (self.note or "").startswith(WITHHELD)

    @property
    def is_significant(self) -> bool:
        """At 5%, after correcting for the other tests of its kind."""
        return self.p_adjusted is not None and self.p_adjusted < 0.05

    @property
    def is_site_summary(self) -> bool:
        return is_random_effects(self.method)

    @property
    def prediction(self) -> Result:
        """This result with its prediction interval in place of its confidence interval."""
        return replace(self, lower=self.prediction_lower, upper=self.prediction_upper)

    def above(self, value: float) -> bool:
        """Whether the whole interval is."""
        return self.lower is not None and self.lower > value

    def below(self, value: float) -> bool:
        return self.upper is not None and self.upper < value

    def reversed(self) -> Result:
        """A difference, taken the other way round."""
        ends = self.estimate, self.upper, self.lower
        estimate, lower, upper = (None if end is None else -end for end in ends)
        return replace(self, estimate=estimate, lower=lower, upper=upper)


Pairs = dict[tuple[str | None, str | None], Result]  # the first minus the second


class View:
    """The results about one label; `None` for a binary outcome, or for all classes together."""

    def __init__(self, results: pl.DataFrame, context: Context, label: str | None) -> None:
        self.context, self.label = context, label
        self._results = results
        # A site's own rows repeat its subgroup rows.
        pooled = pl.col("split") == pl.col("split").first()
        own = results.filter(pooled, pl.col("label").eq_missing(label))
        self._table = own.select(field.name for field in fields(Result))
        places = own.with_row_index().group_by(
            "analysis", "model", "attribute", maintain_order=True
        )
        self._places: dict[Key, list[int]] = {
            (analysis, model, attribute): found
            for analysis, model, attribute, found in places.agg("index").iter_rows()
        }
        self._rows: dict[Key, list[Result]] = {}  # on first use: most are never shown

    def select_model(self, model: str) -> View:
        """Return this view without the results of other models, or the leaks in their inputs."""
        context = self.context
        own_context = replace(
            context,
            models={model: context.models[model]},
            trained=tuple(name for name in context.trained if name == model),
            tabular=tuple(name for name in context.tabular if name == model),
        )
        is_input = pl.col("feature").is_in(context.models[model].inputs)
        other_models = [name for name in context.models if name != model]
        is_score_drift = (pl.col("analysis") == "drift") & pl.col("contrast").eq_missing("score")
        is_other_drift = is_score_drift & pl.col("feature").is_in(other_models).fill_null(False)
        results = self._results.filter(
            pl.col("model").fill_null(model) == model,
            ~is_other_drift,
            pl.col("versus").is_null(),
            (pl.col("analysis") != "leakage") | is_input,
        )
        return View(results, own_context, self.label)

    def rows(
        self, analysis: str, model: str | None = None, attribute: str | None = None, **equal: object
    ) -> list[Result]:
        """Rows with this model and attribute (by default, none), and any other given values."""
        key = analysis, model, attribute
        if key in self._places and key not in self._rows:
            self._rows[key] = [Result(*row) for row in self._table[self._places[key]].rows()]
        found = self._rows.get(key, [])
        for name, value in equal.items():
            found = [result for result in found if getattr(result, name) == value]
        return found

    def one(
        self, analysis: str, model: str | None = None, attribute: str | None = None, **equal: object
    ) -> Result:
        """The first such row, or else an empty one."""
        return next(iter(self.rows(analysis, model, attribute, **equal)), Result())

    def overall(self, model: str, metric: str, threshold: float | None = None) -> Result:
        return self.one("performance", model, metric=metric, threshold=threshold)

    def in_group(
        self,
        model: str,
        attribute: str,
        group: str | None,
        metric: str,
        threshold: float | None = None,
    ) -> Result:
        key = {"metric": metric, "group": group, "threshold": threshold, "reference": None}
        return self.one("subgroup", model, attribute, **key)

    def across(
        self,
        model: str,
        attribute: str,
        group: str,
        metrics: Sequence[str],
        threshold: float | None,
        reference: str | None,
    ) -> list[Result]:
        """A group's figures or gaps, at this threshold where they depend on one."""
        rows = self.rows("subgroup", model, attribute, group=group, reference=reference)
        found = {row.metric: row for row in rows if row.threshold in (None, threshold)}
        return [found.get(metric, Result()) for metric in metrics]

    def gaps(self, model: str, attribute: str, **equal: object) -> list[Result]:
        return [row for row in self.rows("subgroup", model, attribute, **equal) if row.reference]

    def reference(self, model: str, attribute: str) -> str | None:
        return next((gap.reference for gap in self.gaps(model, attribute)), None)

    def comparison(self, first: str, second: str, metric: str) -> Result:
        """Whichever way round it was made."""
        found = self.one("comparison", first, versus=second, metric=metric)
        return (
            found if found.metric else self.one("comparison", second, versus=first, metric=metric)
        )

    def between_models(self) -> Pairs:
        """Each model's AUROC minus each other's."""
        rows = (row for m in self.models for row in self.rows("comparison", m, metric="auroc"))
        return _both_ways({(row.model, row.versus): row for row in rows})

    def between_groups(
        self, model: str, attribute: str, metric: str, threshold: float | None = None
    ) -> Pairs:
        """Each group's figure minus each other's."""
        key = {"metric": metric, "threshold": threshold}
        rows = self.gaps(model, attribute, **key)
        rows += self.rows("subgroup_pairs", model, attribute, **key)
        return _both_ways({(row.group, row.reference): row for row in rows})

    def thresholds(self, model: str) -> list[float]:
        return [r.threshold for r in self.rows("threshold", model) if r.threshold is not None]

    def groups(self, attribute: str) -> list[str]:
        rows = self.rows("characteristics", None, attribute)
        return list(dict.fromkeys(row.group for row in rows if row.group is not None))

    def largest(self, attribute: str, most: int) -> list[str]:
        """The largest groups that have figures to show, in their usual order."""
        sizes = dict.fromkeys(self.groups(attribute), 0)
        for model in self.drawn:
            for row in self.rows("subgroup", model, attribute, metric="auroc", reference=None):
                sizes[str(row.group)] = max(sizes.get(str(row.group), 0), row.n or 0)
        largest = sorted(sizes, key=lambda group: -sizes[group])[:most]
        return [group for group, size in sizes.items() if size and group in largest]

    def strata(self, experiment: str) -> list[str]:
        """Numbers in their order, and then any that is a word."""
        found = {
            str(r.stratum) for m in self.models for r in self.rows(experiment, m, metric="auroc")
        }
        return sorted(found, key=lambda stratum: int(stratum) if stratum.isdigit() else math.inf)

    @cached_property
    def analyses(self) -> set[str]:
        return {analysis for analysis, _, _ in self._places}

    @cached_property
    def attributes(self) -> list[str]:
        keys = self._places.keys()
        return [name for analysis, _, name in keys if analysis == "characteristics" and name]

    @cached_property
    def contrasts(self) -> list[str]:
        """The levels of treatment that are compared with the control."""
        return [str(row.contrast) for row in self.rows("treatment", metric="risk_difference")]

    @property
    def is_cross_validated(self) -> bool:
        return bool(self._results["split"].first() == "cv")

    @cached_property
    def has_site_summaries(self) -> bool:
        methods = self._results.filter(analysis="performance")["method"].unique()
        return any(map(is_random_effects, methods))

    @property
    def is_screened(self) -> bool:
        """For leakage."""
        return "leakage" in self.analyses

    @property
    def noun(self) -> str:
        return "Label" if self.context.outcome.kind == "multilabel" else "Class"

    @property
    def plural(self) -> str:
        return "labels" if self.context.outcome.kind == "multilabel" else "classes"

    @property
    def models(self) -> list[str]:
        return list(self.context.models)

    @cached_property
    def ranked(self) -> list[str]:
        """The models that have an AUROC to show, the best on shared rows first."""
        return rank_models(self, "auroc")

    @cached_property
    def listed(self) -> list[str]:
        """Every model: a few in the user's order, and many by rank."""
        if len(self.models) <= MOST_MODELS_UNSORTED:
            return self.models
        return list(dict.fromkeys([*self.ranked, *self.models]))

    @cached_property
    def drawn(self) -> list[str]:
        """As many of the leading models as one figure can tell apart."""
        return [model for model in self.listed if model in self.ranked[:MOST_MODELS_DRAWN]]

    def is_risk(self, model: str) -> bool:
        return self.context.models[model].scale == "risk"


def _both_ways(pairs: Pairs) -> Pairs:
    return pairs | {(second, first): row.reversed() for (first, second), row in pairs.items()}
