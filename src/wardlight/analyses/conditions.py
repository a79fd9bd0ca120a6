"""A model's AUROC under one of an experiment's conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from wardlight.analyses.groups import Group
from wardlight.analyses.judged import Judged
from wardlight.analyses.results import Row
from wardlight.analyses.scoring import Scoring
from wardlight.base.arrays import Bools, Floats
from wardlight.stats.contrasts import mean_of
from wardlight.stats.discrimination import auroc_influence, patient_influence
from wardlight.stats.estimate import Estimate
from wardlight.stats.sample import Sample


@dataclass(frozen=True, eq=False)
class Condition:
    """A model's scores for each label. For several classes, its AUROC is their mean."""

    scorings: Sequence[Scoring]

    @classmethod
    def of(cls, judged: Judged, model: str, variant: str | None, rows: Bools | bool = True) -> Self:
        scores = {label: judged.scores(model, label, variant=variant) for label in judged.labels}
        scorings = [Scoring(judged, model, x, np.where(rows, s, np.nan)) for x, s in scores.items()]
        return cls(scorings)

    def within(self, rows: Bools) -> Self:
        return type(self)([scoring.within(rows) for scoring in self.scorings])

    def auroc(self, group: Group | None = None) -> Estimate:
        measured = (s.measure(group) if group else s.overall for s in self._comparable)
        areas = [measures.metrics["auroc", None] for measures in measured]
        return areas[0] if len(areas) == 1 else mean_of(areas, is_many=self._is_multilabel)

    @cached_property
    def influence(self) -> Floats:
        return np.asarray(np.mean([patient_influence(sample) for sample in self._samples], axis=0))

    @property
    def unsummarized_auroc(self) -> float:
        """The AUROC that `influence` belongs to. Unlike `auroc`, it is never a summary of sites."""
        return float(np.mean([auroc_influence(sample)[0] for sample in self._samples]))

    @property
    def _samples(self) -> list[Sample]:
        return [
            replace(s.sample, folds=None) if s.is_pooled else s.sample for s in self._comparable
        ]

    def columns(self, group: Group | None = None) -> Row:
        first = self.scorings[0]
        rows = first.scored & (group.holds(group.grouping.codes) if group else True)
        events = int(first.judged.truth(None)[rows].sum()) if first.label is None else None
        # A mean over labels that do not exclude each other gives away only a lone withheld one.
        hidden = [scoring.withholds(group) for scoring in self._comparable]
        withheld = all(hidden) or sum(hidden) == 1 if self._is_multilabel else any(hidden)
        return {"model": first.model, "n": int(rows.sum()), "events": events, "withheld": withheld}

    @cached_property
    def _comparable(self) -> Sequence[Scoring]:
        """Of many labels, those that two or more patients have and lack; of classes, all."""
        rich = [s for s in self.scorings if len(s.sample) and min(s.sample.class_sizes) >= 1.5]
        return rich if rich and self._is_multilabel else self.scorings

    @property
    def _is_multilabel(self) -> bool:
        return self.scorings[0].judged.is_multilabel
