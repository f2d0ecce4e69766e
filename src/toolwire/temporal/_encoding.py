"""The JSON form of what clients and workers exchange through the store. Each payload is ASCII."""

import json
from dataclasses import asdict, fields
from typing import Any

from toolwire import _errors
from toolwire._errors import ConfigError, ProviderError, ToolwireError, validate_option
from toolwire._json import Json, compute_digest, dump_text, validate_json_value
from toolwire._messages.calls import ToolCall
from toolwire._messages.messages import Message, Reply
from toolwire._messages.serialization import load_messages, to_stored
from toolwire._messages.usage import Billing, Subrequest, Usage
from toolwire._run.decisions import Approve, Decisions, Deny, ExternalResult, compute_decision_digests
from toolwire.temporal._payloads import APPLIED_PREFIX

_ERROR_TYPES = {
    name: value for name, value in vars(_errors).items() if isinstance(value, type) and issubclass(value, ToolwireError)
}
_PROVIDER_ERROR_FIELDS = ("status", "request_id", "code", "retry_after", "transient", "unavailable")


def encode_context(context: object) -> str:
    try:
        validate_json_value(context)
        if json.loads(text := json.dumps(context)) == context:
            return text
    except ValueError, TypeError:
        pass
    raise ConfigError(  # The value is not shown, since it may hold a secret.
        f"context must be plain JSON, because it is saved in the store; got a {type(context).__name__} that is not. "
        "Pass ids, and create objects from them with ToolwirePlugin(context_factory=...)."
    )


def encode_message(message: Message) -> str:
    """The message's own JSON is nested as a string, so that its numbers stay exactly as written."""
    return json.dumps(dump_text(to_stored(message)))


def decode_message(text: str) -> Any:
    return load_messages([json.loads(text)])[0]


def encode_decisions(decisions: Decisions) -> str:
    return json.dumps({key: _encode_decision(decision) for key, decision in decisions.items()})


def _encode_decision(decision: Approve | Deny | ExternalResult) -> tuple[str, str | None]:
    if isinstance(decision, ExternalResult):
        return "result", encode_message(decision.result)
    if isinstance(decision, Deny):
        return "deny", str(decision.reason or "")
    if decision.arguments is None:
        return "approve", None
    validate_option("Approve.arguments", decision.arguments, isinstance(decision.arguments, dict), "a dict")
    return "approve", ToolCall("", "the edited call", decision.arguments).raw_arguments


def decode_decisions(text: str) -> Decisions:
    return {key: _decode_decision(*encoded) for key, encoded in json.loads(text).items()}


def _decode_decision(kind: str, value: Any) -> Approve | Deny | ExternalResult:
    if kind == "result":
        return ExternalResult(decode_message(value))
    if kind == "deny":
        return Deny(value)
    return Approve(None if value is None else ToolCall.parse("", "the edited call", value).arguments)


def list_decision_markers(decisions: Decisions) -> list[str]:
    """Return the names of the payloads that record that these very decisions were applied."""
    return [APPLIED_PREFIX + compute_decision_digests(key, decision)[0] for key, decision in decisions.items()]


def list_key_markers(decisions: Decisions) -> list[str]:
    """Return the names of the payloads that record that some decision was applied for each key."""
    return [APPLIED_PREFIX + compute_digest(key) for key in decisions]


def encode_error(error: Exception) -> Json:
    """Describe `error` as the nearest public error type."""
    name = next((base.__name__ for base in type(error).__mro__ if _ERROR_TYPES.get(base.__name__) is base), None)
    if name is None:
        return {"type": "ToolwireError", "message": f"The worker raised {type(error).__name__}: {error}"}
    encoded: Json = {"type": name, "message": str(error), "notes": getattr(error, "__notes__", [])}
    if isinstance(error, ProviderError):
        encoded["fields"] = {field: getattr(error, field) for field in _PROVIDER_ERROR_FIELDS}
    return encoded


def decode_error(encoded: Json) -> ToolwireError:
    error = _ERROR_TYPES.get(encoded["type"], ToolwireError)(encoded["message"])
    vars(error).update(encoded.get("fields", {}))
    for note in encoded.get("notes", ()):
        error.add_note(note)
    return error


def encode_reply_usage(reply: Reply) -> Json:
    """Return what `RunUsage` reads from a reply."""
    return {"provider": reply.provider, "model": reply.model, "seconds": reply.seconds, **_encode_usage(reply.usage)}


def decode_reply_usage(encoded: Json) -> Reply:
    usage = _decode_usage(encoded)
    return Reply(usage=usage, provider=encoded["provider"], model=encoded["model"], seconds=encoded["seconds"])


def _encode_usage(usage: Usage) -> Json:
    encoded: Json = {"tokens": asdict(usage)}
    if billing := usage.get_billing():
        encoded["billing"] = {field.name: getattr(billing, field.name) for field in fields(billing)} | {
            "units": dict(billing.units),
            "price_context": dict(billing.price_context),
            "subrequests": [(part.model, _encode_usage(part.usage)) for part in billing.subrequests],
        }
    return encoded


def _decode_usage(encoded: Json) -> Usage:
    billing = encoded.get("billing")
    if billing is None:
        return Usage(**encoded["tokens"])
    subrequests = tuple(Subrequest(model, _decode_usage(usage)) for model, usage in billing["subrequests"])
    return Usage(**encoded["tokens"], billing=Billing(**billing | {"subrequests": subrequests}))
