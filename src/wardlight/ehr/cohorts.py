"""A task's rows as a cohort."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.cohort import Cohort, Outcome, Remark, Source
from wardlight.cohort.cohort import EARLY_TREATMENT, STAY, UNTREATABLE
from wardlight.ehr.building import Builder, Built
from wardlight.ehr.catalogue import ATTRIBUTES
from wardlight.ehr.clock import DAY, as_datetime
from wardlight.ehr.label_timing import LABEL_TIMING, describe_label_times
from wardlight.ehr.records import Records
from wardlight.ehr.refusals import no_rows
from wardlight.ehr.task import Definition
from wardlight.ehr.treatments import Regimen
from wardlight.stats.censoring import CENSORING_WEIGHT, censoring_weights

COHORT = "The cohort"  # as the table of a remark
LOST = "Lost to follow-up before the horizon; the other rows are weighted to stand for these"
_POSSIBLY_LOST = (
    "The observation period ends before the horizon; set data.censoring to say whether that is "
    "loss to follow-up"
)


def build(
    records: Records,
    task: Definition,
    source: Source,
    history_folder: Path,
    *,
    scores: Mapping[str, bool],
    attributes: Sequence[str] = (),
    regimen: Regimen | None = None,
    charts_folder: Path | None = None,
) -> Cohort:
    """Its attributes are the usual ones and those named. `scores` says which are in percent."""
    builder = Builder(records, task, scores=scores, attributes=attributes, regimen=regimen)
    built = builder.build(history_folder, charts_folder)
    rows = built.rows.with_row_index("row")
    cells = built.cells.with_columns(
        built.cells[later.name].fill_null(later) for later in rows["traits"].struct.unnest()
    )
    cohort = Cohort.assemble(
        rows=keys(built).with_columns(
            rows["row"],
            site=cells["site"],
            treatment=rows.get_column("treatment", default=None),
            outcome_time=rows.select(as_datetime("decided")).to_series(),
            weight=_compute_weights(rows["follow_up"], cells) if "follow_up" in rows else 1.0,
        ),
        truth=_truth(task, rows["label"]),
        outcome=Outcome(task.title, "multiclass" if task.classes else "binary"),
        source=source,
        inputs=pl.DataFrame([c for c in map(built.cells.get_column, built.inputs) if c.count()]),
        scores=pl.DataFrame([cells[name] for name in scores]),
        texts=built.texts,
        exclusions=builder.sieve.exclusions,
    )
    # Attributes join once the order is settled, so that auditing one more retrains nothing.
    order = cohort.rows["row"].to_numpy()
    cohort = replace(
        cohort,
        attributes=pl.DataFrame([cells[n] for n in dict.fromkeys([*ATTRIBUTES, *attributes])])[
            order
        ],
        history=None if built.history is None else built.history.take(order),
        notes=built.notes,
        measures=rows.select(
            ((pl.col("ended") - pl.col("began")) / DAY).alias(STAY),
            pl.col(f"^({UNTREATABLE}|{EARLY_TREATMENT})$"),
            *([] if task.labels is None else [describe_label_times().alias(LABEL_TIMING)]),
        )[order],
        remarks=(
            *_remarks(task, built),
            *(Remark(COHORT, f"No record has the code {code}") for code in builder.unmatched),
            *records.tally.remarks(records.tables.absent + records.tables.empty),
        ),
    )
    cohort = cohort.exclude(cohort.weights == 0, LOST)
    if not len(cohort):
        raise no_rows(cohort.exclusions)
    if "possible_follow_up" in rows:
        return _add_possible_censoring(cohort, _compute_weights(rows["possible_follow_up"], cells))
    return cohort


def keys(built: Built) -> pl.DataFrame:
    return built.rows.select(patient="person", encounter="visit", time=as_datetime("t"))


def _truth(task: Definition, label: pl.Series) -> pl.DataFrame:
    if task.classes:
        return pl.DataFrame([(label == name).alias(name) for name in task.classes])
    return label.to_frame(task.title)


def _compute_weights(follow_up: pl.Series, cells: pl.DataFrame) -> pl.Series:
    """Return each row's censoring weight, which is 0 if it was lost or not under observation."""
    is_observed = ~follow_up.struct["is_unobserved"].to_numpy()
    weights = np.zeros(len(cells))
    if not is_observed.any():
        return pl.Series(weights)
    rows = follow_up.struct.unnest().filter(is_observed)
    cells = cells.filter(is_observed)
    groups = cells.select("site", "race", "sex", pl.col("age") // 15)
    factors = [group.rank("dense").fill_null(0).to_numpy().astype(np.int64) for group in groups]
    days, is_lost = rows["days_followed"].to_numpy(), rows["is_lost"].to_numpy()
    weights[is_observed] = censoring_weights(days, is_lost, factors)
    return pl.Series(weights)


def _add_possible_censoring(cohort: Cohort, weights: pl.Series) -> Cohort:
    """Store the `weights` that would apply under censoring, if any row would then be lost."""
    weights = weights.gather(cohort.rows["row"]).alias(CENSORING_WEIGHT)
    if not (lost_count := int((weights == 0).sum())):
        return cohort
    remarks = (*cohort.remarks, Remark(COHORT, _POSSIBLY_LOST, lost_count))
    return replace(cohort, measures=cohort.measures.with_columns(weights), remarks=remarks)


def _remarks(task: Definition, built: Built) -> list[Remark]:
    checked = "Built again from records cut off at their prediction time, with no feature changed"
    remarks = [Remark(COHORT, checked, built.checked)]
    if task.outcome and not task.is_about_the_stay:
        competing = built.rows.filter(~pl.col("label"), pl.col("died_on") <= pl.col("decided"))
        if len(competing):
            died = "Died within the horizon without the outcome, and count as non-events"
            remarks.append(Remark(COHORT, died, len(competing)))
    if empty := [name for name in built.inputs if not built.cells[name].count()]:
        remarks.append(Remark(COHORT, f"Empty at prediction time, so not used: {', '.join(empty)}"))
    return remarks
