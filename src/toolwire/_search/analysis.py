"""Converting text and tool definitions to search terms."""

import re
import unicodedata
from typing import NamedTuple

from toolwire._schema.traversal import get_enum_values, walk_schema
from toolwire._search.vocabulary import STOP_WORDS
from toolwire._tools.definition import Tool

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts in which a space does not delimit each word.
_UNSEGMENTED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSEGMENTED_RUN = re.compile(f"([{_UNSEGMENTED}]+)")
# `\w` omits combining marks, which are the vowels of the Indic scripts.
_WORD = re.compile(r"(?:[^\W_]|[\u0900-\u0963\u0971-\u0dff])+")
# One word of prose or of an identifier: "getHTTPStatus" has three, and "URLs" has one.
_ASCII_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])|[0-9]+")
_DIACRITIC = re.compile(r"[\u0300-\u036f]")


class ToolDocument(NamedTuple):
    """The text of a tool, by field."""

    name: str
    keywords: str
    description: str
    parameter_names: str
    enum_values: str
    parameter_descriptions: str


def extract_document(tool: Tool) -> ToolDocument:
    """Collect the text of `tool`, including that of its nested parameters."""
    names: list[str] = []
    enum_values: list[object] = []
    descriptions: list[str] = []
    for node in walk_schema(tool.parameters):
        names += node.get("properties", ())
        enum_values += get_enum_values(node) or ()
        descriptions.append(str(node.get("description", "")))
    return ToolDocument(
        tool.name,
        " ".join(tool.keywords),
        tool.description,
        " ".join(names),
        " ".join([value for value in enum_values if isinstance(value, str)]),
        " ".join(descriptions),
    )


def normalize_text(text: str) -> str:
    """Return `text` with compatibility characters replaced, characters composed, and diacritics removed."""
    return unicodedata.normalize("NFC", _DIACRITIC.sub("", unicodedata.normalize("NFKD", text)))


def split_words(text: str) -> list[str]:
    """Return the words of `text` in lower case, with identifiers split."""
    if text.isascii():
        return " ".join(_ASCII_WORD.findall(text)).lower().split()
    words = []
    for index, segment in enumerate(_UNSEGMENTED_RUN.split(normalize_text(text))):
        if index % 2:
            words += _split_ngrams(segment)
            continue
        for word in _WORD.findall(segment):
            words += split_words(word) if word.isascii() else [word.casefold()]
    return words


def extract_terms(text: str) -> list[str]:
    """Return the words of `text` without the stop words."""
    return [word for word in split_words(text) if word not in STOP_WORDS]


def _split_ngrams(run: str) -> list[str]:
    """Return each character and each pair of adjacent characters, which approximates words without a dictionary."""
    return [run[start:end] for start in range(len(run)) for end in (start + 1, start + 2) if end <= len(run)]
