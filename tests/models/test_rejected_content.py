"""Content that a provider rejects or does not support never fails every later turn."""

import pytest

from support.grid import RETRY_IMMEDIATELY
from support.wire import PDF, PNG
from toolwire import ConfigError, Conversation, File, Image, Model, Prompt, ProviderError, Reply, Runner, ToolResult
from toolwire.adapter import Text
from toolwire.testing import Call, Fail, ScriptedModel

REJECTED_IMAGE = Image(PNG + b"rejected")
ACCEPTED_IMAGE = Image(PNG)


def reject_marked_content(request):
    if REJECTED_IMAGE.base64.encode() in request.raw or b"forbidden words" in request.raw:
        return Fail(400)
    return Call("capture") if request.prompts == ["Capture."] and not request.results else "Done."


def capture() -> Image:
    return REJECTED_IMAGE


def test_a_rejected_image_in_a_result_is_left_out(persistent_app):
    run = persistent_app.play(reject_marked_content, capture, prompt="Capture.")
    assert run.text == "Done."
    assert "the provider rejected it" in persistent_app.sent[0]
    assert any("rejected" in note for note in run.notes)
    request_count = len(persistent_app.simulator.requests)
    conversation = persistent_app.reload(run.conversation)
    persistent_app.drive(persistent_app.runner(capture), "Thanks.", conversation)
    assert len(persistent_app.simulator.requests) == request_count + 1
    assert conversation.messages[2].media == (REJECTED_IMAGE,)


@pytest.mark.parametrize("content", [REJECTED_IMAGE, "forbidden words"], ids=["image", "text"])
def test_a_rejected_prompt_fails_only_its_own_turn(persistent_app, content):
    with pytest.raises(ProviderError) as caught:
        persistent_app.play(reject_marked_content, prompt=["Read this.", content])
    conversation = persistent_app.reload(caught.value.conversation)
    assert persistent_app.drive(persistent_app.runner(), ["Then this.", ACCEPTED_IMAGE], conversation).text == "Done."
    assert ACCEPTED_IMAGE.base64.encode() in persistent_app.simulator.requests[-1].raw


def test_the_manual_loop_recovers_too():
    model = ScriptedModel(reject_marked_content)
    conversation = Conversation(REJECTED_IMAGE)
    conversation.add(Reply((Text("Seen."),)))
    conversation.add("And now?")
    assert model.send(conversation).text == "Done."


def test_an_unrelated_rejection_is_raised_and_omits_nothing():
    model = ScriptedModel([Call("capture"), Fail(400, "first"), Fail(400, "second"), "Done."])
    with pytest.raises(ProviderError, match="first") as caught:
        Runner(model, [capture]).run("Go.")
    Runner(model, [capture]).run(caught.value.conversation)
    assert REJECTED_IMAGE.base64.encode() in model.requests[-1].raw


@pytest.mark.parametrize("window", [None, 100_000])
def test_an_oversized_prompt_fails_only_its_own_turn(simulator, window):
    simulator.script = lambda request: "Done."
    simulator.context_window = 1000
    runner = Runner(simulator.model("openai"), window=window)
    with pytest.raises(ProviderError) as caught:
        runner.run("word " * 5000)
    assert runner.run("Just say hello.", caught.value.conversation).text == "Done."


def test_an_unsupported_prompt_is_refused_before_it_is_stored(persistent_app):
    model = persistent_app.model(quirks={"media": ()})
    conversation = persistent_app.play(["Hello."], model=model).conversation
    with pytest.raises(ConfigError, match="cannot receive a file of type application/pdf"):
        persistent_app.drive(persistent_app.runner(model=model), File(PDF), conversation)
    assert len(persistent_app.reload(conversation).messages) == 2


def test_unsupported_earlier_content_goes_to_a_capable_link_or_is_left_out():
    conversation = Runner(ScriptedModel(["Seen."])).run(File(PDF)).conversation
    limited = ScriptedModel(["Limited."], spec="deepseek")
    assert Runner([limited, ScriptedModel(["Capable."])]).run("Go on.", conversation).text == "Capable."
    run = Runner([limited, ScriptedModel([Fail(503, headers=RETRY_IMMEDIATELY)])]).run("Go on.", conversation)
    assert run.text == "Limited."
    assert "cannot receive it" in limited.requests[0].prompts[0]
    assert any("application/pdf" in note for note in run.notes)


@pytest.mark.parametrize(
    "message",
    [
        Reply(("plain text",)),
        Reply([Text("in a list")]),
        Reply(stop="finished"),
        Reply(usage=None),
        Prompt((b"bytes",)),
        Prompt("not a tuple"),
        Prompt(("text",), role="assistant"),
        Prompt(("lone surrogate \ud83d",)),
    ],
    ids=repr,
)
def test_an_invalid_message_is_refused_before_it_is_stored(message):
    conversation = Conversation("Hello.")
    with pytest.raises(ConfigError):
        conversation.add(message)
    assert Model("openai").encode(conversation)["input"] == [{"role": "user", "content": "Hello."}]


def test_an_invalid_result_cannot_be_constructed():
    with pytest.raises(ConfigError, match=r"ToolResult\.media"):
        ToolResult("1", "text", media=("a path",))
