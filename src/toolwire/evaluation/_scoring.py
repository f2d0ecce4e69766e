"""Comparing the calls of a reply with the expected calls."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toolwire._errors import ConfigError
from toolwire._json import Json, dump_exact_text, get_decimal_value
from toolwire._messages.calls import ToolCall
from toolwire._tools.definition import Tool, ValidatedCall
from toolwire._tools.index import ToolIndex

from ._cases import ExpectedCall

_ABSENT = sentinel("_ABSENT")


@dataclass(frozen=True)
class Score:
    """The checks of one reply.

    Attributes:
        has_right_tools: It makes each expected call, by name. If none is expected, it makes none.
        has_valid_arguments: Every call names an offered tool and passes its validation. None if there is no call.
        has_matching_arguments: Each expected call with arguments has its own matching call. None if there is none.
        needless_call_count: The number of calls whose name is not expected, or not expected that often.
        failures: One sentence for each failed check.
    """

    has_right_tools: bool
    has_valid_arguments: bool | None
    has_matching_arguments: bool | None
    needless_call_count: int
    failures: tuple[str, ...]

    @property
    def passed(self) -> bool:
        """Whether the reply is complete and passes every check."""
        return not self.failures


def score_calls(
    calls: Sequence[ToolCall], expected_calls: Sequence[ExpectedCall], tools: ToolIndex, reply_failure: str
) -> Score:
    """Score `calls`. `reply_failure` is the reason why the reply is not a complete answer, if there is one."""
    actual_counts = Counter(call.name for call in calls)
    expected_counts = Counter(expected.name for expected in expected_calls)
    missing_counts = expected_counts - actual_counts
    needless_counts = actual_counts - expected_counts
    failures = [reply_failure] if reply_failure else []
    failures += [f"Missing call to {name}." for name in missing_counts.elements()]
    failures += [f"Needless call to {name}." for name in needless_counts.elements()]
    valid_calls = []
    for call in calls:
        try:
            valid_calls.append(_validate_call(call, tools))
        except Exception as error:  # A tool's own validator may raise any exception.
            if not (reply_failure and call.problem):  # Such a problem only repeats `reply_failure`.
                failures.append(f"Invalid call to {call.name}: {_format_violations(error)}")
    constrained_calls = [expected for expected in expected_calls if expected.arguments is not None]
    unmatched_calls = _find_unmatched_calls(constrained_calls, valid_calls)
    for expected in unmatched_calls:
        if expected.name in actual_counts:
            failures.append(f"No call to {expected.name} has the arguments {dump_exact_text(expected.arguments)}.")
    return Score(
        has_right_tools=not missing_counts if expected_calls else not (calls or reply_failure),
        has_valid_arguments=len(valid_calls) == len(calls) if calls else None,
        has_matching_arguments=not unmatched_calls if constrained_calls else None,
        needless_call_count=needless_counts.total(),
        failures=tuple(failures),
    )


def validate_expected_arguments(expected: ExpectedCall, tool: Tool) -> None:
    """Raise `ConfigError` if no valid call of `tool` can have the arguments of `expected`."""
    if expected.arguments is None:
        return
    try:
        if expected.arguments.keys() >= set(tool.parameters.get("required", ())):
            tool.validate(ToolCall("", tool.name, expected.arguments))
        elif (names := tool.parameters.get("properties")) and not tool.parameters.get("additionalProperties"):
            for name in expected.arguments:
                if name not in names:
                    raise ValueError(f"{name!r} is not one of its parameters ({', '.join(names)})")
    except Exception as error:
        raise ConfigError(f"The expected arguments of {tool.name!r} are invalid: {_format_violations(error)}") from None


def _format_violations(error: Exception) -> str:
    return "; ".join(line.removeprefix("- ") for line in str(error).splitlines()) or type(error).__name__


def _validate_call(call: ToolCall, tools: ToolIndex) -> ValidatedCall:
    if call.problem:
        raise ValueError(call.problem)
    if (tool := tools.get(call.name)) is None:
        raise LookupError("no such tool was offered")
    return tool.validate(call)


def _find_unmatched_calls(expected_calls: list[ExpectedCall], calls: list[ValidatedCall]) -> list[ExpectedCall]:
    """Return the expected calls outside a maximum bipartite matching. A greedy one fails with partial arguments."""
    candidates = [
        [index for index, call in enumerate(calls) if _matches_expected_call(call, expected)]
        for expected in expected_calls
    ]
    expected_index_by_call: dict[int, int] = {}

    def find_augmenting_path(expected_index: int, visited: set[int]) -> bool:
        for call_index in sorted(candidates[expected_index], key=expected_index_by_call.__contains__):
            if call_index not in visited:
                visited.add(call_index)
                previous_index = expected_index_by_call.get(call_index)
                if previous_index is None or find_augmenting_path(previous_index, visited):
                    expected_index_by_call[call_index] = expected_index
                    return True
        return False

    return [expected for index, expected in enumerate(expected_calls) if not find_augmenting_path(index, set())]


def _matches_expected_call(call: ValidatedCall, expected: ExpectedCall) -> bool:
    """Whether the function would receive the same values. A required argument that is not listed may have any."""
    tool = call.tool
    if tool.name != expected.name:
        return False
    submitted = call.submitted.arguments or {}
    required = {name: submitted[name] for name in tool.parameters.get("required", ()) if name in submitted}
    try:
        reference = tool.validate(ToolCall("", tool.name, required | (expected.arguments or {})))
    except Exception:
        return False
    # An argument that both calls omit is not compared, because a default factory may return different values.
    return all(
        _is_argument_equal(name, submitted, reference.submitted.arguments)
        or _is_argument_equal(name, call.resolved.arguments, reference.resolved.arguments)
        for name in submitted.keys() | (expected.arguments or {}).keys()
    )


def _is_argument_equal(name: str, left: Json | None, right: Json | None) -> bool:
    return _is_json_equal((left or {}).get(name, _ABSENT), (right or {}).get(name, _ABSENT))


def _is_json_equal(left: Any, right: Any) -> bool:
    """Unlike `==`, distinguish true from 1, and compare every digit of a number."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_is_json_equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_is_json_equal, left, right, strict=True))
    if isinstance(left, bool) or isinstance(right, bool):
        return left is right
    if isinstance(left, int | float) and isinstance(right, int | float):
        return get_decimal_value(left) == get_decimal_value(right)
    return bool(left == right)
