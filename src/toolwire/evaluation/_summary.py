"""The aggregate results of one model."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil
from statistics import fmean, median

from toolwire._messages.usage import Usage

from ._scoring import Score
from ._statistics import Estimate, estimate_difference, estimate_rate
from ._trials import Trial


@dataclass(frozen=True)
class ModelSummary:
    """The results of one model. A rate excludes provider errors, and is None if it applies to no reply.

    Attributes:
        passed: The rate of complete replies that pass every check.
        difference: `passed` minus that of the first model, over the cases that both answered.
        right_tool: The rate of `Score.has_right_tools`.
        valid_arguments: The rate of `Score.has_valid_arguments`, over the replies that have calls.
        matching_arguments: The rate of `Score.has_matching_arguments`, over the cases that specify arguments.
        needless_calls: The rate of replies that have at least one needless call.
        reply_count: The number of scored replies.
        incomplete_count: How many of those were truncated, refused, or rejected by the provider.
        error_count: The number of requests that ended in a provider error.
        unanswered_case_count: The number of cases for which every repeat did.
        median_seconds: The median latency.
        p95_seconds: The 95th percentile of the latency.
        usage: The total token counts.
        cost: The total cost in US dollars, or None if that of any reply is unknown.
    """

    passed: Estimate | None
    difference: Estimate | None
    right_tool: Estimate | None
    valid_arguments: Estimate | None
    matching_arguments: Estimate | None
    needless_calls: Estimate | None
    reply_count: int
    incomplete_count: int
    error_count: int
    unanswered_case_count: int
    median_seconds: float | None
    p95_seconds: float | None
    usage: Usage
    cost: Decimal | None


def summarize_trials(trials: Sequence[Trial], baseline_trials: Sequence[Trial]) -> ModelSummary:
    """Aggregate the trials of one model. `baseline_trials` is empty if that model is the baseline."""

    def estimate_check(get_check: Callable[[Score], bool | None]) -> Estimate | None:
        return estimate_rate(_average_repeats(trials, get_check).values())

    pass_rates = _average_repeats(trials, lambda score: score.passed)
    baseline_rates = _average_repeats(baseline_trials, lambda score: score.passed)
    differences = [rate - baseline_rates[case_id] for case_id, rate in pass_rates.items() if case_id in baseline_rates]
    responses = [trial.response for trial in trials if trial.response]
    latencies = sorted(response.seconds for response in responses if response.seconds is not None)
    costs = [response.cost for response in responses if response.cost is not None]
    return ModelSummary(
        passed=estimate_rate(pass_rates.values()),
        difference=estimate_difference(differences),
        right_tool=estimate_check(lambda score: score.has_right_tools),
        valid_arguments=estimate_check(lambda score: score.has_valid_arguments),
        matching_arguments=estimate_check(lambda score: score.has_matching_arguments),
        needless_calls=estimate_check(lambda score: score.needless_call_count > 0),
        reply_count=len(responses),
        incomplete_count=sum(bool(response.failure) for response in responses),
        error_count=len(trials) - len(responses),
        unanswered_case_count=len({trial.case.id for trial in trials}) - len(pass_rates),
        median_seconds=median(latencies) if latencies else None,
        p95_seconds=latencies[ceil(0.95 * len(latencies)) - 1] if latencies else None,
        usage=sum((response.usage for response in responses), Usage()),
        cost=sum(costs, Decimal(0)) if costs and len(costs) == len(responses) else None,
    )


def _average_repeats(trials: Sequence[Trial], get_check: Callable[[Score], bool | None]) -> dict[str, float]:
    """Return the rate of a check for each case to which it applies, by case id."""
    checks_by_case = defaultdict(list)
    for trial in trials:
        if trial.score and (check := get_check(trial.score)) is not None:
            checks_by_case[trial.case.id].append(check)
    return {case_id: fmean(checks) for case_id, checks in checks_by_case.items()}
