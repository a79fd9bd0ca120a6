"""A finished screen, and its files. All of it is at patient level."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

import polars as pl
from pydantic import Field, model_validator

from wardlight.base.addresses import is_loopback
from wardlight.base.errors import InputError
from wardlight.base.settings import Settings, Texts
from wardlight.cohort import Source
from wardlight.models import Predictor
from wardlight.screening.criteria import Criteria
from wardlight.screening.expectation import explain_unknown_accuracy
from wardlight.screening.page import review_page
from wardlight.screening.patients import Within
from wardlight.study.disk import writing_to
from wardlight.study.folder import PRIVATE, OutputFolder, is_shared, output_folder
from wardlight.study.manifest import stamp
from wardlight.tables.writing import write_csv

_OURS = (
    "patient",
    "data_row",
    "score",
    "basis",
    "sentence",
    "unsure_of",
    "report",
    "labels",
    "reason",
)


def screens_folder(
    path: Path, inputs: Collection[Path] = ()
) -> AbstractContextManager[OutputFolder]:
    if is_shared(path / "report.html"):
        raise InputError(f"{path} holds a report, which this would remove. Choose another folder.")
    return output_folder(path, inputs=inputs)


class Options(Settings):
    patient: str | None
    time: str | None
    within: Within
    cutoff: float = Field(gt=0, le=1)
    keep: Texts
    label_next: int = Field(ge=0, le=100_000)

    @model_validator(mode="after")
    def _knows_the_latest(self) -> Self:
        if self.within == "latest" and not self.time:
            raise ValueError("--within latest needs each report's --time")
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Screening:
    """`patients`, `expected`, `to_label` and `unread` are the tables that are saved."""

    criteria: Criteria
    options: Options
    predictor: Predictor
    source: Source
    reports: pl.DataFrame
    kept: pl.DataFrame  # the columns to copy, for each report
    ranking: pl.DataFrame
    evidence: pl.DataFrame
    unsure: pl.DataFrame
    expected: pl.DataFrame

    @cached_property
    def patients(self) -> pl.DataFrame:
        """Those at or above the cut-off, with each criterion's sentence and its report."""
        listed = self.ranking.filter(pl.col("score") >= self.options.cutoff)
        columns = listed.select("patient", "score", "reports", "unread_reports").to_dict()
        for label in self.criteria.labels:
            own = listed.select(patient="number").join(
                self.evidence.filter(label=label), "patient", "left", maintain_order="left"
            )
            about = {"score": listed[f"label: {label}"], **own["basis", "sentence"].to_dict()}
            about |= self._naming(own["row"]).drop("patient").to_dict()
            columns |= {f"{label}: {name}": column for name, column in about.items()}
        return pl.DataFrame(columns).with_row_index("rank", 1)

    @cached_property
    def to_label(self) -> pl.DataFrame:
        rows = self.unsure["row"]
        return self._naming(rows).with_columns(
            *self.unsure["unsure_of", "score"],
            self.reports["text"][rows].alias("report"),
            labels=pl.lit(None, pl.String),
        )

    @cached_property
    def unread(self) -> pl.DataFrame:
        """The reports that the model could not read, any of which might change the list."""
        rows = self.reports["reason"].is_not_null().arg_true()
        return self._naming(rows).with_columns(self.reports["reason"][rows])

    @property
    def summary(self) -> list[str]:
        lines = [f"{len(self.patients):,} of {len(self.ranking):,} patients fit {self.criteria}."]
        for _, metric, value, lower, upper, count in self.expected.filter(
            cutoff=self.options.cutoff
        ).rows():
            among = "were listed" if metric == "precision" else "truly fit"
            lines.append(
                f"Expect a {metric} of {value:.0%} (95% CI {lower:.0%} to {upper:.0%}), from "
                f"{count:,} held-out patients who {among}."
                if count
                else f"The {metric} is unknown: no held-out patients {among}."
            )
        if reason := explain_unknown_accuracy(self.predictor, self.criteria):
            lines.append(f"Precision and recall are unknown: {reason}.")
        if len(self.unread):
            lines.append(f"{len(self.unread):,} report(s) could not be read; see unread.csv.")
        return lines

    def save(self, folder: str | PathLike[str]) -> None:
        with screens_folder(Path(folder)) as output:
            self.publish(output)

    def publish(self, output: OutputFolder) -> None:
        private, prompted = output.draft / PRIVATE, self.predictor.trained.prompted
        with writing_to(output.path):
            for name in ("patients", "expected", "to_label", "unread"):
                write_csv(getattr(self, name), private / f"{name.replace('_', '-')}.csv")
            (private / "review.html").write_text(review_page(self), encoding="utf-8")
            asked = {address for model in prompted for address in model.addresses}
            output.publish(
                stamp()
                | {
                    "inputs": [asdict(self.source)],
                    "data_sent_to": sorted(each for each in asked if not is_loopback(each)),
                    "settings": {"criteria": str(self.criteria), **self.options.model_dump()},
                    "model": self.predictor.trained.finish.kind,
                }
            )

    def __repr__(self) -> str:
        return "\n".join(self.summary)

    def _naming(self, rows: pl.Series) -> pl.DataFrame:
        kept = (
            column[rows].alias(f"kept {column.name}" if column.name in _OURS else column.name)
            for column in self.kept
        )
        return self.reports["patient", "data_row"][rows].with_columns(kept)
