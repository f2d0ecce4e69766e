"""The cost of a reply: the amount that the provider reports, or else its list price in genai-prices.

If any billed quantity has no known price, the cost is None. It is never the sum of only the known parts.
"""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any
lazy from datetime import UTC, datetime
lazy from decimal import Decimal

from toolwire._errors import ConfigError
from toolwire._imports import require
from toolwire._messages.messages import Reply
from toolwire._messages.usage import Billing, Usage
from toolwire._providers.registry import find_provider

# A model without its own price for these bills them as ordinary tokens.
_MODALITY_UNITS = frozenset(
    {"input_audio_tokens", "cache_audio_read_tokens", "output_audio_tokens", "output_image_tokens"}
)


def calculate_cost(reply: Reply) -> Decimal | None:
    """Return the cost in US dollars, or None if it is unknown."""
    prices = require("genai_prices", "prices")
    billing = reply.usage.get_billing() or Billing()
    if billing.reported_cost is not None:
        return Decimal(billing.reported_cost)
    if not reply.usage.total_tokens:
        return None
    calculate_price = partial(
        prices.calc_price,
        provider_id=reply.provider,
        genai_request_timestamp=datetime.fromtimestamp(billing.timestamp - reply.seconds, UTC),
    )
    try:
        model = _select_priced_model(prices, calculate_price, reply.model, billing.response_model)
        return _calculate_list_price(prices, calculate_price, model, reply.usage, billing.price_context)
    except LookupError, ValueError:
        return None


def _select_priced_model(prices: Any, calculate_price: Callable[..., Any], requested: str, served: str) -> str:
    # A requested name that contains the served one adds a route with its own price, such as a Bedrock region.
    if served in requested:
        return requested
    try:
        calculate_price(prices.Usage(), served)
    except LookupError:
        return requested
    return served


def _calculate_list_price(
    prices: Any, calculate_price: Callable[..., Any], model: str, usage: Usage, price_context: Mapping[str, str]
) -> Decimal:
    """Return the price of `usage` and its subrequests. Raise `LookupError` if any part has no price."""
    billing = usage.get_billing() or Billing()
    if billing.has_unmetered_charges:
        raise LookupError("the request has unmetered charges")
    token_counts = {} if billing.subrequests else asdict(usage)

    def calculate_total(units: Mapping[str, int], context: Mapping[str, str]) -> Decimal:
        total: Decimal = calculate_price(
            prices.Usage(**token_counts, **units), model, price_context=context
        ).total_price
        return total

    # genai-prices ignores a unit or an option that it has no price for, so each must be seen to change the total.
    total = calculate_total(billing.units, price_context)
    for name in billing.units.keys() - _MODALITY_UNITS:
        if calculate_total(_omit_key(billing.units, name), price_context) == total:
            raise LookupError(f"{model} has no price for {name}")
    if not billing.subrequests and usage.total_tokens:
        if not total:
            raise LookupError(f"{model} has no token prices")
        for name in price_context:
            if calculate_total(billing.units, _omit_key(price_context, name)) == total:
                raise LookupError(f"{model} has no price for {name}={price_context[name]!r}")
    for subrequest in billing.subrequests:
        total += _calculate_list_price(
            prices, calculate_price, subrequest.model or model, subrequest.usage, price_context
        )
    return total


def _omit_key[T](mapping: Mapping[str, T], omitted_key: str) -> dict[str, T]:
    return {key: value for key, value in mapping.items() if key != omitted_key}


def validate_price_is_known(provider: str, model: str) -> None:
    """Raise `ConfigError` if the cost of this model's replies cannot be known."""
    sample_cost = calculate_cost(Reply(usage=Usage(1000, 1000), provider=provider, model=model))
    if sample_cost is None and not _reports_cost(provider):
        raise ConfigError(
            f"max_cost cannot be enforced, because no price is known for {provider}:{model}. "
            "Use max_total_tokens, or upgrade genai-prices."
        )


def _reports_cost(provider_name: str) -> bool:
    try:
        return find_provider(provider_name).reports_cost
    except ConfigError:  # A test model's provider need not be registered.
        return False
