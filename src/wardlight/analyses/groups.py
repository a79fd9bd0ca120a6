"""Attributes as groups of rows: categories, bands of a number, and intersections."""

import decimal
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from wardlight.analyses.settings import AuditSettings
from wardlight.base.arrays import Bools, Floats, Ints
from wardlight.base.errors import InputError, suggestion
from wardlight.cohort import Cohort
from wardlight.cohort.bands import band_names, plain

MISSING = "(missing)"
REST = "(the rest)"
RARE = "(rare values)"
MOST_GROUPS = 300
MOST_NUMBERS_AS_CATEGORIES = 12


@dataclass(frozen=True, eq=False)
class Grouping:
    """Every row is in exactly one group. `codes` index `names`, and no group is empty.

    The groups in `rare_codes` have fewer than `min_cell` patients, so their names are private.
    """

    attribute: str
    names: tuple[str, ...]
    codes: Ints
    reference: int = 0
    rare_codes: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls, attribute: str, names: Sequence[str], codes: Ints, reference: str | None = None
    ) -> Grouping:
        """Drop the empty groups. The reference is by default the largest."""
        sizes = np.bincount(codes, minlength=len(names))
        used = tuple(name for name, size in zip(names, sizes, strict=True) if size)
        if reference is not None and reference not in used:
            raise InputError(
                f"The reference {reference!r} is not a group of {attribute!r} among the rows "
                f"judged. {suggestion(reference, used)}"
            )
        place = int(np.argmax(sizes[sizes > 0])) if reference is None else used.index(reference)
        return cls(attribute, used, (np.cumsum(sizes > 0) - 1)[codes], place)

    @property
    def groups(self) -> list[Group]:
        return [Group(self, (code,)) for code in range(len(self.names))]


@dataclass(frozen=True)
class Group:
    """One group of a grouping, or several pooled."""

    grouping: Grouping
    codes: tuple[int, ...]

    @property
    def name(self) -> str:
        """A pool's name is public, so it does not include the names of its rare members."""
        names = self.grouping.names
        if len(self.codes) == 1:
            return names[self.codes[0]]
        public_names = [names[code] for code in self.codes if code not in self.grouping.rare_codes]
        if len(self.codes) > 3 or not public_names:
            return "(withheld groups, pooled)"
        return " + ".join([*public_names, *[RARE] * (len(public_names) < len(self.codes))])

    @property
    def members(self) -> list[Group]:
        return [Group(self.grouping, (code,)) for code in self.codes]

    def holds(self, codes: Ints) -> Bools:
        return codes == self.codes[0] if len(self.codes) == 1 else np.isin(codes, self.codes)


def audited_groupings(cohort: Cohort, settings: AuditSettings) -> list[Grouping]:
    attributes = cohort.attributes
    named = [
        *(settings.bands.keys() - {settings.severity}),
        *settings.reference,
        *settings.against_rest,
        *(a for i in settings.intersections for a in i),
    ]
    crossed = {_crossed(names): names for names in settings.intersections}
    for name in named:
        if name not in attributes.columns and name not in crossed:
            hint = suggestion(name, attributes.columns) if attributes.width else ""
            raise InputError(f"{name!r} is not audited: add it to `by` (--by). {hint}".strip())
    single = {}
    for column in attributes:
        names, codes = levels(column, settings.bands.get(column.name))
        _refuse_too_many(column.name, int(np.count_nonzero(np.bincount(codes))))
        if chosen := settings.against_rest.get(column.name):
            names, codes = _against_rest(column.name, chosen, names, codes)
        reference = settings.reference.get(column.name)
        single[column.name] = Grouping.of(column.name, names, codes, reference)
    intersections = [
        intersection([single[part] for part in parts], settings.reference.get(name))
        for name, parts in crossed.items()
    ]
    return [
        mark_rare_groups(grouping, cohort.patients, settings.min_cell)
        for grouping in (*single.values(), *intersections)
    ]


def mark_rare_groups(grouping: Grouping, patients: Ints, min_cell: int) -> Grouping:
    """Set `rare_codes`, and move those groups last: a sort position would reveal their values."""
    is_rare = count_patients(grouping.codes, patients, len(grouping.names), min_cell) < min_cell
    is_rare &= np.array(grouping.names) != MISSING
    if not is_rare.any():
        return grouping
    order = np.argsort(is_rare, kind="stable")
    new_codes = np.argsort(order)
    return replace(
        grouping,
        names=tuple(grouping.names[code] for code in order),
        codes=new_codes[grouping.codes],
        reference=int(new_codes[grouping.reference]),
        rare_codes=frozenset(new_codes[is_rare].tolist()),
    )


def count_patients(codes: Ints, patients: Ints, group_count: int, limit: int) -> Ints:
    """Return each group's number of distinct patients, capped at `limit`."""
    row_counts = np.bincount(codes, minlength=group_count)
    max_rows_per_patient = np.bincount(patients).max(initial=1)
    is_uncertain = row_counts < limit * max_rows_per_patient
    rows = is_uncertain[codes]
    pairs = np.unique(patients[rows].astype(np.int64) * group_count + codes[rows])
    patient_counts = np.bincount(pairs % group_count, minlength=group_count)
    return np.where(is_uncertain, np.minimum(patient_counts, limit), limit)


def validate_named_groups(cohort: Cohort, settings: AuditSettings) -> None:
    """Raise `InputError` if a setting names a rare group, since the manifest is public."""
    ungrouped = settings.model_copy(
        update={"against_rest": {}, "reference": {}, "intersections": ()}
    )
    references: dict[str, tuple[str, ...]] = {
        attribute: (name,) for attribute, name in settings.reference.items()
    }
    checks = [("reference", references, settings)]
    if settings.against_rest:
        checks.append(("against_rest", settings.against_rest, ungrouped))
    for key, named_groups, grouping_settings in checks:
        for grouping in audited_groupings(cohort, grouping_settings):
            for name in (grouping.names[code] for code in sorted(grouping.rare_codes)):
                if name in named_groups.get(grouping.attribute, ()):
                    raise InputError(
                        f"`audit.{key}` names {name!r}, a group of {grouping.attribute!r} with "
                        f"fewer than `min_cell` ({settings.min_cell}) patients, and would publish "
                        f"that name. Remove it from `audit.{key}`."
                    )


def _against_rest(
    attribute: str, chosen: Sequence[str], names: list[str], codes: Ints
) -> tuple[list[str], Ints]:
    """Missing values stay apart."""
    for name in chosen:
        if name not in names:
            raise InputError(f"{name!r} is not a group of {attribute!r}. {suggestion(name, names)}")
    places = np.array([0 if name in chosen else 2 if name == MISSING else 1 for name in names])
    return [" or ".join(chosen), REST, MISSING], places[codes]


def _refuse_too_many(attribute: str, groups: int, most: float = MOST_GROUPS) -> None:
    if groups > most:
        raise InputError(
            f"{attribute!r} has {groups:,} groups, and at most {MOST_GROUPS} can be audited. "
            "Merge its values into fewer groups, or leave it out."
        )


def levels(column: pl.Series, edges: Sequence[float] | None = None) -> tuple[list[str], Ints]:
    """The names of a column's groups, ending with `MISSING`, and each row's place among them."""
    if edges and not column.dtype.is_numeric():
        raise InputError(f"{column.name!r} holds text, so it cannot have bands. Remove them.")
    if column.dtype == pl.String:
        column = column.replace(MISSING, None)
    values = column.drop_nulls().unique().sort()
    if column.dtype.is_numeric() and (edges or len(values) > MOST_NUMBERS_AS_CATEGORIES):
        numbers = column.to_numpy()
        cuts = np.unique(edges) if edges else _quartile_edges(numbers[~np.isnan(numbers)])
        names = band_names(cuts)
        codes = np.where(np.isnan(numbers), len(names), np.searchsorted(cuts, numbers, "right"))
    else:
        names = [plain(value) if isinstance(value, float) else str(value) for value in values]
        codes = (column.rank("dense") - 1).fill_null(len(names)).to_numpy()
    return [*names, MISSING], codes.astype(np.int64)


def rounded(numbers: Floats, digits: int, how: str = decimal.ROUND_HALF_EVEN) -> Floats:
    """To significant digits, so that the result is no patient's own value."""
    context = decimal.Context(digits, how)
    return np.array([float(context.create_decimal(repr(x))) for x in numbers.tolist()])


def _quartile_edges(numbers: Floats) -> Floats:
    """The quartiles, as round as still keeps them near their true places."""
    low, high = np.quantile(numbers, [0.02, 0.98], method="inverted_cdf")
    quartiles = np.unique(np.quantile(numbers, [0.25, 0.5, 0.75], method="inverted_cdf"))
    if not (quartiles := quartiles[quartiles > numbers.min()]).size:
        quartiles = numbers[numbers > numbers.min()].min(keepdims=True)
    tolerance = (high - low or np.ptp(numbers)) / 50
    choices = (rounded(quartiles, digits) for digits in range(2, 18))
    return np.unique(next(cuts for cuts in choices if np.abs(cuts - quartiles).max() <= tolerance))


def _crossed(parts: Sequence[str]) -> str:
    return " & ".join(parts)


def intersection(
    parts: Sequence[Grouping], reference: str | None, most: float = MOST_GROUPS
) -> Grouping:
    shape = [len(part.names) for part in parts]
    cells, codes = np.unique(
        np.ravel_multi_index([part.codes for part in parts], shape), return_inverse=True
    )
    attribute = _crossed([part.attribute for part in parts])
    _refuse_too_many(attribute, len(cells), most)
    names = [
        _crossed([part.names[code] for part, code in zip(parts, cell, strict=True)])
        for cell in zip(*np.unravel_index(cells, shape), strict=True)
    ]
    return Grouping.of(attribute, names, codes, reference)
