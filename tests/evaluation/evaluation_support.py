"""Tools and cases for the evaluation tests. A tool function fails the test if it runs."""

import pytest

from toolwire import tool


@tool
def get_weather(city: str, unit: str = "celsius") -> str:
    """Get the weather in a city."""
    pytest.fail("get_weather ran")


@tool
def refund(order: str, amount: float) -> str:
    """Refund an order."""
    pytest.fail("refund ran")


TOOLS = [get_weather, refund]


def create_case(prompt="Weather?", name="get_weather", **arguments):
    return {"prompt": prompt, "expected_calls": [{"name": name, "arguments": arguments or None}]}
