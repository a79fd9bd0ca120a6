"""Whether a sentence asserts, doubts or denies what it mentions."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from wardlight.base.arrays import Bools, Ints
from wardlight.cohort.graph import Cues
from wardlight.models.text import cues as phrases
from wardlight.models.text.cues import ENGLISH
from wardlight.models.text.words import Spans, Words


class Stance(IntEnum):
    DENIED = 0
    DOUBTED = 1
    ASSERTED = 2


class Stances:
    """A cue reaches over its clause: to a semicolon, a word such as "but", or the end of a list."""

    def __init__(self, words: Words, own: Cues) -> None:
        self._words = words
        found = {name: words.find((*cues, *getattr(own, name))) for name, cues in ENGLISH}
        del found["sections"]
        self._init_scopes(found.pop("ending"), found.pop("ending_a_list"))
        self._plural = words.find(["are|were|have"]).first
        # The longest cue wins, so that "cannot be ruled out" negates nothing.
        self._cues, harmless = {}, found["harmless"]
        for name, spans in found.items():
            for other in found.values():
                spans = spans.outside(Spans(other.first + 1, other.last))
                spans = spans.outside(Spans(other.first, other.last - 1))
            self._cues[name] = spans.outside(harmless).first
        # "No" in "pleura: no effusion" has a longer cue around it, and still reaches forward.
        negating = np.union1d(self._cues["negating"], words.find([": no"]).outside(harmless).last)
        negating = np.setdiff1d(negating, self._find_answers("no|absent|denied|deny"))
        bare_nots = words.find(["not"]).outside(
            words.find([f"not {phrases.LIST_VERBS}", f"not ... {phrases.LIST_VERBS}"])
        )
        self._cues["negating_predicate"] = np.intersect1d(negating, bare_nots.first)
        prepositions = np.intersect1d(negating, words.find(["without", "with no"]).last)
        self._cues["negating_preposition"] = prepositions
        self._cues["negating"] = np.setdiff1d(negating, np.append(bare_nots.first, prepositions))
        self._cues["negating_backward"] = np.union1d(
            self._cues["negating_backward"], self._find_answers("no|none|nil")
        )
        # In "effusion cytology negative" these are not about the effusion, so they must adjoin it.
        self._adjacent_denials = self._find_answers("negative|neg|false|denied|denies|0")
        self._separators = words.find([":", "?"]).first

    def __call__(self, spans: Spans) -> tuple[Ints, Ints]:
        """The sentence and stance of each mention that is about this patient."""
        denied = (
            self._follows("negating", spans, self._forward)
            | self._follows("negating_predicate", spans, self._predicate)
            | self._follows("negating_preposition", spans, self._prepositional_phrase)
            | self._follows("negating_nearby", spans, self._narrow + self._forward)
            | self._precedes("negating_backward", spans)
            | self._has_adjacent_denial(spans)
        )
        doubted = self._follows("doubting", spans, self._forward)
        doubted |= self._precedes("doubting_backward", spans)
        stance = np.select([denied, doubted], [Stance.DENIED, Stance.DOUBTED], Stance.ASSERTED)
        kept = ~self._follows("unrelated", spans, self._wide)
        return self._words.sentence[spans.first[kept]], stance[kept]

    def _init_scopes(self, ends: Spans, list_ends: Spans) -> None:
        """Number the scopes. Two words are in the same scope if their numbers are equal."""
        words = self._words
        disjunctions = words.find(["or|nor"]).first

        def drop_within_lists(indices: Ints) -> Ints:
            """In "no mass, large effusion or edema" the list continues, as its "or" shows."""
            return indices[~_has_later(disjunctions, indices, words.clause)]

        self._wide = self._parted(words.clause, ends.first, drop_within_lists(list_ends.first))
        self._narrow = self._parted(self._wide, words.find([",", "with"]).first)

        conjunctions = words.find([",", "and"]).first
        conjunct = self._parted(self._wide, conjunctions)
        affirmations = words.find(phrases.AFFIRMING_PREDICATES).first
        observations = words.find(phrases.OBSERVATION_PREDICATES).last
        is_statement = _has_later(affirmations, conjunctions, conjunct) | (
            np.isin(conjunctions - 1, observations)
            & _has_later(observations, conjunctions, conjunct)
        )
        is_statement &= ~_has_later(disjunctions, conjunctions, conjunct)
        continuations = words.find(phrases.SCOPE_CONTINUATIONS)

        def find_ends(ending_phrases: Sequence[str]) -> Ints:
            indices = words.find(ending_phrases).first
            return Spans(indices, indices).outside(continuations).first

        forward_ends = find_ends(phrases.FORWARD_SCOPE_ENDS)
        colons = words.find([":"])
        is_later_field = np.diff(words.clause[colons.first], prepend=-1) == 0
        later_fields = Spans(*(each[is_later_field] for each in colons)).outside(continuations)
        self._forward = self._parted(
            self._wide, forward_ends, later_fields.first, conjunctions[is_statement]
        )
        self._adjuncts = find_ends(phrases.ADJUNCT_STARTS)
        self._prepositional_phrase = self._parted(self._forward, find_ends(phrases.MAIN_VERBS))
        self._list_item = self._parted(words.stretch, disjunctions)
        self._predicate = self._parted(self._forward, drop_within_lists(conjunctions))

        # A singular verb has one subject, and a field's answer has one label.
        ands = words.find(["and"]).first
        singular_verbs = words.find(["is|was|has"]).first
        new_subjects = ands[
            _has_later(singular_verbs, ands, conjunct) & ~np.isin(ands + 1, singular_verbs)
        ]
        earlier_fields = colons.first[_has_later(colons.first, colons.first, self._narrow)]
        self._backward = self._parted(
            self._narrow,
            new_subjects,
            earlier_fields,
            words.find(phrases.BACKWARD_SCOPE_ENDS).first,
        )
        # In "mass, edema or effusion: none" the whole list is the field's label.
        self._list_colons = np.unique(words.find(["or ... :"]).last)
        self._field_label = self._parted(self._wide, np.setdiff1d(colons.first, self._list_colons))

    def _find_answers(self, phrase: str) -> Ints:
        """Return the indices at which `phrase` ends a clause or precedes a comma."""
        indices = self._words.find([phrase]).first
        stretch = np.append(self._words.stretch, -1)
        return np.asarray(indices[stretch[indices + 1] != stretch[indices]])

    def _has_adjacent_denial(self, spans: Spans) -> Bools:
        following = spans.last + 1 + np.isin(spans.last + 1, self._separators)
        sentence = np.append(self._words.sentence, [-1, -1])
        is_denial = np.isin(following, self._adjacent_denials)
        return np.asarray(is_denial & (sentence[following] == sentence[spans.last]))

    def _follows(self, cue: str, spans: Spans, scope: Ints) -> Bools:
        """A cue within a mention counts, as in "the heart is not enlarged", but not its start."""
        cues = np.append(-1, self._cues[cue])
        before, inside = (cues[np.searchsorted(cues, place) - 1] for place in spans)
        reaches = (before >= 0) & (scope[before] == scope[spans.first])
        adjunct = np.append(-1, self._adjuncts)[np.searchsorted(self._adjuncts, spans.first)]
        is_in_adjunct = self._list_item[adjunct] == self._list_item[spans.first]
        if cue != "unrelated":
            reaches &= ~(is_in_adjunct & (adjunct > before))
        return np.asarray(reaches | (inside > spans.first))

    def _precedes(self, cue: str, spans: Spans) -> Bools:
        """Only after a plural verb or a list's colon does a cue reach back over commas."""
        cues = self._cues[cue]
        of_lists = cues[np.isin(cues - 1, self._plural) | np.isin(cues - 2, self._plural)]
        near = _has_later(cues, spans.last, self._backward)
        answers = self._list_colons[np.isin(self._list_colons, np.append(cues, cues - 1))]
        is_label = _has_later(answers, spans.last, self._field_label)
        return near | is_label | _has_later(of_lists, spans.last, self._wide)

    @staticmethod
    def _parted(scope: Ints, *places: Ints) -> Ints:
        starts = np.zeros(len(scope), np.int64)
        starts[np.concatenate(places)] = 1
        return np.asarray(scope + starts.cumsum())


def _has_later(marks: Ints, places: Ints, scope: Ints) -> Bools:
    """Whether one of the sorted `marks` follows each place within its scope."""
    return np.asarray(
        np.append(scope[marks], -1)[np.searchsorted(marks, places, "right")] == scope[places]
    )
