"""A tool that keeps failing: three attempts with backoff, then an error that the model can act on."""

from toolwire import Runner, tool


@tool(retries=2, retry_on=ConnectionError)
def get_exchange_rate(currency: str) -> float:
    """Get today's price of a currency in won. Use it when the user asks for an exchange rate.

    Args:
        currency: A currency code, such as "USD".
    """
    print("requesting the exchange rate")
    raise ConnectionError("the rate service is down")


if __name__ == "__main__":
    run = Runner(tools=[get_exchange_rate]).run("오늘 달러 환율 알려줘")
    for result in run.results:
        print("the model read:", result.text)
    print(run.text)
