"""A real open model on llama.cpp. `make test-full` starts it and sets TOOLWIRE_LOCAL_MODEL to its URL."""

import os
import sys
from types import SimpleNamespace

import pytest
from pydantic import BaseModel
from test_examples import run_example
lazy import anthropic
lazy import openai

from support.grid import App
from toolwire import MCP, Conversation, Model, Runner, Toolbox, tool

URL = os.environ.get("TOOLWIRE_LOCAL_MODEL")
MODEL_NAME = "granite-4.0-350m"
PROVIDERS = ["anthropic", "openai", "openai-chat"]
pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not URL, reason="TOOLWIRE_LOCAL_MODEL is not set"),
    pytest.mark.xdist_group("local model"),
]


@tool
def get_weather(city: str) -> str:
    """Get the current weather. Use it when the user asks about the weather in a city.

    Args:
        city: City name, such as "서울".
    """
    return f"{city}: clear, 22 °C"


def get_base_url(provider):
    return URL if provider == "anthropic" else f"{URL}/v1"


def create_local_model(provider, **options):
    return Model(f"{provider}:{MODEL_NAME}", base_url=get_base_url(provider), api_key="local", retries=0, **options)


def assert_model_calls_tool(model, driver):
    app = App(SimpleNamespace(), "", driver)
    with app.loop:
        run = app.drive(Runner(model, [get_weather]), "서울 날씨 어때?")
    assert run.results[0].text == "서울: clear, 22 °C"
    assert "22" in run.text
    assert run.usage.output_tokens


@pytest.mark.parametrize("provider", PROVIDERS)
def test_weather_example(provider):
    vendor = "ANTHROPIC" if provider == "anthropic" else "OPENAI"
    environment = {f"{vendor}_BASE_URL": get_base_url(provider), f"{vendor}_API_KEY": "local"}
    assert "22" in run_example("weather", {"TOOLWIRE_MODEL": f"{provider}:{MODEL_NAME}", **environment})


@pytest.mark.parametrize("provider", [*PROVIDERS, "llamacpp"])
def test_every_dialect_with_every_driver(provider, driver):
    assert_model_calls_tool(create_local_model(provider), driver)


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("driver", ["run", "astream"])
def test_sdk_transport(provider, driver):
    client_classes = (
        (anthropic.Anthropic, anthropic.AsyncAnthropic)
        if provider == "anthropic"
        else (openai.OpenAI, openai.AsyncOpenAI)
    )
    client = client_classes[driver == "astream"](base_url=get_base_url(provider), api_key="local")
    assert_model_calls_tool(Model(f"{provider}:{MODEL_NAME}", client=client), driver)


@pytest.mark.parametrize("driver", ["run", "astream"])
def test_litellm_transport(driver):
    assert_model_calls_tool(Model(f"litellm:openai/{MODEL_NAME}", base_url=f"{URL}/v1", api_key="local"), driver)


def test_conversation_changes_dialect_in_each_round():
    conversation = Conversation("What is the weather in Paris?")
    toolbox = Toolbox([get_weather])
    (call,) = create_local_model("anthropic").send(conversation, toolbox).calls
    conversation.add(toolbox.execute(call))
    assert "22" in create_local_model("openai").send(conversation, toolbox).text
    run = Runner(create_local_model("openai-chat"), toolbox).run(
        "Use the tool to get the weather in Oslo.", conversation
    )
    assert run.results[0].text.startswith("Oslo")
    assert "22" in run.text


class Report(BaseModel):
    city: str
    celsius: int


@pytest.mark.parametrize("provider", [*PROVIDERS, "llamacpp"])
def test_typed_answer(provider):
    run = Runner(create_local_model(provider), [get_weather], output=Report).run("What is the weather in Paris?")
    assert run.output == Report(city="Paris", celsius=22)


def test_mcp_tool_call():
    with MCP([sys.executable, "examples/warehouse_server.py"], include=["check_stock"]) as tools:
        run = Runner(create_local_model("openai-chat"), tools).run("How many of product A1 are in stock?")
    assert not run.results[0].is_error
    assert "7" in run.text


@pytest.mark.parametrize("provider", PROVIDERS)
def test_external_tool_resumes_with_its_result(provider):
    runner = Runner(create_local_model(provider), [tool(get_weather, external=True)], max_tokens=200)
    paused = runner.run("What is the weather in Paris?")
    (call,) = paused.pending_results
    assert call.arguments == {"city": "Paris"}
    conversation = Conversation.from_json(paused.conversation.to_json())
    assert "17" in runner.run(conversation=conversation, results={call.key: "Paris: rain, 17 °C"}).text


@pytest.mark.parametrize("provider", PROVIDERS)
def test_sub_run_pauses_its_parent_for_approval(provider):
    model = create_local_model(provider)
    child = Runner(model, [tool(get_weather, approval=True)], max_tokens=200)
    description = "Ask the weather assistant a question. Use it when the user asks about the weather."
    runner = Runner(model, [child.as_tool("ask_weather_assistant", description)], max_tokens=200)
    paused = runner.run("What is the weather in Paris?")
    (call,) = paused.pending
    assert call.name == "get_weather"
    run = runner.run(conversation=Conversation.from_json(paused.conversation.to_json()), decisions={call.key: True})
    assert "22" in run.results[0].text
    assert "22" in run.text
