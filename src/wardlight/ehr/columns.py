"""The named columns that a study asks of each row, from the catalogue and from extra tables."""

from collections import Counter
from collections.abc import Iterable, Mapping

import polars as pl

from wardlight.base.errors import InputError, suggestion
from wardlight.ehr.catalogue import ATTRIBUTES, Entry, Formula, catalogue, with_needs
from wardlight.ehr.coverage import validate_icd_coverage, validate_measures
from wardlight.ehr.features import NOTES, SIZE, Lookup
from wardlight.ehr.formats import SUBJECT_SPLITS
from wardlight.ehr.lookups import Lookups
from wardlight.ehr.records import Records
from wardlight.ehr.task import Definition

HAVING, WITHOUT = "(having)", "(without)"
SUBJECT_SPLIT = "subject_split"  # the part of a MEDS dataset that a patient is in


class Columns:
    def __init__(
        self, records: Records, task: Definition, *, scores: Mapping[str, bool], more: Iterable[str]
    ) -> None:
        self._extras = {column: extra for extra in records.extras for column in extra.columns}
        own = [*(column for extra in records.extras for column in extra.columns), *task.lookups]
        taken = [*catalogue(), HAVING, WITHOUT, *[SIZE] * bool(task.history)]
        uses = Counter([*own, *taken, *[NOTES] * bool(task.notes)])
        if clash := [name for name in own if uses[name] > 1]:
            raise InputError(f"Two things are named {clash[0]!r}. Rename the column or lookup.")
        entries: dict[str, Entry] = {**catalogue(), **task.lookups}
        left_out = {*task.ignore, *(name for name in scores if name in self._extras)}
        self.inputs = [name for name in dict.fromkeys([*task.inputs, *own]) if name not in left_out]
        non_inputs = [*scores, *task.exclude, *task.require, *more]
        asked = [*ATTRIBUTES, *self.inputs, *non_inputs]
        if SUBJECT_SPLIT in asked and SUBJECT_SPLIT not in own:
            entries[SUBJECT_SPLIT] = Formula(pl.lit(_read_splits(records)).gather(pl.col("pid")))
        for name in (*asked, *task.ignore):
            if name not in entries and name not in self._extras:
                offer = suggestion(name, [*entries, *self._extras])
                raise InputError(f"The records have no input, score or attribute {name!r}. {offer}")
        self.names = list(dict.fromkeys(asked))
        self._entries = with_needs(filter(entries.__contains__, self.names), entries)
        validate_icd_coverage(records, task, self._entries)
        validate_measures(records, self._entries, non_inputs)
        lookups = {name: e for name, e in self._entries.items() if isinstance(e, Lookup)}
        lookups |= {f"({extra.name} row)": extra.lookup for extra in records.extras}
        for name, codes in ((HAVING, task.having), (WITHOUT, task.without)):
            if codes:
                lookups[name] = Lookup(codes=codes, take="any")
        self._helpers = [name for name in (HAVING, WITHOUT) if name in lookups]
        self._lookups = Lookups(records.engine, records.codes, lookups)
        self._values = {
            name: extra.table.numbers(name, percent=scores[name])
            if name in scores
            else extra.table.values(name)
            for name, extra in self._extras.items()
            if name in self.names
        }
        for name, values in self._values.items():
            if values.dtype.is_temporal():
                raise InputError(
                    f"{self._extras[name].table.name}: {name!r} holds times, which no model can "
                    "use. List the columns to join in the table's `columns`."
                )

    def of(self, rows: pl.DataFrame) -> pl.DataFrame:
        """For `rows`, which are the engine's table `wanted`. Each column is Float64 or String."""
        found = self._lookups.answer(rows).to_dict()
        for name, entry in self._entries.items():
            if isinstance(entry, Formula):
                beside = rows.with_columns(found[need] for need in entry.needs)
                column = beside.with_columns(entry.value.alias(name))[name]
                found[name] = column if column.dtype == pl.String else column.cast(pl.Float64)
        for name, values in self._values.items():
            found[name] = values.gather(found[f"({self._extras[name].name} row)"].cast(pl.Int64))
        return pl.DataFrame({name: found[name] for name in (*self.names, *self._helpers)})


def _read_splits(records: Records) -> pl.Series:
    """Return each patient's split, indexed by `pid`."""
    if SUBJECT_SPLITS.name not in records.tables.present:
        raise InputError(
            f"{SUBJECT_SPLIT!r} needs MEDS records with metadata/subject_splits.parquet. Give the "
            "dataset's top directory as data.path, or choose another split."
        )
    splits = records.engine.frame(
        "SELECT DISTINCT pid, split FROM subject_splits JOIN timelines ON timeline = subject_id "
        "WHERE split IS NOT NULL"
    )
    if duplicate_count := len(splits) - splits["pid"].n_unique():
        raise InputError(
            f"subject_splits puts {duplicate_count:,} subject(s) in more than one split. Keep one "
            "row for each subject_id."
        )
    return records.patients.join(splits, "pid", "left", maintain_order="left")["split"]
