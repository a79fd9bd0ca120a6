"""The sentence that supports each criterion, for each patient on the list."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats, Ints
from wardlight.cohort.calls import USUAL_CUT
from wardlight.cohort.graph import Graph, Label
from wardlight.models import Cases, Predictor
from wardlight.models.text.mentions import mentions
from wardlight.models.text.sentences import sentences
from wardlight.models.text.stances import Stance

_BASES = {Stance.DENIED: "denied", Stance.DOUBTED: "uncertain", Stance.ASSERTED: "stated"}
_BY_MODEL, _BY_DEFAULT = "scored highest", "nothing rules it out"
_UNMENTIONED, _UNFOUND = "not mentioned", "no sentence found"


@dataclass(frozen=True, eq=False)
class Reports:
    predictor: Predictor
    cases: Cases
    texts: pl.Series
    values: Floats  # each one's standing for each label

    def evidence(self, rows: Ints, patients: Ints, scores: dict[str, Floats]) -> pl.DataFrame:
        """For each `patient` and `label`: a `row`, a `sentence` of it, and the `basis` for that.

        A label that a patient has is shown from the report that the model is surest of: by a
        synonym, or else by the sentence that scores highest alone. Of one that a patient lacks,
        the strongest mention is shown, since that is what a reviewer should check.
        """
        graph, labels = self.predictor.card.outcome.graph, list(scores)
        default = graph.default if graph else None
        # A label's name serves as its synonym, even where there is no graph.
        graph = graph or Graph.model_construct(labels=dict.fromkeys(labels, Label()))
        said = mentions(graph, self.texts[rows], labels).with_columns(
            row=pl.lit(pl.Series(rows)).gather("row")
        )
        shown = []
        for label in labels:
            place = self.predictor.card.labels.index(label)
            own = pl.DataFrame(
                {"row": rows, "patient": patients, "value": self.values[rows, place]}
            )
            own = own.with_columns(has=scores[label][patients] > USUAL_CUT)
            has, stance = pl.col("has"), pl.col("stance")
            # The default rests on the report that has it least.
            surest = -pl.col("value") if label == default else pl.when(has).then("value")
            best = (
                own.join(said.filter(label=label), "row", "left", maintain_order="left_right")
                .sort(
                    surest,
                    stance,
                    descending=True,
                    nulls_last=True,
                    maintain_order=True,
                )
                .unique("patient", keep="first", maintain_order=True)
                .with_columns(basis=stance.replace_strict(_BASES, default=_UNMENTIONED))
            )
            lacks_one = has & (stance.fill_null(Stance.DENIED) == Stance.DENIED)
            rest = best.filter(lacks_one)
            if label == default or self.predictor.trained.prompted:  # each sentence would be a call
                found = pl.lit(None, pl.String)
                basis = pl.lit(_BY_DEFAULT if label == default else _UNFOUND)
            else:
                found, basis = (
                    pl.lit(self._highest(rest["row"].to_numpy(), place)),
                    pl.lit(_BY_MODEL),
                )
            both = pl.concat(
                [best.filter(~lacks_one), rest.with_columns(sentence=found, basis=basis)]
            )
            shown.append(both.select("patient", "row", "sentence", "basis", label=pl.lit(label)))
        return pl.concat(shown)

    def _highest(self, rows: Ints, label: int) -> pl.Series:
        cut = sentences(self.texts[rows])
        if cut.is_empty():
            return self.texts[rows]
        first, *others = self.predictor.trained.text_columns
        alone = cut.select(
            pl.col("sentence").alias(first), *(pl.lit(None, pl.String).alias(x) for x in others)
        )
        cases = replace(self.cases.take(rows[cut["row"].to_numpy()]), texts=alone)
        scores = np.nan_to_num(self.predictor.trained.predict(cases).values[:, label], nan=-1)
        best = (
            cut.with_columns(score=scores)
            .group_by("row")
            .agg(pl.col("sentence").get(pl.col("score").arg_max()))
        )
        return self.texts[rows].scatter(best["row"], best["sentence"])
