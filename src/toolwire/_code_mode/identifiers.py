"""Mapping the names of tools, parameters and types to Python identifiers."""

import re
from collections.abc import Collection, Container
from keyword import iskeyword
from unicodedata import normalize

_WORD = re.compile(r"[\w\x80-\U0010ffff]+")  # `\w` alone omits combining marks, which an identifier may contain.


def is_identifier(name: str) -> bool:
    """Return whether code can use `name` as it is. Python normalizes identifiers to NFKC."""
    return name.isidentifier() and not iskeyword(name) and normalize("NFKC", name) == name


def create_identifier(name: str, used: Container[str]) -> str:
    """Return an identifier that resembles `name` and is not in `used`."""
    base = "".join(character if f"_{character}".isidentifier() else "_" for character in normalize("NFKC", name))
    base = base if base.isidentifier() else f"_{base}"
    identifier = f"{base}_" if iskeyword(base) or base in used else base
    number = 1
    while identifier in used:
        number += 1
        identifier = f"{base}_{number}"
    return identifier


def assign_identifiers(names: Collection[str], reserved: frozenset[str] = frozenset()) -> dict[str, str]:
    """Return a distinct identifier for each name. A name that is a usable identifier keeps it, whatever the order."""
    identifiers = {name: name for name in names if is_identifier(name) and name not in reserved}
    used = {*reserved, *identifiers}
    for name in sorted(set(names) - identifiers.keys()):
        identifiers[name] = create_identifier(name, used)
        used.add(identifiers[name])
    return identifiers


def find_words(code: str) -> set[str]:
    """Return the words in `code`, which include its identifiers, without parsing it outside the sandbox."""
    return set(_WORD.findall(normalize("NFKC", code)))
