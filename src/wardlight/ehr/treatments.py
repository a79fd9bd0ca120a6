"""Each row's treatment: the highest level that starts in a window after its covariates end."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from wardlight.base.errors import InputError
from wardlight.cohort.cohort import EARLY_TREATMENT, UNTREATABLE
from wardlight.ehr.clock import span
from wardlight.ehr.queries import sql
from wardlight.ehr.records import Records

_GIVEN = r"~^(TREATMENT|MEDICATION|INFUSION|ICU_PROCEDURE|OMOP)//.*"
INTENSITY = {
    "intensive": (
        _GIVEN + r"(mechanical ventilation($|[^|]|\|([^n]|n[^o]))|[ |]invasive ventilation$)",
        _GIVEN + "(vasopressor|inotrop|epinephrine|vasopressin|phenylephrine|dopamine|dobutamine)",
        _GIVEN + r"(\|dialysis\|[^i]|ha?emodialysis$|crrt|ecmo|extracorporeal membrane)",
    ),
    "standard": (
        _GIVEN + "(non-invasive ventilation|cpap|oxygen therapy|high.flow)",
        _GIVEN + r"(antibacterials|intravenous fluid|intravenous antibiotic)",
    ),
}


@dataclass(frozen=True)
class Regimen:
    levels: Mapping[str, Sequence[str]]  # the highest first
    control: str  # what it is called when none starts
    window: str


class Treatments:
    def __init__(self, records: Records, regimen: Regimen) -> None:
        self._engine, self._regimen = records.engine, regimen
        chosen = []
        for place, (level, patterns) in enumerate(regimen.levels.items()):
            if (codes := records.codes.matching(patterns)).is_empty():
                raise InputError(f"treatment.levels: the records have no code of {level!r}.")
            chosen.append(codes.to_frame("code").with_columns(level=place))
        self._engine.put("therapies", pl.concat(chosen))

    def of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """`rows`, the engine's table `wanted`, with a `treatment` or the reason for none."""
        regimen, t, started = self._regimen, pl.col("t"), pl.col("started")
        closes = t + span(regimen.window)
        starts = self._engine.frame(sql("treatments")).join(rows.select("row_id", "t"), "row_id")
        highest = starts.group_by("row_id").agg(
            before=pl.col("level").filter(started <= t).min(),
            within=pl.col("level").filter(started > t, started <= closes).min(),
        )
        names = dict(enumerate(regimen.levels))

        def named(column: str) -> pl.Expr:
            return pl.col(column).replace_strict(
                names, default=regimen.control, return_dtype=pl.String
            )

        # Only those who last through the window can be seen to go untreated in it.
        settled = pl.col("occurred") if "occurred" in rows.columns else pl.lit(None, pl.Int64)
        left = pl.min_horizontal(pl.col("^resolved$"), "decided", "dead_from")
        why = (
            pl.when(pl.col("before") == 0)
            .then(pl.lit(f"Already had {names[0]} treatment"))
            .when(pl.col("label") & (settled <= closes))
            .then(pl.lit("Had the outcome before the window closed"))
            .when(left <= closes)
            .then(pl.lit("Left or died, without the outcome, before the window closed"))
        )
        return rows.join(highest, "row_id", "left", maintain_order="left").with_columns(
            why.alias(UNTREATABLE),
            named("before").alias(EARLY_TREATMENT),
            treatment=pl.when(why.is_null()).then(named("within")),
        )
