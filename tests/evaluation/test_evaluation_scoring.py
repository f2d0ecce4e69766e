"""The checks of one reply, and the statistics over cases."""

from decimal import Decimal
from uuid import uuid4

import pytest
from evaluation_support import TOOLS, create_case
from pydantic import Field

from toolwire import ConfigError, Tool
from toolwire.evaluation import Case, ExpectedCall, evaluate
from toolwire.testing import Call, Fail, ScriptedModel, Turn

SEOUL = Call("get_weather", {"city": "Seoul"})
REFUND = Call("refund", {"order": "A7", "amount": 5})


def score_reply(step, *expected_calls, tools=TOOLS):
    return evaluate([Case("Go", expected_calls)], ScriptedModel([step], spec="openai-chat"), tools).trials[0].score


@pytest.mark.parametrize(
    ("step", "has_right_tools", "has_valid_arguments", "has_matching_arguments", "needless_call_count", "passed"),
    [
        (SEOUL, True, True, True, 0, True),
        (Call("get_weather", {"unit": "celsius", "city": "Seoul"}), True, True, True, 0, True),
        (Call("get_weather", {"city": "Seoul", "unit": "kelvin"}), True, True, False, 0, False),
        (Call("get_weather", {"city": "Oslo"}), True, True, False, 0, False),
        (Call("get_weather", {}), True, False, False, 0, False),
        (Call("get_weather", '{"city": '), True, False, False, 0, False),
        (Call("unknown"), False, False, False, 1, False),
        (REFUND, False, True, False, 1, False),
        ([REFUND, SEOUL], True, True, True, 1, False),
        ([SEOUL, SEOUL], True, True, True, 1, False),
        (Turn(calls=[SEOUL], stop="length"), True, False, False, 0, False),
        ("It is clear.", False, None, False, 0, False),
    ],
)
def test_checks(step, has_right_tools, has_valid_arguments, has_matching_arguments, needless_call_count, passed):
    score = score_reply(step, ExpectedCall("get_weather", {"city": "Seoul"}))
    assert score.has_right_tools is has_right_tools
    assert score.has_valid_arguments is has_valid_arguments
    assert score.has_matching_arguments is has_matching_arguments
    assert score.needless_call_count == needless_call_count
    assert score.passed is passed


@pytest.mark.parametrize(
    ("step", "passed"),
    [("Hello.", True), (SEOUL, False), (Turn("Let me", stop="length"), False), (Turn("No.", stop="refusal"), False)],
)
def test_case_that_expects_no_call(step, passed):
    assert score_reply(step).passed is passed


def test_partial_arguments_are_matched_in_any_order():
    calls = [REFUND, Call("refund", {"order": "A7", "amount": 9})]
    assert score_reply(calls, ExpectedCall("refund", {"order": "A7"}), ExpectedCall("refund", {"amount": 5.0})).passed


@pytest.mark.parametrize(
    ("actual", "expected", "passed"), [("1.0", 1, True), ("true", 1, False), ("[0]", [False], False)]
)
def test_values_are_compared_as_json(actual, expected, passed):
    definition = {"name": "store", "parameters": {"type": "object", "properties": {"value": {}}}}
    tools = [Tool.from_schema(definition, external=True)]
    score = score_reply(
        Call("store", f'{{"value": {actual}}}'), ExpectedCall("store", {"value": expected}), tools=tools
    )
    assert score.passed is passed


def test_decimal_is_compared_with_every_digit():
    def pay(amount: Decimal) -> None:
        """Pay an amount."""

    call = Call("pay", '{"amount": 0.10000000000000000001}')
    assert not score_reply(call, ExpectedCall("pay", {"amount": 0.1}), tools=[pay]).passed


def test_generated_default_is_not_compared():
    def create_note(text: str, note_id: str = Field(default_factory=lambda: uuid4().hex)) -> None:
        """Create a note."""

    arguments = {"text": "Hi"}
    assert score_reply(
        Call("create_note", arguments), ExpectedCall("create_note", arguments), tools=[create_note]
    ).passed


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (create_case(name="get_wether"), "No tool named 'get_wether'.*get_weather"),
        (create_case() | {"tools": ["refund"]}, "No tool named 'get_weather'"),
        (create_case(town="Seoul"), "'town' is not one of its parameters"),
        (create_case(name="refund", order="A7", amount="many"), "invalid: amount"),
    ],
)
def test_case_that_cannot_pass_is_rejected_before_any_request(case, message):
    model = ScriptedModel()
    with pytest.raises(ConfigError, match=f"Case 2: .*{message}"):
        evaluate([create_case(), case], model, TOOLS)
    assert not model.requests


def create_model(correct_count):
    """Return a model that answers the prompts "0" to `correct_count - 1` correctly."""
    return ScriptedModel(lambda request: SEOUL if int(request.prompts[-1]) < correct_count else "No idea.")


NUMBERED_CASES = [create_case(str(index)) for index in range(10)]


@pytest.mark.parametrize("repeats", [1, 3])
def test_interval_is_over_cases_and_not_over_repeats(repeats):
    report = evaluate(NUMBERED_CASES, {"model": create_model(8)}, TOOLS, repeats=repeats)
    passed = report.summaries["model"].passed
    assert passed.value == 0.8
    assert (passed.low, passed.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)  # Wilson's interval for 8 of 10.


def test_models_are_compared_on_the_same_cases():
    report = evaluate(NUMBERED_CASES, {"old": create_model(8), "new": create_model(5)}, TOOLS)
    difference = report.summaries["new"].difference
    assert difference.value == pytest.approx(-0.3)
    assert (difference.low, difference.high) == pytest.approx((-0.5445, 0.0445), abs=1e-4)
    assert [case.text for case in report.disagreements] == ["5", "6", "7"]
    assert report.check_threshold(0.8) == ["new: the pass rate 50.0% is below 80.0%."]


def test_provider_errors_are_not_wrong_answers_or_disagreements():
    models = {"up": create_model(2), "down": ScriptedModel([SEOUL, Fail(503)])}
    report = evaluate(NUMBERED_CASES[:2], models, TOOLS, concurrency=1)
    assert report.summaries["down"].passed.value == 1
    assert report.summaries["down"].error_count == 1
    assert not report.disagreements
    assert report.check_threshold(0.5) == ["down: 1 of 2 cases have only provider errors."]


@pytest.mark.full
def test_tokens_and_cost_are_totals():
    step = Turn(calls=[SEOUL], usage=(1000, 100))
    models = {
        "priced": ScriptedModel([step] * 2, spec="openai:gpt-4.1"),
        "local": ScriptedModel([step] * 2, "ollama:x"),
    }
    summaries = evaluate([create_case()], models, TOOLS, repeats=2).summaries
    assert summaries["priced"].usage.total_tokens == 2200
    assert summaries["priced"].cost == Decimal("0.0056")
    assert summaries["local"].cost is None
