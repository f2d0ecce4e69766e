"""Workers are killed with SIGKILL. TOOLWIRE_CHAOS=long selects the full size of the random test."""

import asyncio
import os
import random
import signal
from collections import Counter

import pytest
from payment_worker import CHARGE_COUNT, create_runner, start_worker
from temporal_cluster import SERVER_MARKS, Deployment, TemporalServer, connect, serve

from toolwire import LimitError, Prompt, ToolResult
from toolwire.temporal import get_run_handle

pytestmark = SERVER_MARKS

IS_LONG = os.environ.get("TOOLWIRE_CHAOS") == "long"
RUN_COUNT = 200 if IS_LONG else 9
KILL_COUNT = 30 if IS_LONG else 2
WORKER_COUNT = 3


def list_results(store, conversation_id):
    return [message.text for message in store.load(conversation_id).messages if isinstance(message, ToolResult)]


@pytest.mark.parametrize(
    ("crash_point", "limit"), [("request", {"max_rounds": 4}), ("reply", {"max_rounds": 4}), ("call", {"max_calls": 4})]
)
async def test_another_worker_continues_within_the_limits(
    address, store, shared_database_url, tmp_path, crash_point, limit
):
    effects_path = tmp_path / "effects"
    deployment = Deployment(await connect(address), os.urandom(8).hex())
    handle = await deployment.start(store=store, heartbeat_timeout=2)
    options = {"crash_point": crash_point, **limit}
    process = start_worker(address, deployment.task_queue, shared_database_url, effects_path, **options)
    await asyncio.to_thread(process.join, 60)
    assert process.exitcode == -signal.SIGKILL
    async with serve(address, create_runner(store, effects_path, **limit), task_queue=deployment.task_queue):
        with pytest.raises(LimitError, match=next(iter(limit))):
            await handle.result()
    assert [line.split()[1] for line in effects_path.read_text().splitlines()] == ["0", "1", "2", "3"]
    assert ("may have run" in list_results(store, handle.conversation_id)[2]) == (crash_point == "call")
    assert store.load(handle.conversation_id).messages.count(Prompt(("Go.",))) == 1


async def test_every_run_finishes_with_each_effect_at_most_once(store, shared_database_url, tmp_path):
    effects_path = tmp_path / "effects"
    effects_path.touch()
    generator = random.Random(0)
    # A fault occurs when the number of effects reaches its threshold.
    effect_count = RUN_COUNT * CHARGE_COUNT
    faults = [(threshold, "kill") for threshold in generator.sample(range(1, effect_count * 3 // 4), KILL_COUNT)]
    faults.append((effect_count // 2, "restart"))

    async def inject_faults():
        for threshold, fault in sorted(faults):
            while effects_path.read_text().count("\n") < threshold:
                await asyncio.sleep(0.02)
            if fault == "restart":
                server.kill()
                await asyncio.to_thread(server.start)
            else:
                process = workers.pop(generator.randrange(WORKER_COUNT))
                process.kill()
                workers.append(start_worker(*worker_arguments))
                await asyncio.to_thread(process.join)

    async def finish_run(handle, needs_approval):
        if needs_approval:
            await handle.resume({call.key: True for call in await handle.wait_for_pending()})
        return await handle.result()

    with TemporalServer(tmp_path / "temporal.db") as server:
        deployment = Deployment(await connect(server.address), "payments")
        handles = [
            await deployment.start(store=store, context=None if index % 5 else 2, heartbeat_timeout=5)
            for index in range(RUN_COUNT)
        ]
        # Half of the clients reach the store through the workers that are being killed.
        handles[::2] = [get_run_handle(deployment.client, handle.conversation_id) for handle in handles[::2]]
        worker_arguments = (server.address, "payments", shared_database_url, effects_path)
        workers = [start_worker(*worker_arguments) for _ in range(WORKER_COUNT)]
        try:
            runs = (finish_run(handle, index % 5 == 0) for index, handle in enumerate(handles))
            _, *results = await asyncio.gather(inject_faults(), *runs)
        finally:
            for process in workers:
                process.kill()

    effects = Counter(effects_path.read_text().splitlines())
    assert [result.text for result in results] == ["Done."] * RUN_COUNT
    assert max(effects.values()) == 1
    unknown_count = 0
    for result in results:
        texts = list_results(store, result.conversation_id)
        assert len(texts) == CHARGE_COUNT
        assert len(result.usage.rounds) > CHARGE_COUNT
        for index, text in enumerate(texts):
            if text == "charged":
                assert f"{result.conversation_id} {index}" in effects
            else:
                assert "may have run" in text
                unknown_count += 1
    print(f"{RUN_COUNT} runs, {KILL_COUNT} kills, {len(effects)} effects, {unknown_count} unknown outcomes")
