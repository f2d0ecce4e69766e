"""Streamed arguments: `ToolCallDelta` and `PartialArguments`."""

import asyncio
import json
from collections import defaultdict

import pytest
from vendor_support import EVERY_DIALECT, create_chat_stream, select_events, stream_run

from toolwire import Conversation, PartialArguments, Restart, Runner, ToolCall, ToolCallDelta, tool
from toolwire._tools import partial_arguments
from toolwire.testing import Call, Cut, Raw, Turn

CONTENT = 'line "one" {\n\\ 서울 }'


@tool(name="files.write")
def write_file(content: str = "") -> str:
    return "written"


def save(content: str = "") -> str:
    return "saved"


def assert_deltas_match_calls(events):
    texts = defaultdict(str)
    for delta in select_events(events, ToolCallDelta):
        texts[delta.call_id, delta.name] += delta.text
    calls = select_events(events, ToolCall)
    assert calls
    assert {key: json.loads(text) for key, text in texts.items()} == {
        (call.id, call.name): call.arguments for call in calls
    }


@pytest.mark.parametrize("spec", EVERY_DIALECT)
@pytest.mark.parametrize("call_id", [None, "", "sameid123"])
def test_deltas_have_the_tool_name_and_the_stored_id(simulator, spec, call_id):
    def select_step(request):
        name = next(iter(request.tools))
        count = len(request.results)
        calls = [Call(name, {"content": f"{CONTENT}{count + index}"}, call_id) for index in range(2)]
        return "Done." if count >= 4 else calls[:1] if request.dialect == "functions" else calls

    simulator.script = select_step
    events, run = stream_run(Runner(simulator.model(spec), [write_file]), "Go.")
    assert_deltas_match_calls(events)
    assert {delta.name for delta in select_events(events, ToolCallDelta)} == {"files.write"}
    assert len({result.call_id for result in run.results}) == 4


@pytest.mark.parametrize("spec", ["anthropic", "openai", "openai-chat", "bedrock-converse"])
def test_arguments_arrive_in_pieces_and_are_not_partial_text(simulator, spec):
    async def collect_partial_texts():
        async with simulator.model(spec).astream("Go.", [save]) as stream:
            return [stream.partial_text async for event in stream if isinstance(event, ToolCallDelta)]

    simulator.play(Turn("Saving.", [Call("save", {"content": CONTENT})]))
    partial_texts = asyncio.run(collect_partial_texts())
    assert len(partial_texts) > 3
    assert set(partial_texts) == {"Saving."}


@pytest.mark.parametrize("spec", ["anthropic", "openai", "openai-chat", "google"])
def test_repeated_call_has_the_deltas_of_one_call(simulator, spec):
    simulator.play([Call("save", {"content": "a"}, "sameid123")] * 2, "Done.")
    events, run = stream_run(Runner(simulator.model(spec), [save]), "Go.")
    assert_deltas_match_calls(events)
    assert len(run.results) == 1


def test_unstreamed_response_gives_one_delta(simulator):
    call = {"function": {"name": "save", "arguments": '{"content":"a"}'}}
    simulator.play(Raw(json.dumps({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "stop"}]})), "Ok.")
    events, _ = stream_run(Runner(simulator.model("openai-chat"), [save]), "Go.")
    assert_deltas_match_calls(events)
    assert len(select_events(events, ToolCallDelta)) == 1


def test_late_id_and_call_without_arguments_keep_their_deltas(simulator):
    stream = create_chat_stream(
        {"index": 0, "function": {"name": "save"}},
        {"index": 1, "function": {"name": "save", "arguments": '{"content":'}},
        {"index": 1, "id": "late", "function": {"arguments": '"b"}'}},
    )
    simulator.play(stream, "Done.")
    events, _ = stream_run(Runner(simulator.model("openai-chat"), [save]), "Go.")
    assert_deltas_match_calls(events)


def test_deltas_start_again_after_a_restart(simulator):
    call = Call("save", {"content": CONTENT}, "sameid123")
    simulator.play(Cut(call), call, "Done.")
    events, _ = stream_run(Runner(simulator.model("anthropic"), [save]), "Go.")
    assert_deltas_match_calls(events[events.index(select_events(events, Restart)[0]) :])


@pytest.mark.parametrize(
    ("spec", "is_strict", "expected"),
    [("anthropic", False, True), ("anthropic", True, None), ("anthropic:other-vendor", False, None)],
)
def test_unbuffered_arguments_are_requested_only_where_safe(simulator, spec, is_strict, expected):
    simulator.play("Done.")
    stream_run(Runner(simulator.model(spec), [tool(save, strict=is_strict)]), "Go.")
    assert simulator.requests[0].body["tools"][0].get("eager_input_streaming") is expected


@pytest.mark.parametrize("streams_first", [True, False])
def test_tools_stay_unchanged_when_a_conversation_changes_between_run_and_stream(simulator, streams_first):
    simulator.play(Turn("One.", thinking="First."), "Two.")
    runner = Runner(simulator.model("anthropic"), [save])
    first = stream_run(runner, "Go.")[1] if streams_first else runner.run("Go.")
    conversation = Conversation.from_json(first.conversation.to_json())
    if streams_first:
        runner.run("Again.", conversation=conversation)
    else:
        stream_run(runner, "Again.", conversation=conversation)
    assert simulator.requests[0].body["tools"] == simulator.requests[1].body["tools"]
    assert ("eager_input_streaming" in simulator.requests[1].body["tools"][0]) is streams_first


def test_partial_arguments_grow_with_each_character():
    arguments = {"path": "a.py", "options": {"lines": [1, 2]}, "content": CONTENT + "\U0001f600"}
    partial = PartialArguments()
    contents = [partial.feed(character).get("content", "") for character in json.dumps(arguments)]
    assert partial.value == arguments
    assert set(contents) >= {CONTENT[:length] for length in range(len(CONTENT))}
    assert all(arguments["content"].startswith(content) for content in contents)


@pytest.mark.parametrize("text", ["[1, 2]", "not json", '{"a": }', "}}}", '{"a": "\ud83d'])
def test_partial_arguments_ignore_invalid_json(text):
    assert PartialArguments().feed(text) == {}


def test_partial_arguments_parse_a_linear_number_of_characters(monkeypatch):
    parsed_lengths = []
    parse = partial_arguments.from_json
    monkeypatch.setattr(
        partial_arguments,
        "from_json",
        lambda text, **options: parsed_lengths.append(len(text)) or parse(text, **options),
    )
    arguments = {"content": 'if (a) { b("c") }' * 30_000}
    text = json.dumps(arguments)
    partial = PartialArguments()
    for start in range(0, len(text), 19):
        partial.feed(text[start : start + 19])
    assert partial.value == arguments
    assert sum(parsed_lengths) < 20 * len(text)
