"""Detection of reports that are not in English."""

import math
import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import Any

import polars as pl

from wardlight.cohort.graph import Graph
from wardlight.cohort.phrases import UNSPACED, plain

NOT_ENGLISH = "it does not read as English"

_SAMPLE_LENGTH = 1000  # characters of a text that are examined
_IDENTIFIER_INPUT_LENGTH = 200
_MAX_FRAGMENT_LENGTH = 40
_MIN_FUNCTION_WORD_SHARE = 0.08
_MIN_LOG_ODDS = 8.0
_MIN_SCALED_LOG_ODDS = 1.4  # divided by the square root of the byte count, as py3langid scales it
_MAX_CORPUS_SAMPLE = 2000
_MAX_FOREIGN_SHARE = 0.002
_WORD = rf"[{UNSPACED}]|[\p{{L}}--[{UNSPACED}]]{{2,}}"
# Too short to identify, though each reverses a finding that English spells the same way.
_FOREIGN_NEGATION = re.compile(r"\b(?:kein\w{0,2}|ohne|geen|ingen|pas de|sans|sin|sem|senza|bez)\b")
_FOREIGN_SIDE = re.compile(
    r"\b(?:links|rechts|beidseits|droite?|gauche|(?:derech|izquierd|direit|esquerd|destr)[oa])\b"
)
# The language identifier takes Latin and Greek terms and drug names for other languages.
_ENGLISH_TERM = (
    r"^[a-z]{3,}(?:itis|[aeo]sis|uria|emia|omy|pathy|[ei]um|[io]c"
    r"|ical|ous|ary|ism|pril|olol|statin)$"
)
# None of these is a frequent word of another language.
_FUNCTION_WORDS = (
    r"\b(?:the|and|with|without|within|there|this|that|these|were|has|have|been|not|she|his|from"
    r"|which|but|any|denies|seen)\b"
)
# Latin is left out, because English medical terms resemble it.
_LANGUAGES = (
    "ar bg bn ca cs da de el en es et fa fi fr he hi hr hu id it ja ko lt lv nl no pl pt ro ru sk "
    "sl sr sv ta th tr uk ur vi zh"
)
# Model-written. Language identification is unreliable on a terse report made of such words.
_COMMON_WORDS = """
    abdomen abnormal abnormality absent accident acute again aorta aortic apex apical are as at
    atrium base bases basilar be bibasilar bone bones bony both by calorie cardiac catheter change
    changes chest chronic clear comparison contour contours ct cxr diabetes diaphragm diet disease
    evidence exam finding findings followup for free he heart hila hilar history impression
    improved in increased intact interval is it large left limits line lobe low lower lung lungs
    mediastinal mediastinum mellitus mid middle mild minimal moderate nad negative new nil no
    noncontributory none normal noted nothing of ok old on or osseous other pain patient position
    positive post present prior process pulmonary removal report rib ribs right satisfactory scar
    severe silhouette size small soft spine stable status study surgery thoracic tiny tissue
    tissues to trace tube unchanged unknown unremarkable upper variant vascular vasculature versus
    view views was well wnl yes
"""


def find_foreign_texts(
    texts: pl.Series, vocabulary: pl.Series | None = None, prefixes: tuple[str, ...] = ()
) -> pl.Series:
    """Return a mask of the `texts` that are in a language other than English.

    A text passes if it has many English function words, or if most of its words are known: common,
    in `vocabulary`, or starting with one of `prefixes`. Only the unknown words of the remaining
    texts go to the slower language identifier.
    """
    samples = texts.str.head(_SAMPLE_LENGTH).str.to_lowercase()
    word_counts = samples.str.count_matches(r"\s+") + 1
    is_prose = samples.str.count_matches(_FUNCTION_WORDS) >= _MIN_FUNCTION_WORD_SHARE * word_counts
    candidates = samples.filter(~is_prose).unique()
    if candidates.is_empty():
        return pl.repeat(False, len(texts), eager=True)
    words = plain(candidates).str.extract_all(_WORD)
    unknown_words = _find_unknown_words(words.explode().drop_nulls().unique(), vocabulary, prefixes)
    unknown = words.list.filter(pl.element().is_in(unknown_words.implode()))
    is_unfamiliar = 2 * unknown.list.len() >= words.list.len().clip(1)
    if not is_unfamiliar.any():
        return pl.repeat(False, len(texts), eager=True)
    distinct = unknown.filter(is_unfamiliar).list.unique(maintain_order=True)
    inputs = distinct.list.join(" ").str.head(_IDENTIFIER_INPUT_LENGTH)
    is_foreign = pl.Series([_is_foreign(text) for text in inputs], dtype=pl.Boolean)
    foreign = candidates.filter(is_unfamiliar).filter(is_foreign)
    return samples.is_in(foreign.implode()).fill_null(False)


def is_english_corpus(texts: pl.Series) -> bool:
    """Return whether `find_foreign_texts` passes nearly all of `texts`.

    It does not for another language, nor for codes and fragments, on which it is unreliable.
    """
    texts = texts.drop_nulls()
    sample = texts.gather_every(len(texts) // _MAX_CORPUS_SAMPLE + 1)
    return find_foreign_texts(sample).sum() <= _MAX_FOREIGN_SHARE * len(sample)


def is_english_vocabulary(vocabulary: pl.Series) -> bool:
    """Return whether a model's `vocabulary` came from English prose."""
    return vocabulary.filter(vocabulary.is_in(["the", "and", "with"])).n_unique() == 3


def find_texts_foreign_to_graph(texts: pl.Series, graph: Graph) -> pl.Series:
    """Return `find_foreign_texts`, unless `graph` has negation cues in another language."""
    graph_cues = (*graph.cues.negating, *graph.cues.negating_nearby, *graph.cues.negating_backward)
    if graph_cues and not _are_english_cues(graph_cues):
        return pl.repeat(False, len(texts), eager=True)
    phrases = tuple(
        phrase for name, label in graph.labels.items() for phrase in (name, *label.synonyms)
    )
    return find_foreign_texts(texts, *_build_vocabulary(phrases))


@lru_cache(16)
def _build_vocabulary(phrases: tuple[str, ...]) -> tuple[pl.Series, tuple[str, ...]]:
    """Return the whole words and the prefixes in `phrases`."""
    words = _split_phrases(phrases)
    is_prefix = words.str.ends_with("*")
    return words.filter(~is_prefix), tuple(words.filter(is_prefix).str.strip_suffix("*"))


@lru_cache(16)
def _are_english_cues(cues: tuple[str, ...]) -> bool:
    words = _split_phrases(cues).str.strip_suffix("*")
    unknown = " ".join(_find_unknown_words(words, None, ()).sort())
    return not unknown or not (_FOREIGN_NEGATION.search(unknown) or _get_log_odds(unknown) > 0)


def _split_phrases(phrases: Iterable[str]) -> pl.Series:
    words = plain(pl.Series(list(phrases), dtype=pl.String)).str.extract_all(rf"(?:{_WORD})\*?")
    return words.explode().drop_nulls().unique()


def _find_unknown_words(
    words: pl.Series, vocabulary: pl.Series | None, prefixes: tuple[str, ...]
) -> pl.Series:
    known = pl.Series(_COMMON_WORDS.split())
    known = (known if vocabulary is None else pl.concat([known, vocabulary])).implode()
    is_known = words.is_in(known) | words.str.strip_suffix("s").is_in(known)
    words = words.filter(~is_known & ~words.str.contains(f"{_FUNCTION_WORDS}|{_ENGLISH_TERM}"))
    return words.filter(pl.Series([not w.startswith(prefixes) for w in words], dtype=pl.Boolean))


def _is_foreign(text: str) -> bool:
    threshold = max(_MIN_LOG_ODDS, _MIN_SCALED_LOG_ODDS * math.sqrt(len(text.encode())))
    if len(text) <= _MAX_FRAGMENT_LENGTH and (
        _FOREIGN_NEGATION.search(text) or _FOREIGN_SIDE.search(text)
    ):
        return True
    return _get_log_odds(text) >= threshold


def _get_log_odds(text: str) -> float:
    """Return the log odds of the most probable language against English, which are at least 0."""
    log_posteriors: dict[str, float] = dict(_load_identifier().rank(text))
    return max(log_posteriors.values()) - log_posteriors["en"]


@cache
def _load_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    identifier.set_languages(_LANGUAGES.split())
    return identifier
