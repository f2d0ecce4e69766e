"""Tools that the provider runs: declarations, events, citations, approval requests and programmatic calls."""

import pytest
from vendor_support import EVERY_DIALECT, VENDORS, find_items, select_events, stream_run

from toolwire import (
    Approve,
    Citation,
    CodeExecution,
    ConfigError,
    Conversation,
    Deny,
    Model,
    ProviderTool,
    ProviderToolCall,
    Runner,
    Store,
    TextDelta,
    WebSearch,
    tool,
)
from toolwire.hooks import BeforeCall, BeforeRequest
from toolwire.testing import Call, Fail, Turn

SOURCE = Citation("https://example.com/", "Example")
WIKI = {"openai": {"type": "mcp", "server_label": "wiki", "server_url": "https://wiki.example/mcp"}}
DELETE_PAGE = Call("wiki", {"tool": "delete_page", "arguments": {"page": 7}})


def get_stock(sku: str) -> int:
    return 7


@pytest.mark.parametrize("spec", [*VENDORS, "google-vertex"])
@pytest.mark.parametrize("functions", [[], [get_stock]])
def test_provider_tools_give_events_and_citations(simulator, spec, functions):
    simulator.play(Turn("It is sunny.", server_tool=True, code="print(1)"), "Fine.")
    runner = Runner(simulator.model(spec), [WebSearch(), CodeExecution(), *functions])
    events, run = stream_run(runner, "Go.")
    calls = {call.name: call for call in select_events(events, ProviderToolCall)}
    assert len(select_events(events, ProviderToolCall)) == 2
    assert "news" in str(calls["web_search"].arguments)
    assert calls["code_execution"].arguments["code"] == "print(1)"
    assert events.index(calls["code_execution"]) < events.index(select_events(events, TextDelta)[0])
    loaded = Conversation.from_json(run.conversation.to_json())
    assert loaded.messages[-1].citations == (SOURCE,)
    assert runner.run("Again.", conversation=loaded).text == "Fine."


@pytest.mark.parametrize("spec", ["anthropic:claude-sonnet-4-5", "openai:gpt-5", "google:gemini-3-flash-preview"])
def test_search_is_priced(simulator, spec):
    simulator.play(Turn("Sunny.", server_tool=True, usage=(100, 10)), Turn("Sunny.", usage=(100, 10)))
    runner = Runner(simulator.model(spec), [WebSearch()])
    assert runner.run("Go.").usage.cost > runner.run("Go.").usage.cost


def test_provider_without_a_definition_is_an_error_or_a_note(simulator):
    with pytest.raises(ConfigError, match="optional=True"):
        Runner(simulator.model("openai-chat"), [WebSearch()]).run("Go.")
    simulator.play(Call("web_search", {"server": "a", "tool": "b", "arguments": {}}), "Done.")
    run = Runner(simulator.model("openai-chat"), [WebSearch(optional=True)]).run("Go.")
    assert "left out" in run.notes[0]
    assert "tools" not in simulator.requests[0].body
    assert "only the provider" in run.results[0].text


def test_chain_skips_a_provider_without_a_definition_and_sends_each_its_own(simulator):
    simulator.play(Fail(503), "Done.")
    models = [simulator.model(spec, retries=0) for spec in ("google", "anthropic", "openai")]
    Runner(models, [WebSearch(allowed_domains=["example.com"])]).run("Go.")
    assert [request.body["tools"] for request in simulator.requests] == [
        [{"type": "web_search_20250305", "name": "web_search", "allowed_domains": ["example.com"]}],
        [{"type": "web_search", "filters": {"allowed_domains": ["example.com"]}}],
    ]


@pytest.mark.parametrize("spec", [*VENDORS, "openai-chat"])
def test_withheld_provider_tool_is_not_declared(simulator, spec):
    def withhold_search(moment):
        if isinstance(moment, BeforeRequest):
            moment.tools = [each for each in moment.tools if each.name != "web_search"]

    simulator.play("Done.")
    Runner(simulator.model(spec), [WebSearch(), get_stock], hooks=[withhold_search]).run("Go.")
    assert b"search" not in simulator.requests[0].raw.lower()
    assert list(simulator.requests[0].tools) == ["get_stock"]


def test_offered_provider_tool_is_allowed_while_a_function_is_withheld(simulator):
    def withhold_function(moment):
        if isinstance(moment, BeforeRequest):
            del moment.tools[1]

    simulator.play("Done.")
    Runner(simulator.model("openai"), [WebSearch(), get_stock], hooks=[withhold_function]).run("Go.")
    assert simulator.requests[0].body["tool_choice"]["tools"] == [{"type": "web_search"}]


def test_gemini_cannot_force_a_provider_tool_and_omits_it_for_choice_none():
    search = WebSearch()
    with pytest.raises(ConfigError, match="force only a function"):
        Model("google").encode("Go.", [search, get_stock], tool_choice=search)
    assert "tools" not in Model("google").encode("Go.", [search], tool_choice="none")


@pytest.mark.parametrize(
    "create",
    [
        lambda: ProviderTool({"type": "web_search"}),
        lambda: ProviderTool({}),
        lambda: WebSearch(allowed_domains="example.com"),
    ],
)
def test_invalid_provider_tool_is_rejected(create):
    with pytest.raises(ConfigError):
        create()


def test_copy_of_a_provider_tool_is_a_provider_tool():
    assert Model("openai").encode("Go.", [tool(WebSearch(), name="search")])["tools"] == [{"type": "web_search"}]


def pause_for_approval(simulator, **options):
    simulator.script = lambda request: Turn(calls=[DELETE_PAGE], thinking="Hm.") if not request.rounds else "Done."
    runner = Runner(simulator.model("openai"), [ProviderTool(WIKI)], **options)
    return runner, runner.run("Go.")


def get_decisions(simulator):
    return [item["approve"] for item in find_items(simulator.requests[-1], "mcp_approval_response")]


@pytest.mark.parametrize(("decision", "expected"), [(Approve(), True), (Deny("Keep it."), False)])
def test_approval_request_is_a_pending_call(simulator, tmp_path, decision, expected):
    with Store(f"sqlite:///{tmp_path}/store.db") as store:
        runner, run = pause_for_approval(simulator, store=store)
        (call,) = run.pending
        assert (call.name, call.arguments) == ("wiki", {"server": "wiki", **DELETE_PAGE.arguments})
        events, run = stream_run(runner, conversation=store.load(run.conversation.id), decisions={call.key: decision})
    assert get_decisions(simulator) == [expected]
    assert [event.name for event in select_events(events, ProviderToolCall)] == ["delete_page"] * expected
    body = simulator.requests[-1].body
    (response,) = find_items(simulator.requests[-1], "mcp_approval_response")
    assert response["approval_request_id"] == find_items(simulator.requests[-1], "mcp_approval_request")[0]["id"]
    assert Model("openai").encode(Conversation.from_wire(body, "openai"))["input"][-1]["approve"] is expected
    for spec in EVERY_DIALECT:
        assert simulator.model(spec).send(Conversation.from_json(run.conversation.to_json())).text == "Done."


def test_request_that_is_closed_without_a_decision_is_denied(simulator):
    runner, run = pause_for_approval(simulator)
    runner.run("Never mind.", conversation=run.conversation)
    assert get_decisions(simulator) == [False]


def test_approval_request_cannot_be_edited(simulator):
    def edit_call(moment):
        if isinstance(moment, BeforeCall):
            moment.rewrite({**moment.call.arguments, "arguments": {"page": 8}})

    runner, run = pause_for_approval(simulator)
    (call,) = run.pending
    edit = Approve({**call.arguments, "arguments": {"page": 8}})
    with pytest.raises(ConfigError, match="cannot be edited"):
        runner.run(conversation=run.conversation, decisions={call.key: edit})
    pause_for_approval(simulator, hooks=[edit_call], approve=lambda call: True)
    assert get_decisions(simulator) == [False]


def test_predicate_can_approve_a_request(simulator):
    simulator.play(DELETE_PAGE, "Done.")
    server = ProviderTool(WIKI, name="docs", approval=lambda call: call.arguments["arguments"]["page"] != 7)
    assert Runner(simulator.model("openai"), [server]).run("Go.").text == "Done."
    assert get_decisions(simulator) == [True]


def test_anthropic_programmatic_call_is_answered_in_its_container(simulator):
    simulator.play(Call("get_stock", {"sku": "A"}, from_code=True), "Done.")
    callable_tool = tool(get_stock, provider_options={"anthropic": {"allowed_callers": ["code_execution_20260120"]}})
    _, run = stream_run(Runner(simulator.model("anthropic"), [callable_tool]), "Go.")
    body = simulator.requests[-1].body
    server_call, call = body["messages"][1]["content"]
    assert call["caller"]["tool_id"] == server_call["id"]
    assert body["container"] == run.conversation.messages[1].extra["container"]


def test_openai_programmatic_call_is_answered_with_its_caller(simulator):
    simulator.play(Call("get_stock", {"sku": "A"}, from_code=True), "Done.")
    tools = [ProviderTool({"openai": {"type": "programmatic_tool_calling"}}), get_stock]
    assert Runner(simulator.model("openai"), tools).run("Go.").text == "Done."
    (program,) = find_items(simulator.requests[-1], "program")
    (output,) = find_items(simulator.requests[-1], "function_call_output")
    assert output["caller"] == {"type": "program", "caller_id": program["call_id"]}
