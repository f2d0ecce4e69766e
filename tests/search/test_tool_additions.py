"""A tool that joins a conversation later is introduced in the history, where the model supports that."""

import pytest
from search_support import SHOP_TOOLS, create_search_call, define_tool

from support.data import matches_specification
from toolwire import Conversation, Model, Runner, Store, Toolbox, ToolSearch, tool
from toolwire.hooks import BeforeRequest
from toolwire.testing import Call, ScriptedModel, Turn

WEATHER_TOOL, REFUND_TOOL, EMAIL_TOOL = SHOP_TOOLS
SYSTEM_PROMPT = "Be brief. " * 600  # Long enough to be cached.
SEARCH_STEPS = [create_search_call("refund"), Call("refund_order"), create_search_call("weather"), Call("get_weather")]
each_provider = pytest.mark.parametrize("spec", ["anthropic", "openai"])


def list_visible_names(request):
    """Return the names in the request's tool list that the model sees from the start."""
    return [entry["name"] for entry in request.body["tools"] if not entry.get("defer_loading")]


def list_changes(request):
    """Return (index of the message or item, "+name" or "-name") for each change in the request's history."""
    changes = []
    for index, item in enumerate(request.body.get("messages") or request.body["input"]):
        if item.get("type") == "additional_tools":
            changes += [(index, f"+{entry['name']}") for entry in item["tools"]]
        elif item.get("role") == "system" and request.dialect == "messages":
            for block in item["content"]:
                changes.append((index, f"{'+' if block['type'] == 'tool_addition' else '-'}{block['tool']['name']}"))
    return changes


def list_changed_names(request):
    return [name for _, name in list_changes(request)]


def run_with_each(model, *tool_lists, **settings):
    """Run one turn with each list of tools, in one conversation."""
    conversation = Conversation()
    for tools in tool_lists:
        Runner(model, tools).run("Go.", conversation, **settings)
    return conversation


@each_provider
def test_loading_keeps_the_cached_prefix_and_the_reasoning(spec):
    model = ScriptedModel([*(Turn(calls=[call], thinking="Hm.") for call in SEARCH_STEPS), "Done."], spec)
    run = Runner(model, ToolSearch(SHOP_TOOLS), system=SYSTEM_PROMPT).run("Go.")
    assert [request.reasoning for request in model.requests] == [0, 1, 2, 3, 4]
    assert all(reply.usage.cache_read_tokens for reply in run.replies[1:])
    assert [list_visible_names(request) for request in model.requests] == [["search_tools"]] * 5
    assert list_changed_names(model.requests[-1]) == ["+refund_order", "+get_weather"]
    assert list_changes(model.requests[-1])[:1] == list_changes(model.requests[1])
    assert run.results[-1].text == "get_weather ran."


@pytest.mark.full
def test_additional_tools_follow_the_specification():
    model = ScriptedModel([*SEARCH_STEPS, "Done."], "openai")
    Runner(model, ToolSearch(SHOP_TOOLS)).run("Go.")
    assert matches_specification("openai", model.requests[-1].body)


def test_cache_is_kept_when_a_tool_joins_after_many_parallel_calls():
    many_calls = [Call("send_email")] * 12
    model = ScriptedModel([[*many_calls, SEARCH_STEPS[0]], many_calls, "Done."], "anthropic")
    run = Runner(model, [EMAIL_TOOL, ToolSearch(SHOP_TOOLS)]).run(SYSTEM_PROMPT)
    cache_reads = [reply.usage.cache_read_tokens for reply in run.replies]
    assert cache_reads[0] < cache_reads[1] < cache_reads[2]


@pytest.mark.parametrize(
    ("spec", "quirks"),
    [
        ("anthropic:claude-sonnet-5-5", {}),
        ("anthropic:granite", {}),
        ("anthropic", {"tool_subsets": ""}),
        ("anthropic", {"tool_additions": ""}),
        pytest.param("bedrock", {}, marks=pytest.mark.full),
        ("openai:gpt-5.4", {}),
        ("openai:granite", {}),
    ],
)
def test_other_models_get_a_longer_tool_list(spec, quirks):
    model = ScriptedModel([*SEARCH_STEPS[:2], "Done."], spec, quirks=quirks)
    run = Runner(model, ToolSearch(SHOP_TOOLS)).run("Go.")
    assert list_visible_names(model.requests[-1]) == ["search_tools", "refund_order"]
    assert not list_changes(model.requests[-1])
    assert "declared_tools" not in run.conversation.to_json()


@each_provider
@pytest.mark.parametrize("uses_store", [False, True])
def test_resumed_run_sends_the_same_prefix(spec, uses_store, tmp_path):
    tools = [WEATHER_TOOL, tool(REFUND_TOOL, approval=True)]
    steps = [SEARCH_STEPS[0], [Call("refund_order"), SEARCH_STEPS[2]], "Done.", "Again."]
    model = ScriptedModel(steps, spec)
    with Store(f"sqlite:///{tmp_path}/store.db") as store:

        def reload(conversation):
            return store.load(conversation.id) if uses_store else Conversation.from_json(conversation.to_json())

        def create_runner():
            return Runner(model, ToolSearch(tools), store=store if uses_store else None)

        paused = create_runner().run("Go.")
        run = create_runner().run(None, reload(paused.conversation), decisions={paused.pending[0].key: True})
        create_runner().run("More.", reload(run.conversation))
    key = "messages" if spec == "anthropic" else "input"
    histories = [request.body[key] for request in model.requests]
    assert all(history == histories[-1][: len(history)] for history in histories)
    assert list_changed_names(model.requests[-1]) == ["+refund_order", "+get_weather"]
    assert run.conversation.to_json().count('"search_tools"]') == 1  # The list is saved as differences.


@each_provider
def test_tool_is_introduced_wherever_it_joins_the_list(spec):
    model = ScriptedModel(["One.", "Two."], spec)
    run_with_each(model, [EMAIL_TOOL], [WEATHER_TOOL, EMAIL_TOOL])
    assert list_visible_names(model.requests[1]) == ["send_email"]
    assert list_changes(model.requests[1]) == [(3, "+get_weather")]


@each_provider
def test_removing_a_tool_starts_a_new_list(spec):
    model = ScriptedModel(["One.", "Two.", "Three.", "Four."], spec)
    run_with_each(model, [], [EMAIL_TOOL], [WEATHER_TOOL], [WEATHER_TOOL, REFUND_TOOL])
    assert [list_visible_names(request) for request in model.requests[1:]] == [["send_email"], *[["get_weather"]] * 2]
    assert [list_changed_names(request) for request in model.requests] == [[], [], [], ["+refund_order"]]


def test_tool_with_vendor_fields_stays_in_the_list():
    marked_tool = define_tool("marked", provider_options={"anthropic": {"cache_control": {"type": "ephemeral"}}})
    model = ScriptedModel(["One.", "Two."])
    run_with_each(model, [EMAIL_TOOL], [EMAIL_TOOL, marked_tool, WEATHER_TOOL])
    assert list_visible_names(model.requests[1]) == ["send_email", "marked"]


@pytest.mark.parametrize(
    ("spec", "expected_changes"), [("anthropic:claude-haiku-5-5", []), ("openai", ["+get_weather"])]
)
def test_added_tool_can_be_forced(spec, expected_changes):
    model = ScriptedModel(["One.", Call("get_weather"), "Two."], spec)
    conversation = run_with_each(model, [EMAIL_TOOL])
    Runner(model, [EMAIL_TOOL, WEATHER_TOOL]).run("Go.", conversation, tool_choice=WEATHER_TOOL)
    assert list_changed_names(model.requests[1]) == expected_changes


def test_withheld_tool_is_introduced_when_it_is_first_offered():
    def withhold_refund(moment):
        if isinstance(moment, BeforeRequest) and moment.round in (2, 4):
            moment.tools = [member for member in moment.tools if member is not REFUND_TOOL]

    model = ScriptedModel([SEARCH_STEPS[0], Call("refund_order"), Call("refund_order"), "Done."])
    run = Runner(model, ToolSearch(SHOP_TOOLS), hooks=[withhold_refund]).run("Go.")
    assert [result.is_error for result in run.results] == [False, True, False]
    assert list_changes(model.requests[-1]) == [(5, "+refund_order"), (8, "-refund_order")]


def test_call_from_before_an_addition_or_from_another_provider_gets_its_namespace():
    search = ToolSearch([define_tool("shop.refund")])
    model = ScriptedModel([Call("shop.refund"), "One.", "Three."], "openai")
    conversation = run_with_each(model, search)
    Runner(ScriptedModel([Call("shop.refund"), "Two."], "openai-chat"), search).run("Go.", conversation)
    Runner(model, search).run("Go.", conversation)
    wire_name = list(model.requests[-1].tools)[-1]
    calls = [item for item in model.requests[-1].body["input"] if item.get("type") == "function_call"]
    assert [(call["name"], call["namespace"]) for call in calls] == [(wire_name, wire_name)] * 2


@each_provider
def test_tool_is_introduced_again_after_a_compaction(spec):
    steps = [SEARCH_STEPS[0], Turn(calls=[Call("refund_order")], compaction="Summary."), "Done."]
    model = ScriptedModel(steps, spec)
    Runner(model, ToolSearch(SHOP_TOOLS)).run("Go.")
    assert "search_tools" not in [call.name for call in model.requests[-1].calls]
    ((index, name),) = list_changes(model.requests[-1])
    assert name == "+refund_order"
    assert index > 0


def test_caller_that_sends_the_body_gets_a_plain_list_and_decodes_mapped_names():
    toolbox = Toolbox(ToolSearch([define_tool("shop.refund")]))
    conversation = Runner(ScriptedModel([SEARCH_STEPS[0], "Done."]), toolbox).run("Go.").conversation
    model = Model("anthropic")
    entry = model.encode(conversation, toolbox)["tools"][1]
    assert "defer_loading" not in entry
    response = {
        "content": [{"type": "tool_use", "id": "a", "name": entry["name"], "input": {}}],
        "stop_reason": "tool_use",
    }
    assert model.decode(response, toolbox, conversation).calls[0].name == "shop.refund"
