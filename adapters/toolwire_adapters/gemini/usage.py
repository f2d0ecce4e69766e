"""Decoding the usage and billing details of a generateContent response."""

from toolwire import Usage
from toolwire.adapter import Json
from toolwire_adapters.usage import create_billing

# The modalities that can have their own price: each unit of genai-prices, with its field and modality.
_MODALITY_UNITS = (
    ("input_audio_tokens", "promptTokensDetails", "AUDIO"),
    ("cache_audio_read_tokens", "cacheTokensDetails", "AUDIO"),
    ("output_audio_tokens", "candidatesTokensDetails", "AUDIO"),
    ("output_image_tokens", "candidatesTokensDetails", "IMAGE"),
)
_PER_PROMPT_SEARCH_MODELS = ("gemini-1.", "gemini-2.")


def decode_usage(response: Json, candidate: Json) -> Usage:
    """Decode the usage of a response whose first candidate is `candidate`."""
    usage = response.get("usageMetadata") or {}
    model = response.get("modelVersion") or ""
    grounding = candidate.get("groundingMetadata") or {}
    units = {"web_searches": _count_billed_searches(candidate, grounding, model)}
    for unit, field, modality in _MODALITY_UNITS:
        for detail in usage.get(field) or ():
            if detail.get("modality") == modality:
                units[unit] = int(detail.get("tokenCount") or 0)
    # Vertex AI reports the tier as a traffic type, such as ON_DEMAND_FLEX.
    tier = (usage.get("serviceTier") or usage.get("trafficType") or "").lower().removeprefix("on_demand_")
    price_options = {} if tier.endswith("unspecified") else {"service_tier": tier}
    billing = create_billing(response.get("responseId"), model, units, price_options)
    billing.has_unmetered_charges = any("maps" in chunk for chunk in grounding.get("groundingChunks") or ())
    return Usage(
        input_tokens=int(usage.get("promptTokenCount") or 0) + int(usage.get("toolUsePromptTokenCount") or 0),
        output_tokens=int(usage.get("candidatesTokenCount") or 0) + int(usage.get("thoughtsTokenCount") or 0),
        cache_read_tokens=int(usage.get("cachedContentTokenCount") or 0),
        billing=billing,
    )


def _count_billed_searches(candidate: Json, grounding: Json, model: str) -> int:
    """Gemini 3 bills each distinct query. Earlier models bill once for a prompt that received a web source."""
    if model.removeprefix("models/").startswith(_PER_PROMPT_SEARCH_MODELS):
        return int(any("web" in chunk for chunk in grounding.get("groundingChunks") or ()))
    queries = set(grounding.get("webSearchQueries") or ())
    # A reply that searches and then calls a function has no grounding metadata.
    for part in (candidate.get("content") or {}).get("parts") or ():
        if (call := part.get("toolCall")) and call.get("toolType") == "GOOGLE_SEARCH_WEB":
            queries.update((call.get("args") or {}).get("queries") or ())
    return sum(bool(query.strip()) for query in queries)
