"""Recognises the values of an outcome column that are non-events without a declaration.

Every rule accepts a value for its relation to the event. A value that no rule accepts may mean
"unknown" in any language or code book, so the caller refuses it. Values are category keys.
"""

import re
from collections.abc import Set

from wardlight.tables.text import NO, YES

_DEATH = {"dead", "death", "died", "deceased", "expired", "fatal", "nonsurvivor", "non-survivor"}
_SURVIVAL = {"alive", "living", "lived", "survived", "survivor", "survival", "discharged alive"}
_ANTONYMS: tuple[tuple[Set[str], Set[str]], ...] = (
    (YES | {"y", "t"}, NO | {"n", "f"}),
    (_DEATH, _SURVIVAL),
    ({"positive", "pos"}, {"negative", "neg"}),
    ({"present"}, {"absent"}),
    ({"poor", "bad", "unfavourable", "unfavorable"}, {"good", "favourable", "favorable"}),
    ({"abnormal"}, {"normal"}),
    ({"malignant"}, {"benign"}),
    ({"case"}, {"control"}),
    ({"failure", "failed"}, {"success"}),
    ({"high"}, {"low"}),
    ({"ja"}, {"nein", "nee", "nej"}),
    ({"oui"}, {"non"}),
    ({"sim"}, {"não"}),
)
# These deny any event.
NO_FINDING = {"no", "false", "normal", "negative", "no event", "non-event", "no finding"}
# These are non-events only as the one other value: beside `Alive`, `Discharged` may mean lost.
FAVOURABLE = _SURVIVAL | {"discharged", "discharged home", "home", "recovered", "healthy", "well"}

_NEGATION = re.compile(r"(?:(?:not|non|no|never|without)[ _-]?|a|un)(.+)|(.+)[ _-]free")
_COMPARISON = re.compile(r"(<=?|≤|>=?|≥) ?(.+)")
_LABEL_SEPARATORS = "|;,"
_SCALE_CODES = range(9)  # code books reserve 9, 99 and negative numbers for unknown values


def infer_non_events(event_keys: Set[str], other_keys: Set[str]) -> set[str]:
    """Return the members of `other_keys` that state that the event did not occur."""
    if all(key.isdecimal() for key in event_keys) and not (event_keys == {"1"} and other_keys & NO):
        return _find_adjacent_codes(event_keys, other_keys)
    non_events = {key for key in other_keys if any(_are_opposites(key, e) for e in event_keys)}
    if event_keys.isdisjoint(NO_FINDING | FAVOURABLE):
        non_events |= other_keys & NO_FINDING
        if len(other_keys) == 1:
            non_events |= other_keys & FAVOURABLE
    return non_events | _find_label_lists(event_keys, other_keys)


def _are_opposites(key: str, event_key: str) -> bool:
    return _contradicts(key, event_key) or _contradicts(event_key, key)


def _contradicts(key: str, other_key: str) -> bool:
    """Match `alive` to `dead`, `no x` to `x`, `ER-` to `ER+` and `>30` to `<30`."""
    if any(key in right and other_key in left for left, right in _ANTONYMS):
        return True
    if (negation := _NEGATION.fullmatch(key)) and other_key in negation.groups():
        return True
    if key.endswith("-") and other_key == f"{key[:-1]}+":
        return True
    above, below = map(_COMPARISON.fullmatch, (key, other_key))
    return bool(above and below and above[2] == below[2] and key[0] in ">≥" and below[1][0] in "<≤")


def _find_adjacent_codes(event_keys: Set[str], other_keys: Set[str]) -> set[str]:
    """Return the rest of a two-code outcome, or of an ordinal scale that the event cuts in two."""
    event_codes = sorted(map(int, event_keys))
    runs = []
    for code, step in ((event_codes[0], -1), (event_codes[-1], 1)):
        run = set()
        while (code := code + step) in _SCALE_CODES and str(code) in other_keys:
            run.add(str(code))
        runs.append(run)
    adjacent = runs[0] | runs[1]
    is_ambiguous = all(runs) or (len(event_codes) == 1 and len(adjacent) > 1)
    return set() if is_ambiguous else adjacent


def _find_label_lists(event_keys: Set[str], other_keys: Set[str]) -> set[str]:
    """Where cells list labels, as in `a|b`, a label that is listed with another is a finding."""
    all_keys = event_keys | other_keys
    for separator in _LABEL_SEPARATORS:
        lists = {key: {label.strip() for label in key.split(separator)} for key in all_keys}
        combined = [labels for labels in lists.values() if len(labels) > 1]
        if sum(labels <= all_keys for labels in combined) > 1:
            findings = set().union(*combined) & all_keys
            return {key for key in other_keys if lists[key] <= findings}
    return set()
