"""Any input as traits that a row has or lacks: a band, a category, a code or a word."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy import sparse

from wardlight.analyses.groups import MISSING, MOST_NUMBERS_AS_CATEGORIES, RARE, levels, rounded
from wardlight.base.arrays import Floats, Ints
from wardlight.cohort import History
from wardlight.cohort.history import FEWEST_PATIENTS_TO_NAME

Kind = Literal["score", "input", "codes", "words"]
HISTORY = "codes in the record"

_BETWEEN_CODES = r"[^;,|]+"
_WORD = r"\p{L}{3,}"
_TAIL = 0.01
_TEXTS_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class Seen:
    """What some rows held at prediction time. Each frame is row for row, or has no columns."""

    patients: Ints
    weight: Floats
    times: pl.Series
    scores: pl.DataFrame = field(default_factory=pl.DataFrame)
    inputs: pl.DataFrame = field(default_factory=pl.DataFrame)
    codes: pl.DataFrame = field(default_factory=pl.DataFrame)  # several to a cell
    texts: pl.DataFrame = field(default_factory=pl.DataFrame)
    history: History | None = None

    def take(self, rows: Ints) -> Self:
        scores, inputs, codes, texts = (
            frame[rows] if frame.width else frame
            for frame in (self.scores, self.inputs, self.codes, self.texts)
        )
        history = None if self.history is None else self.history.take(rows)
        whose = self.patients[rows], self.weight[rows], self.times[rows]
        return type(self)(*whose, scores, inputs, codes, texts, history)


@dataclass(frozen=True, eq=False)
class Traits:
    """`has[row, trait]`: the baseline's rows, and then the later ones."""

    feature: str
    kind: Kind
    names: list[str]
    has: sparse.csr_array


def traits(before: Seen, after: Seen) -> Iterator[Traits]:
    """Of whatever both have."""
    for then, now in _shared(before.scores, after.scores):
        yield _of_column(then, now, "score")
    for then, now in _shared(before.inputs, after.inputs):
        yield _of_column(then, now, "input")
    for then, now in _shared(before.codes, after.codes):
        yield _of_tokens(pl.concat([then, now]), _BETWEEN_CODES, "codes")
    for then, now in _shared(before.texts, after.texts):
        lengths = (
            t.str.len_chars().cast(pl.Float64).alias(f"length of {t.name}") for t in (then, now)
        )
        yield _of_column(next(lengths), next(lengths), "input")
        yield _of_tokens(pl.concat([then, now]).str.to_lowercase(), _WORD, "words")
    if before.history is not None and after.history is not None:
        yield _of_histories(before.history, after.history)


def _shared(before: pl.DataFrame, after: pl.DataFrame) -> list[tuple[pl.Series, pl.Series]]:
    return [(before[now.name], now) for now in after if now.name in before.columns]


def _of_column(then: pl.Series, now: pl.Series, kind: Kind) -> Traits:
    both, edges = pl.concat([then, now]), None
    if both.dtype.is_numeric() and both.n_unique() > MOST_NUMBERS_AS_CATEGORIES:
        edges = _edges((then if then.count() else both).drop_nulls().to_numpy())
    names, codes = levels(both, edges)
    if edges is None:
        is_kept = np.bincount(codes, minlength=len(names)) >= FEWEST_PATIENTS_TO_NAME
        is_kept[names.index(MISSING)] = True
        codes = np.where(is_kept[codes], np.cumsum(is_kept)[codes] - 1, is_kept.sum())
        names = [*(name for name, kept in zip(names, is_kept, strict=True) if kept), RARE]
    cells = np.ones(len(codes), np.float32), codes, np.arange(len(codes) + 1)
    return Traits(now.name, kind, names, sparse.csr_array(cells, shape=(len(codes), len(names))))


def _edges(values: Floats) -> list[float]:
    """The baseline's quartiles, and its tails, in which new units and sentinels show."""
    tails = [_TAIL, 1 - _TAIL] if len(values) * _TAIL >= FEWEST_PATIENTS_TO_NAME else []
    cuts = rounded(np.quantile(values, [0.25, 0.5, 0.75, *tails], method="inverted_cdf"), 3)
    least = values.min()
    if (cuts <= least).any():  # a pile at the lowest value, as of zeros, is a band of its own
        above = values[values > least].min(initial=np.inf) if np.ptp(values) else least + 1
        cuts = np.append(cuts[cuts > least], [least, *rounded(np.array([above]), 3)])
    return np.unique(cuts).tolist()  # type: ignore[no-any-return]


def _of_tokens(cells: pl.Series, pattern: str, kind: Kind) -> Traits:
    numbers: dict[str, int] = {}
    rows, columns = [], []
    for start in range(0, len(cells), _TEXTS_AT_ONCE):
        tokens = (
            cells.slice(start, _TEXTS_AT_ONCE)
            .str.extract_all(pattern)
            .to_frame("token")
            .with_row_index("row", start)
            .explode("token")
            .with_columns(pl.col("token").str.strip_chars().replace("", None))
            .drop_nulls()
            .unique()
        )
        own = {each: numbers.setdefault(each, len(numbers)) for each in tokens["token"].unique()}
        rows.append(tokens["row"].to_numpy())
        columns.append(tokens["token"].replace_strict(own, return_dtype=pl.Int32).to_numpy())
    names = sorted(numbers)
    place = np.argsort([numbers[name] for name in names]).astype(np.int64)
    where = np.concatenate(rows), place[np.concatenate(columns).astype(np.int64)]
    has = sparse.csr_array((np.ones(len(where[0]), np.float32), where), (len(cells), len(names)))
    return Traits(cells.name, kind, names, has)


def _of_histories(before: History, after: History) -> Traits:
    """Whether a row has any summary of each code."""
    codes = pl.concat([after.codes, before.codes]).unique("code", keep="first").sort("code")
    parts = []
    for history in before, after:
        place = codes["code"].search_sorted(history.codes["code"]).to_numpy()
        order, blocks = [], []
        for rows, block in history.blocks():
            cells = np.ones(block.nnz, np.bool_), place[block.indices // len(history.summaries)]
            has = sparse.csr_array((*cells, block.indptr), shape=(len(rows), len(codes)))
            has.sum_duplicates()
            order.append(rows)
            blocks.append(has)
        parts.append(sparse.vstack(blocks, format="csr")[np.argsort(np.concatenate(order))])
    names = [f"{name} ({code})" if name else code for code, name in codes.rows()]
    return Traits(HISTORY, "codes", names, sparse.vstack(parts, format="csr", dtype=np.float32))
