"""A label graph in words for a prompt: as a tree, as relations or as rules."""

from collections.abc import Iterable, Iterator
from typing import Literal

from wardlight.cohort.graph import Graph

Outline = Literal["rules", "tree", "relations", "none"]


def outline(graph: Graph, form: Outline) -> str:
    """Every form but `none` gives the same facts."""
    match form:
        case "none":
            lines = [f"The labels are {_quoted(graph.labels)}."]
        case "tree":
            lines = [*_branches(graph, None, 1), *_constraints(graph)]
        case "relations":
            members = (*graph.groups.items(), *graph.labels.items())
            edges = [f'"{name}" belongs to {each.group}.' for name, each in members if each.group]
            lines = [*_definitions(graph), *edges, *_constraints(graph)]
        case "rules":
            rules = enumerate([*_constraints(graph), *_by_group(graph)], 1)
            lines = [*_definitions(graph), *(f"Rule {number}: {rule}" for number, rule in rules)]
    return "\n".join(lines)


def _defined(graph: Graph, name: str) -> str:
    return ": ".join(filter(None, [f'"{name}"', graph.labels[name].definition]))


def _definitions(graph: Graph) -> list[str]:
    return [_defined(graph, name) for name in graph.labels]


def _branches(graph: Graph, group: str | None, depth: int) -> Iterator[str]:
    for name in (name for name, label in graph.labels.items() if label.group == group):
        yield f"{'#' * depth} {_defined(graph, name)}"
    for name in (name for name, each in graph.groups.items() if each.group == group):
        yield f"{'#' * depth} {name}"
        yield from _branches(graph, name, depth + 1)


def _by_group(graph: Graph) -> Iterator[str]:
    for group, about in graph.groups.items():
        within = f" (part of {about.group})" if about.group else ""
        if own := [name for name, label in graph.labels.items() if label.group == group]:
            yield f"For {group}{within}, choose from {_quoted(own)}."


def _constraints(graph: Graph) -> Iterator[str]:
    for name, label in graph.labels.items():
        if name in graph.solitary:
            exceptions = f" except {_quoted(label.allows)}" if label.allows else ""
            yield f'"{name}" goes with no other label{exceptions}.'
        elif label.excludes:
            yield f'"{name}" never goes with {_quoted(label.excludes)}.'
        if label.default:
            yield f'Give "{name}" when nothing rules it out.'
        if label.implies:
            yield f'With "{name}", also give {_quoted(label.implies)}.'


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)
