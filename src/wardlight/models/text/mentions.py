"""Where texts mention a graph's labels, and whether they assert, doubt or deny them."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl

from wardlight.base.arrays import Floats
from wardlight.cohort.graph import Graph, Label
from wardlight.models.text.cues import ENGLISH
from wardlight.models.text.fields import delimit_fields
from wardlight.models.text.sentences import in_context, sentences
from wardlight.models.text.stances import Stances
from wardlight.models.text.terms import parts
from wardlight.models.text.words import Spans, Words

_MENTIONS = pl.Schema(
    {"row": pl.Int64(), "label": pl.String(), "stance": pl.Int8(), "sentence": pl.String()}
)


def mentions(graph: Graph, texts: pl.Series, labels: Iterable[str] = ()) -> pl.DataFrame:
    """The `row`, `label`, `stance` and `sentence` of each mention, by default of every label."""
    found, offset, labels = [_MENTIONS.to_frame()], 0, list(labels or graph.labels)
    for part in parts(texts):
        cut = _about_the_patient(in_context(sentences(part)), graph)
        distinct = cut["reading"].unique(maintain_order=True)
        words = Words.of(delimit_fields(distinct))
        stances = Stances(words, graph.cues)
        said = [stances(_named(words, name, graph.labels[name])) for name in labels]
        sentence, stance = map(np.concatenate, zip(*said, strict=True))
        names = np.repeat(np.arange(len(said)), [len(each) for each, _ in said])
        columns = {"label": pl.Series(labels)[names], "stance": stance}
        table = pl.DataFrame({"reading": distinct[sentence], **columns})
        table = cut.join(table, "reading", maintain_order="left_right")
        table = table.select(_MENTIONS.names()).cast(_MENTIONS)
        found.append(table.with_columns(pl.col("row") + offset))
        offset += len(part)
    return pl.concat(found)


def strengths(graph: Graph, texts: pl.Series, doubted: float) -> Floats:
    """`[row, label]`: 1 if it is asserted, `doubted` if it is only that, and otherwise 0.

    A label is as strong as any that implies it. One that excludes all gives way to any finding,
    and the default holds only where no rival is so much as doubted.
    """
    names, found = list(graph.labels), mentions(graph, texts)
    places = found["row"].to_numpy(), found["label"].cast(pl.Enum(names)).to_physical().to_numpy()
    values = np.zeros((len(texts), len(names)), order="F")
    np.maximum.at(values, places, np.take([0, doubted, 1], found["stance"]))
    columns = dict(zip(names, values.T, strict=True))

    def left_by(rivals: Iterable[str]) -> Floats:
        return np.asarray(1 - np.max([np.zeros(len(texts)), *(columns[x] for x in rivals)], axis=0))

    for name, column in columns.items():
        for parent in graph.implied[name]:
            np.maximum(columns[parent], column, out=columns[parent])
    for name, rivals in graph.solitary.items():
        np.minimum(columns[name], left_by(rivals), out=columns[name])
    if graph.default:
        columns[graph.default][:] = left_by(graph.excluded[graph.default]) == 1
    return values


def _named(words: Words, name: str, label: Label) -> Spans:
    own_name = () if label.default else (re.sub(r"[*|]|\.\.\.", " ", name),)
    return words.find(label.synonyms or own_name).outside(words.find(label.unless))


def _about_the_patient(cut: pl.DataFrame, graph: Graph) -> pl.DataFrame:
    """Without such sections as the indication. A report's "history" is one, but a note's is not."""
    headings, section = cut["section"].drop_nulls().unique(), pl.col("section")
    if headings.is_empty():
        return cut
    words = Words.of(headings)
    found = words.find((*ENGLISH.sections, *graph.cues.sections))
    is_report = section.str.contains("(?i)^(findings|impression)$").any().over("row")
    is_unrelated = section.is_in(headings[words.sentence[found.first]].implode()) | (
        is_report & (section.str.to_lowercase() == "history")
    )
    return cut.filter(~is_unrelated.fill_null(False))
