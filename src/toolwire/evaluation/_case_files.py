"""Reading cases and saved conversations from files."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from toolwire._conversation import Conversation
from toolwire._errors import ConfigError
from toolwire._files import is_toolwire_format, wrap_file_errors
from toolwire._json import dump_exact_text, loads

from ._cases import Case, extract_cases, parse_case

_NON_WHITESPACE = re.compile(r"[^\s\ufeff]")  # Concatenated files have a byte-order mark between two lines.


def load_cases(path: str | PathLike[str]) -> list[Case]:
    """Read a file of JSON Lines or a JSON array, or every .json and .jsonl file in a directory.

    Each value is a case, or a conversation in the format of `Conversation.to_json` (see `extract_cases`).
    """
    source = Path(path).expanduser()
    if not source.is_dir():
        return _load_file(source, id_prefix="")
    file_paths = sorted(child for child in source.iterdir() if child.suffix.lower() in (".json", ".jsonl"))
    return [case for file_path in file_paths for case in _load_file(file_path, id_prefix=f"{file_path.name}:")]


def _load_file(path: Path, id_prefix: str) -> list[Case]:
    with wrap_file_errors(str(path)):
        data = path.read_bytes()
    return parse_cases(data, str(path), id_prefix)


def parse_cases(data: bytes, source_name: str, id_prefix: str = "") -> list[Case]:
    """Parse the content of a cases file. Errors start with `source_name`."""
    cases = []
    for line_number, value in _iterate_values(data, source_name):
        is_array = isinstance(value, list)
        for item_number, document in enumerate(value if is_array else [value], 1):
            position = f"{line_number}.{item_number}" if is_array else str(line_number)
            try:
                cases += _parse_document(document, id_prefix + position)
            except ConfigError as error:
                item = f", item {item_number}" if is_array else ""
                raise ConfigError(f"{source_name}, line {line_number}{item}: {error}") from None
    return cases


def _iterate_values(data: bytes, source_name: str) -> Iterator[tuple[int, Any]]:
    """Yield each top-level JSON value, with the number of its first line."""
    decoder = json.JSONDecoder()
    line_number = 1
    start = 0
    end = 0
    with wrap_file_errors(source_name):
        text = data.decode(json.detect_encoding(data))
    while match := _NON_WHITESPACE.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        with wrap_file_errors(source_name, "Expected one JSON object on each line."):
            try:
                end = decoder.raw_decode(text, start)[1]
                value = loads(text[start:end])  # Unlike `decoder`, it keeps every digit of a number.
            except json.JSONDecodeError:
                raise
            except (ValueError, RecursionError) as error:
                raise json.JSONDecodeError(str(error), text, start) from None
        yield line_number, value


def _parse_document(document: Any, default_id: str) -> list[Case]:
    if not is_toolwire_format(document):
        return [parse_case(document, default_id)]
    conversation = Conversation.from_json(dump_exact_text(document))
    # Two files can contain the same conversation, so its id is not unique.
    return [
        replace(case, id=default_id + case.id.removeprefix(conversation.id)) for case in extract_cases(conversation)
    ]
