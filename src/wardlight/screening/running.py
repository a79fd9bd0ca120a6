"""A saved model, new reports and criteria give a ranked list of patients."""

from collections.abc import Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wardlight.base.addresses import allowing
from wardlight.base.errors import InputError
from wardlight.base.settings import several
from wardlight.cohort import Source
from wardlight.cohort.graph import spelling
from wardlight.models import Predictor, load_model
from wardlight.screening.criteria import Criteria
from wardlight.screening.evidence import Reports
from wardlight.screening.expectation import expected
from wardlight.screening.patients import Fit, Within, fit, standings
from wardlight.screening.screening import Options, Screening, screens_folder
from wardlight.screening.uncertainty import least_sure
from wardlight.study.eligibility import first_row
from wardlight.study.intake import ask_for_patient
from wardlight.study.loading import as_option, validated
from wardlight.study.schema import NO_PATIENT, Data
from wardlight.tables import Table, read_table


def screen(
    model: Predictor | str | PathLike[str],
    reports: Any,
    criteria: str | Sequence[str],
    *,
    patient: str | None = None,
    time: str | None = None,
    within: Within = "patient",
    cutoff: float = 0.5,
    keep: str | Sequence[str] = (),
    label_next: int = 50,
    allow: str | Sequence[str] = (),
    out: str | PathLike[str] | None = None,
    missing: str | Sequence[str] = (),
    **reading: object,
) -> Screening:
    """List the patients whose `reports`, a file or data frame, fit all the `criteria`.

    `within` says which reports must fit: a `patient`'s together, any one `report`, or the `latest`
    by `time`. `keep` names columns to copy, such as a report's number.
    """
    given = {"patient": patient, "time": time, "within": within, "cutoff": cutoff, "keep": keep}
    options = validated(Options, given | {"label_next": label_next}, as_option)
    predictor = model if isinstance(model, Predictor) else load_model(model)
    wanted = _criteria(predictor, several(criteria))
    marks = [*several(missing), *predictor.card.missing]
    source = validated(Data, {"path": reports, "missing": marks, **reading}, as_option)
    with ExitStack() as stack:
        output = out and stack.enter_context(screens_folder(Path(out), source.files))
        with allowing(several(allow)):
            done = _screened(predictor, read_table(source.path, source), wanted, options)
        if output:
            done.publish(output)
    return done


def _criteria(predictor: Predictor, texts: Sequence[str]) -> Criteria:
    card = predictor.card
    if not predictor.trained.text_columns or card.recipe is not None:
        raise InputError("Screening needs a model that learnt from a table's `task.text`.")
    if not texts:
        raise InputError("Give criteria, such as --criteria 'effusion and not pneumonia'.")
    graph = card.outcome.graph
    spellings = graph.spellings if graph else {spelling(label): label for label in card.labels}
    return Criteria.all_of([Criteria.parse(str(text), spellings) for text in texts])


def _screened(
    predictor: Predictor, table: Table, criteria: Criteria, options: Options
) -> Screening:
    about, labels = _about(table, options), predictor.card.labels
    patients = about["number"].to_numpy()
    cases = predictor.cases(table)
    scores = predictor.score(cases)[0]
    texts = cases.text(predictor.trained.text_columns)
    values = standings(predictor, scores.values, scores.calls)
    order = about["order"]
    if options.within != "latest":  # the text breaks ties, and not the file's order
        order = pl.select(pl.struct(order, texts.alias("text")).rank("dense")).to_series()
    found = fit(
        criteria, values, predictor.card, patients, order.to_numpy().astype(int), options.within
    )
    counted = np.flatnonzero(found.counted & (found.score >= options.cutoff)[patients])
    counted = counted[np.argsort(order.to_numpy()[counted], kind="stable")[::-1]]
    evidence = Reports(predictor, cases, texts, values).evidence(
        counted, patients[counted], found.labels
    )
    about = about.with_columns(
        text=texts, reason=pl.when(pl.Series(np.isnan(values[:, 0]))).then(scores.why_none())
    )
    own = {label: values[:, labels.index(label)] for label in criteria.labels}
    unsure = least_sure(own, texts, patients, options.label_next)
    return Screening(
        criteria=criteria,
        options=options,
        predictor=predictor,
        source=Source(table.name, table.sha256),
        reports=about,
        kept=pl.DataFrame(
            [table.identifiers(name).alias(name) for name in dict.fromkeys(options.keep)]
        ),
        ranking=_ranking(about, found),
        evidence=evidence,
        unsure=unsure,
        expected=expected(predictor, criteria, options.within, options.cutoff),
    )


def _about(table: Table, options: Options) -> pl.DataFrame:
    """Each report's `data_row`, its `patient` and that one's `number`, and its `order` in time."""
    if not len(table):
        raise InputError(f"{table.name} has no rows. Export it again with its data.")
    if options.patient is None:
        ask_for_patient(table, is_strict=True)
    rows = table.positions + 1
    is_named = (options.patient or NO_PATIENT).lower() != NO_PATIENT
    patient = table.identifiers(str(options.patient)) if is_named else rows
    time = table.times(options.time) if options.time else pl.zeros(len(table), eager=True)
    needed = {options.patient: patient} | (
        {options.time: time} if options.within == "latest" else {}
    )
    for name, column in needed.items():
        if column.has_nulls():
            where = f"{table.name}, column {name!r}, {first_row(table, column.is_null())}"
            raise InputError(f"{where} is blank. Fill it in, or take the row out.")
    for name in options.keep:
        table.resolve(name)
    return pl.DataFrame({"data_row": rows, "patient": patient}).with_columns(
        number=pl.col("patient").rank("dense").cast(pl.Int64) - 1,
        order=time.rank("dense").fill_null(0).cast(pl.Int64),
    )


def _ranking(about: pl.DataFrame, found: Fit) -> pl.DataFrame:
    """Every patient, the best fit first."""
    patients = about.group_by("number").agg(
        pl.col("patient").first(), reports=pl.len(), unread_reports=pl.col("reason").count()
    )
    scores = {f"label: {name}": column for name, column in found.labels.items()}
    ranked = patients.sort("number").with_columns(score=found.score, **scores).fill_nan(None)
    return ranked.sort("score", "number", descending=[True, False], nulls_last=True)
