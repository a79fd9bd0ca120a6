"""An audit is a study whose models are columns."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from wardlight.base.errors import InputError, listed, suggestion
from wardlight.base.settings import several
from wardlight.study.evaluation import Evaluation, evaluate
from wardlight.study.loading import as_option, validated
from wardlight.study.schema import Study

Names = str | Sequence[str]


def audit(
    table: Any,
    *,
    outcome: str,
    score: Names,
    event: object = (),
    non_event: object = (),
    by: Names = (),
    intersect: Names | Sequence[Names] = (),
    reference: Names | Mapping[str, object] = (),
    bands: Names | Mapping[str, object] = (),
    categorical: Names = (),
    exclude: Names | Mapping[str, object] = (),
    duplicates: str | None = None,
    severity: str | None = None,
    stay: str | None = None,
    treated: str | None = None,
    patient: str | None = None,
    time: str | None = None,
    encounter: str | None = None,
    event_time: str | None = None,
    snooze: str | None = None,
    weight: str | None = None,
    threshold: float | Sequence[float | str] | Mapping[str, object] = (),
    lower_is_riskier: Names = (),
    percent: Names = (),
    points: Names = (),
    outcomes: Any = None,
    on: Names = (),
    unmatched: str | None = None,
    resamples: int | None = None,
    seed: int | None = None,
    min_cell: int | None = None,
    title: str | None = None,
    out: str | PathLike[str] | None = None,
    **reading: object,
) -> Evaluation:
    """Judge the `score` columns of a file or data frame against its `outcome`.

    Keywords are the options of `wardlight audit`; a repeatable one takes a value or a list.
    `reading` takes `missing`, `encoding`, `sheet`, `decimal` and `date_format`.
    """
    traits = {"lower_is_riskier": lower_is_riskier, "percent": percent, "points": points}
    rules = exclude if isinstance(exclude, Mapping) else _pairs(exclude, "exclude", "VALUE")
    alerts = _given(event_time=event_time, snooze=snooze)
    content = _given(
        title=title,
        data=_given(path=table, outcomes=outcomes, on=on, unmatched=unmatched, **reading),
        task=_given(
            outcome=outcome,
            event=event,
            non_event=non_event,
            patient=patient,
            encounter=encounter,
            time=time,
            weight=weight,
            categorical=categorical,
            exclude=rules,
            duplicates=duplicates,
        ),
        models=column_models(several(score), traits),
        audit=_given(
            by=by,
            severity=severity,
            stay=stay,
            treated=treated,
            intersections=_intersections(several(intersect)),
            reference=reference if isinstance(reference, Mapping) else _references(reference),
            bands=bands if isinstance(bands, Mapping) else _bands(bands),
            thresholds=thresholds_of(threshold, several(score)),
            alerts=alerts if alerts or (encounter and time) else None,
            resamples=resamples,
            min_cell=min_cell,
        ),
        seed=seed,
    )
    return evaluate(validated(Study, content, as_option), out)


def _given(**settings: object) -> dict[str, object]:
    return {key: value for key, value in settings.items() if value is not None}


def column_models(scores: list[str], traits: Mapping[str, Names]) -> dict[str, dict[str, object]]:
    models: dict[str, dict[str, object]] = {n: {"kind": "column", "column": n} for n in scores}
    for trait, columns in traits.items():
        for column in several(columns):
            if column not in models:
                raise InputError(
                    f"{as_option((trait,))} takes a --score column, not {column!r}. "
                    + suggestion(str(column), models)
                )
            models[column][trait] = True
    return models


def _intersections(given: list[Names]) -> list[Names]:
    """Each is a list of columns or `a,b`. Plain names alone are one intersection."""
    if given and all(isinstance(each, str) and "," not in each for each in given):
        return [several(given)]
    return [
        [n.strip() for n in each.split(",")] if isinstance(each, str) else each for each in given
    ]


def thresholds_of(given: object, scores: list[str]) -> object:
    """Each is a number or `COLUMN=number`. Beside those, plain ones are for the other scores."""
    if isinstance(given, Mapping):
        return {name: several(each) for name, each in given.items()}
    named: dict[str, list[str]] = {}
    for name, _, value in (str(each).rpartition("=") for each in several(given)):
        named.setdefault(name, []).append(value)
    plain = named.pop("", [])
    return dict.fromkeys(scores, plain) | named if named else plain


def _references(given: Names) -> dict[str, str]:
    return {name: groups[-1] for name, groups in _pairs(given, "reference", "GROUP").items()}


def _bands(given: Names) -> dict[str, list[str]]:
    pairs = _pairs(given, "bands", "CUT,CUT")
    return {name: ",".join(cuts).split(",") for name, cuts in pairs.items()}


def _pairs(given: Names, option: str, form: str) -> dict[str, list[str]]:
    """Each column's values, from `COLUMN=VALUE`."""
    if malformed := [each for each in several(given) if "=" not in str(each)]:
        raise InputError(f"--{option} is written COLUMN={form}, not {listed(malformed)}.")
    values: dict[str, list[str]] = {}
    for column, _, value in (each.partition("=") for each in several(given)):
        values.setdefault(column, []).append(value)
    return values
