"""Pooled results as the page and its plots arrange them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields

import polars as pl

from wardlight.analyses.results import Row
from wardlight.pooling.combining import KEY
from wardlight.report import wording
from wardlight.report.view import Result

_LEADING = ("auroc", "oe_ratio", "calibration_slope", "sensitivity", "ppv", "f1_samples")
_EFFECTS = ("risk_difference", "risk_ratio")
_OVERALL = ("outcome_rate", "auprc", "specificity", "flag_rate", "net_benefit", "exact_match")
_FIELDS = {field.name for field in fields(Result)}


@dataclass(frozen=True)
class Line:
    """One figure, at each site that has it and pooled."""

    sites: dict[str, Result]
    pooled: Result
    count: int
    i_squared: float | None
    is_mean: bool  # over classes or labels

    @property
    def measure(self) -> str:
        name, threshold = wording.NAMES[self.pooled.metric], self.pooled.threshold
        if self.is_gap and self.pooled.metric == "risk_ratio":
            return "Ratio of risk ratios"
        if self.is_mean:
            return "Mean AUROC"
        return name if threshold is None else f"{name} at {wording.plain(threshold)}"

    @property
    def prediction(self) -> Result:
        return self.pooled.prediction

    @property
    def is_gap(self) -> bool:
        return self.pooled.reference is not None

    @property
    def among(self) -> str:
        row = self.pooled
        return f"{row.group} against {row.reference}" if row.reference else row.group or ""


@dataclass(frozen=True)
class Section:
    """A model, a pair of models or a treatment."""

    title: str
    is_comparison: bool
    is_of_label: bool
    overall: list[Line]
    by_attribute: dict[str, list[Line]]

    @property
    def leading(self) -> list[Line]:
        return [line for line in self.overall if line.pooled.metric in (*_LEADING, *_EFFECTS)][:6]


def lines(results: pl.DataFrame) -> Iterator[Line]:
    """Those of the metrics that the page shows."""
    figures: dict[object, list[Row]] = defaultdict(list)
    is_overall = pl.col("attribute").is_null() & pl.col("metric").is_in(_OVERALL)
    shown = results.filter(is_overall | pl.col("metric").is_in([*_LEADING, *_EFFECTS]))
    for row in shown.iter_rows(named=True):
        figures[tuple(row[name] for name in KEY)].append(row)
    has_labels = shown["label"].is_not_null().any()
    for *sites, summary in figures.values():
        pooled = _result(summary)
        yield Line(
            {row["split"]: _result(row) for row in sites},
            pooled,
            summary["sites"],
            summary["i_squared"],
            has_labels and pooled.metric == "auroc" and pooled.label is None,
        )


def sections(every: list[Line], control: str | None) -> list[Section]:
    """Of the lines that could be pooled."""
    found: dict[tuple[str | None, ...], Section] = {}
    for line in every:
        if (row := line.pooled).estimate is not None:
            about = row.model, row.versus, row.contrast, row.outcome, row.label
            empty = Section(_title(row, control), bool(row.versus), bool(row.label), [], {})
            section = found.setdefault(about, empty)
            by = section.by_attribute
            (by.setdefault(row.attribute, []) if row.attribute else section.overall).append(line)
    return sorted(found.values(), key=lambda each: (each.is_of_label, each.is_comparison))


def unmatched(every: list[Line]) -> list[str]:
    """What only one site has, and so what the sites have yet to agree on."""
    shared = {name for line in every if len(line.sites) > 1 for name in _names(line.pooled)}
    # A threshold or group of an unshared model goes without saying.
    own = (next((n for n in _names(line.pooled) if n not in shared), "") for line in every)
    return [name for name in dict.fromkeys(own) if name]


def _names(row: Result) -> Iterator[str]:
    for kind, name in (("model", row.model), ("treatment", row.contrast), ("label", row.label)):
        if name:
            yield f"the {kind} {wording.quoted(name)}"
    if row.threshold is not None:
        yield f"the threshold {wording.plain(row.threshold)}"
    if row.attribute:
        yield f"the attribute {wording.quoted(row.attribute)}"
        yield f"the group {wording.quoted(row.group)} of {row.attribute}"


def _title(row: Result, control: str | None) -> str:
    subject = row.model or ""
    if row.contrast:
        other = "the control" if control is None else wording.quoted(control)
        subject = f"{wording.quoted(row.contrast)} against {other}"
    subject = f"{subject} less {row.versus}" if row.versus else subject
    return ": ".join(part for part in (subject, row.outcome, row.label) if part)


def _result(row: Row) -> Result:
    return Result(**{name: value for name, value in row.items() if name in _FIELDS})
