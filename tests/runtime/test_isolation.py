"""One caller's tools, credentials and failures do not reach another's."""

import asyncio
import copy
import gc
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.waiting import wait_until
from support.wire import create_chat_call, create_chat_reply
from toolwire import ConfigError, Context, Conversation, Model, Runner, Store, Toolbox, ToolCall, tool
from toolwire.testing import Call, ScriptedModel


def execute(function):
    return Toolbox([function]).execute(ToolCall("1", function.name, {})).text


@pytest.mark.parametrize("starts_first", [False, True])
def test_a_blocking_async_tool_does_not_time_out_another_threads_tool(starts_first):
    has_ping_started = threading.Event()
    is_blocking = threading.Event()
    is_released = threading.Event()

    @tool
    async def block() -> None:
        is_blocking.set()
        is_released.wait(1.2 if starts_first else 20)

    @tool(timeout=0.5)
    async def ping() -> str:
        has_ping_started.set()
        while not is_blocking.is_set():
            await asyncio.sleep(0.005)
        return "pong"

    with ThreadPoolExecutor() as pool:
        if starts_first:
            pong = pool.submit(execute, ping)
            has_ping_started.wait(10)
        pool.submit(execute, block)
        is_blocking.wait(10)
        text = pong.result() if starts_first else execute(ping)
        is_released.set()
    assert text == "pong"


def test_sync_callers_share_one_event_loop():
    @tool
    async def get_loop_id() -> int:
        await asyncio.sleep(0.02)
        return id(asyncio.get_running_loop())

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(execute, [get_loop_id] * 4))) == 1


def get_key(context: Context) -> str:
    return context.idempotency_key


@pytest.mark.parametrize("source", ["send", "decode"])
def test_idempotency_keys_differ_between_conversations_in_the_manual_loop(source):
    model = ScriptedModel(lambda request: Call("get_key", id="call_0"), spec="openai-chat")
    toolbox = Toolbox([get_key])
    keys = set()
    for conversation in (Conversation("Go."), Conversation("Go.")):
        if source == "send":
            reply = model.send(conversation, toolbox)
        else:
            reply = model.decode(create_chat_reply(create_chat_call("get_key", "{}")), toolbox)
            keys.add(toolbox.execute(reply.calls[0]).text)
            conversation.add(reply)
        key = toolbox.execute(reply.calls[0]).text
        assert toolbox.execute(Conversation.from_json(conversation.to_json()).unanswered[0]).text == key
        keys.add(key)
    assert len(keys) == (2 if source == "send" else 4)


@pytest.mark.parametrize("create", [lambda: Model("openai", api_key="secret-key"), lambda: Store("sqlite://")])
def test_an_object_with_credentials_cannot_be_pickled(create):
    with pytest.raises(ConfigError, match="cannot be pickled"):
        pickle.dumps(create())
    original = create()
    assert copy.deepcopy([original]) == [original]


def test_an_unsupported_event_loop_is_a_config_error():
    conversation = Conversation()
    with pytest.raises(ConfigError, match="asyncio event loop"):
        Runner(ScriptedModel()).arun("Go.", conversation).send(None)
    assert not conversation.messages


NO_THREADS_PROGRAM = """
import threading
import weakref
from toolwire import LimitError, Runner
from toolwire.testing import Call, ScriptedModel

def ping() -> str: ...

threading.stack_size(2**47)  # No thread with this stack can be created.
try:
    Runner(ScriptedModel([Call("ping")]), [ping]).run("Go.")
except LimitError as error:
    print(error, error.conversation.messages[-1].text)
"""

GEVENT_PROGRAM = """
from toolwire import Runner, tool
from toolwire.testing import Call, ScriptedModel

runner = Runner(ScriptedModel([Call("ping"), "Done."]), [tool(lambda: "pong", name="ping", timeout=5)])
from gevent import monkey
monkey.patch_all()
print(runner.run("Go.").results[0].text)
"""


def run_program(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True, timeout=60).stdout


def test_running_out_of_threads_is_a_limit_error():
    output = run_program(NO_THREADS_PROGRAM)
    assert "Cannot start a thread" in output
    assert "ping was not run" in output


def test_tools_run_when_gevent_patches_after_the_import():
    assert run_program(GEVENT_PROGRAM) == "pong\n"


@pytest.mark.parametrize("is_async", [False, True])
def test_a_finished_run_is_freed_without_a_garbage_collection(is_async):
    class Session:
        pass

    def get_user(context: Context) -> str:
        return "ada"

    async def aget_user(context: Context) -> str:
        return "ada"

    model = ScriptedModel([Call("get_user"), "Done."])
    runner = Runner(model, [tool(aget_user if is_async else get_user, name="get_user")])
    session = Session()
    reference = weakref.ref(session)
    gc.disable()
    try:
        assert runner.run("Go.", context=session).results[0].text == "ada"
        del session
        wait_until(lambda: reference() is None)
    finally:
        gc.enable()
