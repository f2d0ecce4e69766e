"""Text length and tokenization that are comparable across writing systems."""

import re
import unicodedata

_HAN = "\u3400-\u9fff"
_KANA = "\u3040-\u30ff"
_HANGUL = "\uac00-\ud7af"
_CJK = f"{_HAN}{_KANA}{_HANGUL}"
# For each script, the approximate number of Latin letters that carry the information of one character.
_SCRIPT_WEIGHTS = ((re.compile(f"[{_HAN}]"), 3.0), (re.compile(f"[{_HANGUL}]"), 2.0), (re.compile(f"[{_KANA}]"), 1.2))
_WORD = re.compile(rf"[{_CJK}]+|\d+|[^\W\d_{_CJK}]+")
_CAMEL_CASE_BOUNDARY = re.compile("(?<=[a-z])(?=[A-Z])")
_CJK_BIGRAM = re.compile(f"[{_CJK}]{{2}}")
_STOP_WORDS = {"get", "fetch", "retrieve", "find", "lookup", "a", "an", "the", "조회", "取得", "获取", "abrufen"}


def measure_length(text: str) -> float:
    """Return the length of `text` in Latin-letter equivalents, excluding whitespace and punctuation."""
    text = unicodedata.normalize("NFKC", text)
    letter_count = sum(unicodedata.category(character)[0] in "LMN" for character in text)
    return letter_count + sum((weight - 1) * len(script.findall(text)) for script, weight in _SCRIPT_WEIGHTS)


def split_words(text: str) -> list[str]:
    """Return the case-folded words of prose or of an identifier."""
    return _WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", text)).casefold())


def extract_terms(text: str) -> list[str]:
    """Return the terms that texts are compared by: words without a plural "s", and bigrams of CJK text."""
    terms: list[str] = []
    for word in split_words(text):
        if _CJK_BIGRAM.match(word):
            terms += [word[index : index + 2] for index in range(len(word) - 1)]
        else:
            terms.append(word.removesuffix("s") or word)
    return terms


def extract_keywords(text: str) -> list[str]:
    """Return the terms of `text` without stop words."""
    return [term for term in extract_terms(text) if term not in _STOP_WORDS]


def estimate_token_count(json_text: str) -> int:
    cjk_count = sum(len(script.findall(json_text)) for script, _ in _SCRIPT_WEIGHTS)
    ascii_count = len(json_text.encode("ascii", "ignore"))
    other_count = len(json_text) - ascii_count - cjk_count
    return round(ascii_count / 4.7 + cjk_count + other_count / 2)
