"""A pooled validation, and its output folder."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from wardlight.pooling.combining import combine
from wardlight.pooling.findings import findings, standing_out
from wardlight.pooling.sections import Line, Section, lines, sections, unmatched
from wardlight.pooling.sites import Site, named, read_sites
from wardlight.report.findings import Finding
from wardlight.report.report import framed, pages
from wardlight.study.disk import writing_to
from wardlight.study.folder import output_folder
from wardlight.study.manifest import stamp
from wardlight.tables.writing import write_csv

if TYPE_CHECKING:
    from wardlight.report.figures import Figure

MOST_PLOTS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Pooled:
    """It shows nothing that the sites' own files do not."""

    title: str
    sites: Sequence[Site]
    results: pl.DataFrame
    inputs: Sequence[Path]

    @cached_property
    def findings(self) -> list[Finding]:
        return findings(self._sections, unmatched(self._lines), len(self.sites))

    @property
    def summary(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @cached_property
    def html(self) -> str:
        return (
            pages("wardlight.pooling")
            .get_template("pooled.html")
            .render(
                pooled=self,
                sections=self._sections,
                plots=self._plots,
                findings=self.findings,
                standing_out=standing_out,
            )
        )

    def save(self, folder: str | PathLike[str]) -> None:
        with output_folder(Path(folder), inputs=self.inputs) as output, writing_to(output.path):
            (output.draft / "report.html").write_text(self.html, encoding="utf-8")
            write_csv(self.results, output.draft / "results.csv")
            (output.draft / "figures").mkdir()
            for place, plot in self._plots.items():
                file = output.draft / "figures" / f"forest-{place + 1}.svg"
                file.write_text(plot.svg, encoding="utf-8")
            inputs = [{"name": site.name, "sha256": site.sha256} for site in self.sites]
            output.publish(stamp() | {"inputs": inputs, "data_sent_to": []})

    def __repr__(self) -> str:
        return "\n".join([self.title, *(f"- {sentence}" for sentence in self.summary)])

    def _repr_html_(self) -> str:
        return framed(self.html)

    @cached_property
    def _lines(self) -> list[Line]:
        return list(lines(self.results))

    @cached_property
    def _sections(self) -> list[Section]:
        control = next((site.control for site in self.sites if site.control is not None), None)
        return sections(self._lines, control)

    @cached_property
    def _plots(self) -> dict[int, Figure]:
        from wardlight.pooling.forest import forest  # results alone need no Matplotlib

        names = [site.name for site in self.sites]
        drawn = enumerate(self._sections[:MOST_PLOTS])
        return {place: forest(section, names) for place, section in drawn if section.leading}


def pool(
    results: Any,
    *,
    name: Sequence[str] = (),
    min_cell: int = 11,
    title: str | None = None,
    out: str | PathLike[str] | None = None,
) -> Pooled:
    """Combine the public results of one study that was run at several sites.

    `results` lists each site's results.csv, output folder, data frame or `Evaluation`, or maps the
    sites' names to those. Results that reveal a count from 1 to `min_cell - 1` are refused.
    """
    sources = named(results, name)
    sites = read_sites(sources, min_cell)
    files = [source for source in sources.values() if isinstance(source, Path)]
    pooled = Pooled(title or f"A validation at {len(sites)} sites", sites, combine(sites), files)
    if out is not None:
        pooled.save(out)
    return pooled
