"""Reading and writing a cassette file."""

import json
import os
import struct
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from toolwire._files import write_atomically
from toolwire._json import Json

from .delta_redaction import redact_split_secrets
from .errors import CassetteError
from .redaction import redact_quoted_credentials, redact_secrets
from .responses import RecordedResponse, deserialize_response, serialize_response

_VERSION_KEY = "toolwire_cassette"
_VERSION = 1


class Interaction(NamedTuple):
    request: Json
    response: RecordedResponse


def read_interactions(path: Path) -> list[Interaction]:
    try:
        document = json.loads(path.read_bytes())
        if (version := document[_VERSION_KEY]) != _VERSION:
            raise ValueError(f"{_VERSION_KEY} must be {_VERSION}; got {version!r}")
        return [
            Interaction(stored["request"], deserialize_response(stored["response"]))
            for stored in document["interactions"]
        ]
    except FileNotFoundError:
        raise CassetteError(f"Cassette {path} does not exist. Record it with mode='once'.") from None
    except OSError as error:
        raise CassetteError(f"Cannot read cassette {path}: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, struct.error) as error:
        reason = f"{type(error).__name__}: {error}"
        raise CassetteError(f"{path} is not a valid cassette ({reason}). Replace it with mode='record'.") from None


def write_interactions(path: Path, interactions: Sequence[Interaction], secrets: Collection[str]) -> None:
    stored_interactions = [_serialize_interaction(interaction, secrets) for interaction in interactions]
    text = json.dumps({_VERSION_KEY: _VERSION, "interactions": stored_interactions}, indent=2, ensure_ascii=False)
    try:
        # The escape sequence that replaces a lone surrogate is also valid JSON.
        write_atomically(path, f"{text}\n".encode(errors="backslashreplace"))
    except OSError as error:
        raise CassetteError(f"Cannot write cassette {path}: {error.strerror}.") from None


def _serialize_interaction(interaction: Interaction, secrets: Collection[str]) -> Json:
    response = redact_secrets(serialize_response(interaction.response), secrets)
    redact_split_secrets(response, secrets)
    if not 200 <= response.get("status", 0) < 300:
        response = redact_quoted_credentials(response)
    return {"request": redact_secrets(interaction.request, secrets), "response": response}


def prepare_directory(path: Path) -> None:
    """Create the directory of `path`, or raise `CassetteError` if a recording could not be written there."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CassetteError(f"Cannot create the directory of cassette {path}: {error.strerror}.") from None
    if path.is_dir() or not os.access(path.parent, os.W_OK):
        raise CassetteError(f"path must be a file in a writable directory; got {str(path)!r}.")
