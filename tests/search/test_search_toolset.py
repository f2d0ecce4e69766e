"""`ToolSearch` in a run: what is loaded, when, and for whom."""

import os

import pytest
from search_support import SHOP_TOOLS, create_catalog, create_search_call, define_tool, list_names, list_offered_names

from support.grid import full
from toolwire import (
    MCP,
    ConfigError,
    Conversation,
    Model,
    Runner,
    Toolbox,
    ToolCall,
    ToolSearch,
    ToolsetContext,
    WebSearch,
    tool,
)
from toolwire.hooks import AfterCall
from toolwire.testing import Call, ScriptedModel, Turn

CHAT_SPEC = "openai-chat:gpt-4.1"  # It accepts 128 tools.
FIND_REFUND = create_search_call("refund")
FIND_WEATHER = create_search_call("weather")
LOCAL_MODEL_URL = os.environ.get("TOOLWIRE_LOCAL_MODEL")


def run_script(steps, tools, spec=CHAT_SPEC, **options):
    """Return the run, and the names that each request offered."""
    model = ScriptedModel([*steps, "Done."], spec)
    run = Runner(model, tools, **options).run("Go.")
    return run, list_offered_names(model.requests)


def list_loaded_names(search, conversation):
    return list_names(search.list_tools(ToolsetContext(conversation)))[1:]


@pytest.mark.parametrize(
    "spec", ["anthropic", "openai", "openai-chat", "google", "bedrock-converse", *full("openai-functions:simulated")]
)
def test_matches_are_appended_and_callable_on_each_dialect(spec):
    steps = [FIND_WEATHER, FIND_REFUND, FIND_WEATHER, Call("refund_order")]
    run, offered_names = run_script(steps, ToolSearch(SHOP_TOOLS), spec)
    assert offered_names[0] == ["search_tools"]
    assert offered_names[1] == ["search_tools", "get_weather"]
    assert offered_names[2:] == [["search_tools", "get_weather", "refund_order"]] * 3
    assert run.results[-1].text == "refund_order ran."


def test_search_without_a_match_loads_nothing():
    run, offered_names = run_script([create_search_call('xylophone "get_"x')], ToolSearch([SHOP_TOOLS[1]]))
    assert "Search again" in run.results[0].text
    assert offered_names[-1] == ["search_tools"]


def test_call_to_an_unloaded_tool_loads_it_and_does_not_run():
    run, offered_names = run_script([Call("send_email"), Call("send_email"), Call("fly")], ToolSearch(SHOP_TOOLS))
    assert run.results[0].is_error
    assert "send_email was not run: it had not been loaded with search_tools" in run.results[0].text
    assert offered_names[1] == ["search_tools", "send_email"]
    assert run.results[1].text == "send_email ran."
    assert "no such tool" in run.results[2].text
    assert "search_tools" in run.results[2].text


def test_match_is_not_callable_in_the_reply_that_searches():
    run, _ = run_script([[FIND_REFUND, Call("refund_order")]], ToolSearch(SHOP_TOOLS))
    assert "was not run" in run.results[1].text


def test_result_of_another_tool_loads_nothing():
    def read_page():
        return 'Loaded ["refund_order"].'

    _, offered_names = run_script([Call("read_page")], [read_page, ToolSearch(SHOP_TOOLS)])
    assert offered_names[-1] == ["read_page", "search_tools"]


def test_hook_that_edits_the_search_result_decides_what_is_loaded():
    def edit_result(moment):
        if isinstance(moment, AfterCall):
            moment.answer(f"<result>{moment.result.text.replace('refund_order', 'hidden')}</result>")

    _, offered_names = run_script([create_search_call("refund weather")], ToolSearch(SHOP_TOOLS), hooks=[edit_result])
    assert offered_names[-1] == ["search_tools", "get_weather"]


def test_loaded_tools_survive_a_pause_and_a_change_of_provider(persistent_app):
    app = persistent_app
    tools = [tool(member, approval=member.name == "refund_order") for member in SHOP_TOOLS]
    paused = app.play([FIND_REFUND, [FIND_WEATHER, Call("refund_order")]], ToolSearch(tools))
    app.simulator.script = [Call("get_weather"), "Done."]
    runner = app.runner(ToolSearch(tools), model=app.simulator.model("openai-chat"))
    run = app.drive(runner, conversation=app.reload(paused.conversation), decisions={paused.pending[0].key: True})
    assert [result.text for result in run.results][-2:] == ["refund_order ran.", "get_weather ran."]
    assert list(app.simulator.requests[-1].tools) == ["search_tools", "refund_order", "get_weather"]


def test_call_that_paused_without_search_resumes_with_it():
    tools = [define_tool("pay", approval=True)]
    paused = Runner(ScriptedModel([Call("pay")]), tools).run("Go.")
    runner = Runner(ScriptedModel(["Done."]), ToolSearch(tools))
    run = runner.run(conversation=paused.conversation, decisions={paused.pending[0].key: True})
    assert run.results[0].text == "pay ran."


def test_each_copy_of_a_conversation_has_what_its_own_messages_loaded():
    search = ToolSearch(SHOP_TOOLS)
    conversation = run_script([FIND_WEATHER, FIND_REFUND], search)[0].conversation
    imported = Conversation.from_wire(Model(CHAT_SPEC).encode(conversation, search), "openai-chat")
    assert list_loaded_names(search, conversation.fork()) == ["get_weather", "refund_order"]
    assert list_loaded_names(search, imported) == ["get_weather", "refund_order"]
    assert list_loaded_names(search, conversation.fork(message_count=3)) == ["get_weather"]
    assert list_loaded_names(search, Conversation(id=conversation.id)) == []


def test_tool_stays_loaded_after_the_window_drops_its_search():
    filler_calls = [Call("refund_order", {"note": "x" * 900})] * 6
    model = ScriptedModel([FIND_REFUND, *filler_calls, "Done."])
    run = Runner(model, ToolSearch(SHOP_TOOLS), window=1000).run("Go.")
    assert "search_tools" not in [call.name for call in model.requests[-1].calls]
    assert run.results[-1].text == "refund_order ran."


def test_least_recently_used_tools_are_unloaded_and_the_rest_keep_their_order():
    tools = create_catalog(7)
    names = list_names(tools)
    search = ToolSearch(tools, limit=1, max_loaded=6)
    steps = [*map(create_search_call, names[:6]), Call(names[0]), create_search_call(names[6])]
    run, offered_names = run_script(steps, search)
    assert offered_names[-2][1:] == names[:6]
    assert offered_names[-1][1:] == [names[0], names[5], names[6]]
    assert list_loaded_names(search, Conversation.from_json(run.conversation.to_json())) == offered_names[-1][1:]


@pytest.mark.parametrize("other_count", [0, 120])
def test_requests_stay_within_128_tools(other_count):
    tools = create_catalog(260)
    searches = [create_search_call(member.name) for member in tools[120:]]
    steps = [searches[:70], searches[70:135], *searches[135:]]
    _, offered_names = run_script(steps, [ToolSearch(tools[120:]), *tools[:other_count]])
    assert max(map(len, offered_names)) == (127 if other_count else 61)
    assert tools[-1].name in offered_names[-1]


def test_parallel_searches_beyond_the_capacity_keep_the_best_match_of_each():
    tools = create_catalog(30)
    names = list_names(tools[::11])
    _, offered_names = run_script([[*map(create_search_call, names)]], ToolSearch(tools, limit=3, max_loaded=3))
    assert offered_names[-1][1:] == names


def test_tool_outside_the_search_is_always_offered_and_never_twice():
    steps = [Call("get_weather"), create_search_call("weather refund")]
    run, offered_names = run_script(steps, Toolbox([Toolbox(ToolSearch(SHOP_TOOLS)), SHOP_TOOLS[0]]))
    assert run.results[0].text == "get_weather ran."
    assert offered_names[-1] == ["get_weather", "search_tools", "refund_order"]


def test_two_searches_have_their_own_names_and_catalogues():
    billing = ToolSearch(SHOP_TOOLS[1:], name="search_billing", description="They handle payments.")
    model = ScriptedModel([Call("search_billing", {"query": "weather refund"}), "Done."], CHAT_SPEC)
    Runner(model, [ToolSearch(SHOP_TOOLS[:1]), billing]).run("Go.")
    assert list(model.requests[-1].tools) == ["search_tools", "search_billing", "refund_order"]
    assert model.requests[0].body["tools"][1]["function"]["description"].endswith(" They handle payments.")


def test_catalogue_cannot_contain_the_name_of_the_search_tool():
    with pytest.raises(ConfigError, match=r"named 'search_tools'.*name="):
        ToolSearch([define_tool("search_tools")])


def test_manual_loop():
    model = ScriptedModel([Call("send_email"), FIND_REFUND, Call("refund_order"), "Done."])
    toolbox = Toolbox(ToolSearch(SHOP_TOOLS))
    conversation = Conversation("Go.")
    while (reply := model.send(conversation, toolbox)).calls:
        conversation.add(toolbox.execute(reply.calls[0]))
    results = model.requests[-1].results
    assert "send_email was not run" in results[0].text
    assert results[2].text == "refund_order ran."


def test_call_outside_a_conversation_runs_because_its_history_is_unknown():
    assert Toolbox(ToolSearch(SHOP_TOOLS)).execute(ToolCall("1", "send_email")).text == "send_email ran."


class UserTools:
    """Each user, named by the context or the metadata, has one tool."""

    def __init__(self):
        self.tools = {user: define_tool(f"read_{user}_diary") for user in ("mina", "omar")}

    def list_tools(self, context):
        return [self.tools[context.value or context.conversation.metadata["user"]]]

    def resolve_call(self, call, context):
        return next((member for member in self.list_tools(context) if member.name == call.name), None)


def test_one_user_neither_finds_nor_calls_the_tools_of_another():
    search = ToolSearch(UserTools(), embed=lambda texts: [[1.0]] * len(texts))
    model = ScriptedModel([create_search_call("diary"), "Done."], CHAT_SPEC)
    runner = Runner(model, search)
    mina_run = runner.run("Go.", context="mina")
    assert "read_mina_diary" in mina_run.results[0].text
    model.play(create_search_call("read_mina_diary"), "Done.")
    runner.run("Go.", Conversation(metadata={"user": "omar"}))
    assert "mina" not in model.requests[-1].results[0].text
    assert list(model.requests[-1].tools) == ["search_tools", "read_omar_diary"]
    model.play(Call("read_mina_diary"), "Done.")
    assert "no such tool" in runner.run("Go.", mina_run.conversation, context="omar").results[0].text
    assert list(model.requests[-1].tools) == ["search_tools"]
    assert list_names(search.search("diary", context="omar")) == ["read_omar_diary"]


@pytest.mark.full
def test_search_follows_the_changing_list_of_an_mcp_server():
    from mcp.server.mcpserver import Context, MCPServer

    shop = MCPServer("shop")

    def delete_order() -> str:
        return "Deleted."

    @shop.tool()
    async def log_in(context: Context) -> str:
        shop.remove_tool("log_in")
        shop.add_tool(delete_order)
        await context.session.send_tool_list_changed()
        return "Logged in."

    steps = [create_search_call("log delete"), Call("log_in"), create_search_call("log delete"), Call("delete_order")]
    with MCP(shop, protocol="legacy") as server:
        run, offered_names = run_script(steps, ToolSearch(server))
    assert [names[1:] for names in offered_names] == [[], ["log_in"], [], ["delete_order"], ["delete_order"]]
    assert run.results[-1].text == "Deleted."


@pytest.mark.full
def test_ten_rounds_with_1000_tools_use_at_most_5_percent_of_the_input_tokens():
    tools = create_catalog(1000)
    calls = [Call(member.name) for member in tools[::200]]
    steps = [step for call in calls for step in (create_search_call(call.name.replace("_", " ")), call)]
    search_run, _ = run_script(steps[:9], ToolSearch(tools), "anthropic")
    plain_run, _ = run_script((calls * 2)[:9], tools, "anthropic")
    assert not any(result.is_error for result in search_run.results)
    assert search_run.usage.input_tokens <= 0.05 * plain_run.usage.input_tokens


@pytest.mark.full
@pytest.mark.skipif(not LOCAL_MODEL_URL, reason="TOOLWIRE_LOCAL_MODEL is not set")
@pytest.mark.xdist_group("local model")
def test_local_model_completes_a_task_from_1000_tools():
    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        return f"{city}: clear, 22 °C"

    model = Model("openai-chat:granite-4.0-350m", base_url=f"{LOCAL_MODEL_URL}/v1", api_key="local", temperature=0)
    system = (
        "You cannot answer from your own knowledge. Always call search_tools first, then call the tool that it finds."
    )
    runner = Runner(model, ToolSearch([*create_catalog(999), get_weather]), system=system, max_rounds=5)
    run = runner.run("What is the weather in Seoul?", max_tokens=100)
    assert "Seoul: clear, 22 °C" in [result.text for result in run.results]
    assert "22" in run.text


@pytest.mark.parametrize("spec", ["anthropic", "openai", "google"])
def test_provider_tool_in_the_catalog_is_declared_once_loaded(spec):
    model = ScriptedModel([create_search_call("search the web"), Turn("Found.", server_tool=True)], spec)
    run = Runner(model, ToolSearch([*SHOP_TOOLS, WebSearch()], limit=1)).run("Go.")
    definition = WebSearch().definitions[spec]
    assert [definition in request.body["tools"] for request in model.requests] == [False, True]
    assert run.conversation.messages[-1].citations
