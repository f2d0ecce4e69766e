"""The stored form of a response.

It has `status` and `headers` if they arrived. The body is `json` if that is lossless, and otherwise `lines` of text,
preceded by `frames` in a binary stream. `chunks` are the objects that an SDK has already parsed. `error` is the
exception that ended the response, and `interrupted` means that the caller stopped reading it.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from toolwire import ProviderError, _errors
from toolwire._json import Json
from toolwire.adapter import Head, Piece

from .event_stream import Frame, encode_frame, split_frames

# The headers that toolwire reads. Others may identify an account or contain a cookie.
_STORED_HEADERS = (
    "content-type",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-amzn-requestid",
    "x-request-id",
    "x-should-retry",
)
_ERROR_CLASSES = {
    name: value for name, value in vars(_errors).items() if isinstance(value, type) and issubclass(value, ProviderError)
}
_ERROR_ATTRIBUTES = ("transient", "unavailable", "status", "code", "request_id", "retry_after")


@dataclass
class RecordedResponse:
    """The pieces that a transport yielded, and how it ended."""

    pieces: list[Piece] = field(default_factory=list)
    error: Json | None = None
    is_interrupted: bool = True

    def add_piece(self, piece: Piece) -> None:
        # The parser may modify a parsed chunk, so it is copied.
        self.pieces.append(piece if not self.pieces or isinstance(piece, bytes) else json.loads(json.dumps(piece)))

    def finish(self, error: BaseException | None) -> None:
        self.is_interrupted = not isinstance(error, ProviderError | None)
        if isinstance(error, ProviderError):
            name = next(cls.__name__ for cls in type(error).__mro__ if cls in _ERROR_CLASSES.values())
            self.error = {"type": name, "message": str(error)}
            self.error |= {key: value for key in _ERROR_ATTRIBUTES if (value := getattr(error, key)) is not None}

    def create_error(self) -> ProviderError | None:
        if self.error is None:
            return None
        error = _ERROR_CLASSES[self.error["type"]](self.error["message"])
        vars(error).update({key: self.error[key] for key in _ERROR_ATTRIBUTES if key in self.error})
        return error


def serialize_response(response: RecordedResponse) -> Json:
    stored: Json = {}
    if pieces := list[Any](response.pieces):
        head = pieces.pop(0)
        stored["status"] = head.status
        stored["headers"] = {name: head.headers[name] for name in _STORED_HEADERS if name in head.headers}
    frames, body = split_frames(b"".join(piece for piece in pieces if isinstance(piece, bytes)))
    if frames:
        stored["frames"] = [{"headers": frame.headers, **_serialize_bytes(frame.payload)} for frame in frames]
    stored |= _serialize_bytes(body)
    if chunks := [piece for piece in pieces if not isinstance(piece, bytes)]:
        stored["chunks"] = chunks
    if response.error:
        stored["error"] = response.error
    if response.is_interrupted:
        stored["interrupted"] = True
    return stored


def deserialize_response(stored: Json) -> RecordedResponse:
    response = RecordedResponse(error=stored.get("error"), is_interrupted=stored.get("interrupted", False))
    if "status" in stored or not (response.create_error() or response.is_interrupted):
        response.pieces.append(Head(int(stored["status"]), dict(stored.get("headers", {}))))
    for frame in stored.get("frames", ()):
        response.pieces.append(encode_frame(Frame(frame["headers"], _deserialize_bytes(frame))))
    if body := _deserialize_bytes(stored):
        response.pieces.append(body)
    response.pieces += stored.get("chunks", ())
    return response


def _serialize_bytes(data: bytes) -> Json:
    if not data:
        return {}
    with suppress(ValueError, ArithmeticError, RecursionError):
        value = json.loads(data.decode())
        if _parse_losslessly(json.dumps(value, allow_nan=False)) == _parse_losslessly(data.decode()):
            return {"json": value}
    return {"lines": data.decode(errors="surrogateescape").split("\n")}


def _parse_losslessly(text: str) -> Any:
    """Parse JSON, keeping duplicate keys and every digit. Either can decide whether a call runs."""
    return json.loads(text, object_pairs_hook=list, parse_float=Decimal)


def _deserialize_bytes(stored: Json) -> bytes:
    if "json" in stored:
        return json.dumps(stored["json"]).encode()
    return "\n".join(stored.get("lines", ())).encode(errors="surrogateescape")
