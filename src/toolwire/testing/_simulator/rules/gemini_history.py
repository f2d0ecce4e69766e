"""Gemini's rules for the `contents` of a generateContent request."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from ..protojson import decode_bytes
from ..received import Received, get_google_service
from ..rejection import RequestRejected, reject_if
from ..thought_signatures import GoogleService, is_issued_by, is_placeholder
from ..wire import Json
from .gemini import check_field_names, is_at_least_generation, is_before_generation

_RESULT_MEDIA_TYPES = ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")
_FINAL_MODEL_TURN_MESSAGE = "Requests ending with a model turn are not supported."


def check_history(request: Received, allow_foreign_signatures: bool) -> None:
    """Check each content, then the order of the contents."""
    body = request.normalized_body
    contents = body.get("contents", [])
    reject_if(not contents, "message-count", "GenerateContentRequest.contents: contents is not specified")
    check_field_names(body.get("systemInstruction", {}), "content", "system_instruction")
    for index, content in enumerate(contents):
        _check_content(content, f"contents[{index}]", request)
    for previous_content, content in pairwise([{}, *_merge_model_contents(contents), {}]):
        _check_pairing(previous_content, content)
    if request.model.startswith("gemini-3.5-flash-lite") or is_at_least_generation(request.model, 3.6):
        reject_if(contents[-1].get("role") == "model", "prefill", _FINAL_MODEL_TURN_MESSAGE)
        for content in contents:
            _check_results_are_last(content)
    if is_at_least_generation(request.model, 3):
        for part in _iterate_current_first_calls(contents):
            check_call_signature(part.get("thoughtSignature"), get_google_service(request), allow_foreign_signatures)


def check_call_signature(signature: str | None, service: GoogleService, allow_foreign_signatures: bool) -> None:
    """Check the signature of a turn's first call, here and on the Chat Completions endpoint."""
    if not signature:
        message = "Function call is missing a thought_signature in functionCall parts."
        raise RequestRejected("thought-signature", message)
    is_valid = allow_foreign_signatures or is_placeholder(signature) or is_issued_by(signature, service)
    reject_if(not is_valid, "thought-signature", "Corrupted thought signature.")


def _check_content(content: Json, path: str, request: Received) -> None:
    check_field_names(content, "content", path)
    reject_if(content.get("role", "user") not in ("user", "model"), "role", "Please use a valid role: user, model.")
    parts = content.get("parts", [])
    if get_google_service(request) == "vertex":
        reject_if(not parts, "empty-message", f"{path}: a content must include at least one parts field.")
    for index, part in enumerate(parts):
        _check_part(part, f"{path}.parts[{index}]", request)


def _check_part(part: Json, path: str, request: Received) -> None:
    check_field_names(part, "part", path)
    reject_if(not part, "block-type", f"{path}.data: required oneof field 'data' must have one initialized field")
    reject_if(part.keys() == {"thoughtSignature"}, "thought-signature", f"{path}: Invalid thought signature.")
    if "functionCall" in part:
        call = part["functionCall"]
        check_field_names(call, "functionCall", f"{path}.function_call")
        reject_if(not call.get("name"), "required-field", f"{path}.function_call.name: Name cannot be empty.")
        message = f"Invalid value at '{path}.function_call.args' (type.googleapis.com/google.protobuf.Struct)"
        reject_if(not isinstance(call.get("args", {}), dict), "call-arguments", message)
    if "functionResponse" in part:
        _check_result(part["functionResponse"], f"{path}.function_response", request)
    if "inlineData" in part:
        _check_inline_data(part["inlineData"], f"{path}.inline_data")


def _check_inline_data(inline_data: Json, path: str) -> None:
    reject_if(not inline_data.get("mimeType"), "media-type", f"{path}: the mimeType parameter is empty.")
    is_base64 = decode_bytes(inline_data["data"]) is not None
    reject_if(not is_base64, "media-type", f"Invalid value at '{path}.data' (TYPE_BYTES), Base64 decoding failed.")


def _check_result(result: Json, path: str, request: Received) -> None:
    check_field_names(result, "functionResponse", path)
    reject_if(not result.get("name"), "required-field", f"{path}.name: Name cannot be empty.")
    message = f"Invalid value at '{path}.response' (type.googleapis.com/google.protobuf.Struct)"
    reject_if(not isinstance(result["response"], dict), "result-content", message)
    media_parts = result.get("parts", [])
    if media_parts and is_before_generation(request.model, 3):
        raise RequestRejected("result-content", "Multimodal function responses are not supported for this model.")
    display_names = []
    for part in media_parts:
        media = part.get("fileData") or part["inlineData"]
        display_names.append(media.get("displayName"))
        if "inlineData" in part:
            _check_inline_data(media, f"{path}.parts.inline_data")
            message = f"{path}.parts: Unsupported MIME type: {media['mimeType']}"
            reject_if(media["mimeType"] not in _RESULT_MEDIA_TYPES, "media-type", message)
    for reference in _iterate_references(result["response"]):
        message = f"The referenced name `{reference}` in {path}.response does not match to a display_name in its parts."
        reject_if(reference not in display_names, "result-content", message)


def _iterate_references(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        if "$ref" in value:
            yield value["$ref"]
        value = list(value.values())
    if isinstance(value, list):
        for element in value:
            yield from _iterate_references(element)


def _select_parts(content: Json, field_name: str) -> list[Json]:
    return [part for part in content.get("parts", []) if field_name in part]


def _merge_model_contents(contents: list[Json]) -> Iterator[Json]:
    """Recorded requests show that the service reads consecutive model contents as one turn."""
    for is_model, group in groupby(contents, key=lambda content: content.get("role") == "model"):
        if is_model:
            yield {"role": "model", "parts": [part for content in group for part in content.get("parts", [])]}
        else:
            yield from group


def _check_pairing(previous_content: Json, content: Json) -> None:
    """An empty content stands for the start or the end of the history."""
    if _select_parts(content, "functionCall"):
        reject_if(content.get("role") != "model", "block-type", "A function call must be in a model turn.")
        message = (
            "Please ensure that function call turn comes immediately after a user turn or a function response turn."
        )
        reject_if(not previous_content, "turn-order", message)
    call_count = len(_select_parts(previous_content, "functionCall"))
    result_count = len(_select_parts(content, "functionResponse"))
    message = "Please ensure that function response turn comes immediately after a function call turn."
    reject_if(result_count and not call_count, "result-has-call", message)
    message = (
        "Please ensure that the number of function response parts is equal to the number of function call parts "
        "of the function call turn."
    )
    reject_if(result_count != call_count, "result-follows-call", message)


def _check_results_are_last(content: Json) -> None:
    for part, next_part in pairwise(content.get("parts", [])):
        follows_result = "functionResponse" in part and "functionResponse" not in next_part
        reject_if(follows_result, "results-alone", _FINAL_MODEL_TURN_MESSAGE)


def _iterate_current_first_calls(contents: list[Json]) -> Iterator[Json]:
    """Yield the first call of each model turn after the last user content that is not a result."""
    for content in reversed(contents):
        if content.get("role") == "model":
            yield from _select_parts(content, "functionCall")[:1]
        elif not _select_parts(content, "functionResponse"):
            return
