"""Converting the text of a query to weighted terms. No character of it is syntax."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from toolwire._search.analysis import extract_terms, normalize_text
from toolwire._search.korean import GLOSSARY, REQUEST_ENDING
from toolwire._search.lexical import LexicalIndex
from toolwire._search.vocabulary import CATEGORIES, REQUEST_WORDS, SYNONYMS

_REQUEST_WORD_WEIGHT = 0.3
_SYNONYM_WEIGHT = 0.5
_CATEGORY_WEIGHT = 0.7
_TRANSLATION_WEIGHT = 1.0
_PREFIX_WEIGHT = 0.3
_PREFIX_LENGTH = 5  # It relates words that the stemmer does not, such as "finance" and "financial".
_CLAUSE_END = re.compile(r"[.!?;]\s|\n")


class Term(NamedTuple):
    """A word to look up, or the start of one."""

    text: str
    weight: float
    is_prefix: bool = False


class Query(NamedTuple):
    """The terms of a query, and its pairs of adjacent words."""

    terms: list[Term]
    word_pairs: list[tuple[str, str]]


def parse_query(text: str, index: LexicalIndex) -> Query:
    """Return the words of `text`, their prefixes and related words. Each stem occurs once, with its largest weight."""
    translations = []
    if not text.isascii():
        text = normalize_text(text)
        translations = list(_translate_words(text))
        text = REQUEST_ENDING.sub("", text)
    clauses = [extract_terms(clause) for clause in _CLAUSE_END.split(text)]
    words = list(dict.fromkeys(word for clause in clauses for word in clause))
    weights = [_REQUEST_WORD_WEIGHT if word in REQUEST_WORDS else 1.0 for word in words]
    weights += [_TRANSLATION_WEIGHT] * len(translations)
    words += translations
    thesaurus = _build_thesaurus()
    candidates: list[tuple[str, Term]] = []
    for word, stem, weight in zip(words, index.stem_words(words), weights, strict=True):
        candidates.append((stem, Term(word, weight)))
        if len(word) >= _PREFIX_LENGTH and not word.isdigit():
            prefix = word[:_PREFIX_LENGTH]
            candidates.append((f"{prefix}*", Term(prefix, weight * _PREFIX_WEIGHT, is_prefix=True)))
        for related_stem, related in thesaurus.get(stem, ()):
            candidates.append((related_stem, Term(related.text, weight * related.weight)))
    candidates.sort(key=lambda candidate: candidate[1].weight)
    # The n-grams of a script without spaces already include the pairs.
    pairs = [pair for clause in clauses for pair in pairwise(clause) if pair[0].isascii() or len(pair[0]) > 2]
    return Query(list(dict(candidates).values()), list(dict.fromkeys(pairs)))


def _translate_words(text: str) -> Iterator[str]:
    """Yield the English words for the Korean words in `text`, which may have suffixes or be part of compounds."""
    for korean_word, english_words in _build_glossary():
        if korean_word in text:
            yield from english_words


@cache
def _build_glossary() -> list[tuple[str, list[str]]]:
    return [(word, heads) for heads, members in _parse_groups(GLOSSARY) for word in members]


@cache
def _build_thesaurus() -> dict[str, list[tuple[str, Term]]]:
    """Return, for each stem, the stems and terms of the related words."""
    relations = []
    for line in SYNONYMS.strip().splitlines():
        relations += [(word, Term(synonym, _SYNONYM_WEIGHT)) for word in line.split() for synonym in line.split()]
    for heads, members in _parse_groups(CATEGORIES):
        relations += [(word, Term(head, _CATEGORY_WEIGHT)) for word in members for head in heads]
    words = list({text for word, related in relations for text in (word, related.text)})
    stems = dict(zip(words, LexicalIndex(()).stem_words(words), strict=True))
    thesaurus: dict[str, list[tuple[str, Term]]] = {}
    for word, related in relations:
        thesaurus.setdefault(stems[word], []).append((stems[related.text], related))
    return thesaurus


def _parse_groups(table: str) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the words before and after the colon of each line."""
    for line in table.strip().splitlines():
        heads, _, members = line.partition(":")
        yield heads.split(), members.split()
