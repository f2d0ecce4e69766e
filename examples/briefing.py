"""Three calls in one reply run concurrently: about 0.8 s in total, not 1.6 s."""

import asyncio
import time

from toolwire import Runner


def get_weather(city: str) -> str:
    """Get today's weather in a city. Use it for a morning briefing."""
    time.sleep(0.5)
    return f"{city}: clear, 22 °C"


async def get_traffic(city: str) -> str:
    """Get the state of the roads in a city. Use it for a morning briefing."""
    await asyncio.sleep(0.8)
    return f"{city}: slow on the river road"


def get_news(topic: str) -> str:
    """Get today's headline on a topic. Use it for a morning briefing."""
    time.sleep(0.3)
    return f"{topic}: a new subway line opens"


if __name__ == "__main__":
    runner = Runner(tools=[get_weather, get_traffic, get_news])
    start_time = time.perf_counter()
    run = runner.run("Give me my morning briefing for Seoul: weather, traffic and local news.")
    print(run.text)
    print(f"{len(run.results)} calls; the run took {time.perf_counter() - start_time:.1f} s")
