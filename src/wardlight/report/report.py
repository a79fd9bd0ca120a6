"""A study's public face: its results, findings, figures and page."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl
from jinja2 import (
    ChoiceLoader,
    Environment,
    FileSystemBytecodeCache,
    PackageLoader,
    StrictUndefined,
)

from wardlight.analyses.adequacy import with_adequacy
from wardlight.base.progress import track
from wardlight.report import criteria, explorer, wording
from wardlight.report.context import Context
from wardlight.report.disclosure import public
from wardlight.report.findings import Finding, findings
from wardlight.report.pack import sizes
from wardlight.report.view import View
from wardlight.tables.writing import write_csv

if TYPE_CHECKING:
    from wardlight.report.figures import Figure


def pages(*packages: str) -> Environment:
    """The report's templates, and those of these packages. Users' text stays text."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "wardlight.report")]),
        bytecode_cache=FileSystemBytecodeCache(),  # compiling takes longer than rendering
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(say=wording, explorer=explorer)
    return templates


def file_names(titles: Iterable[str]) -> list[str]:
    """A plain and distinct name for each."""
    names: dict[str, None] = {}
    for title in titles:
        name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:80].strip("-")
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def framed(page: str) -> str:
    """For a notebook, which the page's styles and script cannot reach."""
    return (
        f'<iframe sandbox="allow-scripts" title="Wardlight report" srcdoc="{html.escape(page)}" '
        'style="width: 100%; height: 50em; border: 0"></iframe>'
    )


@dataclass(frozen=True, eq=False)
class Report:
    """Built from public results alone, so nothing in it can show more than they do."""

    results: pl.DataFrame
    context: Context

    @classmethod
    def build(cls, exact_results: pl.DataFrame, context: Context) -> Self:
        shown = public(exact_results, context.settings.min_cell)
        parameter_counts = {name: context.models[name].parameter_count for name in context.tabular}
        return cls(with_adequacy(shown, parameter_counts), context)

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self.views)

    @cached_property
    def html(self) -> str:
        templates = pages()
        templates.globals.update(
            criteria=criteria, sizes=sizes, study=self.context, figures=self._figures
        )
        whole, *classes = self.views
        return templates.get_template("report.html").render(
            findings=self.findings, whole=whole, classes=classes, views=classes or [whole]
        )

    def write(self, folder: Path) -> None:
        """Write report.html, results.csv and figures/."""
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        drawn = [(view, each) for view, own in self._figures.items() for each in own.values()]
        names = file_names(
            " ".join(filter(None, (figure.kind, figure.attribute, view.label)))
            for view, figure in drawn
        )
        for name, (_, figure) in zip(names, drawn, strict=True):
            (folder / "figures" / f"{name}.svg").write_text(figure.svg, encoding="utf-8")
        write_csv(self.results, folder / "results.csv")
        (folder / "report.html").write_text(self.html, encoding="utf-8")

    @cached_property
    def views(self) -> list[View]:
        labels = (
            self.results.filter(analysis="flow")["label"].drop_nulls().unique(maintain_order=True)
        )
        return [View(self.results, self.context, label) for label in (None, *labels)]

    @cached_property
    def _figures(self) -> dict[View, dict[tuple[str, str | None], Figure]]:
        from wardlight.report.figures import draw, draw_labels  # results alone need no Matplotlib

        if self.context.outcome.kind == "multilabel":
            return {self.views[0]: draw_labels(self.views[0], self.views[1:])}
        return {view: draw(view) for view in track(self.views, "Drawing figures")}
