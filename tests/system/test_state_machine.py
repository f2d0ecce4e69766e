"""A seeded state machine that checks toolwire's invariants against a ledger of real side effects.

It drives ordinary calls, external calls and the child calls of sub-runs through pauses, decisions, hooks, policy
changes, cancellation, timeouts, killed processes and reloads, using only the public API. The invariants are in
support/ledger_invariants.py. `make chaos` runs the long version.

Rules have no preconditions and draw nothing from the state, because the state depends on thread scheduling.
"""

import multiprocessing
import os
import signal
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import pytest
from anyio.from_thread import start_blocking_portal
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule, run_state_machine_as_test

from support.ledger_invariants import LedgerInvariants
from support.payment_app import (
    DEFAULT_ACCOUNT,
    EXIT_EVENTS,
    EXTERNAL_TOOL_NAME,
    RUN_ERRORS,
    SUB_RUN_TOOL_NAME,
    TOOL_NAMES,
    Execution,
    Ledger,
    ModelScript,
    PaymentApp,
    Policy,
    create_outcome,
    extract_values,
    run_until_killed,
)
from support.waiting import TIMEOUT_SECONDS, wait_until
from toolwire import (
    ConfigError,
    ConflictError,
    Conversation,
    File,
    Prompt,
    ProviderError,
    RefusalError,
    Runner,
    Store,
    ToolError,
)
from toolwire.testing import Call, Cut, ScriptedModel, Turn

IS_LONG = os.environ.get("TOOLWIRE_CHAOS") == "long"
PROVIDERS = ["anthropic", "openai", "openai-chat"]
DRIVERS = ["run", "arun", "stream", "astream"]
ATTACHMENT_PROMPT = "Continue with this file."
DECISION_NAMES = ["approve", "deny", "edit", "edit_above_limit"]
INTERRUPTIONS = {
    "run": ["kill"],
    "stream": ["kill", "leave_stream"],
    "arun": ["kill", "cancel", "cancel_repeatedly", "cancel_scope"],
    "astream": ["kill", "cancel", "cancel_repeatedly", "cancel_scope", "leave_stream"],
}


@dataclass(frozen=True)
class CallPlan:
    """One call that the model makes. An `account` of None is omitted.

    The calls of one prompt that have the same `sub_run` are made by one sub-run: all in one reply if it is "parallel",
    and one in each reply if it is "chained". The top-level run makes those with None.
    """

    tool_name: str
    amount: str
    account: str | None
    is_duplicated: bool
    sub_run: str | None

    def create_calls(self, number, call_id, provider):
        # On Messages the simulator would round a long JSON number to a float.
        amount = f'"{self.amount}"' if provider == "anthropic" else self.amount
        account = f', "account": "{self.account}"' if self.account else ""
        call = Call(self.tool_name, f'{{"number": {number}, "amount": {amount}{account}}}', call_id)
        return [call, call] if self.is_duplicated else [call]

    def resolve_values(self):
        return {"account": (self.account or DEFAULT_ACCOUNT).lower(), "amount": self.amount}


call_plans = st.builds(
    CallPlan,
    tool_name=st.sampled_from(TOOL_NAMES),
    amount=st.sampled_from(["5", "500", "13", "99999999999999.99"]),
    account=st.sampled_from([DEFAULT_ACCOUNT, None, "Production", "sandbox"]),
    is_duplicated=st.booleans(),
    sub_run=st.sampled_from([None, "parallel", None, "chained"]),
)
policies = st.builds(
    Policy,
    requires_approval=st.sampled_from([True, True, False]),
    hook_action=st.sampled_from(["allow", "rewrite", "block"]),
    callback_decision=st.none() | st.sampled_from(DECISION_NAMES),
    mutates_arguments=st.booleans(),
)
complete_executions = st.builds(Execution, st.sampled_from(DRIVERS))
interrupted_executions = st.builds(
    lambda pair, point: Execution(*pair, point),
    st.sampled_from([(driver, interruption) for driver in DRIVERS for interruption in INTERRUPTIONS[driver]]),
    st.just("in_tool") | st.sampled_from(list(EXIT_EVENTS)),
)
executions = complete_executions | interrupted_executions
call_plan_lists = st.lists(call_plans, min_size=1, max_size=3)
decision_lists = st.lists(st.sampled_from([*DECISION_NAMES, "approve", None]), min_size=3, max_size=3)


def get_top_level_id(call):
    return call.id.partition("/")[0]


class RunMachine(LedgerInvariants):
    def __init__(self, has_store):
        super().__init__()
        self.resources = ExitStack()
        directory = Path(self.resources.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        self.portal = self.resources.enter_context(start_blocking_portal())
        self.ledger = Ledger(directory / "ledger.jsonl")
        self.database_url = f"sqlite:///{directory}/store.db"
        self.store = Store(self.database_url) if has_store else None
        self.unblock_event = Event()
        self.plans = {}  # By call number.
        self.users = {}  # By call number.
        self.unfinished_reply_numbers = set()
        self.script = ModelScript()
        self.failing_prompts = {ATTACHMENT_PROMPT}
        self.call_numbers = {}  # By conversation id and call id, which for a child call is "parent_id/child_id".
        self.sub_run_ids = {}  # By the number of a child call: the id of the call that starts its sub-run.
        self.conversations = []  # Every Conversation object, because a late result goes to the one that was run.
        self.kill_count = 0
        self.start_conversation()

    @property
    def conversation(self):
        return self.conversations[-1]

    def start_conversation(self):
        self.conversations.append(Conversation(id=f"user-{len(self.conversations)}"))
        self.pending_calls = []
        self.external_calls = []
        self.pause_policy = None
        self.last_resume = None
        self.is_interrupted = False

    @initialize(provider=st.sampled_from(PROVIDERS), policy=policies)
    def configure(self, provider, policy):
        self.provider = provider
        self.model = ScriptedModel(self.script.select_reply, spec=provider)
        self.policy = policy

    def plan_reply(self, plans, failure=None):
        """Script a reply with the calls in `plans`, and return the prompt that triggers it."""
        first_number = len(self.plans)
        calls = []
        for plan in plans:
            if plan.sub_run is None:
                # Call ids restart in each conversation, as they do on servers that count them.
                calls += self.register_call(plan, f"call_{list(self.users.values()).count(self.conversation.id)}")
        for sub_run in dict.fromkeys(plan.sub_run for plan in plans if plan.sub_run):
            calls.append(self.plan_sub_run([plan for plan in plans if plan.sub_run == sub_run]))
        if failure:
            self.unfinished_reply_numbers.update(range(first_number, len(self.plans)))
        step = Turn("Charging.", calls, stop=failure if failure in ("length", "refusal") else None)
        if failure in ("arguments", "before_arguments", "end"):
            step = Cut(step, failure, error="overloaded" if failure == "end" else None)
        prompt = f"Prompt {len(self.script.replies)}"
        self.script.replies[prompt] = ([call.id for call in calls], step)
        if failure:
            self.failing_prompts.add(prompt)
        return prompt

    def register_call(self, plan, call_id, sub_run_id=None):
        """Give `plan` the next number, and return its scripted calls."""
        number = len(self.plans)
        self.plans[number] = plan
        self.users[number] = self.conversation.id
        self.call_numbers[self.conversation.id, f"{sub_run_id}/{call_id}" if sub_run_id else call_id] = number
        if sub_run_id:
            self.sub_run_ids[number] = sub_run_id
        return plan.create_calls(number, call_id, self.provider)

    def plan_sub_run(self, plans):
        """Script a sub-run, and return the call that starts it. Its call ids collide with those of other runs."""
        sub_run_id = f"task_{len(self.script.tasks)}"
        rounds = [self.register_call(plan, f"call_{index}", sub_run_id) for index, plan in enumerate(plans)]
        is_chained = plans[0].sub_run == "chained"
        self.script.tasks[sub_run_id] = rounds if is_chained else [[call for calls in rounds for call in calls]]
        return Call(SUB_RUN_TOOL_NAME, {"prompt": sub_run_id}, sub_run_id)

    def create_app(self, execution):
        if execution.interruption == "kill" and not self.store:
            execution = Execution(execution.driver)
        return PaymentApp(self.ledger, self.policy, execution, self.unblock_event)

    def drive(self, execution, **run_options):
        return self.create_app(execution).drive(self.model, self.store, self.portal, self.conversation, run_options)

    def is_failure_scripted(self, prompt):
        """Return whether the turn of `prompt`, or else of the latest prompt, fails at the provider."""
        if prompt is None:
            prompts = [message for message in self.conversation.messages if isinstance(message, Prompt)]
            prompt = prompts[-1].parts[0] if prompts else None
        return (prompt[0] if isinstance(prompt, list) else prompt) in self.failing_prompts

    def execute_run(self, execution, expected_errors=(), **run_options):
        """Run the current conversation, and record the calls that pause. Return whether the run returned."""
        if execution.interruption == "kill" and self.store:
            self.execute_run_in_killed_process(execution, run_options)
            return False
        if self.is_failure_scripted(run_options.get("prompt")):
            expected_errors += (ProviderError, RefusalError)
        try:
            run = self.drive(execution, **run_options)
        except expected_errors:
            return False
        except ConflictError:
            assert self.is_interrupted, "ConflictError with no interrupted run or call"
            self.unblock_calls()
            self.reload_from_store()
            return False
        if run is None:
            self.is_interrupted = True
            return False
        self.pending_calls = list(run.pending)
        self.pause_policy = self.policy
        for call in run.pending:
            self.ledger.append("paused", call.arguments["number"], values=extract_values(call.arguments))
        self.external_calls = list(run.pending_results)
        for call in run.pending_results:
            self.start_external_call(call)
        return True

    def start_external_call(self, call):
        """Record the side effect of an external call once for each key, as a queue that deduplicates would."""
        if any(record.idempotency_key == call.key for record in self.ledger.read("started")):
            return
        values = extract_values(call.arguments)
        # An interrupted run may have admitted the call under an earlier policy.
        is_gated = self.policy.requires_approval and not self.is_interrupted
        self.ledger.append(
            "started",
            call.arguments["number"],
            values=values,
            user=self.conversation.id,
            idempotency_key=call.key,
            requires_approval=is_gated and values["account"] == DEFAULT_ACCOUNT,
            process_id=None,
        )

    def execute_run_in_killed_process(self, execution, run_options):
        self.unblock_calls()
        app = PaymentApp(self.ledger, self.policy, execution, unblock_event=None)
        arguments = (app, self.script, self.provider, self.database_url, self.conversation, run_options)
        # A plain fork could copy a lock that another thread holds inside SQLite.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["support.payment_app", "sqlalchemy.dialects.sqlite"])
        process = context.Process(target=run_until_killed, args=arguments)
        process.start()
        self.resources.callback(process.kill)
        process.join(TIMEOUT_SECONDS)
        assert process.exitcode == -signal.SIGKILL
        self.kill_count += 1
        self.is_interrupted = True
        self.reload_from_store()

    @rule(plans=call_plan_lists, execution=executions)
    def send_prompt(self, plans, execution):
        self.execute_run(execution, prompt=self.plan_reply(plans))

    @rule(
        plans=call_plan_lists,
        failure=st.sampled_from(["length", "refusal", "arguments", "before_arguments", "end"]),
        execution=complete_executions,
    )
    def receive_unfinished_reply(self, plans, failure, execution):
        self.execute_run(execution, prompt=self.plan_reply(plans, failure))

    @rule(execution=complete_executions)
    def send_rejected_attachment(self, execution):
        attachment = File(b"%PDF-1.4 truncated", "application/pdf", name="invoice.pdf")
        self.execute_run(execution, prompt=[ATTACHMENT_PROMPT, attachment])

    @rule(decision_names=decision_lists, execution=executions)
    def resume(self, decision_names, execution):
        if not self.conversation.messages:
            return
        app = self.create_app(execution)
        unanswered_ids = {call.id for call in self.conversation.unanswered}
        decisions = {
            call.key: app.decide(call, decision_name)
            for call, decision_name in zip(self.pending_calls, decision_names, strict=False)
            if decision_name and get_top_level_id(call) in unanswered_ids
        }
        # A decision may be refused if the hook blocks its edit, or now changes the arguments that were shown.
        may_be_refused = decisions and (
            self.policy.hook_action == "block" or self.policy.hook_action != self.pause_policy.hook_action
        )
        supplied_calls = [
            call
            for call, decision_name in zip(self.external_calls, reversed(decision_names), strict=False)
            if decision_name and get_top_level_id(call) in unanswered_ids
        ]
        results = {
            call.key: create_outcome(call.arguments["number"], call.arguments["amount"]) for call in supplied_calls
        }
        for call in supplied_calls:
            self.ledger.append("supplied", call.arguments["number"], is_error=isinstance(results[call.key], ToolError))
        answers = {"decisions": decisions, "results": results}
        if decisions or results:
            self.last_resume = (self.conversation.to_json(), answers)
        if not self.execute_run(execution, (ConfigError,) if may_be_refused else (), **answers):
            self.forget_stale_calls()
            return
        for call in supplied_calls:
            is_error = isinstance(results[call.key], ToolError)
            self.ledger.append(
                "finished", call.arguments["number"], is_error=is_error, was_blocked=False, process_id=os.getpid()
            )

    def forget_stale_calls(self):
        """Drop the pending calls for which `conversation.unanswered` does not show whether a decision was applied."""
        self.pending_calls = [
            call for call in self.pending_calls if "/" not in call.id and call.name != EXTERNAL_TOOL_NAME
        ]
        self.external_calls = [call for call in self.external_calls if "/" not in call.id]

    @rule(
        plans=call_plan_lists,
        policy=st.none() | policies,
        should_reload=st.booleans(),
        decision_names=decision_lists,
        execution=executions,
    )
    def pause_and_resume(self, plans, policy, should_reload, decision_names, execution):
        """The sequence that matters most, as one rule so that short examples reach it."""
        self.policy = replace(self.policy, requires_approval=True, callback_decision=None)
        self.send_prompt(plans, Execution(execution.driver))
        self.policy = policy or self.policy
        if should_reload:
            self.reload_from_json()
        self.resume(decision_names, execution)
        if self.external_calls or any("/" in call.id for call in self.pending_calls):
            self.resume(decision_names, execution)

    @rule(execution=complete_executions)
    def repeat_decisions(self, execution):
        """With a store, the decisions go to a copy of the conversation from before they were first sent."""
        if not self.last_resume:
            return
        snapshot, answers = self.last_resume
        if self.store:
            self.conversations.append(Conversation.from_json(snapshot))
        if not self.execute_run(execution, RUN_ERRORS, **answers):
            self.forget_stale_calls()
        self.reload_from_store()

    @rule(policy=policies)
    def change_policy(self, policy):
        self.policy = policy

    def reload_from_json(self):
        self.conversations.append(Conversation.from_json(self.conversation.to_json()))

    def reload_from_store(self):
        if self.store:
            try:
                conversation = self.store.load(self.conversation.id)
            except ConfigError:  # The first run ended before it saved anything.
                conversation = Conversation(id=self.conversation.id)
            self.conversations.append(conversation)

    @rule(from_store=st.booleans())
    def reload(self, from_store):
        if from_store:
            self.reload_from_store()
        else:
            self.reload_from_json()

    @rule()
    def unblock_calls(self):
        def have_calls_ended():
            started = [record for record in self.ledger.read("started") if record.process_id == os.getpid()]
            ended = {record.number for record in self.ledger.read("finished", "cancelled")}
            return all(record.number in ended for record in started)

        self.unblock_event.set()
        self.unblock_event = Event()
        wait_until(have_calls_ended, "every started call has ended")
        self.check_finished_results_are_kept()

    @rule()
    def switch_user(self):
        self.finish_conversation()
        self.start_conversation()

    def finish_conversation(self):
        """The conversation continues on every provider, and the store has each result that was produced."""

        def try_to_continue():
            self.reload_from_store()
            with suppress(ConflictError):
                return self.drive(Execution(), prompt="Continue")

        self.unblock_calls()
        assert wait_until(try_to_continue, "the conversation accepts a prompt").text == "Done."
        for provider in PROVIDERS:
            copy = Conversation.from_json(self.conversation.to_json())
            assert Runner(ScriptedModel(["Done."], spec=provider)).run("Continue", copy).text == "Done."
        if self.store:
            assert self.store.load(self.conversation.id) == self.conversation
            wait_until(self.are_results_stored, "the store has every finished result")
        self.check_history_is_true()

    def teardown(self):
        with self.resources:
            try:
                if sys.exception() is None and hasattr(self, "model"):
                    self.finish_conversation()
            finally:
                self.unblock_event.set()
                if self.store:
                    self.store.close()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux detects a killed worker before its lease expires")
@pytest.mark.parametrize("has_store", [False, True], ids=["memory", "store"])
def test_invariants_hold(has_store):
    # Shrinking repeats a failure many times, and a lost result takes TIMEOUT_SECONDS to detect.
    options = settings(
        max_examples=150 if IS_LONG else 10, stateful_step_count=20 if IS_LONG else 8, phases=[Phase.generate]
    )
    run_state_machine_as_test(lambda: RunMachine(has_store), settings=options)
