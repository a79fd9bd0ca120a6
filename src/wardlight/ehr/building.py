"""From records and a task to rows with their inputs, history and outcome, a part at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.base.errors import InputError, suggestion
from wardlight.base.markup import extract_texts
from wardlight.base.progress import track
from wardlight.cohort import History
from wardlight.cohort.charts import Charts
from wardlight.cohort.cohort import EARLY_TREATMENT, UNTREATABLE
from wardlight.cohort.history import HistoryWriter
from wardlight.ehr import refusals
from wardlight.ehr.binding import RequestBinder
from wardlight.ehr.catalogue import catalogue
from wardlight.ehr.charts import ChartWriter
from wardlight.ehr.clock import as_datetime, reach
from wardlight.ehr.columns import HAVING, WITHOUT, Columns
from wardlight.ehr.death_coverage import validate_death_coverage
from wardlight.ehr.deaths import drop_unknown_deaths
from wardlight.ehr.features import NOTES, SIZE
from wardlight.ehr.history import Historian
from wardlight.ehr.moments import Moments, described
from wardlight.ehr.notes import is_of, require_notes
from wardlight.ehr.outcomes import Outcomes
from wardlight.ehr.queries import sql
from wardlight.ehr.records import Part, Records
from wardlight.ehr.sieve import Sieve
from wardlight.ehr.task import Definition
from wardlight.ehr.treatments import Regimen, Treatments
from wardlight.tables.categories import keys_of
from wardlight.tables.scrubbing import scrubbed
from wardlight.tables.text import NO, YES

CHECKED_ROWS = 200

_KEPT = (
    *("person", "pid", "visit", "stay", "t", "began", "ended", "kind", "cells", "size", "traits"),
    *("label", "decided", "died_on", "follow_up", "possible_follow_up"),
    *("treatment", UNTREATABLE, EARLY_TREATMENT),
)


@dataclass(frozen=True, eq=False)
class Built:
    rows: pl.DataFrame
    cells: pl.DataFrame  # the named columns
    inputs: list[str]
    history: History | None
    notes: pl.DataFrame | None
    checked: int  # rows whose features were built a second time, without their future
    charts: Charts | None = None

    @property
    def texts(self) -> pl.DataFrame:
        """Each row's notes as one text, the earliest first."""
        if self.notes is None:
            return pl.DataFrame()
        joined = self.notes.group_by("row").agg(pl.col("text").str.join("\n\n").alias(NOTES))
        rows = pl.int_range(len(self.rows), eager=True).to_frame("row")
        texts = rows.join(joined, "row", "left", maintain_order="left")[NOTES]
        return scrubbed(texts, self.rows["person", "visit"]).to_frame()


class Builder:
    """Without `labelled`, outcomes are not looked at, and rows are kept that have none yet.

    With a `binder`, only the rows to which its scoring requests are bound are kept.
    """

    def __init__(
        self,
        records: Records,
        task: Definition,
        *,
        scores: Mapping[str, bool],
        attributes: Sequence[str] = (),
        regimen: Regimen | None = None,
        labelled: bool = True,
        binder: RequestBinder | None = None,
    ) -> None:
        refusals.check_support(records, task, labelled)
        if labelled:
            validate_death_coverage(records, task)
        if labelled and (task.note_types or task.wait_for_note):
            require_notes(records, task.note_types)
        self.unmatched = refusals.unmatched_codes(records, task) if labelled else []
        self.records, self.task = records, task
        self.sieve = binder.sieve if binder else Sieve()
        self._binder = binder
        self._columns = Columns(records, task, scores=scores, more=attributes)
        times = binder.requested_times if binder else None
        self._moments = Moments(records, task, self.sieve, labelled=labelled, requested_times=times)
        self._outcomes = Outcomes(records, task, self.sieve) if labelled else None
        self._historian = task.history and Historian(records.engine, records.codes, task.history)
        self._treatments = regimen and Treatments(records, regimen)
        self._seen: dict[str, set[object]] = {name: set() for name in task.exclude}

    def build(self, history_folder: Path, charts_folder: Path | None = None) -> Built:
        """Charts are kept only if they have a folder, and need records that were opened wide."""
        charter = charts_folder and ChartWriter(self.records, charts_folder, self.task.ignore)
        writer = HistoryWriter(history_folder) if self._historian else None
        parts, notes, done, checked = [], [], 0, 0
        for number in track(range(self.records.parts), "Building the cohort"):
            part = self.records.load(number)
            rows = self._rows(part)
            if rows.is_empty():
                continue
            self.records.want(rows)
            if self._treatments:
                rows = self._treatments.of(rows)
            if writer and self._historian:
                sizes = []
                for block in self._historian.blocks(rows):
                    writer.add(block)
                    sizes.append(block.sizes)
                rows = rows.with_columns(size=np.concatenate(sizes))
            if self.task.notes:
                notes.append(self._notes(part).with_columns(pl.col("row") + done))
            if charter:
                charter.add(part, rows)
            if not checked:
                checked = self._check(part, rows)
            parts.append(rows.select(name for name in _KEPT if name in rows.columns))
            done += len(rows)
        self._refuse_if_empty(done)
        rows, inputs = pl.concat(parts), self._columns.inputs
        cells, history = rows["cells"].struct.unnest(), None
        if writer and self._historian and self.task.history:
            history = writer.finish(self._historian.codes, self.task.history.names)
            cells, inputs = (
                cells.with_columns(rows["size"].cast(pl.Float64).alias(SIZE)),
                [*inputs, SIZE],
            )
        all_notes = pl.concat(notes) if notes else None
        charts = charter.finish(rows) if charter else None
        return Built(rows.drop("cells"), cells, inputs, history, all_notes, checked, charts)

    def _rows(self, part: Part) -> pl.DataFrame:
        task, drop = self.task, self.sieve.drop
        if self._binder:
            part = self._binder.restrict_part(part)
        rows = self._moments.of(part)
        if task.index == "last-visit":
            rows = drop(
                rows, ~pl.col("pid").is_last_distinct(), "Not the last visit", by_design=True
            )
        rows = _numbered(rows)
        self.records.want(rows)
        rows = self._eligible(rows.with_columns(cells=self._columns.of(rows).to_struct()))
        if task.index == "first":
            rows = drop(rows, ~pl.col("pid").is_first_distinct(), "Not the first", by_design=True)
        if self._outcomes:
            rows = drop_unknown_deaths(rows, part.patients, self.records.codes, task, self.sieve)
            rows = self._outcomes.of(rows)
        if self._binder:
            rows = self._binder.select_rows(rows, part)
        # For auditing only: what was first written down later still describes the patient.
        races = part.visits.drop_nulls("race").sort("began", "race").unique("pid", keep="first")
        rows = rows.join(races.select("pid", "race"), "pid", "left", maintain_order="left")
        race = pl.coalesce("own_race", "race")
        rows = rows.with_columns(
            traits=pl.struct(race=race, sex="own_sex", ethnicity="own_ethnicity")
        )
        return _numbered(rows)

    def _eligible(self, rows: pl.DataFrame) -> pl.DataFrame:
        task, cell = self.task, pl.col("cells").struct.field

        def drop(where: pl.Expr, reason: str) -> pl.DataFrame:
            return self.sieve.drop(rows, where, reason, by_design=True)

        if task.min_age:
            is_young = cell("age").fill_null(-1) < task.min_age
            rows = drop(is_young, f"Under {task.min_age:g}, or of unknown age")
        if task.having:
            rows = drop(cell(HAVING) == 0, f"No earlier {' or '.join(task.having)}")
        if task.without:
            rows = drop(cell(WITHOUT) > 0, f"An earlier {' or '.join(task.without)}")
        for name in task.require:
            rows = drop(cell(name).is_null(), f"No {name}")
        for name, values in task.exclude.items():
            present = rows.select(cell(name).drop_nulls().unique()).to_series()
            self._seen[name].update(present)
            named = present.filter(
                pl.Series(keys_of(present), dtype=pl.String).is_in(_meant(values))
            )
            # The reason is public, and an extra table's values may name patients.
            told = " or ".join(values) if name in catalogue() else "one of the values listed"
            rows = drop(cell(name).is_in(named.implode()), f"{name} is {told}")
        return rows

    def _notes(self, part: Part) -> pl.DataFrame:
        since = None if self.task.notes == "visit" else reach(str(self.task.notes))
        query = sql("notes", part=part.number, exact=self.records.exact, since=since)
        notes = self.records.engine.frame(query).sort(pl.all()).cast({"kind": pl.String})
        notes = notes.filter(is_of("kind", self.task.note_types))
        notes = notes.with_columns(extract_texts(notes["text"].cast(pl.String)))
        time = as_datetime("known")
        return notes.select(
            pl.col("row_id").cast(pl.Int64).alias("row"), time.alias("time"), "kind", "text"
        )

    def _check(self, part: Part, rows: pl.DataFrame) -> int:
        """Build some rows again from records that stop at their time, and demand the same."""
        sample = rows.sample(fraction=1, shuffle=True, seed=0).unique(
            "pid", keep="first", maintain_order=True
        )
        sample = _numbered(sample.head(CHECKED_ROWS))
        self.records.want(sample)
        before = self._features(sample)
        earlier = self.records.rewind(part, sample.select("pid", "t"))
        again = described(sample.select("row_id", "pid", "t", "visit"), earlier)
        for first, second in zip(before, self._features(again), strict=True):
            if first.shape != second.shape or not _are_alike(first, second):
                raise RuntimeError(
                    "A feature changed when the records after its prediction time were removed. "
                    "This is a fault in Wardlight, so nothing was written. Please report it."
                )
        return len(sample)

    def _features(self, rows: pl.DataFrame) -> list[pl.Series]:
        blocks = list(self._historian.blocks(rows)) if self._historian else []
        sparse = [pl.Series(np.concatenate(pieces)) for pieces in zip(*blocks, strict=True)]
        return [*self._columns.of(rows), *sparse]

    def _refuse_if_empty(self, rows: int) -> None:
        if not rows and self.task.wait_for_note:
            raise refusals.no_rows(self.sieve.exclusions)
        if self._outcomes and self.task.labels is None and not self._outcomes.on_record:
            raise refusals.no_outcome(self.records, self.task)
        if not rows:
            raise refusals.no_rows(self.sieve.exclusions)
        for name, values in self.task.exclude.items() if self._outcomes else ():
            seen = sorted(map(str, self._seen[name]))
            if unknown := [
                value for value in values if not set(_meant([value])) & set(keys_of(seen))
            ]:
                offer = suggestion(unknown[0], seen) if seen else "It is empty at prediction time."
                raise InputError(f"task.exclude: no row's {name} is {unknown[0]!r}. {offer}")


def _meant(values: Sequence[str]) -> list[str]:
    """The keys of these values, where a flag is 1 or 0."""
    keys = keys_of(values)
    return [*keys, *["1"] * bool(YES & set(keys)), *["0"] * bool(NO & set(keys))]


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(row_id=pl.int_range(pl.len(), dtype=pl.Int32))


def _are_alike(first: pl.Series, second: pl.Series) -> bool:
    """Sums may differ in their last digits, since engines add in any order."""
    if first.dtype.is_float():
        return bool(np.allclose(first.to_numpy(), second.to_numpy(), atol=1e-6, equal_nan=True))
    return first.equals(second)
