"""Removing a credential that a model repeats, and that a stream therefore splits over several deltas."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from toolwire._json import Json

from .redaction import PLACEHOLDER

_DATA_PREFIX = "data:"


class _Fragment(NamedTuple):
    """A string in an event, as `container[key]`."""

    event_index: int
    container: Any
    key: str | int


def redact_split_secrets(response: Json, secrets: Collection[str]) -> None:
    """Modify a stored response, so that no concatenation of the strings at one path of its events has a secret."""
    _redact_events(response.get("chunks", []), secrets)
    _redact_events(response.get("frames", []), secrets)
    lines = response.get("lines", [])
    events = list(map(_parse_data_line, lines))
    for index in _redact_events(events, secrets):
        lines[index] = f"{_DATA_PREFIX} {json.dumps(events[index], ensure_ascii=False)}"


def _parse_data_line(line: str) -> Any:
    with suppress(ValueError, RecursionError):
        if line.startswith(_DATA_PREFIX):
            return json.loads(line.removeprefix(_DATA_PREFIX))
    return None


def _redact_events(events: list[Any], secrets: Collection[str]) -> set[int]:
    """Return the indexes of the events that were modified."""
    fragments_by_path = defaultdict(list)
    for index, event in enumerate(events):
        for path, container, key in _iterate_strings(event, ()):
            fragments_by_path[path].append(_Fragment(index, container, key))
    return {index for fragments in fragments_by_path.values() for index in _redact_fragments(fragments, secrets)}


def _iterate_strings(value: Any, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], Any, str | int]]:
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if isinstance(item, str):
            yield (*path, key), value, key
        else:
            yield from _iterate_strings(item, (*path, key))


def _redact_fragments(fragments: list[_Fragment], secrets: Collection[str]) -> Iterator[int]:
    """Put the placeholder where a secret starts, delete the rest of it, and yield each modified event's index."""
    text = "".join(fragment.container[fragment.key] for fragment in fragments)
    replacements: dict[int, str] = {}  # By the index of a character in `text`.
    for secret in secrets:
        start = -1
        while (start := text.find(secret, start + 1)) >= 0:
            replacements |= dict.fromkeys(range(start, start + len(secret)), "") | {start: PLACEHOLDER}
    offset = 0
    for fragment in fragments if replacements else ():
        original = fragment.container[fragment.key]
        redacted = "".join(replacements.get(index, character) for index, character in enumerate(original, offset))
        offset += len(original)
        if redacted != original:
            fragment.container[fragment.key] = redacted
            yield fragment.event_index
