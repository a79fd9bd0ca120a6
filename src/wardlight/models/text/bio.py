"""Files of tokens with BIO tags, and how well one tagging finds another's entities."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from wardlight.base.arrays import Ints
from wardlight.base.decoding import decode_text
from wardlight.base.errors import InputError
from wardlight.tables.compression import read_content

_TAG = re.compile(r"O|[BI](-\S+)?")
_RESAMPLES = 2000


@dataclass(frozen=True)
class Sentence:
    words: list[str]
    tags: list[str]


def read_bio(path: Path) -> list[Sentence]:
    """A token first and its tag last on each line, and a blank line after each sentence."""
    _, data = read_content(path)
    try:
        lines = [line.strip() for line in io.StringIO(decode_text(data).text, newline=None)]
    except UnicodeError as error:
        raise InputError(f"{path} is {error}. Save it again in UTF-8.") from None
    sentences = [Sentence([], [])]
    for number, line in enumerate(lines, 1):
        cells = [*map(str.strip, line.split("\t"))] if "\t" in line else line.split()
        if not cells or cells[0] == "-DOCSTART-":
            sentences.append(Sentence([], []))
        elif len(cells) > 1 and _TAG.fullmatch(cells[-1]):
            sentences[-1].words.append(cells[0])
            sentences[-1].tags.append(cells[-1])
        else:
            raise InputError(
                f"{path}, line {number}: write a token, a tab or space, and a tag that is O or "
                "starts with B- or I-. There is no header."
            )
    if not (sentences := [each for each in sentences if each.words]):
        raise InputError(f"{path} holds no tokens.")
    return sentences


def entities(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """Each one's start, stop and type. As in CoNLL's scoring, a tag of I may begin one."""
    found: list[tuple[int, int, str]] = []
    for place, tag in enumerate(tags):
        if tag[0] == "I" and found and found[-1][1:] == (place, tag[2:]):
            found[-1] = found[-1][0], place + 1, tag[2:]
        elif tag != "O":
            found.append((place, place + 1, tag[2:]))
    return found


def entity_counts(
    truth: Sequence[Sequence[str]], said: Sequence[Sequence[str]], kind: str | None = None
) -> Ints:
    """For each sentence, its entities that are exactly right, that were said, and that are true."""
    counts = []
    for pair in zip(truth, said, strict=True):
        true, found = ({e for e in entities(tags) if kind in (None, e[2])} for tags in pair)
        counts.append((len(true & found), len(found), len(true)))
    return np.array(counts)


def entity_scores(truth: Sequence[Sequence[str]], said: Sequence[Sequence[str]]) -> pl.DataFrame:
    """Over all types and for each, with percentile intervals from resampled sentences."""
    rows, kinds = [], sorted({e[2] for tags in (*truth, *said) for e in entities(tags)})
    for kind in [None, *kinds] if len(kinds) > 1 else [None]:
        counts, random = entity_counts(truth, said, kind), np.random.default_rng(0)
        draws = (random.poisson(1, len(counts)) @ counts for _ in range(_RESAMPLES))
        right, found, true = np.array([counts.sum(axis=0), *draws]).T
        totals = {"precision": found, "recall": true, "f1": (found + true) / 2}
        for metric, total in totals.items():
            figures = [None] * 3
            if total[0]:
                shares = right[total > 0] / total[total > 0]
                figures = [shares[0], *np.quantile(shares[1:], [0.025, 0.975])]
            rows.append((kind or "(all)", metric, *figures, int(true[0])))
    names = ["type", "metric", "estimate", "lower", "upper", "entities"]
    return pl.DataFrame(rows, names, orient="row")
