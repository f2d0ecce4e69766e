"""Model selection, settings, single requests and fail-over."""

import asyncio
import re
import subprocess
import sys

import anthropic
import openai
import pytest

import toolwire
from support.grid import KEY, RETRY_IMMEDIATELY
from toolwire import AuthError, ConfigError, Conversation, Model, ProviderError, Reply, Restart, Runner, Toolbox, tool
from toolwire.testing import Call, Cut, Fail, Simulator, Turn


@tool
def get_stock(sku: str) -> int:
    """Count an item."""
    return 7


def test_sync_run_imports_no_heavy_module(simulator):
    simulator.play(Call("go"), "Done.")
    program = "import sys, toolwire\ndef go(): ...\ntoolwire.Runner(tools=[go]).run('Go.'); print(*sys.modules)"
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", program], env=simulator.env("openai"), text=True
    ).split()
    heavy_modules = [
        "asyncio",
        "anthropic",
        "openai",
        "litellm",
        "jsonschema_rs",
        "sqlalchemy",
        "mcp",
        "opentelemetry",
        "rich",
        "click",
    ]
    assert len(simulator.requests) == 2
    assert not set(heavy_modules) & set(loaded_modules)


@pytest.mark.parametrize(
    ("environment", "spec"),
    [
        ({"TOOLWIRE_MODEL": " OpenAI : gpt-6-luna\r"}, "openai:gpt-6-luna"),
        ({"TOOLWIRE_MODEL": '"anthropic, ollama:hf.co/a/b:Q4,"'}, "anthropic:claude-sonnet-5-6,ollama:hf.co/a/b:Q4"),
        ({"TOOLWIRE_MODEL": " ", "OPENAI_API_KEY": "k", "ANTHROPIC_API_KEY": ""}, "openai:gpt-6.2-sol"),
        ({"ANTHROPIC_API_KEY": "k"}, "anthropic:claude-sonnet-5-6"),
    ],
)
def test_environment_selects_the_model(monkeypatch, environment, spec):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert Model().spec == spec


@pytest.mark.parametrize(
    ("environment", "create", "expected_message"),
    [
        ({}, Model, "ANTHROPIC_API_KEY or OPENAI_API_KEY.*TOOLWIRE_MODEL"),
        ({"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "b"}, Model, "Both.*TOOLWIRE_MODEL=anthropic"),
        ({"TOOLWIRE_MODEL": "antropic:x"}, Model, "Did you mean 'anthropic'"),
        ({}, lambda: Model("ollama"), "ollama:MODEL"),
        ({"OPENAI_API_KEY": "b"}, lambda: Model("groq").send("Hi."), "Set GROQ_API_KEY"),
        ({}, lambda: Model("compatible:m").send("Hi."), "Set TOOLWIRE_BASE_URL"),
        ({"TOOLWIRE_MODEL": "openai"}, lambda: Model(api_key="k"), "explicit spec"),
        ({"TOOLWIRE_MODEL": "openai"}, lambda: Model().send("Hi.", headers={"a": "b"}), "explicit spec"),
        ({}, lambda: Model("openai,anthropic", base_url="http://127.0.0.1"), "one provider"),
        ({}, lambda: Model("openai", base_url="127.0.0.1:80", api_key="k"), "base URL must look"),
        ({}, lambda: Model("openai", api_key="sk-a\nb"), "line break"),
        ({}, lambda: Model("openai", top_k=1), "extra_body"),
        ({}, lambda: Model("openai", extra_body={"a": object()}), "plain JSON"),
        ({}, lambda: Conversation(system=["Be brief."]), "system must be a str"),
        ({}, lambda: Runner("openai").run(decisions=[True]), "decisions must be a dict"),
        ({}, lambda: Model("openai", reasoning="lots"), "one of none, low"),
        ({}, lambda: Model("openai", max_tokens="500"), r"max_tokens must be a positive int; got '500' \(str\)"),
        ({}, lambda: Model("openai", headers="secret"), "headers must be a dict; got a str"),
        ({}, lambda: Model("openai", quirks={"forcng": "never"}), "No such quirk"),
        ({}, lambda: Model("openai", client=anthropic.Anthropic(api_key="k")), "anthropic SDK"),
        ({}, lambda: Model("anthropic").encode("Hi.", [get_stock], tool_choice="required"), "refuses a forced"),
        ({}, lambda: Model("deepseek").encode("Hi.", [get_stock], tool_choice=get_stock), 'reasoning="none"'),
        ({}, lambda: Model("openai").encode("Hi.", tool_choice=get_stock), "not offered"),
        ({}, lambda: Model("openai-chat:gpt-6.2-sol").encode("Hi.", [get_stock]), "Responses"),
        ({}, lambda: Model("openai-chat:gpt-7").encode("Hi.", [get_stock]), "Responses"),
        ({}, lambda: Model("openai").encode(Conversation()), "nothing to send"),
    ],
)
def test_invalid_configuration_error_names_the_remedy(monkeypatch, environment, create, expected_message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ConfigError, match=expected_message):
        create()


@pytest.mark.parametrize(
    ("module", "create", "extra"),
    [
        ("litellm", lambda: Model("litellm:x"), "litellm"),
        ("botocore", lambda: Model("bedrock"), "bedrock"),
        ("sqlalchemy", toolwire.Store, "sql"),
        ("mcp", lambda: toolwire.MCP("server"), "mcp"),
    ],
)
def test_missing_extra_error_names_the_install_command(monkeypatch, module, create, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf"toolwire\[{extra}\].*pip install"):
        create()


def test_byte_order_mark_and_line_ending_are_stripped_from_settings(simulator):
    simulator.play("Hi.")
    Model("\ufeffOpenAI:gpt-6-luna\r\n", base_url=f"\ufeff{simulator.url}/v1\r\n", api_key=f"\ufeff{KEY}\r\n").send(
        "Hi."
    )
    assert simulator.requests[0].model == "gpt-6-luna"
    assert simulator.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_vendor_variables_work_as_in_their_sdks(simulator, monkeypatch):
    variables = {"ANTHROPIC_AUTH_TOKEN": " token\r\n", "ANTHROPIC_BASE_URL": f"{simulator.url}/proxy/"}
    variables |= {
        **simulator.env("openai"),
        "OPENAI_ORG_ID": "org",
        "OPENAI_PROJECT_ID": "p",
        "OPENAI_CUSTOM_HEADERS": "A: b",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    simulator.script = lambda request: "Hi."
    for model in (Model("anthropic"), Model("openai"), Model("compatible:m", base_url=f"{simulator.url}/v1?v=1")):
        model.send("Hi.")
    claude, gpt, other = simulator.requests
    assert claude.path == "/proxy/v1/messages"
    assert claude.headers["authorization"] == "Bearer token"
    assert [gpt.headers[name] for name in ("openai-organization", "openai-project", "a")] == ["org", "p", "b"]
    assert other.path == "/v1/chat/completions?v=1"
    assert "authorization" not in other.headers


CLAUDE_MODELS = (
    "opus-5-6 sonnet-5-6 fable-5-2 opus-5-5 fable-5-1 mythos-5-1 sonnet-5-5 haiku-5-5 opus-5 sonnet-5 fable-5"
)
CLAUDE_MODELS += " opus-4-8 opus-4-7 opus-4-6 sonnet-4-6 haiku-4-5 haiku-4-5-20251001 opus-4-5"
GPT_MODELS = "6.3-astra 6.2-sol 6-astra 6.1-sol 6.1-terra 6-sol 6-luna 5.6-sol 5.5 5.4 5.4-mini"
SPECS = [f"anthropic:claude-{name}" for name in CLAUDE_MODELS.split()]
SPECS += [f"{provider}:gpt-{name}" for name in GPT_MODELS.split() for provider in ("openai", "openai-chat")]


@pytest.mark.parametrize("spec", [*SPECS, "deepseek", "gemini", "mistral"])
def test_no_setting_produces_a_request_that_the_model_rejects(simulator, spec):
    simulator.script = lambda request: "Hi."
    model = simulator.model(spec, temperature=0.2, parallel_calls=False)
    sent_count = 0
    for reasoning in (None, "none", "low", "high", "xhigh", "max"):
        for max_tokens in (None, 5, 1500, 500_000):
            for tools, choice in (
                ([], None),
                ([get_stock], "none"),
                ([get_stock], get_stock),
                ([get_stock], "required"),
            ):
                try:
                    model.send("Hi.", tools, reasoning=reasoning, max_tokens=max_tokens, tool_choice=choice)
                    sent_count += 1
                except ConfigError as error:
                    assert re.search("forced|Responses", str(error))
    assert sent_count >= 24
    assert not simulator.rejections


@pytest.mark.parametrize("name", ["haiku-5-5", "opus-5", "sonnet-4-6", "haiku-4-5-20251001"])
def test_forced_tool_choice_is_sent_only_in_the_first_request(simulator, name):
    simulator.play(Call("get_stock", {"sku": "A1"}), "Seven.")
    Runner(simulator.model(f"anthropic:claude-{name}", tool_choice=get_stock), [get_stock]).run("Go.")
    assert [request.body.get("tool_choice") for request in simulator.requests] == [
        {"type": "tool", "name": "get_stock"},
        None,
    ]


def test_omitted_setting_is_noted(simulator):
    simulator.script = lambda request: "Hi."
    run = Runner(simulator.model("anthropic", temperature=0), reasoning="none").run("Hi.")
    assert "temperature" not in simulator.requests[0].body
    assert len(run.notes) == 2
    assert simulator.model("openai:gpt-5.4", temperature=0).encode("Hi.")["temperature"] == 0


def test_extra_body_is_merged_into_the_body():
    search = {"type": "web_search"}
    body = Model("openai", reasoning="low").encode(
        "Hi.", [get_stock], extra_body={"tools": [search], "reasoning": {"summary": "auto"}}
    )
    assert [definition["type"] for definition in body["tools"]] == ["function", "web_search"]
    assert body["reasoning"] == {"effort": "low", "summary": "auto"}


def test_manual_loop_works_with_every_driver(simulator, provider, driver):
    simulator.play(Turn("Looking.", [Call("get_stock", {"sku": "A1"})], usage=(10, 5)), "Seven.")
    model = simulator.model(provider)
    tools = Toolbox([get_stock])
    conversation = Conversation("How many?")

    async def astream():
        async with model.astream(conversation, tools) as events:
            assert [event async for event in events if isinstance(event, Reply)] == [events.reply]
        return events.reply

    def stream():
        with model.stream(conversation, tools) as events:
            assert [event for event in events if isinstance(event, Reply)] == [events.reply]
        return events.reply

    request_reply = {
        "run": lambda: model.send(conversation, tools),
        "arun": lambda: asyncio.run(model.asend(conversation, tools)),
        "stream": stream,
        "astream": lambda: asyncio.run(astream()),
    }[driver]
    reply = request_reply()
    assert reply.text == "Looking."
    assert reply.stop == "calls"
    assert reply.usage == toolwire.Usage(10, 5)
    conversation.add(tools.execute(reply.calls[0]))
    assert request_reply().text == "Seven."
    assert len(conversation.messages) == 4


def test_send_returns_a_truncated_reply_whose_calls_cannot_run(simulator, provider):
    simulator.play(Turn(calls=[Call("get_stock", {"sku": "A1"})], stop="length"))
    conversation = Conversation("Go.")
    assert simulator.model(provider).send(conversation, [get_stock]).stop == "length"
    (call,) = Conversation.from_json(conversation.to_json()).unanswered
    assert call.problem
    assert Toolbox([get_stock]).execute(call).is_error


def test_paused_turn_is_continued(single_dialect_app):
    script = [Turn("Searching. ", server_tool=True, stop="paused"), "Found it."]
    assert single_dialect_app.play(script).text == "Searching. Found it."
    assert single_dialect_app.simulator.requests[-1].prompts == ["Go."]
    single_dialect_app.simulator.script = script
    assert single_dialect_app.model().send("Go.").text == "Searching. Found it."


def test_encode_and_decode_work_with_the_sdk_create_method(simulator, provider):
    simulator.play(Turn("Looking.", [Call("get_stock", {"sku": "A1"})], thinking="Hm."), "Seven.")
    gpt = openai.OpenAI(base_url=f"{simulator.url}/v1", api_key=KEY)
    create = {
        "anthropic": anthropic.Anthropic(base_url=simulator.url, api_key=KEY).messages.create,
        "openai": gpt.responses.create,
    }.get(provider, gpt.chat.completions.create)
    model = Model(simulator.model(provider).spec, reasoning="low", temperature=0)
    conversation = Conversation("Go.", system="S")
    while (reply := model.decode(create(**model.encode(conversation, [get_stock])), [get_stock])).calls:
        conversation.add(reply)
        conversation.add(Toolbox([get_stock]).execute(reply.calls[0]))
    assert reply.text == "Seven."
    assert simulator.requests[-1].results[0].text == "7"


def test_client_middleware_receives_the_body(simulator):
    models = []
    middleware = [lambda request, send: models.append(request.json["model"]) or send(request)]
    simulator.play("Hi.")
    Model("anthropic", client=anthropic.Anthropic(base_url=simulator.url, api_key=KEY, middleware=middleware)).send(
        "Go."
    )
    assert models == ["claude-sonnet-5-6"]


def test_stale_reasoning_is_dropped_after_a_system_prompt_change(single_dialect_app):
    thinking_turns = [Turn(calls=[Call("get_stock", {"sku": "A1"})], thinking=""), Turn("Seven.", thinking="")]
    conversation = single_dialect_app.play(thinking_turns * 3, get_stock, system="First.").conversation
    run = single_dialect_app.drive(single_dialect_app.runner(get_stock, system="Second."), "Again.", conversation)
    assert len(single_dialect_app.simulator.rejections) == 1
    assert any("no longer accepts" in note for note in run.notes)
    single_dialect_app.drive(
        single_dialect_app.runner(get_stock), "Once more.", Conversation.from_json(conversation.to_json())
    )
    assert len(single_dialect_app.simulator.rejections) == 1
    assert single_dialect_app.simulator.requests[-1].reasoning == 3


@pytest.fixture
def backup():
    with Simulator(lambda request: "From the backup.") as simulator:
        yield simulator


@pytest.mark.parametrize(
    "failures",
    [
        [Fail(529, headers=RETRY_IMMEDIATELY)] * 2,
        [Fail(429, headers={"retry-after": "300"})],
        [Fail(400, "Your credit balance is too low.")],
        [Fail(500, headers=RETRY_IMMEDIATELY), Cut("Half an answer.", "text")],
    ],
    ids=["overloaded", "rate-limited", "out-of-credit", "interrupted"],
)
def test_chain_fails_over_during_a_run_and_keeps_the_backup(single_dialect_app, backup, failures):
    executions = []
    chain = [single_dialect_app.model(retries=1), backup.model("openai")]
    runner = Runner(chain, [tool(lambda: executions.append(1), name="pay")])
    single_dialect_app.simulator.script = [Turn(calls=[Call("pay")], thinking="Hm."), *failures]
    run = single_dialect_app.drive(runner, "Go.")
    assert run.text == "From the backup."
    assert executions == [1]
    assert any("Moved on from anthropic" in note for note in run.notes)
    assert any(isinstance(event, Restart) for event in single_dialect_app.events) == (
        single_dialect_app.streams and isinstance(failures[-1], Cut)
    )
    request_count = len(single_dialect_app.simulator.requests)
    assert single_dialect_app.drive(runner, "A new run.").text == "From the backup."
    assert len(single_dialect_app.simulator.requests) == request_count


def test_provider_in_cooldown_is_tried_last(simulator, backup):
    runner = Runner([simulator.model("anthropic", retries=0), backup.model("openai", retries=0)])
    simulator.play(Fail(500), "Back again.")
    runner.run("Go.")
    backup.close()
    assert runner.run("Go.").text == "Back again."


@pytest.mark.parametrize(("status", "error_class"), [(400, ProviderError), (401, AuthError), (404, ProviderError)])
def test_chain_does_not_fail_over_on_an_invalid_request(simulator, backup, status, error_class):
    simulator.play(Fail(status))
    with pytest.raises(error_class):
        Runner([simulator.model("anthropic"), backup.model("openai")]).run("Go.")
    assert not backup.requests


def test_chain_from_the_environment_sends_each_key_only_to_its_provider(simulator, backup, monkeypatch):
    variables = {**simulator.env("anthropic"), **backup.env("openai"), "ANTHROPIC_API_KEY": KEY}
    for name, value in {**variables, "TOOLWIRE_MODEL": "anthropic,openai"}.items():
        monkeypatch.setenv(name, value)
    simulator.play(Fail(402))
    assert Model().send("Go.").provider == "openai"
    assert KEY not in str(backup.requests[0].headers)
