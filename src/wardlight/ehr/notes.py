"""Which notes a task reads, and when they were signed."""

import math
from collections.abc import Iterator, Sequence

import polars as pl

from wardlight.base.errors import InputError, listed
from wardlight.ehr.queries import sql
from wardlight.ehr.records import Part, Records

_TYPES = {
    "admission": r"^(history (and|&) physical|h ?(&|and) ?p\b|admi(t|ssion)( note\b|$))",
    "discharge": r"^(\w+ )?discharge( (summary|note|letter)\b|$)",
}
_CLASSES = {  # found anywhere in the name of a LOINC document class
    "admission": r"history and physical|admission (evaluation )?note",
    "discharge": r"discharge (summary|note)",
}
_CHARACTERS_AT_ONCE = 200_000_000


def is_of(title: str, types: Sequence[str]) -> pl.Expr:
    """Whether the column `title`, `note_class` or `note_class_id` has one of `types`, if any."""
    plain = pl.col(title).str.to_lowercase().str.replace_all(r"[\s_/]+", " ").str.strip_chars()
    tests = [
        plain.str.contains(_TYPES[each])
        if each in _TYPES
        else pl.col(title).str.to_lowercase().str.strip_chars() == each.lower()
        for each in types
    ]
    note_class = pl.col("note_class").str.to_lowercase()
    tests += [
        note_class.str.contains(_CLASSES[note_type])
        if note_type in _CLASSES
        else (note_class == note_type.lower()) | (pl.col("note_class_id") == note_type)
        for note_type in types
    ]
    return pl.any_horizontal(tests or [pl.repeat(True, pl.len())]).fill_null(False)


def require_notes(records: Records, types: Sequence[str]) -> None:
    query = (
        "SELECT kind, note_class, note_class_id, count(*) AS n FROM gathered_notes "
        "WHERE text IS NOT NULL GROUP BY kind, note_class, note_class_id"
    )
    titles = (
        records.engine.frame(query).sort("n", "kind", descending=True).cast({"kind": pl.String})
    )
    if titles.is_empty():
        raise InputError(f"These {records.extract.format} records hold no notes.")
    names = pl.concat([titles["kind"], titles["note_class"]])
    for each in types:
        if titles.filter(is_of("kind", [each])).is_empty():
            raise InputError(
                f"task.note_types: no note is of the type {each!r}. Give their own titles or "
                f"classes, from {listed(names.drop_nulls().unique(maintain_order=True))}."
            )


def first_signed(
    records: Records, part: Part, visits: pl.DataFrame, types: Sequence[str]
) -> pl.DataFrame:
    """The visits, each with when its first note was `signed`. One with no visit goes by time."""
    notes = records.engine.frame(sql("signed", part=part.number, exact=records.exact))
    notes = notes.cast({"note_type": pl.String}).filter(
        is_of("note_type", types), pl.col("signed") <= records.now
    )
    own = visits.select("pid", "visit", "stay", "began", "ended")
    filed = own.join(notes, left_on=["pid", "stay"], right_on=["pid", "filed_under"])
    is_within = pl.col("moment").is_between("began", pl.col("ended").fill_null(records.now))
    loose = own.join(notes.filter(pl.col("filed_under").is_null()), "pid").filter(is_within)
    both = pl.concat(each.select("pid", "visit", "signed") for each in (filed, loose))
    return visits.join(both.group_by("pid", "visit").min(), ["pid", "visit"], "left")


def every_note(records: Records) -> Iterator[pl.DataFrame]:
    """Each `patient` and `text`, a piece at a time."""
    require_notes(records, ())
    people = records.patients.select("pid", patient="person")
    sizes = "SELECT part, CAST(sum(length(text)) AS BIGINT) FROM gathered_notes GROUP BY part"
    for part, size in records.engine.frame(sizes).drop_nulls().rows():
        for page in range(pages := math.ceil(size / _CHARACTERS_AT_ONCE)):
            notes = records.engine.frame(
                "SELECT pid, text FROM gathered_notes "
                f"WHERE part = {part} AND pid % {pages} = {page}"
            )
            yield notes.join(people, "pid").drop("pid")
