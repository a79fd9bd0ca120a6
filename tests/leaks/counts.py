"""Looks for small counts in public results, as a curious reader with a spreadsheet would."""

from collections import defaultdict
from itertools import combinations_with_replacement, permutations, product

import numpy as np

from tests.leaks.reading import ALL, WHOLE, Reading, is_whole, parsed

SMALL = range(1, 11)
RARE = "(rare values)"
COUNTS = {"rows", "clipped", "records", "test_patients_seen", "texts_seen_in_development"}


def small_counts(results, page="", alike=()):
    """`{way in which they were found: [(count, where), ...]}`, from the text of the two files."""
    reading = Reading(results, page, alike)
    searches = {
        "shown": _shown(reading.rows),
        "the flow": _flow(parsed(results)),
        "the other classes": _other_classes(reading),
        "the other labels": _other_labels(reading),
        "the cases without a call": _without_calls(reading),
        "a gap and its error": _behind_gaps(reading),
    }
    found = defaultdict(list)
    named = ((way, *each) for way, search in searches.items() for each in search)
    for way, count, where in (*named, *_by_subtraction(reading)):
        if round(count) in SMALL:
            found[way].append((round(count), where))
    return dict(found)


def _shown(rows):
    for row in rows:
        n, events = row["n"], row["events"]
        counts = [n, events, events and n - events, row["metric"] in COUNTS and row["estimate"]]
        yield from ((count, _named(row)) for count in counts if count)


def _named(row):
    return [value for value in row.values() if isinstance(value, str)]


def _flow(rows):
    signs = {"read": 1, "excluded": -1, "development": -1, "judged": -1}
    flow = [r for r in rows if r["analysis"] == "flow" and r["metric"] in signs and not r["model"]]
    yield sum(signs[row["metric"]] * (row["n"] or 0) for row in flow), "the rest of the rows read"


def _other_classes(reading):
    """Classes add up to a cell's rows, and a class's calls to that class."""
    totals, parts = {}, defaultdict(dict)
    if any(row["analysis"] == "confusion" for row in reading.rows):
        for row in (row for row in reading.rows if row["events"] is not None):
            if row["analysis"] in ("confusion", "characteristics"):
                is_call = row["analysis"] == "confusion"
                key = row["model"], row["attribute"], row["feature"], row["group"]
                key = (*key, is_call and row["label"])
                totals[key], parts[key][row["stratum"], row["label"]] = row["n"], row["events"]
    yield from ((total - sum(parts[key].values()), key) for key, total in totals.items())


def _other_labels(reading):
    """Recall over all labels gives the events found, and those of the labels shown come off."""
    labels = {row["label"] for row in reading.rows} - {None}
    for row in reading.rows:
        if row["metric"] != "recall_micro" or not row["estimate"] or row["versus"]:
            continue
        cell, model = (row["attribute"], row["group"]), row["model"]
        series = [reading.counts.get(("judged", model, x, "events"), {}) for x in labels]
        events = [each.get(ALL, {}).get(cell) for each in series]
        found = [each.get((model, row["threshold"] or 0.5), {}).get(cell) for each in series]
        if None not in events and is_whole(total := row["estimate"] * sum(events)):
            rest = total - sum(filter(None, found))
            yield rest, _named(row)
            yield sum(e for e, f in zip(events, found, strict=True) if f is None) - rest, cell


def _without_calls(reading):
    for (scope, model, label, side), places in reading.counts.items():
        if scope[0] == "clinicians" and WHOLE in places.get(ALL, ()):
            whole = reading.counts.get(("judged", model, label, side), {}).get(ALL, {})
            yield whole.get(WHOLE, 0) - places[ALL][WHOLE], scope


def _behind_gaps(reading):
    """Tries small counts in either of two rates, to see whether the other comes out whole."""
    most = max(row["n"] or 0 for row in reading.rows)
    size, few = np.meshgrid(np.arange(2, most), SMALL)
    rates = np.stack([few / size, 1 - few / size])
    for row in reading.rows:
        if (row["analysis"], row["method"]) != ("severity", "MOVER") or not row["se"]:
            continue
        for other in rates + row["estimate"], rates - row["estimate"]:
            with np.errstate(all="ignore"):
                its_size = other * (1 - other) / (row["se"] ** 2 - rates * (1 - rates) / size)
                fits = is_whole(its_size) & is_whole(other * its_size) & (few < size)
            fits &= (other > 0) & (other < 1) & (its_size > 1) & (its_size < most)
            yield from ((count, _named(row)) for count in few[fits.any(axis=0)])


def _by_subtraction(reading):
    for series, places in reading.counts.items():
        attributes = {attribute for cells in places.values() for attribute, _ in cells}
        for attribute in attributes:
            yield from _within(series, places, _Atoms(reading, attribute))


class _Atoms:
    """The groups of one attribute, and every cell that is made of them."""

    def __init__(self, reading, attribute):
        self.names = [g for g in reading.groups[attribute] if (attribute, g) not in reading.pools]
        self.names, self.cells = self.names or [None], {}
        parts = (attribute or "").split(" & ")
        if len(parts) > 1 and RARE in self.names:  # any combination that is not named may be rare
            self.names.remove(RARE)
            levels = [_Atoms(reading, part).names for part in parts]
            unnamed = [name for name in map(" & ".join, product(*levels)) if name not in self.names]
            self.cells[attribute, RARE] = set(unnamed)
            self.names += unnamed
        for name in self.names:
            self._add((attribute, name), name)
            self._add(WHOLE, name)
            if len(parts) > 1:
                for part in zip(parts, name.split(" & "), strict=True):
                    self._add(part, name)
        for (pooled, pool), members in reading.pools.items():
            if all((pooled, member) in self.cells for member in members):
                self.cells[pooled, pool] = set().union(*(self.cells[pooled, m] for m in members))

    def _add(self, cell, name):
        self.cells.setdefault(cell, set()).add(name)

    def matrix(self, sets):
        return np.array([[name in each for name in self.names] for each in sets], float)

    def solved(self, counts, sets):
        """For each row of `sets`, its count if that follows from these, and otherwise NaN."""
        known = [cell for cell in counts if cell in self.cells]
        if not known:
            return np.full(len(sets), np.nan)
        given = self.matrix(self.cells[cell] for cell in known)
        recipes = sets @ np.linalg.pinv(given, rcond=1e-9)
        follows = np.abs(recipes @ given - sets).max(axis=1) < 1e-6
        return np.where(follows, np.round(recipes @ [counts[cell] for cell in known]), np.nan)


def _within(series, places, atoms):
    """Each group, and what is left of each total, at each place and between any two."""
    names, singles = np.array(atoms.names, object), np.eye(len(atoms.names))
    unknown = {frozenset(names[np.isnan(atoms.solved(at, singles))]) for at in places.values()}
    totals = {frozenset(each) for each in atoms.cells.values()}
    sets = {a - b for a, b in permutations([frozenset(), *totals], 2) if b < a and len(b) != 1}
    sets |= {s & (a | b) for a, b in combinations_with_replacement(unknown, 2) for s in sets}
    sets = list(sets - {frozenset()})
    matrix = atoms.matrix(sets)
    solved = np.array([atoms.solved(at, matrix) for at in places.values()])
    for members, column in zip(sets, solved.T, strict=True):
        counts = np.unique(column[~np.isnan(column)])
        where = series, sorted(map(str, members))
        way = (
            "a rate"
            if any(members == atoms.cells.get(c) for c in places.get(ALL, ()))
            else "the rest"
        )
        yield from ((way, count, where) for count in counts[:1])
        yield from (("two thresholds", count, where) for count in np.diff(counts))
