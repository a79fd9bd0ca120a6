"""A commented study file to start from. It guesses nothing that changes the answer."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from wardlight.base.errors import InputError
from wardlight.base.settings import several
from wardlight.study.document import UNFILLED
from wardlight.study.drafts import check_file, new_file
from wardlight.study.follow_up import detect_follow_up_time
from wardlight.study.identifiers import repeats
from wardlight.study.impressions import MOST_CLASSES, Impression
from wardlight.study.loading import as_option, validated
from wardlight.study.patients import find_patient_columns
from wardlight.study.schema import NO_PATIENT, Data
from wardlight.tables import ReadOptions, Table, read_table
from wardlight.tables.names import may_name_patients
from wardlight.tables.text import NO, YES

_FEWEST_ROWS = 11  # a rarer value could be one patient's


def init(
    data: str | os.PathLike[str],
    *,
    outcome: str | None = None,
    event: object = (),
    non_event: object = (),
    patient: str | None = None,
    out: str | os.PathLike[str] = "study.yaml",
    **reading: object,
) -> Path:
    """Look at a table and write a new study file, with FILL_IN where the user must choose."""
    out = Path(out)
    if not isinstance(data, str | os.PathLike):
        raise InputError("A study file names a file. Save the data frame, and give its path.")
    check_file(out)
    source = validated(Data, {"path": data, **reading}, as_option)
    table = read_table(source.path, source)
    text = _template().render(
        path=_seen_from(out.resolve().parent, source.path.resolve()).as_posix(),
        reading=source.model_dump(include=set(ReadOptions.model_fields), exclude_defaults=True),
        patient=patient if patient is None or patient == NO_PATIENT else table.resolve(patient),
        **_observations(table, outcome, *([*map(str, several(v))] for v in (event, non_event))),
    )
    with new_file(out) as draft:
        draft.write_text(text, encoding="utf-8")
    return out


def _seen_from(folder: Path, file: Path) -> Path:
    """On Windows, no relative path leads to another drive."""
    return Path(os.path.relpath(file, folder)) if file.anchor == folder.anchor else file


def _observations(
    table: Table, outcome: str | None, event: Sequence[str], non_event: Sequence[str]
) -> dict[str, object]:
    """Column names, and of cells only the outcome's common values."""
    outcome = table.resolve(outcome) if outcome else None
    columns = [Impression.of(table, name) for name in table.columns if name != outcome]
    ends = {each.name: min(place, len(columns) - place) for place, each in enumerate(columns)}
    by_content = find_patient_columns(
        table,
        outcomes=[outcome] if outcome else [],
        scores=[each.name for each in columns if each.may_be_risks],
    )
    patients = list(dict.fromkeys([*(c.name for c in columns if c.may_be_patients), *by_content]))
    separator = _label_separator(table, outcome) if outcome and not event else None
    follow_up_evidence = {}
    if outcome and (event or _is_yes_or_no(table, outcome)):
        truth = table.events(outcome, event, non_event)
        follow_up_evidence = {
            each.name: evidence
            for each in columns
            if each.kind == "number"
            and each.is_input
            and not each.is_unread
            and (evidence := detect_follow_up_time(table.numbers(each.name), truth))
        }
    return {
        "outcome": outcome,
        "outcomes": sorted(
            (each.name for each in columns if each.may_be_outcome), key=ends.__getitem__
        ),
        "event": event,
        "non_event": non_event,
        "separator": separator,
        "texts": [each.name for each in columns if each.is_prose],
        "has_inputs": any(each.is_input for each in columns),
        "event_is_open": outcome is not None and not event and not _is_yes_or_no(table, outcome),
        "values": _common_values(table, outcome) if outcome else [],
        "patients": patients,
        "follow_up_times": list(follow_up_evidence),
        "ignored": [name for name, why in follow_up_evidence.items() if why == "distribution"],
        "patients_repeat": any(repeats(table, name) for name in patients),
        "times": [each.name for each in columns if each.kind == "time"],
        "unread": [each.name for each in columns if each.is_unread],
        "markers": sorted({marker for each in columns for marker in each.markers}),
        "codes": [each.name for each in columns if each.may_be_codes],
        "risks": [each.name for each in columns if each.may_be_risks],
        "protected": [each.name for each in columns if each.is_protected],
    }


def _is_yes_or_no(table: Table, name: str) -> bool:
    return table.matches(name, YES | NO).all()


def _label_separator(table: Table, name: str) -> str | None:
    """A mark that joins some cells' labels, which also occur alone."""
    cells = table.text(name).drop_nulls().unique()
    for mark in "|;,":
        joined = cells.filter(cells.str.contains(mark, literal=True))
        if len(joined) and set(joined.str.split(mark).explode().str.strip_chars()) & set(cells):
            return None if table.kind(name) == "number" else mark
    return None


def _common_values(table: Table, name: str) -> list[str]:
    counts = table.categories(name).alias("value").drop_nulls().value_counts()
    if counts.height > MOST_CLASSES or may_name_patients(name):
        return []
    return sorted(counts.filter(pl.col("count") >= _FEWEST_ROWS)["value"])


def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("wardlight.study", ""),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(yaml=_as_yaml)
    return templates.get_template("starter.yaml.jinja", globals={"unfilled": UNFILLED})


def _as_yaml(value: str | Iterable[str]) -> str:
    """On one line, and in quotes unless it is a plain word."""
    if not isinstance(value, str):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if re.fullmatch(r"[\w./][\w./-]*", value) and value not in ("null", UNFILLED):
        return value
    return json.dumps(value, ensure_ascii=not value.isprintable())
