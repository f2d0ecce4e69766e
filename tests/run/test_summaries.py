"""Summaries of long conversations, and the options of one run."""

import pytest

from toolwire import ConfigError, Conversation, LimitError, Model, Runner
from toolwire.testing import Call, Fail, ScriptedModel, Turn


def fetch(page: int) -> str:
    return f"page {page}: " + "lorem ipsum " * 100


def create_script(round_count):
    return [*(Turn(calls=[Call("fetch", {"page": page})], usage=(1, 1)) for page in range(round_count)), "Done."]


def create_summarizer():
    model = ScriptedModel(lambda request: Turn(f"Summary {len(model.requests)}.", usage=(1000, 1)), spec="openai")
    return model


def test_a_summary_is_made_rarely_counted_and_saved(persistent_app):
    summarizer = create_summarizer()
    options = {"window": 6000, "summarize": summarizer}
    run = persistent_app.play(create_script(30), fetch, prompt="The task.", **options)
    summary_count = len(summarizer.requests)
    assert 2 <= summary_count <= 4
    assert "page 0: lorem" in summarizer.requests[0].prompts[0]
    assert "Summary 1." in summarizer.requests[1].prompts[0]
    assert run.usage.by_model[summarizer.spec].input_tokens == 1000 * summary_count
    last = persistent_app.simulator.requests[-1]
    assert last.prompts[0] == "The task."
    assert f"Summary {summary_count}." in last.prompts[1]
    assert all("shortened" not in result.text for result in last.results)
    assert len(run.conversation.messages) == 62
    assert not any("Summary" in getattr(event, "text", "") for event in persistent_app.events)

    persistent_app.simulator.play("Again.")
    persistent_app.drive(persistent_app.runner(fetch, **options), "More.", persistent_app.reload(run.conversation))
    assert len(summarizer.requests) == summary_count
    assert persistent_app.simulator.requests[-1].prompts[:2] == last.prompts


def test_a_history_many_times_the_window_is_summarized_in_requests_that_fit():
    conversation = Runner(ScriptedModel(create_script(30)), [fetch]).run("The task.").conversation
    model = create_summarizer()
    Runner(model, [fetch], window=3000, summarize=True).run("More.", conversation)
    assert len(model.requests) > 4
    assert max(len(request.raw) for request in model.requests) < 3000 * 3
    assert all(any(f"page {page}:" in request.raw.decode() for request in model.requests) for page in range(30))


def test_a_failed_summary_falls_back_on_truncation():
    summarizer = ScriptedModel([Fail(500)])
    run = Runner(ScriptedModel(create_script(20)), [fetch], window=3000, summarize=summarizer).run("The task.")
    assert run.text == "Done."
    assert len(summarizer.requests) == 1
    assert any("summary failed" in note for note in run.notes)


def test_a_fork_does_not_keep_a_summary_of_messages_that_it_drops():
    runner = Runner(ScriptedModel(create_script(20)), [fetch], window=3000, summarize=create_summarizer())
    conversation = runner.run("The task.").conversation
    assert "Summary" in conversation.fork().to_json()
    assert "Summary" not in conversation.fork(message_count=3).to_json()


def test_summarize_needs_a_window():
    with pytest.raises(ConfigError, match="summarize needs window="):
        Runner(ScriptedModel(), summarize=True)


def test_system_and_model_apply_to_one_run(persistent_app):
    other = ScriptedModel(["Other."])
    persistent_app.simulator.play("Own.")
    runner = persistent_app.runner()
    conversation = Conversation(system="Be brief.")
    assert persistent_app.drive(runner, "One.", conversation, system="Be formal.", model=other).text == "Other."
    assert persistent_app.drive(runner, "Two.", persistent_app.reload(conversation)).text == "Own."
    assert other.requests[0].system == "Be formal."
    assert persistent_app.simulator.requests[0].system == "Be brief."


def test_the_runners_headers_do_not_reach_another_provider():
    with pytest.raises(ConfigError, match="headers to another provider"):
        Runner(Model("openai", api_key="dummy"), headers={"x-token": "secret"}).run("Go.", model=ScriptedModel())


def create_long_conversation():
    return Runner(ScriptedModel(create_script(6)), [fetch]).run("The task.").conversation


@pytest.mark.parametrize("on_limit", ["raise", "answer"])
def test_a_summary_that_reaches_a_limit_prevents_the_next_request(on_limit):
    model = ScriptedModel(["Done."])
    runner = Runner(model, [fetch], window=2000, summarize=create_summarizer(), max_total_tokens=500, on_limit=on_limit)
    if on_limit == "raise":
        with pytest.raises(LimitError, match="max_total_tokens"):
            runner.run("Go on.", create_long_conversation())
        assert not model.requests
    else:
        assert runner.run("Go on.", create_long_conversation()).text == "Done."
        assert "A limit has been reached" in model.requests[0].prompts[-1]


@pytest.mark.parametrize("uses_own_model", [True, False])
def test_a_summary_has_the_runs_headers_only_on_the_runs_model(uses_own_model):
    summarizer = create_summarizer()
    model = summarizer if uses_own_model else ScriptedModel(["Done."])
    runner = Runner(model, window=2000, summarize=uses_own_model or summarizer, headers={"x-tenant": "ada"})
    runner.run("Go on.", create_long_conversation())
    assert "compress" in summarizer.requests[0].system
    assert ("x-tenant" in summarizer.requests[0].headers) == uses_own_model
