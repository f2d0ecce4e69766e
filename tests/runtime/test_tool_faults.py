"""Faults of a call or a tool, on every route and driver."""

import asyncio
import contextvars
import datetime
import json
import re
import threading
import time
from decimal import Decimal

import pytest

from support.wire import create_definition
from toolwire import ConfigError, Conversation, LimitError, Tool, ToolError, ToolResult, tool
from toolwire.testing import Call, Turn


@pytest.fixture
def executions():
    return []


@pytest.fixture
def delete(executions):
    def delete(path: str, depth: int = 1) -> str:
        """Delete a path."""
        executions.append((path, depth))
        return f"deleted {path}"

    return delete


def test_an_exception_is_an_error_result_and_is_logged(app, caplog):
    def charge() -> str:
        raise KeyError("password=hunter2")

    run = app.play([Call("charge"), "Sorry."], charge)
    (result,) = run.results
    assert run.text == "Sorry."
    assert result.is_error
    assert isinstance(result.exception, KeyError)
    assert "charge" in app.sent[0]
    assert "KeyError" in app.sent[0]
    assert "1 attempt" in app.sent[0]
    assert "hunter2" not in app.simulator.requests[-1].raw.decode() + run.conversation.to_json()
    assert any(record.exc_info and record.exc_info[1] is result.exception for record in caplog.records)


def test_only_a_tool_errors_message_reaches_the_model(app):
    async def find() -> str:
        raise ToolError("No such order.")

    app.play([Call("find"), "Sorry."], find)
    assert app.sent[0].endswith("No such order.")


def test_a_hung_tool_times_out_and_is_not_retried(app, executions):
    release = threading.Event()

    @tool(timeout=0.05, retries=3)
    def hang() -> None:
        executions.append("started")
        release.wait(30)
        executions.append("ended")

    run = app.play([Call("hang"), "Unsure."], hang)
    assert executions == ["started"]
    assert run.results[0].is_error
    assert "outcome unknown" in app.sent[0]
    release.set()


def test_blocking_tools_run_together_with_the_callers_variables(app):
    user = contextvars.ContextVar("who")
    user.set("u1")
    app.loop.get_loop()
    app.loop._context = contextvars.copy_context()
    barrier = threading.Barrier(1 if app.is_legacy else 3, timeout=10)

    def wait(n: int) -> str:
        barrier.wait()
        time.sleep((3 - n) / 100)
        return f"{user.get()}-{n}"

    run = app.play([[Call("wait", {"n": n}) for n in range(3)], "Done."], wait)
    stored = [message.text for message in run.conversation.messages if isinstance(message, ToolResult)]
    assert [result.text for result in run.results] == app.sent == stored == ["u1-0", "u1-1", "u1-2"]


def test_an_unknown_tool_names_the_closest_and_its_sibling_runs(app, delete, executions):
    app.play([[Call("delet", {"path": "a"}), Call("delete", {"path": "b"})], "Done."], delete)
    assert executions == [("b", 1)]
    assert "closest are: delete" in app.sent[0]


@pytest.mark.parametrize("invalid_text", ['{"path": "a', '{"path":"a"}{"path":"b"}', "[1]", '{"path":"a","depth":NaN}'])
def test_arguments_that_are_not_a_json_object_never_run(app, delete, executions, invalid_text):
    run = app.play([Call("delete", invalid_text), "Sorry."], delete)
    assert not executions
    assert run.results[0].is_error
    assert "JSON" in app.sent[0]
    assert app.simulator.requests[-1].calls[0].arguments == {}


def test_empty_arguments_are_an_empty_object_and_are_validated(app, delete, executions):
    def ping() -> str:
        return "pong"

    if app.is_litellm and app.speaks_messages and not app.streams:
        pytest.skip("a whole Messages reply holds an object, and LiteLLM encodes this string once more")
    app.play([[Call("ping", ""), Call("delete", "")], "Done."], ping, delete)
    assert app.sent[0] == "pong"
    assert "path" in app.sent[1]
    assert not executions


def test_arguments_that_break_a_signature_get_one_line_each(app, delete, executions):
    app.play([Call("delete", {"path": 5, "depth": True}), "Sorry."], delete)
    assert not executions
    assert [line.split(":")[0] for line in app.sent[0].splitlines()[1:]] == ["- path", "- depth"]


def test_arguments_that_break_a_schema_get_one_line_each(app, executions):
    schema = create_definition({"to": {"type": "string", "format": "email"}, "n": {"type": "integer", "minimum": 1}})
    app.play(
        [Call("act", {"to": "nobody", "n": 0}), "Sorry."], Tool.from_schema(schema, lambda **a: executions.append(a))
    )
    assert not executions
    assert sorted(line.split(":")[0] for line in app.sent[0].splitlines()[1:]) == ["- n", "- to"]


def test_an_argument_that_the_function_does_not_take_is_refused(app, delete, executions):
    narrow = Tool.from_schema(create_definition({"path": {}}, name="narrow"), lambda path: executions.append(path))
    wide = Tool.from_schema(create_definition({"path": {}}, name="wide"), lambda **arguments: arguments)
    calls = [Call(name, {"path": "a", "dry_run": True}) for name in ("delete", "narrow", "wide")]
    run = app.play([calls, "Done."], delete, narrow, wide)
    assert not executions
    assert [result.is_error for result in run.results] == [True, True, False]
    assert all("dry_run" in text for text in app.sent)


@pytest.mark.parametrize("call_id", ["call_same", ""])
def test_repeated_or_missing_ids_are_made_unique(app, delete, executions, call_id):
    if app.is_litellm and app.speaks_messages and not call_id:
        pytest.skip("LiteLLM drops a Messages call that has no id")
    calls = [Call("delete", {"path": path}, id=call_id) for path in "abc"]
    run = app.play([calls[:2], calls[2], "Done."], delete)
    assert len({result.call_id for result in run.results} - {""}) == 3
    assert app.sent == ["deleted a", "deleted b", "deleted c"]
    assert len(executions) == 3


def test_calls_run_whatever_the_stop_reason_says(app, delete, executions):
    app.play([Turn(calls=[Call("delete", {"path": "a"})], stop="end"), "Done."], delete)
    assert executions == [("a", 1)]


def test_a_model_that_never_stops_reaches_max_rounds(app, delete, executions):
    with pytest.raises(LimitError, match="max_rounds=3") as caught:
        app.play(lambda request: Call("delete", {"path": "a"}), delete, max_rounds=3)
    assert len(app.simulator.requests) == len(executions) == 3
    assert not caught.value.conversation.unanswered


def test_a_large_result_is_truncated_and_kept_whole_for_the_caller(app):
    def dump() -> str:
        return "x" * 20_000_000

    run = app.play([Call("dump"), "Done."], dump)
    assert len(app.sent[0]) == 100_000
    assert "20,000,000" in app.sent[0][-60:]
    assert len(run.results[0].value) == 20_000_000
    assert any("cut" in note for note in run.notes)


def test_results_are_strict_json_or_say_that_the_tool_ran(app):
    def odd() -> object:
        return {"at": datetime.date(2027, 1, 4), "sum": Decimal("1.10"), "raw": b"\xff", "x": float("nan"), "s": {1}}

    def cycle() -> object:
        loop = []
        loop.append(loop)
        return loop

    app.play([[Call("odd"), Call("cycle")], "Done."], odd, cycle)
    assert json.loads(app.sent[0]) == {"at": "2027-01-04", "sum": "1.10", "raw": "_w==", "x": "NaN", "s": [1]}
    assert "did run" in app.sent[1]


def test_lone_surrogates_are_replaced_and_korean_is_kept(app):
    def plain() -> str:
        return "a\ud83d 😀"

    def nested() -> object:
        return {"도시\udc00": ["서울\ud83d"]}

    app.play([[Call("plain"), Call("nested")], "Done."], plain, nested, prompt="질문\ud83d", system="\ud83d")
    assert app.sent == ["a\ufffd 😀", '{"도시\ufffd":["서울\ufffd"]}']
    assert app.simulator.requests[0].prompts == ["질문\ufffd"]


def test_an_interrupt_keeps_finished_results_and_closes_the_rest(app, executions):
    release = threading.Event()
    started = threading.Event()
    conversation = Conversation("Go.")
    main = threading.main_thread()

    def quick() -> str:
        return "kept"

    @tool(sequential=True)
    def slow() -> None:
        started.set()
        if not app.is_async:
            import signal

            signal.pthread_kill(main.ident, signal.SIGINT)
        release.wait(30)
        executions.append("to its end")

    async def cancel():
        task = asyncio.ensure_future(app._adrive(runner, (None, conversation), {}))
        await asyncio.to_thread(started.wait, 10)
        task.cancel()
        await task

    if threading.current_thread() is not main:
        pytest.skip("a signal reaches only the main thread")
    app.simulator.script = [[Call("quick"), Call("slow"), Call("quick")]]
    runner = app.runner(quick, slow)
    with pytest.raises(asyncio.CancelledError if app.is_async else KeyboardInterrupt):
        app.loop.run(cancel()) if app.is_async else app.drive(runner, None, conversation)
    assert not executions
    release.set()
    texts = [message.text for message in conversation.messages if isinstance(message, ToolResult)]
    assert texts[0] == "kept"
    assert "interrupted and may have run" in texts[1]
    assert app.is_legacy or "was not run" in texts[2]
    app.conversations.append(conversation)


def test_a_reply_with_ten_thousand_calls_is_refused(app, delete, executions):
    if app.is_legacy:
        pytest.skip("the legacy form has one call a reply")
    call_count = 1001 if app.streams else 10_000
    with pytest.raises(LimitError, match="limit is 1,000"):
        app.play([[Call("delete", "{}")] * call_count], delete)
    assert not executions


def create_nested_schema(levels):
    schema = {"type": "string"}
    for _ in range(levels):
        schema = {"type": "object", "properties": {"a": schema}}
    return schema


EXPANDING_DEFINITIONS = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 10} for n in range(30)} | {
    "d30": {"type": "string"}
}
CHAINED_DEFINITIONS = {f"d{n}": {"$ref": f"#/$defs/d{n + 1}"} for n in range(5000)} | {"d5000": {"type": "string"}}


@pytest.mark.parametrize(
    ("schema", "expected_message"),
    [
        (create_definition({"a": {"$ref": "#/$defs/d0"}}, **{"$defs": EXPANDING_DEFINITIONS}), "expand to more than"),
        (create_definition({"a": {"$ref": "#/$defs/d0"}}, **{"$defs": CHAINED_DEFINITIONS}), "nest deeper"),
        (create_definition({"a": create_nested_schema(10_000)}), "nested deeper"),
        (create_definition({"a": {"description": "x" * 2_000_000}}), "larger than"),
        (create_definition({"a": {"$ref": "#/$defs/gone"}}), "'#/\\$defs/gone' at #/properties/a"),
        (create_definition({"a": {"type": "strin"}}), "not valid JSON Schema at #/properties/a/type"),
    ],
    ids=["bomb", "chain", "deep", "large", "dangling", "invalid"],
)
def test_an_invalid_or_oversized_schema_is_refused_by_name(schema, expected_message):
    with pytest.raises(ConfigError, match=f"'act'.*{expected_message}"):
        Tool.from_schema(schema, dict.fromkeys)


@pytest.mark.parametrize("draft", ["04", "07"])
@pytest.mark.parametrize(
    "invalid_keyword",
    [{"$ref": []}, {"type": {}}, {"enum": None}, {"required": [1]}, {"properties": 1}, {"anyOf": 1}, {"pattern": 1}],
    ids=lambda invalid_keyword: next(iter(invalid_keyword)),
)
def test_an_invalid_keyword_that_an_earlier_draft_ignores_is_refused(draft, invalid_keyword):
    declared = {"$schema": f"http://json-schema.org/draft-{draft}/schema#"}
    with pytest.raises(ConfigError, match=re.escape(f"at #/properties/a/prefixItems/0/{next(iter(invalid_keyword))}")):
        Tool.from_schema(create_definition({"a": {"prefixItems": [invalid_keyword]}}, **declared), lambda a: a)


def test_a_remote_reference_is_never_fetched(simulator, tmp_path):
    (tmp_path / "s.json").write_text("{}")
    for keyword in ("$ref", "$dynamicRef", "$schema"):
        for target in (f"{simulator.url}/s.json", (tmp_path / "s.json").as_uri()):
            with pytest.raises(ConfigError):
                Tool.from_schema(create_definition({}, **{keyword: target}), dict.fromkeys)
    assert simulator.connections == 0


def test_a_call_that_is_repeated_with_the_same_id_runs_once(persistent_app, delete, executions):
    calls = [Call("delete", {"path": path}, id="call_same") for path in "aab"]
    persistent_app.play([calls, "Done."], delete)
    assert sorted(executions) == [("a", 1), ("b", 1)]
