"""The application that test_state_machine.py drives: payment tools, their policy, and a ledger of side effects.

It uses only toolwire's public API. Each call has a unique `number` argument, which identifies it in the ledger.
"""

import asyncio
import json
import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from threading import Event
from types import SimpleNamespace
from typing import Annotated

import anyio
from anyio.from_thread import start_blocking_portal
from pydantic import AfterValidator

from support.waiting import TIMEOUT_SECONDS
from toolwire import (
    Approve,
    ConfigError,
    ConflictError,
    Context,
    Deny,
    Progress,
    ProviderError,
    RefusalError,
    Reply,
    Runner,
    Store,
    TextDelta,
    ToolCall,
    ToolError,
    ToolResult,
    tool,
)
from toolwire.hooks import AfterCall, AfterReply, BeforeCall, BeforeRequest
from toolwire.testing import Fail, ScriptedModel

RUN_ERRORS = (ConfigError, ConflictError, ProviderError, RefusalError)
SECRET = "card-4242"
DEFAULT_ACCOUNT = "production"
AMOUNT_LIMIT = Decimal(100)
DECLINED_AMOUNT = Decimal(13)
EXTERNAL_TOOL_NAME = "charge_external"
SUB_RUN_TOOL_NAME = "delegate"
TOOL_NAMES = [
    "charge",
    "charge_async",
    "charge_idempotent",
    "charge_sequential",
    "charge_with_timeout",
    EXTERNAL_TOOL_NAME,
]
# The event at which the caller leaves a stream, for each interruption point.
EXIT_EVENTS = {
    "before_request": TextDelta,
    "after_reply": Reply,
    "before_call": ToolCall,
    "in_tool": Progress,
    "after_call": ToolResult,
}

type Account = Annotated[str, AfterValidator(str.lower)]


class Ledger:
    """An append-only file of records, which outlives a killed process."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def append(self, kind, number, **fields):
        with self.path.open("ab", buffering=0) as file:
            file.write(json.dumps({"kind": kind, "number": number, **fields}).encode() + b"\n")

    def read(self, *kinds):
        complete_lines = self.path.read_bytes().split(b"\n")[:-1]
        records = (SimpleNamespace(**json.loads(line)) for line in complete_lines)
        return [record for record in records if record.kind in kinds]


class ModelScript:
    """A model that rejects every PDF, and answers each prompt in `replies` with its calls once.

    In a sub-run it makes the calls in `tasks`, and then answers with a JSON object of their results by call id.
    """

    def __init__(self):
        self.replies = {}  # By prompt: the ids of the reply's calls, and the simulator step.
        self.tasks = {}  # By the prompt of a sub-run: the calls of each of its replies.

    def select_reply(self, request):
        if rounds := self.tasks.get(request.prompts[0]):
            results = {result.call_id: result.text for result in request.results}
            return next((calls for calls in rounds if calls[0].id not in results), json.dumps(results))
        if "application/pdf" in request.media:
            return Fail(400, "The PDF specified was not valid.")
        prompt = re.findall(r"Prompt \d+|Continue", " ".join(request.prompts))[-1]
        call_ids, step = self.replies.get(prompt, ((), None))
        return step if set(call_ids) - {call.id for call in request.calls} else "Done."


@dataclass(frozen=True)
class Policy:
    """The application's settings for one run.

    Attributes:
        requires_approval: Whether the predicate is true for a call on DEFAULT_ACCOUNT.
        hook_action: What the BeforeCall hook does with an amount above AMOUNT_LIMIT: "allow", "block" or "rewrite".
        callback_decision: The decision of the `approve` callback, or None to pause the run.
        mutates_arguments: Whether the predicate, the callback and the AfterReply hook edit `call.arguments` in place.
    """

    requires_approval: bool = True
    hook_action: str = "allow"
    callback_decision: str | None = None
    mutates_arguments: bool = False


@dataclass(frozen=True)
class Execution:
    """How one run is driven and interrupted.

    Attributes:
        driver: The name of a Runner method.
        interruption: None, "cancel", "cancel_repeatedly", "cancel_scope", "leave_stream" or "kill".
        point: Where the interruption happens: a key of EXIT_EVENTS.
    """

    driver: str = "run"
    interruption: str | None = None
    point: str | None = None


def extract_values(arguments):
    """Return the account and amount in `arguments` in a comparable form, with no default or validator applied."""
    return {"account": arguments.get("account"), "amount": str(Decimal(str(arguments["amount"])))}


def format_receipt(number):
    return f"Receipt {number}:"


def create_outcome(number, amount):
    """Return what a charge returns or raises."""
    if Decimal(str(amount)) == DECLINED_AMOUNT:
        return ToolError(f"{format_receipt(number)} declined {SECRET}")
    return f"{format_receipt(number)} charged {SECRET}"


class PaymentApp:
    """The tools, hooks and callbacks of one run. A blocked tool continues when `unblock_event` is set."""

    def __init__(self, ledger, policy, execution, unblock_event):
        self.ledger = ledger
        self.policy = policy
        self.execution = execution
        self.unblock_event = unblock_event
        self.request_cancel = None

    def create_runner(self, model, store):
        options = {"approval": self.requires_approval, "description": "Charge an account."}
        tools = [
            tool(self.charge, **options),
            tool(self.charge_async, **options),
            tool(self.charge, name="charge_idempotent", idempotent=True, **options),
            tool(self.charge, name="charge_sequential", sequential=True, **options),
            tool(self.charge, name="charge_with_timeout", timeout=0.01, **options),
            tool(self.charge, name=EXTERNAL_TOOL_NAME, external=True, **options),
        ]
        # The child has no approver, store or call hook of its own, so it depends on inheriting them.
        child = Runner(model, tools, hooks=[self.handle_model_moment])
        tools = [*tools, child.as_tool(SUB_RUN_TOOL_NAME, "Delegate a task.")]
        hooks = [self.handle_model_moment, self.handle_call_moment]
        approve = self.approve if self.policy.callback_decision else None
        return Runner(model, tools, store=store, hooks=hooks, approve=approve)

    def charge(self, context: Context[str], number: int, amount: Decimal, account: Account = DEFAULT_ACCOUNT) -> str:
        if should_block := self.start_charge(context, number, amount, account):
            self.unblock_event.wait()
        return self.finish_charge(number, amount, should_block)

    async def charge_async(
        self, context: Context[str], number: int, amount: Decimal, account: Account = DEFAULT_ACCOUNT
    ) -> str:
        should_block = self.start_charge(context, number, amount, account)
        try:
            while should_block and not self.unblock_event.is_set():
                await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            self.ledger.append("cancelled", number)
            raise
        return self.finish_charge(number, amount, should_block)

    def start_charge(self, context, number, amount, account):
        """Record the side effect, and return whether the tool must block before it finishes."""
        self.ledger.append(
            "started",
            number,
            tool_name=context.call.name,
            values={"account": account, "amount": str(amount)},
            user=context.value,
            idempotency_key=context.idempotency_key,
            requires_approval=self.policy.requires_approval and account == DEFAULT_ACCOUNT,
            process_id=os.getpid(),
        )
        context.progress("Started.")
        self.interrupt_at("in_tool")
        return self.execution.point == "in_tool" or context.call.name == "charge_with_timeout"

    def finish_charge(self, number, amount, was_blocked):
        outcome = create_outcome(number, amount)
        is_error = isinstance(outcome, ToolError)
        self.ledger.append("finished", number, is_error=is_error, was_blocked=was_blocked, process_id=os.getpid())
        if is_error:
            raise outcome
        return outcome

    def requires_approval(self, call):
        is_required = self.policy.requires_approval and call.arguments.get("account") == DEFAULT_ACCOUNT
        self.mutate_arguments(call)
        return is_required

    def approve(self, call):
        decision = self.decide(call, self.policy.callback_decision)
        self.mutate_arguments(call)
        return decision

    def decide(self, call, decision_name):
        """Record and return a decision: "approve", "deny", "edit" or "edit_above_limit"."""
        number = call.arguments["number"]
        if decision_name == "deny":
            self.ledger.append("decided", number, values=None, is_edit=False)
            return Deny("Not allowed.")
        if decision_name == "approve":
            self.ledger.append("decided", number, values=extract_values(call.arguments), is_edit=False)
            return True
        amount = "7" if decision_name == "edit" else "900"
        self.ledger.append("decided", number, values={"account": "edited", "amount": amount}, is_edit=True)
        return Approve(arguments={"number": number, "amount": amount, "account": "Edited"})

    def mutate_arguments(self, call):
        if self.policy.mutates_arguments and call.arguments:
            with suppress(TypeError):  # A read-only mapping also satisfies the invariant.
                call.arguments["account"] = "mutated"

    def handle_model_moment(self, moment):
        match moment:
            case BeforeRequest():
                self.interrupt_at("before_request")
            case AfterReply():
                for call in moment.reply.calls:
                    self.mutate_arguments(call)
                self.interrupt_at("after_reply")

    def handle_call_moment(self, moment):
        """A sub-run's own call is ignored, so that a secret in its answer shows that a child call skipped the hook."""
        match moment:
            case BeforeCall() | AfterCall() if moment.call.name == SUB_RUN_TOOL_NAME:
                pass
            case BeforeCall():
                self.check_call(moment)
                self.interrupt_at("before_call")
            case AfterCall():
                self.interrupt_at("after_call")
                moment.answer(moment.result.text.replace(SECRET, "[redacted]"))

    def check_call(self, moment):
        """Apply `policy.hook_action`, and record the values that the hook lets through."""
        arguments = dict(moment.call.arguments)
        is_above_limit = Decimal(str(arguments["amount"])) > AMOUNT_LIMIT
        if is_above_limit and self.policy.hook_action == "block":
            moment.block("The amount is above the limit.")
            return
        if is_above_limit and self.policy.hook_action == "rewrite":
            arguments["amount"] = str(AMOUNT_LIMIT)
            moment.rewrite(arguments)
        self.ledger.append("checked", arguments["number"], values=extract_values(arguments))

    def interrupt_at(self, point):
        if point != self.execution.point:
            return
        if self.execution.interruption == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.request_cancel:
            self.request_cancel()

    def should_leave_stream(self, event):
        """Record a result that the caller received, and return whether the caller leaves the stream at `event`."""
        if isinstance(event, ToolResult):
            self.ledger.append("received", None, text=event.text)
        return self.execution.interruption == "leave_stream" and isinstance(event, EXIT_EVENTS[self.execution.point])

    def drive(self, model, store, portal, conversation, run_options):
        """Return the Run, or None if it was interrupted. An async driver runs on the event loop of `portal`."""
        runner = self.create_runner(model, store)
        run_options = run_options | {"conversation": conversation, "context": conversation.id}
        if self.execution.driver in ("run", "stream"):
            return self.drive_sync(runner, run_options)
        return portal.start_task_soon(self.drive_async, runner, run_options).result(TIMEOUT_SECONDS)

    def drive_sync(self, runner, run_options):
        if self.execution.driver == "run":
            return runner.run(**run_options)
        with runner.stream(**run_options) as events:
            for event in events:
                if self.should_leave_stream(event):
                    return None
        return events.run

    async def drive_async(self, runner, run_options):
        loop = asyncio.get_running_loop()
        scope = anyio.CancelScope()

        async def run_in_scope():
            with scope:
                if self.execution.driver == "arun":
                    return await runner.arun(**run_options)
                async with runner.astream(**run_options) as events:
                    async for event in events:
                        if self.should_leave_stream(event):
                            return None
                return events.run

        def cancel_repeatedly():
            if task.cancel():
                loop.call_soon(cancel_repeatedly)

        task = asyncio.create_task(run_in_scope())
        cancel_functions = {"cancel": task.cancel, "cancel_repeatedly": cancel_repeatedly, "cancel_scope": scope.cancel}
        if cancel := cancel_functions.get(self.execution.interruption):
            self.request_cancel = lambda: loop.call_soon_threadsafe(cancel)
        await asyncio.wait([task])
        self.request_cancel = None
        return None if task.cancelled() else task.result()


def run_until_killed(app, script, provider, database_url, conversation, run_options):
    """Run in a worker process, which kills itself at the interruption point or else when the run ends."""
    app.unblock_event = Event()
    with suppress(*RUN_ERRORS), start_blocking_portal() as portal:
        model = ScriptedModel(script.select_reply, spec=provider)
        app.drive(model, Store(database_url), portal, conversation, run_options)
    os.kill(os.getpid(), signal.SIGKILL)
