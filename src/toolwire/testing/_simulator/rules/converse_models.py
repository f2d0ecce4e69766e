"""The limits of each model family on Converse. An unlisted family gets only the rules of the dialect."""

import re
from dataclasses import dataclass

from ..history.converse import DOCUMENT_MEDIA_TYPES

MEDIA_BLOCK_TYPES = ("image", "document", "video")
_ALL_BLOCK_TYPES = ("text", *MEDIA_BLOCK_TYPES)


@dataclass(frozen=True, kw_only=True)
class ConverseFamily:
    """What the models of one family reject."""

    requires_user_first: bool = False
    rejected_beside_results: tuple[str, ...] = ()  # Block types or document formats, in a turn that has a result.
    rejected_inside_results: tuple[str, ...] = ()  # Block types or document formats.
    rejected_cache_roles: tuple[str, ...] = ()
    rejects_cache_ttl: bool = False
    rejects_empty_results: bool = False
    rejects_result_status: bool = False
    rejects_sampling: bool = False
    rejects_stop_sequences: bool = False
    rejects_flat_effort: bool = False  # `reasoning_effort`, in place of `reasoning.effort`.


# The first matching pattern applies.
_FAMILIES = {
    r"anthropic\.claude": ConverseFamily(
        # Recorded requests with a PDF beside a result were accepted.
        rejected_beside_results=("video", *(DOCUMENT_MEDIA_TYPES.keys() - {"pdf"})),
        rejected_inside_results=("video",),
    ),
    r"amazon\.nova": ConverseFamily(
        requires_user_first=True,
        rejected_inside_results=("pdf", "docx"),
        rejected_cache_roles=("tools",),
        rejects_empty_results=True,
    ),
    r"amazon\.ergo": ConverseFamily(rejected_cache_roles=("tools",), rejects_cache_ttl=True),
    r"meta\.llama": ConverseFamily(
        requires_user_first=True, rejected_beside_results=_ALL_BLOCK_TYPES, rejected_inside_results=("video",)
    ),
    r"mistral\.pixtral": ConverseFamily(
        requires_user_first=True, rejected_beside_results=_ALL_BLOCK_TYPES, rejected_inside_results=("image", "video")
    ),
    r"writer\.palmyra": ConverseFamily(
        requires_user_first=True, rejected_beside_results=_ALL_BLOCK_TYPES, rejects_result_status=True
    ),
    r"(cohere|ai21)\.": ConverseFamily(requires_user_first=True),
    r"(qwen\.qwen|moonshot(ai)?\.kimi)": ConverseFamily(
        rejected_inside_results=MEDIA_BLOCK_TYPES, rejects_stop_sequences=True
    ),
    r"openai\.gpt-(5\.6|6)": ConverseFamily(
        rejected_inside_results=MEDIA_BLOCK_TYPES,
        rejects_sampling=True,
        rejects_stop_sequences=True,
        rejects_flat_effort=True,
    ),
    r"xai\.grok": ConverseFamily(rejects_sampling=True, rejects_stop_sequences=True),
    r"(openai\.gpt-oss|zai\.glm|minimax\.|nvidia\.|google\.gemma)": ConverseFamily(rejects_stop_sequences=True),
}


def find_family(model: str) -> ConverseFamily:
    """Return the limits of a model, given its id, inference profile or ARN."""
    return next((family for pattern, family in _FAMILIES.items() if re.search(pattern, model)), ConverseFamily())
