"""Decoding of the usage and billing details in Chat Completions, Responses and Messages responses."""

from math import isfinite
from typing import Any, TypeGuard

from toolwire import Usage
from toolwire.adapter import Billing, Json, Subrequest

_STANDARD_PRICE_OPTIONS = (None, "", "default", "standard", "auto", "on_demand", "global", "not_available")
# Hosted tools that are billed by the session or by tokens that `usage` does not include.
_UNMETERED_ITEM_TYPES = frozenset({"code_interpreter_call", "shell_call_output", "image_generation_call"})


def create_billing(response_id: Any, model: Any, units: Json, price_options: Json) -> Billing:
    """Create the billing details of a response, without zero or null units and standard price options."""
    billing = Billing(str(response_id or ""), str(model or ""))
    if any(units.values()):
        billing.units = {name: int(count) for name, count in units.items() if count}
    for name, value in price_options.items():
        if value not in _STANDARD_PRICE_OPTIONS:
            billing.price_context = {**billing.price_context, name: str(value)}
    return billing


def _extract_reported_cost(usage: Json) -> str | None:
    """Return the amount in US dollars that xAI, OpenRouter or Perplexity reports."""
    if ticks := usage.get("cost_in_usd_ticks"):
        return f"{int(ticks)}e-10"
    if (cost := usage.get("cost")) is None:
        return None
    if isinstance(cost, dict):
        cost = cost.get("total_cost")
    if not _is_amount(cost):
        return None
    if usage.get("is_byok"):  # `cost` is only OpenRouter's fee, and the upstream vendor bills the caller's own key.
        upstream_cost = (usage.get("cost_details") or {}).get("upstream_inference_cost")
        return str(round(cost + upstream_cost, 12)) if _is_amount(upstream_cost) else None
    return str(cost)


def _is_amount(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and isfinite(value) and value >= 0


def decode_chat_usage(response: Json, message: Json) -> Usage:
    """Decode the usage of a Chat Completions response whose first choice is `message`."""
    usage = response.get("usage") or {}
    input_details = usage.get("prompt_tokens_details") or {}
    units = {
        "input_audio_tokens": input_details.get("audio_tokens"),
        "output_audio_tokens": (usage.get("completion_tokens_details") or {}).get("audio_tokens"),
    }
    # LiteLLM relays these for Claude.
    if cache_details := input_details.get("cache_creation_token_details"):
        units["cache_write_1h_tokens"] = cache_details.get("ephemeral_1h_input_tokens")
    if server_tool_use := usage.get("server_tool_use"):
        units["web_searches"] = server_tool_use.get("web_search_requests")
    service_tier = response.get("service_tier") or usage.get("service_tier")
    billing = create_billing(response.get("id"), response.get("model"), units, {"service_tier": service_tier})
    billing.reported_cost = _extract_reported_cost(usage)
    # OpenAI's search models and Groq's built-in tools have fees, but report no count.
    used_hosted_tools = bool(message.get("annotations") or message.get("executed_tools"))
    billing.has_unmetered_charges = used_hosted_tools and "web_searches" not in billing.units
    input_tokens = int(usage.get("prompt_tokens") or 0)
    return Usage(
        input_tokens,
        # Gemini and xAI count reasoning tokens only in the total.
        max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - input_tokens),
        int(input_details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0),
        int(input_details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0),
        billing=billing,
    )


def decode_responses_usage(response: Json) -> Usage:
    """Decode the usage of a Responses response."""
    usage = response.get("usage") or {}
    item_types = [item["type"] for item in response["output"]]
    units = {"storage_searches": item_types.count("file_search_call")}
    if "web_search_call" in item_types:
        reported_count = ((response.get("tool_usage") or {}).get("web_search") or {}).get("num_requests")
        units["web_searches"] = reported_count or sum(map(_is_billed_search, response["output"]))
    input_details = usage.get("input_tokens_details") or {}
    write_tokens = int(input_details.get("cache_write_tokens") or 0)
    price_options = {"service_tier": response.get("service_tier")}
    if write_tokens and (response.get("prompt_cache_options") or {}).get("ttl") == "12h":
        price_options["cache_ttl"] = "12h"
    billing = create_billing(response.get("id"), response.get("model"), units, price_options)
    billing.reported_cost = _extract_reported_cost(usage)
    billing.has_unmetered_charges = not _UNMETERED_ITEM_TYPES.isdisjoint(item_types)
    return Usage(
        int(usage.get("input_tokens") or 0),
        int(usage.get("output_tokens") or 0),
        int(input_details.get("cached_tokens") or 0),
        write_tokens,
        billing=billing,
    )


def _is_billed_search(item: Json) -> bool:
    """Return whether `item` is a web search. Opening a page or searching within one has no fee."""
    return item["type"] == "web_search_call" and (item.get("action") or {}).get("type") in (None, "search")


def decode_messages_usage(response: Json) -> Usage:
    """Decode the usage of a Messages response."""
    usage = response.get("usage") or {}
    server_tool_use = usage.get("server_tool_use") or {}
    units = {"web_searches": server_tool_use.get("web_search_requests")}
    price_options = {
        "service_tier": usage.get("service_tier"),
        "speed": usage.get("speed"),
        "inference_geo": usage.get("inference_geo"),
    }
    iterations = usage.get("iterations")
    if not iterations:
        units |= _decode_cache_units(usage)
    billing = create_billing(response.get("id"), response.get("model"), units, price_options)
    billing.reported_cost = _extract_reported_cost(usage)
    # A container is billed by the hour, unless a web tool uses it.
    if response.get("container"):
        billing.has_unmetered_charges = not (server_tool_use.get("web_fetch_requests") or units["web_searches"])
    if not iterations:
        return _decode_messages_tokens(usage, billing)
    # The top-level counts exclude compaction and advisor iterations, which are billed too.
    billing.subrequests = tuple(map(_decode_iteration, iterations))
    total = sum((subrequest.usage for subrequest in billing.subrequests), Usage())
    return Usage(
        total.input_tokens, total.output_tokens, total.cache_read_tokens, total.cache_write_tokens, billing=billing
    )


def _decode_iteration(iteration: Json) -> Subrequest:
    billing = create_billing("", "", _decode_cache_units(iteration), {})
    return Subrequest(str(iteration.get("model") or ""), _decode_messages_tokens(iteration, billing))


def _decode_cache_units(usage: Json) -> Json:
    return {"cache_write_1h_tokens": (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")}


def _decode_messages_tokens(usage: Json, billing: Billing) -> Usage:
    read_tokens = int(usage.get("cache_read_input_tokens") or 0)
    write_tokens = int(usage.get("cache_creation_input_tokens") or 0)
    input_tokens = int(usage.get("input_tokens") or 0) + read_tokens + write_tokens
    return Usage(input_tokens, int(usage.get("output_tokens") or 0), read_tokens, write_tokens, billing=billing)
