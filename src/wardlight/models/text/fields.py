"""Form fields in a sentence, such as "Effusion: No Pneumothorax: Yes", as separate clauses."""

import re

import polars as pl

ANSWER = (
    r"(?i:yes|no|none|nil|never|neg(?:ative)?|pos(?:itive)?|absent|present|denie[ds]|true|false"
    r"|not (?:seen|present|identified))"
)

_SEPARATOR = r"[:=?|\t(\u2013\u2014-]"
_LABEL = r"[^\W\d][\w/()'-]*(?: [\w/()'-]+){0,5}"
_MAX_FIELD_LENGTH = 150
_ANSWER_WITH_SEPARATOR = re.compile(
    rf"(?:(?P<separator>{_SEPARATOR})\s{{0,40}}|(?<=\w) )(?P<answer>{ANSWER}|(?i:[yn]))(?![\w/])\)?"
)
_END_OF_FIELD = re.compile(r"[\s|]*(?:[.,;!]|$)")
_NEXT_LABEL = re.compile(rf"[\s|/]+{_LABEL}\s*")
_NEXT_HEADING = re.compile(rf"[\s|/]+{_LABEL}\s*:")
# "No" may also start a value, as in "PLEURA: NO EFFUSION LUNGS: CLEAR".
_NEXT_HEADING_AFTER_NO = re.compile(r" *[|\t]|\s*\n\s*[A-Z]|[\s/]+[A-Z]\w*(?: [a-z]+){0,4}\s*:")
_LABEL_AFTER_VALUE = r"(\b\p{Ll}{4,}) +(\p{Lu}\p{Ll}+(?: \p{L}+){0,4}:)"
_DELIMITER_AFTER_NEGATION = r"(?i)(\bno \w[^;:|]*?\w)(?: (?:\||//) |\.{3} ?)(\w)"

_UNCHECKED = r"\[ ?\]|\( \)|\(-\)|\u2610"
_CHECKED = r"\[[xX\u2713]\]|\([xX+]\)|[\u2611\u2612]"
_BOX = f"(?:{_UNCHECKED}|{_CHECKED})"
# Group 1 is the checked answer.
_YES_NO_BOXES = (
    rf"(?:{_CHECKED})\s*(yes|no)\s*(?:{_UNCHECKED})\s*(?:yes|no)\b",
    rf"(?:{_UNCHECKED})\s*(?:yes|no)\s*(?:{_CHECKED})\s*(yes|no)\b",
    rf"\b(yes|no)\s*(?:{_CHECKED})\s*(?:yes|no)\s*(?:{_UNCHECKED})",
    rf"\b(?:yes|no)\s*(?:{_UNCHECKED})\s*(yes|no)\s*(?:{_CHECKED})",
)
# A fast test for a box, or for an answer that is not an ordinary "no" before a finding.
_MAY_HAVE_FIELDS = (
    rf"{_BOX}|(?i:\byes\b)|{_SEPARATOR}\s*(?:{ANSWER}|[ynYN])\b"
    rf"(?:[^.]*{_SEPARATOR}|\s*\n|\W*(?:[,;]|$))|(?i:\b(?:none|nil) \w|\bno\W*$)"
)


def delimit_fields(sentences: pl.Series) -> pl.Series:
    """Insert a semicolon after each field's answer, and spell out checkboxes as answers."""
    sentences = sentences.str.replace_all(_LABEL_AFTER_VALUE, "${1}; ${2}")
    sentences = sentences.str.replace_all(_DELIMITER_AFTER_NEGATION, "${1}; ${2}")
    indices = sentences.str.contains(_MAY_HAVE_FIELDS).arg_true()
    if indices.is_empty():
        return sentences
    delimited = [_delimit_answers(_expand_checkboxes(each)) for each in sentences[indices]]
    return sentences.clone().scatter(indices, delimited)


def _expand_checkboxes(sentence: str) -> str:
    if not re.search(_BOX, sentence):
        return sentence
    for pattern in _YES_NO_BOXES:
        sentence = re.sub(pattern, r"\1;", sentence, flags=re.IGNORECASE)
    boxes_follow_labels = re.search(rf"{_BOX}$", sentence.rstrip(" .,;"))
    unchecked, checked = (" no;", " yes;") if boxes_follow_labels else ("; no ", "; ")
    return re.sub(_CHECKED, checked, re.sub(_UNCHECKED, unchecked, sentence))


def _delimit_answers(sentence: str) -> str:
    """Scan from the end, because "no" is an answer if a complete field follows it."""
    parts = []
    end = len(sentence)
    next_answer: re.Match[str] | None = None
    for match in reversed(list(_ANSWER_WITH_SEPARATOR.finditer(sentence))):
        if _is_complete_answer(match, next_answer):
            answer = {"y": "yes", "n": "no"}.get(match["answer"].lower(), match["answer"])
            parts += [sentence[match.end() : end], f"{answer};"]
            end = match.start("answer")
            next_answer = match
    return sentence[:end] + "".join(reversed(parts))


def _is_complete_answer(match: re.Match[str], next_answer: re.Match[str] | None) -> bool:
    answer = match["answer"].lower()
    separator = match["separator"]
    if not separator and answer not in ("yes", "no"):
        return False
    if len(answer) == 1 and separator in "(-":
        return False
    remainder = match.string[match.end() : match.end() + _MAX_FIELD_LENGTH]
    if answer == "yes" or _END_OF_FIELD.match(remainder):
        return True
    if next_answer and next_answer["separator"] == separator:
        label = remainder[: next_answer.start() - match.end()]
        if _NEXT_LABEL.fullmatch(label) and not label.lower().startswith((" for ", " of ")):
            return True
    if not separator or remainder.lower().startswith((" for ", " of ")):
        return False
    if answer in ("none", "nil"):
        return separator == ":"
    may_start_value = answer in ("no", "never", "denies", "denied")
    return bool((_NEXT_HEADING_AFTER_NO if may_start_value else _NEXT_HEADING).match(remainder))
