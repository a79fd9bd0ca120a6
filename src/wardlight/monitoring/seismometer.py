"""A seismometer configuration, with its predictions and events, as a feed.

Keys that concern only seismometer's own displays are passed over.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    FiniteFloat,
    model_validator,
)

from wardlight.base.errors import InputError, listed, suggestion
from wardlight.base.settings import SomeTexts, Texts
from wardlight.monitoring.feed import Feed, other_table
from wardlight.monitoring.settings import Watch
from wardlight.study.document import Document, dotted
from wardlight.study.eligibility import first_row
from wardlight.study.loading import validated
from wardlight.tables import Table, read_table

CONFIG = "config.yml"
Hours = Annotated[float, Field(ge=0, lt=5000)]


class Section(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _may_leave_keys_blank(cls, given: object) -> object:
        return (
            {k: v for k, v in given.items() if v is not None} if isinstance(given, dict) else given
        )


class Places(Section):
    usage_config: Path
    data_dir: Path = Path()
    prediction_path: Path = Path("scores.parquet")
    event_path: Path = Path("events.parquet")
    metadata_path: Path = Path("metadata.json")


class Event(Section):
    source: SomeTexts
    display_name: str = ""
    window_hr: Hours | None = None
    offset_hr: Hours = 0
    impute_val: object = 1
    merge_strategy: str = "forward"
    aggregation_method: str = "max"


class Group(Section):
    source: str
    splits: Texts = ()


class Edges(BaseModel):
    splits: Annotated[tuple[FiniteFloat, ...], AfterValidator(lambda s: tuple(sorted({*s})))]


class EventColumns(Section):
    type: str = "Type"
    time: str = "EventTime"
    value: str = "Value"


def _none(filters: object) -> None:
    if filters:
        raise ValueError("these are not applied here. Filter the predictions file, and remove them")


class Usage(Section):
    entity_id: str = "Id"
    context_id: str | None = None
    predict_time: str = "Time"
    primary_output: str = "Score"
    primary_target: str = "Target"
    outputs: Texts = ()
    features: Texts = ()
    cohorts: tuple[Group, ...] = ()
    events: tuple[Event, ...] = ()
    event_table: EventColumns = EventColumns()
    load_time_filters: Annotated[None, BeforeValidator(_none)] = None
    censor_min_count: int = 10


class Metadata(Section):
    modelname: str | None = None
    thresholds: tuple[FiniteFloat, ...] = (0.8, 0.5)


def is_configuration(path: Path) -> bool:
    return path.suffix.lower() in (".yml", ".yaml") or (path / CONFIG).is_file()


def seismometer_feed(path: Path, watch: Watch) -> Feed:
    config = path / CONFIG if path.is_dir() else path
    places = _section(config, "other_info", Places)
    usage = _section(usage_file := config.parent / places.usage_config, "data_usage", Usage)
    # seismometer takes its data folder from wherever it is run, which is usually beside the file.
    data = config.parent / places.data_dir
    data = data if data.is_dir() else places.data_dir
    files = [data / each for each in (places.prediction_path, places.event_path)]
    table, metadata = read_table(files[0], watch), _metadata(data / places.metadata_path)
    scores = tuple(dict.fromkeys([usage.primary_output, *usage.outputs]))
    in_percent = [name for name in watch.score or scores if name in watch.percent]
    watch = watch.by_default(
        score=scores,
        patient=usage.entity_id,
        encounter=usage.context_id or usage.entity_id,
        time=usage.predict_time,
        by=tuple(group.source for group in usage.cohorts),
        input=usage.features,
        threshold=metadata.thresholds,
        title=metadata.modelname,
        min_cell=max(watch.min_cell, usage.censor_min_count + 1),
    )
    for name in set(watch.score) - {*in_percent, *watch.points}:
        if (table.numbers(name) > 1).any():
            raise InputError(
                f"{table.name}, column {name!r}: seismometer guesses the scale of scores above 1. "
                f"Say which it is: --percent {name} or --points {name}."
            )
    notes: list[str] = []
    if watch.outcomes is None and not (watch.outcome or watch.event_time):
        watch, notes = _with_target(watch, usage, table, files[1], usage_file)
    return Feed(
        table,
        watch,
        files=(config, usage_file, *files),
        notes=(*table.notes, *notes),
        outcome=usage.primary_target,
        bands={
            group.source: _edges(group, usage_file)
            for group in usage.cohorts
            if group.splits and group.source in watch.by and table.kind(group.source) == "number"
        },
        is_open_ended=watch.horizon is None,
    )


def _edges(group: Group, usage_file: Path) -> tuple[float, ...]:
    where = f"{usage_file}: the splits of {group.source!r}"
    return validated(Edges, {"splits": group.splits}, lambda _: where).splits


def _with_target(
    watch: Watch, usage: Usage, table: Table, events: Path, usage_file: Path
) -> tuple[Watch, list[str]]:
    targets = {event.display_name or event.source[0]: event for event in reversed(usage.events)}
    if (target := targets.get(usage.primary_target)) is None:
        if usage.primary_target in table.columns:
            return watch.changed(outcome=usage.primary_target), []
        raise InputError(
            f"{usage_file}: the primary_target {usage.primary_target!r} is not among the events. "
            + suggestion(usage.primary_target, targets)
        )
    if target.impute_val not in (0, 1):  # with either, seismometer counts a blank as the event
        raise InputError(
            f"{usage_file}: the impute_val of {usage.primary_target!r} is not applied here. Give "
            f"each of its events a {usage.event_table.value} of 1 or 0, and remove it."
        )
    watch = watch.changed(
        outcomes=_events(other_table(events, watch), usage.event_table, target, watch.non_event),
        on=tuple(filter(None, [usage.entity_id, usage.context_id])),
        event_time=usage.event_table.time,
    )
    if target.window_hr:  # without which seismometer ignores the offset too
        watch = watch.by_default(
            horizon=_in_hours(target.window_hr + target.offset_hr),
            gap=_in_hours(target.offset_hr) if target.offset_hr else None,
        )
    is_usual = (target.merge_strategy, target.aggregation_method) == ("forward", "max")
    return watch, [_UNUSUAL] * (not is_usual)


def _in_hours(hours: float) -> str:
    return f"{hours:f}".rstrip("0").rstrip(".") + " hours"


_UNUSUAL = (
    "Each score is joined to its next event, and encounters are rolled up to their highest score, "
    "although seismometer's configuration asks otherwise."
)


def _events(table: Table, columns: EventColumns, target: Event, non_event: Sequence[str]) -> Table:
    """Those of the target's types. One with no value counts, as it does in seismometer."""
    of_type = table.filter(table.verbatim(columns.type).is_in(target.source).fill_null(False))
    if not len(of_type):
        raise InputError(
            f"{table.name}, column {columns.type!r}: no event is {listed(target.source)}. "
            + suggestion(
                target.source[0], table.verbatim(columns.type).drop_nulls().unique().sort()
            )
        )
    is_event = of_type.events(columns.value, (), non_event)
    if (is_unknown := is_event.is_null() & of_type.verbatim(columns.value).is_not_null()).any():
        raise InputError(
            f"{table.name}, column {columns.value!r}, {first_row(of_type, is_unknown)}: "
            f"{of_type.verbatim(columns.value).filter(is_unknown)[0]!r} means unknown, but "
            "seismometer counts a missing value as the event. Replace it with 1 or 0."
        )
    counts = is_event.fill_null(True)
    is_dated = of_type.text(columns.time).is_not_null()
    return of_type.filter(counts & (is_dated | of_type.text(columns.value).is_not_null()))


def _section[S: BaseModel](path: Path, key: str, settings: type[S]) -> S:
    document = Document.read(path, "seismometer configuration")
    if not isinstance(document.content, Mapping) or key not in document.content:
        raise InputError(
            f"{path} has no `{key}`, so it is not seismometer's. Give its {CONFIG}, a table of "
            "scores, or the log of `wardlight serve`."
        )
    return validated(
        settings,
        document.content[key],
        lambda place: f"{document.locate((key, *place))}: {dotted((key, *place))}",
    )


def _metadata(path: Path) -> Metadata:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        why = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}, which holds the thresholds: {why}.") from None
    return validated(Metadata, content, lambda place: f"{path}: {dotted(place)}".rstrip(": "))
