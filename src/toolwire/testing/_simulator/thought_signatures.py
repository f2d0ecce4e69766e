"""Gemini's thought signatures and continuation tokens: base64 of a checksummed token that names its service."""

import base64
from typing import Literal

from .checksums import append_checksum, strip_checksum
from .protojson import decode_bytes
from .wire import generate_id

type GoogleService = Literal["gemini-api", "vertex"]

# Google documents these for calls that no Gemini model made.
_PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
# Standard base64 encodes these bytes as "+/+/", so a client that re-encodes a token as URL-safe base64 changes it.
_HEADER = b"\xfb\xff\xbf"


def issue_token(service: GoogleService) -> str:
    """Return a new token that only `service` accepts."""
    return base64.b64encode(_HEADER + append_checksum(generate_id(f"{service}:")).encode()).decode()


def is_issued_by(token: str, service: GoogleService) -> bool:
    """Return whether a simulator issued `token` on a route of `service`."""
    text = strip_checksum(_decode_token(token))
    return text is not None and text.startswith(f"{service}:")


def is_placeholder(signature: str) -> bool:
    """Return whether `signature` is a documented placeholder, literal or in base64."""
    return signature in _PLACEHOLDERS or _decode_token(signature) in _PLACEHOLDERS


def _decode_token(token: str) -> str:
    return (decode_bytes(token) or b"").removeprefix(_HEADER).decode("latin-1")
