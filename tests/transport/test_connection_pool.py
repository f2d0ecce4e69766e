"""The lifetime of connections: reuse, expiry, threads, event loops, resource limits and `fork()`."""

import asyncio
import errno
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from transport_servers import Http1Handler, run_python, serve

from support.waiting import wait_until
from toolwire import ConfigError, Model, ProviderError, TextDelta
from toolwire._transport import pool
from toolwire.testing import Call, Drop, Simulator, Slow

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX")


def create_echo_model(server, spec="compatible:echo"):
    return Model(spec, base_url=f"http://127.0.0.1:{server.port}", api_key="dummy", retries=0)


class SocketlessLoop(asyncio.SelectorEventLoop):
    """Like the default loop on Windows."""

    def add_reader(self, *arguments):
        raise NotImplementedError


def test_connection_is_reused_across_rounds_runs_and_models(http_app):
    for _ in range(2):
        http_app.play([Call("missing"), "Done."])
    assert http_app.simulator.connections == 1


def test_stale_keep_alive_connection_costs_no_retry(http_app):
    assert http_app.play([Call("missing"), Drop(), "Done."], model=http_app.model(retries=0)).text == "Done."


def test_close_releases_connections_and_the_model_remains_usable(single_dialect_app):
    async def close_model():
        async with model:
            pass

    model = single_dialect_app.model()
    for _ in range(2):
        single_dialect_app.play(["Hi."], model=model)
        single_dialect_app.loop.run(close_model())
    assert single_dialect_app.simulator.connections == 2


def test_idle_connections_expire_without_another_request(monkeypatch):
    request_count = 12
    barrier = threading.Barrier(2 * request_count, timeout=20)

    async def send_concurrently():
        return await asyncio.gather(*(model.asend("Hi.") for _ in range(request_count)))

    with serve(Http1Handler, on_request=barrier.wait) as server, asyncio.Runner() as runner:
        model = create_echo_model(server)
        with ThreadPoolExecutor(request_count) as executor:
            thread_replies = executor.map(model.send, ["Hi."] * request_count)
            replies = [*runner.run(send_concurrently()), *thread_replies]
        assert len(server.open_connections) == len(replies)
        monkeypatch.setattr(pool, "IDLE_TIMEOUT_SECONDS", 0)
        monkeypatch.setattr(pool, "BURST_IDLE_TIMEOUT_SECONDS", 0)
        wait_until(lambda: not server.open_connections)


def test_many_tasks_each_get_their_own_responses():
    async def send_prompts(task_index):
        prompts = [f"{task_index}.{round_index}" for round_index in range(4)]
        return [(await model.asend(prompt)).text for prompt in prompts] == prompts

    async def main():
        return await asyncio.gather(*map(send_prompts, range(110)))

    with serve(Http1Handler) as server:
        model = create_echo_model(server)
        assert all(asyncio.run(asyncio.wait_for(main(), 60)))


def test_streams_beyond_the_blocking_limit_emit_deltas_and_time_out(simulator):
    simulator.script = lambda request: Slow("A long answer. " * 50, between=0.05)
    with ExitStack() as stack:
        for _ in range(4):
            events = stack.enter_context(simulator.model("openai-chat").stream("Go."))
            assert any(isinstance(event, TextDelta) for event in events)
        simulator.script = lambda request: Slow("Never.", before=600)
        with pytest.raises(ProviderError, match="timed out"):
            simulator.model("openai-chat", retries=0, timeout=0.1).send("Go.")


@pytest.mark.parametrize(
    ("spec", "loop_factory"),
    [
        ("compatible:echo", None),
        ("compatible:echo", SocketlessLoop),
        *(pytest.param(spec, None, marks=pytest.mark.full) for spec in ("azure:gpt-6.2-sol", "bedrock", "vertex")),
    ],
)
def test_cancelled_request_closes_its_connection(spec, loop_factory):
    async def main():
        task = asyncio.create_task(create_echo_model(server, spec).asend("hang"))
        await asyncio.to_thread(has_request.wait, 20)
        assert len(server.open_connections) == 1
        task.cancel()
        await asyncio.to_thread(wait_until, lambda: not server.open_connections)

    has_request = threading.Event()
    with serve(Http1Handler, on_request=has_request.set) as server:
        asyncio.run(main(), loop_factory=loop_factory)


def test_loop_that_cannot_watch_sockets_uses_threads(simulator):
    simulator.play("Hi.")
    assert asyncio.run(simulator.model("openai").asend("Go."), loop_factory=SocketlessLoop).text == "Hi."


SEND_WITHOUT_A_WATCHABLE_SELECTOR = """
import asyncio, selectors
from concurrent.futures import ThreadPoolExecutor
from toolwire import Model

selectors.DefaultSelector = selectors.SelectSelector  # As on Windows.
model = Model(retries=0, timeout=20)

async def main():
    return await asyncio.gather(*map(model.asend, "abcd"))

with ThreadPoolExecutor(4) as executor:
    print(*(reply.text for reply in [*executor.map(model.send, "abcd"), *asyncio.run(main())]))
"""


def test_concurrent_requests_need_no_watchable_selector(simulator):
    barrier = threading.Barrier(4, timeout=20)

    def reply_when_all_have_arrived(request):
        barrier.wait()
        return "ok"

    simulator.script = reply_when_all_have_arrived
    process = run_python(SEND_WITHOUT_A_WATCHABLE_SELECTOR, environment=os.environ | simulator.env("openai"))
    assert process.stdout.split() == ["ok"] * 8


def test_async_request_without_an_asyncio_loop_is_a_config_error(simulator):
    with pytest.raises(ConfigError, match="asyncio"):
        simulator.model("openai").asend("Go.").send(None)


def test_failure_to_watch_a_socket_fails_only_that_request(simulator, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, "too many files are watched")

    async def main():
        model = simulator.model("openai", retries=0)
        await model.asend("Go.")
        with monkeypatch.context() as patch, pytest.raises(ProviderError, match="could not get a response"):
            patch.setattr(asyncio.get_running_loop(), "add_reader", fail)
            simulator.script = lambda request: Slow("Never.", before=600)
            await asyncio.wait_for(model.asend("Go."), 30)
        simulator.script = lambda request: "Hi."
        return await model.asend("Go.")

    simulator.script = lambda request: "Hi."
    assert asyncio.run(main()).text == "Hi."


def test_descriptor_numbers_above_the_select_limit(simulator):
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    simulator.play("Hi.")
    with ExitStack() as files:
        for _ in range(1100):
            files.enter_context(open(os.devnull))
        assert simulator.model("openai").send("Go.").text == "Hi."


EXHAUST_DESCRIPTORS = """
import asyncio, os, resource
from contextlib import suppress
from toolwire import Model, ProviderError

model = Model(retries=0)
runner = asyncio.Runner()
senders = [model.send, lambda prompt: runner.run(model.asend(prompt))]
for send in senders:
    send("Go.")
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
for free_count in range(6):
    for send in senders:
        model.close()
        descriptors = []
        with suppress(OSError):
            while True:
                descriptors.append(os.open(os.devnull, os.O_RDONLY))
        for _ in range(free_count):
            os.close(descriptors.pop())
        try:
            print(send("Go.").text)
        except ProviderError:
            print("error")
        for descriptor in descriptors:
            os.close(descriptor)
"""


def test_descriptor_exhaustion_is_a_provider_error(simulator):
    simulator.script = lambda request: "ok"
    outcomes = run_python(EXHAUST_DESCRIPTORS, environment=os.environ | simulator.env("openai")).stdout.split()
    assert outcomes[:2] == ["error", "error"]
    assert outcomes[-2:] == ["ok", "ok"]


CREATE_A_LOOP_FOR_EACH_REQUEST = """
import asyncio, gc, os
from toolwire import Model

gc.disable()
for _ in range(30):
    asyncio.run(Model().asend("Go."))
    print(len(os.listdir("/dev/fd")))
"""


def test_closed_loops_leak_no_descriptors(simulator):
    simulator.script = lambda request: "Hi."
    process = run_python(CREATE_A_LOOP_FOR_EACH_REQUEST, environment=os.environ | simulator.env("openai"))
    descriptor_counts = [int(count) for count in process.stdout.split()]
    assert descriptor_counts[-1] <= max(descriptor_counts[:5])


SEND_FROM_GREENLETS = """
import sys
from gevent import joinall, monkey, spawn

if sys.argv[1] == "before":
    monkey.patch_all()
from toolwire import Model

model = Model(retries=0, timeout=20)
model.send("first")
if sys.argv[1] == "after":
    monkey.patch_all()
print(*(greenlet.get().text for greenlet in [spawn(model.send, str(index)) for index in range(6)]))
"""


@pytest.mark.parametrize("patch_time", ["before", "after"])
def test_greenlets_send_concurrently(simulator, patch_time):
    pytest.importorskip("gevent")
    barrier = threading.Barrier(6, timeout=20)

    def script(request):
        if request.prompts != ["first"]:
            barrier.wait()
        return request.prompts[0]

    simulator.script = script
    process = run_python(SEND_FROM_GREENLETS, patch_time, environment=os.environ | simulator.env("openai"))
    assert process.stdout.split() == list("012345")


USE_FORKS_AND_LOOPS = """
import asyncio, os, time, warnings
from toolwire import Runner, tool

warnings.filterwarnings("ignore", "This process .* is multi-threaded")
async def awaited(): return "a"
def blocking(): return "b"
@tool(timeout=0.05)
def hang(): time.sleep(600)

runner = Runner(tools=[awaited, blocking, hang])
def check_run(run): assert [result.text for result in run.results[:2]] == ["a", "b"]
async def run_like_a_notebook():
    check_run(runner.run("Go."))
    check_run(await runner.arun("Go."))

check_run(runner.run("Go."))
asyncio.run(run_like_a_notebook())
asyncio.run(run_like_a_notebook())
closed_loop = asyncio.new_event_loop()
closed_loop.run_until_complete(run_like_a_notebook())
closed_loop.close()
open_loop = asyncio.new_event_loop()
open_loop.run_until_complete(run_like_a_notebook())
if child_id := os.fork():
    assert os.waitpid(child_id, 0)[1] == 0
    open_loop.run_until_complete(run_like_a_notebook())
    open_loop.close()
else:
    asyncio.run(run_like_a_notebook())
"""


def test_forks_loops_and_hung_threads_leave_no_warning_at_exit(tls_context):
    calls = [Call("awaited"), Call("blocking"), Call("hang")]
    with Simulator(lambda request: calls[len(request.results) :] or "Done.", tls=tls_context) as simulator:
        environment = os.environ | simulator.env("anthropic")
        environment["PYTHONWARNINGS"] = "default,ignore:unclosed event loop,ignore:unclosed <socket"
        process = run_python(USE_FORKS_AND_LOOPS, environment=environment)
    assert [line for line in process.stderr.splitlines() if "timed out" not in line] == []


FORK_DURING_A_STREAM = """
import os
from toolwire import Model, ProviderError

with Model(retries=0).stream("Go.") as events:
    next(events)
    if child_id := os.fork():
        os.waitpid(child_id, 0)
    try:
        list(events)
        print(len(events.reply.text))
    except ProviderError as error:
        print("before fork()" in str(error))
"""


def test_only_the_parent_reads_a_stream_that_was_open_at_the_fork(tls_context):
    with Simulator([Slow("x" * 200, between=0.01)], tls=tls_context) as simulator:
        process = run_python(FORK_DURING_A_STREAM, environment=os.environ | simulator.env("openai-chat"))
    assert process.stdout.split() == ["True", "200"]


SEND_AROUND_A_FORK = """
import os, sys
from support.grid import create_model
from types import SimpleNamespace

model = create_model(sys.argv[1], SimpleNamespace(url=sys.argv[2]), retries=0, timeout=20)
print(model.send("before").text, flush=True)
if child_id := os.fork():
    assert os.waitpid(child_id, 0)[1] == 0
    print(model.send("after").text)
else:
    print(model.send("child").text, flush=True)
    if "litellm" in sys.argv[1]:
        os._exit(0)  # Its logging thread can deadlock at exit on an import lock that was held during the fork.
"""
LIBRARY_ROUTES = [
    "anthropic+sdk",
    "openai+async-sdk",
    "azure",
    "bedrock",
    "vertex",
    "litellm:anthropic/claude-sonnet-5-6",
    "litellm:openai/gpt-5.4",
]


@pytest.mark.parametrize(
    "route", ["openai", *(pytest.param(route, marks=pytest.mark.full) for route in LIBRARY_ROUTES)]
)
def test_forked_child_opens_its_own_connection_and_keeps_the_parents_open(tls_context, route, request):
    source = f"import sys; sys.path.append({str(request.config.rootpath / 'tests')!r})\n{SEND_AROUND_A_FORK}"
    with Simulator(lambda request: request.prompts[0], tls=tls_context) as simulator:
        process = run_python(source, route, simulator.url)
    assert process.stdout.split() == ["before", "child", "after"]
    assert simulator.connections == 2


EXHAUST_THREADS = """
import threading
from contextlib import ExitStack
from toolwire import Model, ProviderError

def fail_to_start(thread):
    raise RuntimeError("can't start new thread")

threading.Thread.start = fail_to_start
model = Model(retries=0)
print(model.send("Go.").text)
with ExitStack() as stack:
    try:
        for _ in range(10):
            next(stack.enter_context(model.stream("Go.")))
    except ProviderError as error:
        print("new thread" in str(error))
"""


def test_thread_exhaustion_fails_only_requests_that_need_a_thread(simulator):
    simulator.play("ok", *[Slow("x" * 200, between=0.5)] * 2)
    process = run_python(EXHAUST_THREADS, environment=os.environ | simulator.env("openai-chat"))
    assert process.stdout.split() == ["ok", "True"]
