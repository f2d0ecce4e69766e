"""The token counts of a request, and the other facts that determine its price."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, field
from time import time
from typing import NamedTuple


class Subrequest(NamedTuple):
    """A part of a request that is priced separately, such as a compaction or a call to an advisor model."""

    model: str  # Empty for the model of the whole request.
    usage: Usage


@dataclass(slots=True)
class Billing:
    """What a response reports, beside token counts, that identifies or prices its request.

    Attributes:
        response_id: The provider's id for the response.
        response_model: The model that served the request, which resolves an alias or a deployment name.
        reported_cost: The amount in US dollars that the provider reports, as a decimal string.
        units: Other billed quantities, under their names in genai-prices, such as "web_searches".
        price_context: The options that select a price, such as "service_tier". Standard values are omitted.
        subrequests: If not empty, the parts whose token counts add up to the request's.
        has_unmetered_charges: The request incurred a charge that the response does not quantify.
        timestamp: When the response was decoded, in seconds since the epoch. Prices vary by date and hour.
    """

    response_id: str = ""
    response_model: str = ""
    _: KW_ONLY
    reported_cost: str | None = None
    units: Mapping[str, int] = frozendict()
    price_context: Mapping[str, str] = frozendict()
    subrequests: tuple[Subrequest, ...] = ()
    has_unmetered_charges: bool = False
    timestamp: float = field(default_factory=time)


@dataclass(frozen=True)
class Usage:
    """Tokens used. `input_tokens` includes those read from and written to the cache.

    A dialect may pass `billing` for one request. It is not a field: it is not compared, summed or saved.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    _: KW_ONLY
    billing: InitVar[Billing | None] = None

    def __post_init__(self, billing: Billing | None) -> None:
        if billing is not None:
            object.__setattr__(self, "billing", billing)

    def get_billing(self) -> Billing | None:
        """Return the billing details, if this is the usage of one request that this process received."""
        billing: Billing | None = getattr(self, "billing", None)
        return billing

    @property
    def total_tokens(self) -> int:
        """The sum of input and output tokens."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
        )
