"""Scoring a new extract of a health record, built as the model's own was."""

import tempfile
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from wardlight.base.errors import InputError, NoRowsError, listed
from wardlight.ehr import Definition, Extract, opened
from wardlight.ehr.binding import RequestBinder
from wardlight.ehr.building import Builder, Built
from wardlight.ehr.catalogue import catalogue
from wardlight.ehr.cohorts import keys
from wardlight.ehr.features import PERSONAL, SIZE
from wardlight.ehr.formats import FORMATS
from wardlight.ehr.label_timing import apply_label_timing
from wardlight.ehr.labels import read_requests
from wardlight.models import Predictor
from wardlight.study.document import Document, dotted
from wardlight.study.loading import validated
from wardlight.tables import read_table

PREDICTION_TIME = "prediction_time"
_MEANING = ("format", "mapping_version", "coding_delay", "exact_times")  # must be as in training
_VERSION_1_DEFAULTS = {"mapping_version": 1, "reference_units": {}}  # which such a recipe lacks


def named_extract(data: Any, usual: Mapping[str, Any]) -> Extract:
    """From a folder, a DuckDB file, a study file, or a study's `data` section."""
    folder = None
    if isinstance(data, str | PathLike) and Path(data).suffix.lower() in (".yaml", ".yml"):
        document = Document.read(Path(data))
        content, folder = document.content, document.path.parent
        data = content.get("data") if isinstance(content, Mapping) else None
    is_section = isinstance(data, Mapping) and data.keys() <= Extract.model_fields.keys()
    section = {**usual, **(data if is_section else {"path": data})}
    return validated(Extract, section, lambda place: dotted(("data", *place)), folder)


def new_extract(recipe: Mapping[str, Any], data: Any, reading: Mapping[str, object]) -> Extract:
    trained = _VERSION_1_DEFAULTS | recipe["data"]
    extract = named_extract(data, {**trained, **reading})
    for key in _MEANING:
        if getattr(extract, key) != trained[key]:
            raise InputError(
                f"The model learnt from records with {key}: {trained[key]}, so it needs "
                f"the same here. Leave out data.{key}."
            )
    extra = {
        name: table.model_copy(update=recipe["extra"][name])
        for name, table in extract.extra.items()
        if name in recipe["extra"]
    }
    return extract.model_copy(
        update={"extra": extra, "reference_units": trained["reference_units"]}
    )


def score_extract(
    predictor: Predictor, extract: Extract, times: Any, keep: Sequence[str], reasons: int
) -> tuple[dict[str, pl.Series], pl.DataFrame]:
    """Return each row's patient, encounter, time and the columns to `keep`; and its scores.

    With a table of `times` there is a row for each request, with the `prediction_time` of the
    task's row to which it is bound.
    """
    keep = list(dict.fromkeys(keep))
    recipe, trained = predictor.card.recipe or {}, predictor.trained
    task = _get_scoring_task(recipe, times)
    needed = [name for name in (*trained.input_columns, *trained.score_columns) if name != SIZE]
    lacking = recipe["extra"].keys() - extract.extra.keys()
    from_extras = {*needed, *task.exclude, *task.require} - catalogue().keys() - task.lookups.keys()
    if lacking and from_extras:
        raise InputError(
            f"The model also uses the extra table {listed(sorted(lacking))}. Give a study file "
            "whose `data` section names the extract and that table."
        )
    notes = task.notes if trained.text_columns or task.wait_for_note else None
    hidden = tuple(name for name in task.ignore if name in PERSONAL)
    task = task.model_copy(update={"inputs": (), "ignore": hidden, "notes": notes})
    wide = "charts" in recipe and trained.is_confined
    unread = () if notes else [layout.name for layout in FORMATS[extract.format].notes]
    like = [column for column in recipe["columns"] if column.split(".")[0] not in unread]
    scores = dict.fromkeys(trained.score_columns, False)
    requests = None if times is None else read_requests(times, extract)
    with tempfile.TemporaryDirectory(prefix="wardlight-") as work:
        with opened(extract, Path(work), like=like, notes=bool(notes), wide=wide) as records:
            binder = None if requests is None else RequestBinder(records, task, requests)
            attributes = [*needed, *keep]
            builder = Builder(
                records, task, scores=scores, attributes=attributes, labelled=False, binder=binder
            )
            try:
                built = builder.build(Path(work, "history"), Path(work, "charts") if wide else None)
            except NoRowsError:
                if binder is None:
                    raise
                built = None
        kept, scored = _score_rows(predictor, built, keep, reasons)
    if requests is None or binder is None:
        return kept.to_dict(), scored
    bindings = binder.get_bindings(built.rows if built else None)
    kept = kept.select(pl.all().gather(bindings["row_index"]))
    scored = scored.select(pl.all().gather(bindings["row_index"]))
    kept = kept.select(
        requests["patient"],
        pl.coalesce(requests["encounter"], "encounter"),
        requests["requested"].cast(pl.Datetime("us")).alias("time"),
        pl.col("time").alias(PREDICTION_TIME),
        *keep,
    )
    return kept.to_dict(), scored.with_columns(
        reason=bindings["reason"].fill_null(scored["reason"])
    )


def _score_rows(
    predictor: Predictor, built: Built | None, keep: Sequence[str], reasons: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows' keys with the columns to `keep`, and their scores. None is no rows."""
    if built is None:
        trained = predictor.trained
        columns = ("patient", *trained.input_columns, *trained.score_columns, *trained.text_columns)
        kept = pl.DataFrame(schema=dict.fromkeys(("encounter", *keep), pl.String))
        no_rows = read_table(pl.DataFrame(dict.fromkeys(columns, 0))).filter([False])
        scores = predictor.predict(no_rows, reasons)
        return kept.with_columns(time=pl.lit(None, pl.Datetime("us"))), scores
    inputs = built.cells.with_columns(built.texts)
    scores = predictor.predict(inputs, reasons, history=built.history, charts=built.charts)
    return keys(built).hstack([built.cells[name] for name in keep]), scores


def _get_scoring_task(recipe: Mapping[str, Any], times: Any) -> Definition:
    """Return the task whose rows are scored: the one that the model was trained on."""
    settings = {**recipe["task"], "history": recipe["task"]["history"] or "none"}
    if not recipe["has_labels"]:
        task = Definition.model_validate(settings)
        # At the time of a request, the visit that it asks about is the last.
        is_last = times is not None and task.index == "last-visit"
        return task.model_copy(update={"index": "every"}) if is_last else task
    if times is None:
        raise InputError(
            "The model's rows came from a file of labels. Give the patients and times to score "
            "with --times FILE."
        )
    task = Definition.model_validate(settings | {"labels": times, "index": "every"})
    return apply_label_timing(task, recipe.get("label_timing"))
