"""Concurrency, progress, the dry run and resumption."""

import asyncio
import threading

import pytest
from evaluation_support import TOOLS, create_case

from toolwire import ConfigError, Model, SignInError
from toolwire.evaluation import aevaluate, evaluate, plan_evaluation
from toolwire.testing import Call, Fail, ScriptedModel, Slow

SEOUL = Call("get_weather", {"city": "Seoul"})
CASES = [create_case(f"Weather {index}?") for index in range(6)]


def create_model():
    return ScriptedModel(lambda request: SEOUL)


def test_concurrency_is_reached_and_not_exceeded():
    model = ScriptedModel(lambda request: Slow(SEOUL, before=0.02))
    counts = []

    def record_active_count(trial, finished_count, total_count):
        counts.append(len(model.requests) - finished_count + 1)

    asyncio.run(aevaluate(CASES, model, TOOLS, concurrency=3, on_progress=record_active_count))
    assert max(counts) == 3


def test_progress_is_reported_on_the_calling_thread():
    updates = []

    def record_update(trial, finished_count, total_count):
        updates.append((finished_count, total_count, threading.get_ident()))

    evaluate(CASES[:2], create_model(), TOOLS, on_progress=record_update)
    assert updates == [(1, 2, threading.get_ident()), (2, 2, threading.get_ident())]


def test_missing_key_of_any_model_fails_before_any_request(simulator):
    model = create_model()
    with pytest.raises(SignInError):
        evaluate(CASES, [model, Model("anthropic", base_url=simulator.url)], TOOLS)
    assert not model.requests


def test_case_selects_its_tools_and_system_prompt():
    model = create_model()
    cases = [create_case(), create_case() | {"system": "Own.", "tools": ["get_weather"]}]
    evaluate(cases, model, TOOLS, system="Default.", concurrency=1)
    assert [(request.system, len(request.tools)) for request in model.requests] == [("Default.", 2), ("Own.", 1)]


def test_models_with_the_same_spec_get_distinct_labels():
    report = evaluate(CASES[:1], [create_model(), create_model()], TOOLS)
    assert list(report.summaries) == ["anthropic:claude-haiku-5-5", "anthropic:claude-haiku-5-5 #2"]


def test_interrupted_evaluation_resumes(tmp_path):
    def interrupt(trial, finished_count, total_count):
        if finished_count == 2:
            raise KeyboardInterrupt

    checkpoint = tmp_path / "replies.jsonl"
    models = {"model": create_model()}
    with pytest.raises(KeyboardInterrupt):
        evaluate(CASES, models, TOOLS, checkpoint=checkpoint, concurrency=1, on_progress=interrupt)
    with checkpoint.open("a") as file:
        file.write('{"key": "incomplete')
    assert plan_evaluation(CASES, models, TOOLS, checkpoint=checkpoint)["model"].request_count == 4
    report = evaluate(CASES, models, TOOLS, checkpoint=checkpoint)
    assert evaluate(CASES, models, TOOLS, checkpoint=checkpoint).to_dict() == report.to_dict()
    assert len(models["model"].requests) == len(CASES)


def test_provider_errors_are_sent_again(tmp_path):
    model = ScriptedModel([Fail(503), SEOUL])
    reports = [evaluate(CASES[:1], model, TOOLS, checkpoint=tmp_path / "replies.jsonl") for _ in range(2)]
    assert [report.summaries[model.spec].error_count for report in reports] == [1, 0]


@pytest.mark.parametrize(
    ("changes", "request_count"),
    [
        ({"cases": [create_case("Other?")]}, 1),
        ({"cases": [create_case(), create_case()]}, 1),
        ({"tools": TOOLS[:1]}, 1),
        ({"max_tokens": 50}, 1),
        ({"repeats": 3}, 2),
        ({"cases": [create_case(name="refund")]}, 0),
    ],
)
def test_only_changed_requests_are_sent_again(changes, request_count, tmp_path):
    model = create_model()
    arguments = {"cases": [create_case()], "models": model, "tools": TOOLS, "checkpoint": tmp_path / "replies.jsonl"}
    evaluate(**arguments)
    report = evaluate(**arguments | changes)
    assert len(model.requests) == 1 + request_count
    assert report.trials[0].score.passed is (request_count > 0)


def test_other_file_is_not_overwritten_by_a_checkpoint(tmp_path):
    path = tmp_path / "cases.jsonl"
    path.write_text('{"prompt": "Hi", "expected_calls": []}')
    with pytest.raises(ConfigError, match="not an evaluation checkpoint"):
        evaluate(path, create_model(), TOOLS, checkpoint=path)
    assert path.read_text() == '{"prompt": "Hi", "expected_calls": []}'


@pytest.mark.parametrize("option", ["repeats", "concurrency", "max_tokens"])
def test_non_positive_option_is_rejected(option):
    with pytest.raises(ConfigError, match=f"^{option} must be a positive int; got 0"):
        evaluate(CASES, create_model(), TOOLS, **{option: 0})
