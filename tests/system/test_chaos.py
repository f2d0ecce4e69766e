"""Seeded runs with random provider faults, tool faults and killed workers. `make chaos` runs the long version."""

import asyncio
import os
import random
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from support.grid import DIALECTS, DRIVERS, RETRY_IMMEDIATELY, App, assert_conversation_portable
from toolwire import Conversation, Reply, Runner, Store, ToolError, ToolResult, ToolwireError, tool
from toolwire.testing import Call, Cut, Drop, Fail, Raw, Simulator, Turn

IS_LONG = os.environ.get("TOOLWIRE_CHAOS") == "long"
KILLER_PATH = Path(__file__).parents[1] / "support" / "killer.py"
FAULTY_RUN_COUNT = 7
MAX_CALL_COUNT = 12
TOOL_TIMEOUT_SECONDS = 0.04


class FaultInjector:
    """A provider and tools that fail at random. Each call has a unique `number`."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.call_count = 0
        self.unfinished_reply_numbers = set()
        self.payment_counts = Counter()
        self.is_enabled = True

    def select_reply(self, request):
        if not self.is_enabled or self.call_count > MAX_CALL_COUNT:
            return "Done."
        numbers = range(self.call_count, self.call_count + self.rng.randint(1, 3))
        self.call_count = numbers.stop
        calls = [self.create_call(number) for number in numbers]
        turn = Turn(self.rng.choice(["", "On it."]), calls, thinking=self.rng.choice([None, "Hm."]))
        if self.rng.random() < 0.6:
            return turn
        self.unfinished_reply_numbers.update(numbers)
        return self.create_fault(turn, numbers[0])

    def create_call(self, number):
        tool_name = self.rng.choice(["pay", "pay", "pay_async", "pay_with_approval", "unknown_tool"])
        return Call(tool_name, {"number": number}, self.rng.choice([None, "", "duplicate"]))

    def create_fault(self, turn, number):
        cut = Cut(
            turn,
            self.rng.choice(["arguments", "before_arguments", "text", "end"]),
            error=self.rng.choice([None, "overloaded"]),
            clean=self.rng.choice([True, False]),
        )
        faults = [
            cut,
            cut,
            Turn(calls=turn.calls, stop=self.rng.choice(["length", "refusal"])),
            Call("pay", f'{{"number": {number}'),
            Turn(""),
            Drop(),
            Raw("<html>"),
            Fail(self.rng.choice([400, 429, 500, 529]), headers=RETRY_IMMEDIATELY),
        ]
        return self.rng.choice(faults)

    def pay(self, number: int) -> str:
        self.payment_counts[number] += 1
        match number * 7919 % 11:  # Deterministic, because tool threads would draw from `rng` in any order.
            case 0:
                raise ToolError("Declined.")
            case 1:
                raise OSError
            case 2:
                time.sleep(2 * TOOL_TIMEOUT_SECONDS)
        return f"paid {number}"

    async def pay_async(self, number: int) -> str:
        return await asyncio.to_thread(self.pay, number)

    def create_tools(self):
        return [
            tool(self.pay, timeout=TOOL_TIMEOUT_SECONDS),
            tool(self.pay_async, timeout=TOOL_TIMEOUT_SECONDS),
            tool(self.pay, name="pay_with_approval", approval=True),
        ]


def run_on_random_route(simulator, injector, conversation, store):
    rng = injector.rng
    app = App(simulator, rng.choice(DIALECTS), rng.choice(DRIVERS))
    models = [app.model(retries=0), simulator.model(rng.choice(DIALECTS), retries=0)]
    approve = None if injector.is_enabled else lambda call: True
    runner = Runner(models, injector.create_tools(), store=store, approve=approve)
    pending_calls = [call for call in conversation.unanswered if call.name == "pay_with_approval"]
    decisions = {call.key: rng.random() < 0.7 for call in pending_calls[:1]}
    with app.loop:
        return app.drive(runner, None, conversation, decisions=decisions)


def get_result_texts(conversation):
    """Return the text of each call's result, by the call's `number`."""
    texts = {message.call_id: message.text for message in conversation.messages if isinstance(message, ToolResult)}
    calls = [call for message in conversation.messages if isinstance(message, Reply) for call in message.calls]
    return {call.arguments["number"]: texts[call.id] for call in calls if call.arguments}


def assert_history_matches_payments(conversation, paid_numbers, seed):
    texts = get_result_texts(conversation)
    assert not [number for number in paid_numbers if "not run" in texts[number]], seed
    assert {number for number, text in texts.items() if text == f"paid {number}"} <= set(paid_numbers), seed


def check_seed(simulator, seed, store):
    """Run one conversation through faults and then to its end. Return the number of payments."""
    injector = FaultInjector(seed)
    conversation = Conversation("Go.")
    simulator.script = injector.select_reply
    for _ in range(FAULTY_RUN_COUNT):
        try:
            run_on_random_route(simulator, injector, conversation, store)
        except ToolwireError as error:
            assert error.conversation is conversation, seed
        if store:
            assert store.load(conversation.id) == conversation, seed
        conversation = Conversation.from_json(conversation.to_json())
    injector.is_enabled = False
    assert run_on_random_route(simulator, injector, conversation, store).text == "Done.", seed
    assert not simulator.rejections, seed
    assert set(injector.payment_counts.values()) <= {1}, seed
    assert injector.unfinished_reply_numbers.isdisjoint(injector.payment_counts), seed
    assert_history_matches_payments(conversation, injector.payment_counts, seed)
    assert_conversation_portable(conversation)
    simulator.requests.clear()
    return len(injector.payment_counts)


@pytest.mark.parametrize("batch_index", range(20 if IS_LONG else 2))
def test_random_faults(batch_index, tmp_path):
    seeds = range(batch_index * 50, batch_index * 50 + (50 if IS_LONG else 20))
    with Simulator() as simulator, Store(f"sqlite:///{tmp_path}/store.db") as store:
        payment_count = sum(check_seed(simulator, seed, store if seed % 2 else None) for seed in seeds)
    assert payment_count > len(seeds)


def select_three_calls(request):
    result_count = len(request.results)
    if result_count == 9:
        return "Done."
    return [Call(name, {"number": result_count + index}) for index, name in enumerate(["pay", "pay_idempotent", "pay"])]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux detects a killed worker before its lease expires")
@pytest.mark.parametrize("batch_index", range(10 if IS_LONG else 1))
def test_workers_killed_at_random(batch_index, database_url, tmp_path):
    seeds = range(batch_index * 10, batch_index * 10 + (10 if IS_LONG else 3))
    with Simulator(select_three_calls) as simulator, Store(database_url) as store:
        command = [sys.executable, KILLER_PATH, database_url, tmp_path, *map(str, seeds)]
        environment = os.environ | simulator.env("anthropic")
        killer = subprocess.run(command, env=environment, check=True, capture_output=True, text=True, timeout=300)
        assert not simulator.rejections
        assert not killer.stderr
        assert int(killer.stdout) >= len(seeds)
        for seed in seeds:
            conversation = store.load(f"run {seed}")
            log = [line.split() for line in (tmp_path / str(seed)).read_text().splitlines()]
            payment_counts = Counter(int(number) for event_name, number, _ in log if event_name == "pay")
            idempotent_calls = {(int(number), key) for event_name, number, key in log if event_name == "pay_idempotent"}
            emitted_numbers = {int(number) for event_name, number, _ in log if event_name == "emitted"}
            assert set(payment_counts.values()) <= {1}, seed
            assert len(idempotent_calls) == 3, seed
            assert conversation.messages[-1].text == "Done.", seed
            assert_history_matches_payments(conversation, {*payment_counts, *dict(idempotent_calls)}, seed)
            for number in emitted_numbers:
                assert get_result_texts(conversation)[number] == f"paid {number}", seed
            assert_conversation_portable(conversation)
