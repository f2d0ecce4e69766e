"""The invariants of test_state_machine.py, which compare the conversations and the store with the ledger."""

import json
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress

from hypothesis.stateful import RuleBasedStateMachine, invariant

from support.payment_app import AMOUNT_LIMIT, SECRET, SUB_RUN_TOOL_NAME, format_receipt
from support.waiting import wait_until
from toolwire import ConfigError, Reply, ToolResult

_CALL_RECORD_KINDS = ("checked", "started", "supplied", "finished")


def get_results(conversation):
    return [message for message in conversation.messages if isinstance(message, ToolResult)]


def limit_amount(values):
    return values | {"amount": str(AMOUNT_LIMIT)}


class LedgerInvariants(RuleBasedStateMachine):
    """The base class of `RunMachine`, which has the rules and sets the attributes that these checks read."""

    def get_finished_numbers(self):
        """Return the calls that finished in this process. A killed process may lose a result that it did not emit."""
        return {record.number for record in self.ledger.read("finished") if record.process_id == os.getpid()}

    def select_required_numbers(self, numbers, results):
        """Drop the child calls whose results only their sub-run read, if `results` closes it as "may have run"."""
        closed_ids = {result.call_id for result in results if result.is_error and "may have run" in result.text}
        late_numbers = {record.number for record in self.ledger.read("finished") if record.was_blocked}
        return {
            number for number in numbers if number in late_numbers or self.sub_run_ids.get(number) not in closed_ids
        }

    def read_stored_results(self):
        if not self.store:
            return []
        with suppress(ConfigError):
            return [*get_results(self.store.load(self.conversation.id)), *self.store.late_results(self.conversation.id)]
        return []

    def are_results_stored(self):
        received_text = " ".join(record.text for record in self.ledger.read("received"))
        results = self.read_stored_results()
        stored_text = " ".join(result.text for result in results)
        numbers = self.get_finished_numbers() | set(map(int, re.findall(r"Receipt (\d+):", received_text)))
        numbers = self.select_required_numbers(numbers, results)
        return all(
            format_receipt(number) in stored_text for number in numbers if self.users[number] == self.conversation.id
        )

    def get_results_in_memory(self):
        return [
            result
            for conversation in self.conversations
            for result in (*get_results(conversation), *conversation.late_results)
        ]

    def get_text_in_memory(self):
        """Return all that the conversations hold. Their JSON includes the history of each paused sub-run."""
        texts = [conversation.to_json() for conversation in self.conversations]
        return " ".join([*texts, *(result.text for result in self.get_results_in_memory())])

    @invariant()
    def check_values_were_checked(self):
        """A tool receives the values that the hook let through, which come from the model or from an edit."""
        checked_values = defaultdict(list)
        source_values = {number: [plan.resolve_values()] for number, plan in self.plans.items()}
        for record in self.ledger.read("checked", "decided", "paused", "started"):
            if record.kind == "checked":
                checked_values[record.number].append(record.values)
            elif record.kind == "decided":
                source_values[record.number] += [record.values] if record.is_edit else []
            else:
                sources = source_values[record.number]
                assert record.values in [*sources, *map(limit_amount, sources)], f"{record.kind} with altered values"
                assert record.values in checked_values[record.number], f"{record.kind} with values that no hook saw"

    @invariant()
    def check_calls_were_approved(self):
        """A call that paused, or that satisfies the predicate, runs only as its latest decision allows."""
        paused_numbers = set()
        decisions = {}
        for record in self.ledger.read("paused", "decided", "started", "cancelled"):
            decision = decisions.get(record.number)
            if record.kind == "paused":
                paused_numbers.add(record.number)
            elif record.kind == "decided":
                decisions[record.number] = record
            elif record.kind == "cancelled":
                assert record.number not in paused_numbers, "an approved call was cancelled after it started"
            elif record.requires_approval or record.number in paused_numbers:
                assert decision, "a call ran without a decision"
                assert decision.values, "a denied call ran"
                allowed_values = [decision.values, *([limit_amount(decision.values)] if decision.is_edit else [])]
                assert record.values in allowed_values, "a call ran with values that were not approved"

    @invariant()
    def check_calls_run_once(self):
        records = self.ledger.read("started")
        for number, count in Counter(record.number for record in records).items():
            is_idempotent = self.plans[number].tool_name == "charge_idempotent"
            assert count <= 1 + (self.kill_count if is_idempotent else 0), "a call ran twice"
        keys = defaultdict(set)
        numbers = defaultdict(set)
        for record in records:
            keys[record.number, json.dumps(record.values)].add(record.idempotency_key)
            numbers[record.idempotency_key].add(record.number)
        assert all(len(call_keys) == 1 for call_keys in keys.values()), "an idempotency key changed between attempts"
        assert all(len(key_numbers) == 1 for key_numbers in numbers.values()), "two calls share an idempotency key"

    @invariant()
    def check_calls_have_a_valid_origin(self):
        for record in self.ledger.read("started"):
            assert record.number not in self.unfinished_reply_numbers, "a call of an unfinished reply ran"
            assert record.user == self.users[record.number], "a call received another user's context"

    @invariant()
    def check_finished_results_are_kept(self):
        def are_results_kept():
            required_numbers = self.select_required_numbers(numbers, self.get_results_in_memory())
            text = self.get_text_in_memory()
            return all(format_receipt(number) in text for number in required_numbers)

        numbers = self.get_finished_numbers()
        wait_until(are_results_kept, "every finished result is in messages or late_results")

    @invariant()
    def check_results_passed_the_hook(self):
        assert SECRET not in self.get_text_in_memory(), "a result was kept without passing AfterCall"
        for result in self.read_stored_results():
            assert SECRET not in result.text, "a result was stored without passing AfterCall"

    @invariant()
    def check_history_is_true(self):
        for message in self.conversation.messages:
            if isinstance(message, Reply):
                self.check_reply_is_unchanged(message)
            elif isinstance(message, ToolResult) and message.call_id in self.script.tasks:
                self.check_sub_run_result_is_true(message)
            elif isinstance(message, ToolResult):
                self.check_result_is_true(message.call_id, message.text, message.is_error)

    def check_sub_run_result_is_true(self, result):
        if not result.is_error:
            for call_id, text in json.loads(result.text).items():
                self.check_result_is_true(f"{result.call_id}/{call_id}", text, is_error=None)
        elif "may have run" not in result.text:
            started_ids = {self.sub_run_ids.get(record.number) for record in self.ledger.read("started")}
            assert result.call_id not in started_ids, f"a sub-run with a started call is reported as: {result.text}"

    def check_result_is_true(self, call_id, text, is_error):
        """`is_error` is None for a child call, because the answer of its sub-run has only the text."""
        number = self.call_numbers.get((self.conversation.id, call_id))
        assert number is not None, "a duplicated call was answered as a separate call"
        records = {record.kind: record for record in self.ledger.read(*_CALL_RECORD_KINDS) if record.number == number}
        if "Receipt" in text:
            assert format_receipt(number) in text, "a call has another call's result"
            outcome = records.get("finished") or records["supplied"]
            assert is_error in (None, outcome.is_error), "a result has the wrong is_error"
        elif "may have run" in text:
            assert "checked" in records, "a call that was never admitted is reported as 'may have run'"
        else:
            assert "started" not in records, f"a started call is reported as: {text}"

    def check_reply_is_unchanged(self, reply):
        for call in reply.calls:
            if call.arguments:
                is_sub_run = call.name == SUB_RUN_TOOL_NAME
                expected_account = None if is_sub_run else self.plans[call.arguments["number"]].account
                assert call.arguments.get("account") == expected_account, "a callback changed the history"
