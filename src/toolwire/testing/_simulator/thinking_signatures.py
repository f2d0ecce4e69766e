"""Claude's thinking signatures. A signature holds all that is needed to verify it, so any simulator can.

It records the block's text, its model, the conversation before its turn (without thinking), and the last id and
the count of that model's earlier thinking blocks. Blocks may therefore be removed from the start or the end of a
history, but a gap in the middle is detected, and so is a block that was removed and then restored.
"""

import hashlib
import json
from typing import NamedTuple

from . import models, prompt
from .checksums import DIGEST_LENGTH, append_checksum, compute_digest, strip_checksum
from .received import Received, get_model_fields
from .rejection import RequestRejected
from .wire import Json, generate_id

_FIELD_SEPARATOR = "+"


class _Signature(NamedTuple):
    id: str
    text_digest: str
    model_digest: str
    prefix_digest: str
    previous_id: str
    earlier_block_count: str


class _BindingReport(NamedTuple):
    prefix_digest: str
    bound_ids: list[str]  # The thinking blocks whose prefix is unchanged.
    mismatched_paths: list[str]  # Those whose prefix has changed.


def sign_thinking(thinking: str, request: Received) -> str:
    """Return the signature of a thinking block in the reply to `request`."""
    report = _inspect_bindings(request)
    signature = _Signature(
        id=generate_id(),
        text_digest=compute_digest(thinking),
        model_digest=compute_digest(request.model),
        prefix_digest=report.prefix_digest,
        previous_id=report.bound_ids[-1] if report.bound_ids else "",
        earlier_block_count=str(len(report.bound_ids)),
    )
    return append_checksum(_FIELD_SEPARATOR.join(signature))


def verify_signatures(request: Received) -> None:
    """Reject a signature that no simulator issued for its block, or whose prefix has changed."""
    thinking_blocks = [
        block
        for block in prompt.iterate_blocks(request)
        if block.content.get("type") == "thinking" and block.content.get("signature")
    ]
    for block in thinking_blocks:
        if _parse_signature(block.content) is None:
            raise RequestRejected("thinking-signature", f"{block.path}: Invalid `signature` in `thinking` block")
    if not thinking_blocks or _drops_mismatched_blocks(request):
        return
    if mismatched_paths := _inspect_bindings(request).mismatched_paths:
        message = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
        raise RequestRejected("thinking-binding", f"{mismatched_paths[0]}: {message}")


def list_dropped_blocks(request: Received) -> list[Json]:
    """Return the `input_transformations` of a request that asks for mismatched thinking to be dropped."""
    paths = _inspect_bindings(request).mismatched_paths if _drops_mismatched_blocks(request) else []
    return [{"type": "thinking_dropped", "path": path, "reason": "prefix_binding_mismatch"} for path in paths]


def _drops_mismatched_blocks(request: Received) -> bool:
    binding = (get_model_fields(request).get("thinking") or {}).get("block_binding") or {}
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def _inspect_bindings(request: Received) -> _BindingReport:
    profile = models.find_claude_profile(request.model)
    if profile is None or not profile.binds_thinking:
        return _BindingReport("", [], [])
    running_hash = hashlib.sha256()
    model_digest = compute_digest(request.model)
    prefix_digest = ""
    bound_ids: list[str] = []
    mismatched_paths: list[str] = []
    for block in prompt.iterate_blocks(request):
        if block.content.get("type") not in ("thinking", "redacted_thinking"):
            running_hash.update(json.dumps([block.role, block.content], sort_keys=True).encode())
            if block.role != "assistant":  # A resumed turn may be replayed as one message or as two.
                prefix_digest = running_hash.hexdigest()[:DIGEST_LENGTH]
            continue
        signature = _parse_signature(block.content)
        if signature is None or signature.model_digest != model_digest:
            continue  # A model ignores the thinking of other models.
        if signature.prefix_digest == prefix_digest and _is_next_in_sequence(signature, bound_ids):
            bound_ids.append(signature.id)
        else:
            mismatched_paths.append(block.path)
    return _BindingReport(prefix_digest, bound_ids, mismatched_paths)


def _is_next_in_sequence(signature: _Signature, bound_ids: list[str]) -> bool:
    if not bound_ids:
        return True
    return signature.previous_id == bound_ids[-1] and len(bound_ids) <= int(signature.earlier_block_count)


def _parse_signature(block: Json) -> _Signature | None:
    fields = (strip_checksum(block.get("signature", "")) or "").split(_FIELD_SEPARATOR)
    if len(fields) != len(_Signature._fields):
        return None
    signature = _Signature(*fields)
    return signature if signature.text_digest == compute_digest(block.get("thinking", "")) else None
