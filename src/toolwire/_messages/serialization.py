"""Converting messages and histories to the current stored format, and from every stored format."""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from toolwire._errors import ConfigError, validate_option
from toolwire._json import Json, dump_text, freeze_json, loads
from toolwire._messages.calls import ToolCall
from toolwire._messages.content import File, Image, VendorContent
from toolwire._messages.history import History, find_prefix_end
from toolwire._messages.messages import Citation, Message, Prompt, Reply, Text, ToolResult, ToolSelection, VendorBlock
from toolwire._messages.records import Pause, Summary
from toolwire._messages.usage import Usage
lazy from toolwire._messages import formats

FORMAT_VERSION = 2

_TAGS: dict[type, str] = {
    Prompt: "prompt",
    Reply: "reply",
    ToolResult: "result",
    Text: "text",
    ToolCall: "call",
    VendorBlock: "vendor_block",
    Citation: "citation",
    Image: "image",
    File: "file",
    VendorContent: "vendor_content",
}
_CLASSES = {tag: cls for cls, tag in _TAGS.items()}
_REQUIRED = sentinel("_REQUIRED")
_MEDIA_FIELDS: Json = {"data": b"", "media_type": "", "url": "", "name": ""}
# For each tag, the attributes that are stored under their own names, with the default value that is omitted.
_FIELDS: dict[str, Json] = {
    "prompt": {"parts": _REQUIRED, "role": "user", "is_generated": False, "metadata": None},
    "reply": {
        "parts": (),
        "stop": "end",
        "usage": Usage(),
        "refusal": "",
        "extra": None,
        "provider": "",
        "model": "",
        "seconds": 0.0,
        "reasoning_reset": False,
        "rejected_content": (),
        "citations": (),
        "unbuffered_arguments": False,
    },
    "result": {
        "call_id": _REQUIRED,
        "text": _REQUIRED,
        "is_error": False,
        "media": (),
        "final": False,
        "seconds": 0.0,
        "pending_key": "",
        "edited_arguments": "",
    },
    "text": {"text": _REQUIRED, "aside": False, "extra": None},
    "call": {
        "id": _REQUIRED,
        "name": _REQUIRED,
        "arguments": _REQUIRED,
        "raw_arguments": "",
        "problem": None,
        "extra": None,
    },
    "vendor_block": {"data": _REQUIRED, "reasoning": False, "opens": "", "closes": "", "replaces": ""},
    "citation": {"url": _REQUIRED, "title": ""},
    "image": _MEDIA_FIELDS,
    "file": _MEDIA_FIELDS,
    "vendor_content": {"data": _REQUIRED, "provider": ""},
}
_PAUSE_FIELDS: Json = {
    "key": "",
    "arguments": None,
    "waits_for": "decision",
    "edited_arguments": "",
    "is_sequential": False,
    "child": None,
    "child_keys": (),
}


def to_stored(value: Any) -> Any:
    """Convert a message or a part to plain JSON. `serialize_messages` adds a reply's tool selection and names."""
    if type(value) is tuple:
        return [to_stored(item) for item in value]
    if isinstance(value, Usage):
        return {name: count for name, count in asdict(value).items() if count}
    if (tag := _TAGS.get(type(value))) is None:
        return value
    stored: Json = {"type": tag}
    for name, default in _FIELDS[tag].items():
        if (item := getattr(value, name)) != default:
            stored[name] = value.base64 if type(item) is bytes else to_stored(item)
    if tag == "call" and value.arguments is not None and dump_text(value.arguments) == value.raw_arguments:
        del stored["raw_arguments"]
    return stored


def serialize_messages(messages: Iterable[Message], previous: Reply | None = None) -> Iterator[Json]:
    """Convert consecutive messages to plain JSON. `previous` is the last reply before them."""
    for message in messages:
        stored = to_stored(message)
        if isinstance(message, Reply):
            stored |= _serialize_selection(message.selection, previous.selection if previous else None)
            if message.tool_names:
                stored["declared_tools"] = _serialize_tool_names(message.tool_names, previous)
            previous = message
        yield stored


def _serialize_tool_names(names: frozenset[str], previous: Reply | None) -> Json:
    previous_names = (previous.tool_names if previous else None) or frozenset()
    if names is previous_names:
        return {}
    changes = {"added": names - previous_names, "removed": previous_names - names}
    return {kind: sorted(changed_names) for kind, changed_names in changes.items() if changed_names}


def _deserialize_tool_names(stored: Json, previous: Reply | None) -> frozenset[str] | None:
    if (changes := stored.get("declared_tools")) is None:
        return None
    names = (previous.tool_names if previous else None) or frozenset()
    return names.difference(changes.get("removed", ())).union(changes.get("added", ())) if changes else names


def _serialize_selection(selection: ToolSelection | None, previous: ToolSelection | None) -> Json:
    if selection is None:
        return {}
    if previous is None or previous.is_allowlist != selection.is_allowlist:
        return {"offered" if selection.is_allowlist else "withheld": sorted(selection.names)}
    changed_names = sorted(selection.names ^ previous.names)
    changes = {
        "added": [name for name in changed_names if selection.allows(name)],
        "removed": [name for name in changed_names if not selection.allows(name)],
    }
    return {"tool_changes": {kind: names for kind, names in changes.items() if names}}


def _deserialize_selection(stored: Json, previous: ToolSelection | None) -> ToolSelection | None:
    if "offered" in stored:
        return ToolSelection(frozenset(stored["offered"]), is_allowlist=True)
    if "tool_changes" not in stored:
        return ToolSelection(frozenset(stored["withheld"]), is_allowlist=False) if stored.get("withheld") else None
    previous = previous or ToolSelection(frozenset(), is_allowlist=False)
    added = frozenset(stored["tool_changes"].get("added", ()))
    removed = frozenset(stored["tool_changes"].get("removed", ()))
    if not added and not removed:
        return previous
    names = (previous.names - removed) | added if previous.is_allowlist else (previous.names - added) | removed
    return ToolSelection(names, previous.is_allowlist)


def _from_stored(stored: Any, **fields: Any) -> Any:
    if isinstance(stored, str):
        return stored
    tag = stored["type"]
    for name in _FIELDS[tag].keys() & stored.keys():
        value = stored[name]
        if isinstance(value, list):
            value = tuple(map(_from_stored, value))
        elif name == "usage":
            value = Usage(**value)
        elif name == "data" and isinstance(value, str):
            value = b64decode(value, validate=True)
        fields[name] = value
    return _CLASSES[tag](**fields)


def _deserialize_messages(stored_messages: Iterable[Json], previous: Reply | None = None) -> list[Any]:
    messages = []
    for index, stored in enumerate(stored_messages):
        try:
            if stored["type"] == "reply":
                selection = _deserialize_selection(stored, previous.selection if previous else None)
                previous = _from_stored(
                    stored, selection=selection, tool_names=_deserialize_tool_names(stored, previous)
                )
                messages.append(previous)
            else:
                messages.append(_from_stored(stored))
        except ValueError as error:
            raise ConfigError(f"The saved conversation is invalid at messages.{index}: {error}.") from None
    return messages


def serialize_pauses(pauses: Mapping[str, Pause]) -> Json:
    return {
        call_id: {
            name: getattr(pause, name) for name, default in _PAUSE_FIELDS.items() if getattr(pause, name) != default
        }
        for call_id, pause in pauses.items()
    }


def deserialize_pauses(stored_pauses: Json) -> dict[str, Pause]:
    return {
        call_id: Pause(**freeze_json(stored) | {"child_keys": tuple(stored.get("child_keys", ()))})
        for call_id, stored in stored_pauses.items()
    }


@cache
def _get_adapter(schema: Any) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _validate(schema: Any, stored: object, subject: str) -> Any:
    try:
        return _get_adapter(schema).validate_python(stored, extra="forbid")
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        path = ".".join(map(str, first["loc"]))
        raise ConfigError(f"{subject} is invalid at {path}: {first['msg']}.") from None


def validate_message(message: Message) -> None:
    """Raise a `ConfigError` unless a message that the caller constructed can be saved and loaded unchanged."""
    subject = f"The {type(message).__name__}"
    try:
        stored = loads(dump_text(next(serialize_messages([message]))))
    except (ValueError, TypeError, AttributeError) as error:
        raise ConfigError(f"{subject} cannot be serialized: {error}") from None
    if _deserialize_messages([_validate(formats.MessageV2, stored, subject)]) != [message]:
        raise ConfigError(f"{subject} would change when saved. Its parts must be a tuple, and its values plain JSON.")


def load_messages(texts: Iterable[str], previous: Reply | None = None) -> list[Any]:
    """Load consecutive messages, each from its JSON text. `previous` is the last reply before them."""
    stored_messages = loads(f"[{','.join(texts)}]")
    return _deserialize_messages(_validate(list[formats.MessageV2], stored_messages, "A stored message"), previous)


def dump_conversation(history: History, system: str | None, metadata: Json) -> str:
    started_ids = history.started_ids | history.manually_started_ids  # First, since a run removes ids.
    messages, open_calls = history.get_snapshot()
    stored: Json = {"version": FORMAT_VERSION, "id": history.id, "system": system}
    stored["messages"] = list(serialize_messages(messages))
    if pauses := {call.id: pause for call in open_calls if (pause := history.pauses.get(call.id))}:
        stored["pauses"] = serialize_pauses(pauses)
    if started := [call.id for call in open_calls if call.id in started_ids]:
        stored["started"] = started
    if history.stored_digests:
        stored["stored_digests"] = history.stored_digests
    if history.late_results:
        stored["late_results"] = to_stored(tuple(history.late_results))
    if metadata:
        stored["metadata"] = metadata
    if history.summary:
        stored["summary"] = asdict(history.summary)
    if history.revision:
        stored["revision"] = history.revision
    return dump_text(stored)


def load_conversation(text: str | bytes) -> tuple[History, str | None, Json]:
    """Return the history, the system prompt and the metadata."""
    validate_option("The argument of from_json", text, isinstance(text, str | bytes), "the text from to_json")
    try:
        stored = loads((text if isinstance(text, str) else text.decode()).removeprefix("\ufeff"))
    except ValueError as error:
        raise ConfigError(f"This is not a saved conversation: it is not valid UTF-8 JSON ({error}).") from None
    version = stored.get("version") if isinstance(stored, dict) else None
    if not isinstance(version, int | float):
        raise ConfigError(
            "This is not a saved conversation: it has no number under 'version'. "
            "For a history in a vendor's format use Conversation.from_wire()."
        )
    if version > FORMAT_VERSION:
        raise ConfigError(
            f"This conversation was saved in format version {version}, and this toolwire reads up to "
            f"version {FORMAT_VERSION}. Upgrade toolwire."
        )
    schema = formats.ConversationV1 if version == 1 else formats.ConversationV2
    stored = _validate(schema, stored, "The saved conversation")
    history = History(stored["id"], _deserialize_messages(stored["messages"]))
    try:
        history.restore_pauses(None if version == 1 else deserialize_pauses(stored.get("pauses", {})))
    except ValueError as error:
        raise ConfigError(f"The saved conversation is invalid at pauses: {error}.") from None
    history.late_results = _deserialize_messages(stored.get("late_results", ()))
    history.started_ids = history.open_calls.keys() & stored.get("started", ())
    history.stored_digests = stored.get("stored_digests", {})
    history.revision = stored.get("revision", 0)
    if "summary" in stored:
        history.summary = Summary(
            find_prefix_end(history.messages, stored["summary"]["message_count"]), stored["summary"]["text"]
        )
    return history, stored["system"], stored.get("metadata", {})
