"""The report's figures, drawn from public results alone."""

from collections.abc import Iterator, Sequence

from wardlight.report.figures import curves, groups, labels, models, monitoring, treatment, variants
from wardlight.report.figures.canvas import Figure, house_style
from wardlight.report.figures.distributions import distributions
from wardlight.report.view import View

__all__ = ["Figure", "draw", "draw_labels"]


def draw(view: View) -> dict[tuple[str, str | None], Figure]:
    """Each figure that has something to show, by its kind and attribute."""
    with house_style():
        return {(figure.kind, figure.attribute): figure for figure in _figures(view) if figure}


def draw_labels(whole: View, each: Sequence[View]) -> dict[tuple[str, str | None], Figure]:
    """With several labels to a row, one figure stands for the many that each would have."""
    with house_style():
        drawn = [labels.by_label(whole, each), *(figure(whole) for figure in variants.FIGURES)]
    return {(figure.kind, figure.attribute): figure for figure in drawn if figure}


def _figures(view: View) -> Iterator[Figure | None]:
    yield from (
        figure(view)
        for figure in (
            *curves.FIGURES,
            distributions,
            *models.FIGURES,
            *variants.FIGURES,
            *treatment.FIGURES,
            *monitoring.FIGURES,
        )
    )
    for attribute in view.attributes:
        yield from (
            figure(view, attribute) for figure in (*groups.FIGURES, *treatment.BY_ATTRIBUTE)
        )
