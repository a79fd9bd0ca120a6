"""A health record's cohort as a stage, which is built once for the same data and task."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

from wardlight.base.cache import Cache
from wardlight.cohort import Cohort, Source
from wardlight.cohort.charts import Charts
from wardlight.ehr import Definition, label_files, opened
from wardlight.ehr.calendars import is_exact, is_shifted
from wardlight.ehr.catalogue import ATTRIBUTES
from wardlight.ehr.cohorts import build
from wardlight.ehr.formats import FORMATS
from wardlight.ehr.intake import fingerprint, hash_files
from wardlight.ehr.treatments import INTENSITY, Regimen
from wardlight.models.column import percentages
from wardlight.study.folder import writing_to
from wardlight.study.schema import RecordStudy

_COHORT = "cohort.parquet"
_PROVENANCE = "provenance.json"
_CHARTS = "charts"
# What says where things are. It is neither public nor a reason to build again.
PLACES: dict[str, Any] = {
    "data": {
        "path": True,
        "url": True,
        "odbc": True,
        "spark": True,
        "extra": {"__all__": {"path"}},
    },
    "task": {"labels": True},
}


def cohort_of(
    study: RecordStudy,
    task: Definition,
    attributes: list[str],
    cache: Cache | None,
    *,
    charts: bool = False,
) -> tuple[Cohort, dict[str, Any]]:
    """With the source's `columns` that fed it, its `reference_units` and `untimed_columns`."""
    data, notes = study.data, bool(task.notes)
    in_percent = percentages(study.models.values())
    scores = {name: name in in_percent for name in study.score_columns}
    unusual = sorted(set(attributes) - set(ATTRIBUTES))
    sha256 = fingerprint(data, notes=notes)
    source = Source(FORMATS[data.format].title, sha256 or "", data.format)

    def write(folder: Path) -> None:
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as work,
            opened(data, Path(work), notes=notes, wide=charts) as records,
        ):
            cohort = build(
                records,
                task,
                source,
                folder / "history",
                scores=scores,
                attributes=unusual,
                regimen=_regimen(study),
                charts_folder=folder / _CHARTS if charts else None,
            )
            provenance = {
                "columns": records.tables.columns,
                "reference_units": records.conversions.reference_units,
                "untimed_columns": [
                    column
                    for extra in records.extras
                    if not data.extra[extra.name].is_timed
                    for column in extra.columns
                ],
            }
            (folder / _PROVENANCE).write_text(json.dumps(provenance), encoding="utf-8")
        cohort.write(folder / _COHORT)

    def read(folder: Path) -> tuple[Cohort, dict[str, Any]]:
        cohort = Cohort.read(folder / _COHORT)
        if charts:
            own = Charts.read(folder / _CHARTS).take(cohort.rows["row"].to_numpy())
            cohort = replace(cohort, charts=own)
        return cohort, json.loads((folder / _PROVENANCE).read_bytes())

    if cache is None:
        keeper = tempfile.TemporaryDirectory(prefix="wardlight-")
        (folder := Path(keeper.name, "stage")).mkdir()
        write(folder)
        cohort, provenance = read(folder)
        history = cohort.history and replace(cohort.history, keeper=keeper)
        kept = cohort.charts and replace(cohort.charts, keeper=keeper)
        return replace(cohort, history=history, charts=kept), provenance
    with writing_to(cache.folder):
        return cache.stage(
            _key(study, task, sha256, [scores, unusual, repr(_regimen(study)), charts]), write, read
        )


def _key(study: RecordStudy, task: Definition, sha256: str | None, columns: object) -> object:
    """None where something may have changed unseen: a live database, or a data frame."""
    data = study.data
    beside = {name: table.path for name, table in data.extra.items()}
    if sha256 is None or not all(
        isinstance(each, Path | None) for each in (*beside.values(), task.labels)
    ):
        return None
    files = hash_files(
        {"": label_files(task.labels), **{name: [path] for name, path in beside.items()}}
    )
    settings = [
        data.model_dump_json(exclude=PLACES["data"]),
        task.model_dump_json(exclude={"labels"}),
    ]
    # What counts as the future moves on, though too slowly to matter within a month.
    today = None if is_shifted(data) else f"{date.today():%Y-%m}"
    return [sha256, files, settings, is_shifted(data), is_exact(data), today, columns]


def _regimen(study: RecordStudy) -> Regimen | None:
    if not (treatment := study.treatment):
        return None
    levels = treatment.levels if isinstance(treatment.levels, Mapping) else INTENSITY
    return Regimen(levels, treatment.control, treatment.window)
