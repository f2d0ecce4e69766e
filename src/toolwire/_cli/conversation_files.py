"""Loading a conversation from a JSON document, and saving one atomically."""

import os
from pathlib import Path
from typing import Any

from toolwire import ConfigError, Conversation
from toolwire._files import is_toolwire_format, wrap_file_errors, write_atomically
from toolwire._json import dump_exact_text
lazy from toolwire._providers.registry import documents


def parse_conversation(document: Any, path: str, provider: str | None) -> Conversation:
    """Build a conversation from `document`, which was read from `path`. A `provider` of None is detected."""
    with wrap_file_errors(path):
        if is_toolwire_format(document):
            return Conversation.from_json(dump_exact_text(document))
        history = documents.find_history(document)
        if history is None:
            raise ValueError("no conversation found; expected toolwire's JSON, a list of messages or a request body.")
        return Conversation.from_wire(history, provider or documents.detect_provider(history))


def save_conversation(conversation: Conversation, path: str) -> None:
    """Save atomically. Only its owner can read a new file."""
    with wrap_file_errors(path):
        write_atomically(Path(path).expanduser().resolve(), conversation.to_json().encode(), new_file_mode=0o600)


def validate_save_path(path: str) -> None:
    """Raise `ConfigError` if `path` exists or cannot be created. Call it before there is anything to save."""
    destination = Path(path).expanduser().resolve()
    directory = destination.parent
    if path == "-":
        reason = "expected a file path, not standard output"
    elif destination.exists():
        reason = "the file exists. Continue it with --resume, or use another path"
    elif not directory.is_dir():
        reason = f"directory {str(directory)!r} does not exist"
    elif not os.access(directory, os.W_OK):
        reason = f"directory {str(directory)!r} is not writable"
    else:
        return
    raise ConfigError(f"Cannot save to {path!r}: {reason}.")
