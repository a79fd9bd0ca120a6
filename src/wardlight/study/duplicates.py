"""Detects rows that count one prediction more than once."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl
from scipy.special import bdtrc

from wardlight.base.errors import InputError, listed
from wardlight.study.identifiers import identifying, is_prose, seems_assigned
from wardlight.study.patients import read_columns
from wardlight.tables import Table
from wardlight.tables.names import snake_case

_MIN_DISTINCT_ROWS = 20
_MAX_VERSIONS = 5
_REMEDY = "--duplicates {0} (in a study, duplicates: {0})"


def mark_duplicates(table: Table) -> pl.Series:
    """Return whether each row equals an earlier row in every column of the table's own file."""
    return ~table.own_cells.hash_rows().is_first_distinct()


def validate_distinct_rows(
    table: Table, keys: Collection[str | None], truth: pl.Series | None = None
) -> None:
    """Raise `InputError` for identical rows, unless chance explains them.

    `keys` are the declared patient, encounter, join and time columns. `truth` is a binary outcome,
    which reveals copies where nothing identifies a row.
    """
    is_duplicate = mark_duplicates(table)
    if not is_duplicate.any():
        return
    cells = table.own_cells
    key_names = set(map(table.resolve, filter(None, keys)))
    key_names |= _find_identifiers(table.filter(~is_duplicate), cells.columns)
    if key_names := key_names & set(cells.columns):
        is_copied = _exceeds_chance_within_keys(cells, sorted(key_names))
    else:
        is_copied = truth is not None and _share_outcomes(cells, truth)
    if is_copied or _is_concatenated(cells):
        row = table.positions.filter(is_duplicate)[0] + 1
        raise InputError(
            f"{table.name}, data row {row}: {is_duplicate.sum():,} row(s) repeat an earlier row in "
            "every column, which chance does not explain. Exclude the copies with "
            f"{_REMEDY.format('drop')} or, if each is a separate prediction, give "
            f"{_REMEDY.format('keep')}."
        )


def validate_single_version(
    table: Table, keys: Collection[str | None], truth: pl.DataFrame, excluded: Collection[str]
) -> None:
    """Raise `InputError` if each key has one row for each level of a column, with one outcome.

    That is the layout of a file that stacks several versions of a score. `excluded` columns have a
    declared role, and are not candidates.
    """
    key_columns = {name: table.text(name) for name in filter(None, keys)}
    if not key_columns:
        return
    key = pl.DataFrame(key_columns).hash_rows()
    key_count = key.n_unique()
    version_count = round(len(table) / key_count)
    if key_count < _MIN_DISTINCT_ROWS or not 2 <= version_count <= _MAX_VERSIONS:
        return
    if pl.DataFrame({"key": key, "truth": truth.hash_rows()}).n_unique() > key_count:
        return
    for levels in table.own_cells.drop(map(table.resolve, excluded), strict=False):
        name = levels.name
        if levels.n_unique() != version_count or levels.has_nulls():
            continue
        is_label = table.kind(name) == "text" or "version" in snake_case(name)
        if is_label and pl.DataFrame({"key": key, "level": levels}).is_unique().all():
            values = table.categories(name).unique().sort()
            raise InputError(
                f"{table.name}, column {name!r}: each {' and '.join(map(repr, key_columns))} has a "
                f"row for each of {listed(values)}, so its outcome would count {version_count} "
                f"times. Keep one, as with --exclude {f'{name}={values[0]}'!r} (in a study, "
                "task.exclude) or, if each is a separate prediction, give "
                f"{_REMEDY.format('keep')}."
            )


def _find_identifiers(distinct_rows: Table, names: Sequence[str]) -> set[str]:
    """Identical sentences and dates recur by nature, so neither identifies a row."""
    return {
        name
        for name, values in read_columns(distinct_rows, names)
        if distinct_rows.kind(name) != "time"
        and not (values.dtype == pl.String and 5 * values.str.contains(" ").sum() > values.count())
        and (identifying(name, values, None) or seems_assigned(values, None))
    }


def _count_equal_pairs(cells: pl.DataFrame) -> int:
    counts = cells.hash_rows().unique_counts().cast(pl.Int64)
    return int((counts * (counts - 1) // 2).sum())


def _exceeds_chance_within_keys(cells: pl.DataFrame, keys: Sequence[str]) -> bool:
    """Test how many pairs of rows with one key are identical, against pairs with different keys."""
    cells = cells.filter(pl.any_horizontal(pl.col(keys).is_not_null()))
    if not (identical_pairs := _count_equal_pairs(cells)):
        return False
    same_key_pairs = _count_equal_pairs(cells.select(keys))
    other_pairs = math.comb(len(cells), 2) - same_key_pairs
    # A column that is constant within every key, such as age, always agrees within one.
    key_count = cells.select(keys).n_unique()
    varying = [n for n in cells.columns if n not in keys and cells[*keys, n].n_unique() > key_count]
    compared = cells.select(varying) if varying else cells.drop(keys)
    if not compared.width:
        return False
    chance = (_count_equal_pairs(compared) - identical_pairs + 1) / (other_pairs + 1)
    if varying:  # one patient's successive scores tie more often than two patients' do
        chance = min(2 * math.sqrt(chance), 1.0)
    return bool(bdtrc(identical_pairs - 1, same_key_pairs, chance) < 0.01)


def _share_outcomes(cells: pl.DataFrame, truth: pl.Series) -> bool:
    """Patients who tie by chance have different outcomes at times. A row and its copy never do."""
    predictors = cells.drop(truth.name, strict=False)
    predictors = predictors.drop(
        name for name, dtype in predictors.schema.items() if dtype.is_nested()
    )
    if not predictors.width:
        return False
    is_rare_class = truth if 2 * truth.sum() <= len(truth) else ~truth
    order = sorted(predictors.columns, key=lambda name: -predictors[name].n_unique())
    if predictors[order[0]].dtype == pl.String and is_prose(predictors[order[0]]):
        return False  # one wording has one label by nature
    groups = (
        predictors.select(key=pl.struct(order), is_rare_class=is_rare_class)
        .group_by("key")
        .agg(size=pl.len(), share=pl.col("is_rare_class").mean())
        .sort("key")
    )
    sizes, shares = groups["size", "share"].to_numpy().T
    is_informative = (sizes > 1) & (shares > 0)
    tied_count, pure_count = is_informative.sum(), (shares[is_informative] == 1).sum()
    if 4 * len(groups) < len(cells) or pure_count < max(0.9 * tied_count, 1):
        return False
    neighbour_shares = (np.roll(shares, 1) + np.roll(shares, -1))[is_informative] / 2
    chance = (neighbour_shares.sum() + 1) / (tied_count + 2)
    return bool(bdtrc(pure_count - 1, tied_count, chance) < 1e-4)


def _is_concatenated(cells: pl.DataFrame) -> bool:
    """Return whether every distinct row occurs a multiple of two, three or four times."""
    counts = cells.hash_rows().unique_counts().to_numpy()
    return len(counts) >= _MIN_DISTINCT_ROWS and 2 <= np.gcd.reduce(counts) <= 4
