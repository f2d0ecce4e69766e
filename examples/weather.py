"""One decorated function. The model comes from TOOLWIRE_MODEL."""

from toolwire import Runner, tool


@tool
def get_weather(city: str) -> str:
    """Get the current weather. Use it when the user asks about the weather in a city.

    Args:
        city: City name, such as "서울".
    """
    return f"{city}: clear, 22 °C"


if __name__ == "__main__":
    run = Runner(tools=[get_weather]).run("서울 날씨 어때?")
    print(run.text)
