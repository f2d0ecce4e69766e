"""Sending the requests of an evaluation, with bounded concurrency."""

from collections import deque
from collections.abc import Callable
from functools import partial
from math import inf
from os import PathLike
from typing import Unpack

from toolwire._concurrency.drivers import run_async, run_sync
from toolwire._concurrency.effects import GET_TASK_LOOP, Steps, invoke_callback, receive_message
from toolwire._concurrency.waiting import CompletionQueue, unwrap_outcome
from toolwire._concurrency.workers import start_task
from toolwire._errors import LimitError, ProviderError, RejectedCallError, validate_option
from toolwire._messages.messages import Reply
from toolwire._models.settings import Settings
from toolwire._tools.toolset import ToolsInput

from ._planning import CasesInput, ModelPlan, ModelsInput, Plan, PlannedRequest
from ._report import Report
from ._scoring import score_calls
from ._trials import Response, Trial

DEFAULT_CONCURRENCY = 4

# Receives a trial, the number of finished trials including it, and the total number.
type ProgressCallback = Callable[[Trial, int, int], object]


class EvaluationOptions(Settings, total=False):
    """The `Settings` of each request, and the options that determine which requests are sent.

    Attributes:
        repeats: The number of requests for each case and model (1).
        system: The system prompt of the cases that have none.
        checkpoint: A file to which each response is appended. A request that it already answers is not sent.
    """

    repeats: int
    system: str | None
    checkpoint: str | PathLike[str] | None


def plan_evaluation(
    cases: CasesInput, models: ModelsInput, tools: ToolsInput, **options: Unpack[EvaluationOptions]
) -> dict[str, ModelPlan]:
    """Validate the arguments of `evaluate`, and return the work for each model. It needs no key and sends nothing."""
    return Plan(cases, models, tools, **options).summarize_work()


def evaluate(
    cases: CasesInput,
    models: ModelsInput,
    tools: ToolsInput,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    on_progress: ProgressCallback | None = None,
    **options: Unpack[EvaluationOptions],
) -> Report:
    """Request one reply for each case, model and repeat, and score its calls. No tool function runs.

    Args:
        cases: A path for `load_cases`, or `Case` objects or their JSON form.
        models: Specs or `Model` objects, or a dict of them by label. The first is the baseline.
        tools: As for `Runner`.
        concurrency: The maximum number of requests in progress, over all models.
        on_progress: Called on the caller's thread after each request, with the trial, the number of finished
            trials and the total number.
        options: `repeats`, `system`, `checkpoint`, and the `Settings` of each request.
    """
    return run_sync(execute_plan(Plan(cases, models, tools, **options), concurrency, on_progress))


async def aevaluate(
    cases: CasesInput,
    models: ModelsInput,
    tools: ToolsInput,
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    on_progress: ProgressCallback | None = None,
    **options: Unpack[EvaluationOptions],
) -> Report:
    """`evaluate`, awaited."""
    return await run_async(execute_plan(Plan(cases, models, tools, **options), concurrency, on_progress))


def execute_plan(plan: Plan, concurrency: int, on_progress: ProgressCallback | None) -> Steps[Report]:
    """Send the requests that the checkpoint of `plan` does not answer."""
    validate_option("concurrency", concurrency, type(concurrency) is int and concurrency > 0, "a positive int")
    for label, work in plan.summarize_work().items():
        for endpoint in plan.models[label].endpoints if work.request_count else ():
            endpoint.get_transport()  # A missing key of any model fails before the first billed request.
    plan.checkpoint.prepare_file()
    responses = plan.checkpoint.responses
    trials = {
        request.key: _score_response(request, responses[request.key])
        for request in plan.requests
        if request.key in responses
    }
    unsent_requests = deque(request for request in plan.requests if request.key not in trials)
    loop = yield GET_TASK_LOOP
    completions = CompletionQueue()
    cancel_functions: dict[str, Callable[[], None]] = {}
    try:
        while unsent_requests or cancel_functions:
            while unsent_requests and len(cancel_functions) < concurrency:
                request = unsent_requests.popleft()
                send_request = partial(_send_request, plan, request)
                cancel_functions[request.key] = start_task(loop, send_request, partial(completions.put, request))
            if (message := (yield receive_message(completions, inf))) is None:
                continue
            request, *outcome = message
            del cancel_functions[request.key]
            trials[request.key] = _record_outcome(plan, request, unwrap_outcome(*outcome))
            if on_progress:
                yield invoke_callback(on_progress, trials[request.key], len(trials), len(plan.requests))
    finally:
        for cancel_request in cancel_functions.values():
            cancel_request()
        while message := completions.get():  # These replies are already billed, so a resumed evaluation needs them.
            request, reply, _ = message
            if isinstance(reply, Reply):
                _record_outcome(plan, request, reply)
    return Report(plan.cases, list(plan.models), [trials[request.key] for request in plan.requests], plan.repeats)


async def _send_request(plan: Plan, request: PlannedRequest) -> Reply | ProviderError | LimitError:
    conversation = request.case.create_conversation(plan.system)
    try:
        return await plan.models[request.label].asend(conversation, request.toolset, **plan.settings)
    except (ProviderError, LimitError) as error:
        return error


def _record_outcome(plan: Plan, request: PlannedRequest, outcome: Reply | ProviderError | LimitError) -> Trial:
    if isinstance(outcome, Reply):
        response = Response.from_reply(outcome)
    elif isinstance(outcome, RejectedCallError):  # The model's output is the cause, so this is a wrong answer.
        response = Response(failure=f"The provider rejected the model's call: {outcome}")
    else:
        return Trial(request.case, request.label, request.repeat_index, error=str(outcome))
    plan.checkpoint.append_response(request.key, response)
    return _score_response(request, response)


def _score_response(request: PlannedRequest, response: Response) -> Trial:
    score = score_calls(response.calls, request.case.expected_calls, request.tools, response.failure)
    return Trial(request.case, request.label, request.repeat_index, response, score)
