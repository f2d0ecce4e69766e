"""Add a provider of your own: Acme, a fictional service with a variant of Chat Completions.

It differs in four ways: a header for the key, a shorter limit on names, a flag on failed results, and an
error of its own for an empty account. Run this file to use it against the simulator.

A package would not call `register_provider`, but name `ACME` in its pyproject.toml:

    [project.entry-points."toolwire.providers"]
    acme = "custom_provider:ACME"
"""

from typing import Any

from toolwire import ProviderError, RateLimitError, Runner
from toolwire.adapter import Exchange, Json, Provider, Quirks, register_provider
from toolwire_adapters.chat import Chat
lazy from toolwire.testing import Call, Simulator


class AcmeChat(Chat):
    """The differences that `Quirks` cannot express."""

    def encode_exchange(self, exchange: Exchange, quirks: Quirks) -> list[Json]:
        """Flag each failed result."""
        failed_call_ids = {call.id for call, result in exchange.results if result.is_error}
        return [
            {**message, "failed": True} if message.get("tool_call_id") in failed_call_ids else message
            for message in super().encode_exchange(exchange, quirks)
        ]

    def decode_error(self, status: int, body: Any) -> ProviderError:
        """Mark an empty account as unavailable: it is not retried, and a chain fails over."""
        error = super().decode_error(status, body)
        return RateLimitError(str(error), unavailable=True) if error.code == "acme_wallet_empty" else error


ACME = Provider(
    "acme",
    AcmeChat(),
    base_url="https://api.acme.example/v1",
    key_variable="ACME_API_KEY",
    url_variable="ACME_BASE_URL",
    default_model="roadrunner-2",
    quirks=Quirks(name_length=32),
    families=((r"roadrunner-1", {"media": ()}),),  # The older model reads no images.
    sign_in=lambda key: {"x-acme-key": key} if key else {},
)


def get_weather(city: str) -> str:
    """Get the current weather in a city."""
    return f"{city}: clear, 22 °C"


def main() -> None:
    """Register the provider, and run a tool through it."""
    register_provider(ACME)
    with Simulator([Call("get_weather", {"city": "Oslo"}), "It is clear in Oslo."]) as simulator:
        print(Runner(simulator.model("acme"), [get_weather]).run("What is the weather in Oslo?").text)


if __name__ == "__main__":
    main()
