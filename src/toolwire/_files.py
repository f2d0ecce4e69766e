"""What the command line, evaluations and cassettes share in reading and writing files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
lazy from shutil import copymode

from toolwire._errors import ConfigError


@contextmanager
def wrap_file_errors(path: str, json_remedy: str = "") -> Iterator[None]:
    """Convert an error in the block to a `ConfigError` that names `path`. `json_remedy` follows a syntax error."""
    label = "standard input" if path == "-" else path
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{label}: {error.strerror or error}.") from None
    except json.JSONDecodeError as error:
        location = f"{label}, line {error.lineno}, column {error.colno}"
        excerpt = error.doc[max(error.pos - 20, 0) : error.pos + 20]
        raise ConfigError(f"{location}: invalid JSON. {error.msg}, near {excerpt!r}. {json_remedy}".rstrip()) from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        encoding = error.encoding.upper()
        raise ConfigError(f"{label}, line {line_number}: invalid {encoding}. Save the file as UTF-8.") from None
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"{label}: {error}") from None


def is_toolwire_format(document: Any) -> bool:
    """Return whether `document` is a conversation in the format of `Conversation.to_json`."""
    return isinstance(document, dict) and {"version", "messages"} <= document.keys()


def write_atomically(path: Path, data: bytes, new_file_mode: int = 0o666) -> None:
    """Write a temporary file and rename it, so that `path` is never incomplete. An existing file keeps its mode."""
    temporary_path = path.with_name(f".toolwire-{os.urandom(8).hex()}")
    try:
        with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, new_file_mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(FileNotFoundError):
            copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
