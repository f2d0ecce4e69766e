"""No cache keeps the app's objects alive."""

import gc
import weakref

import pytest

from support.waiting import wait_until
from toolwire import Conversation, Runner, ToolSearch, tool
from toolwire.testing import Call, ScriptedModel


class Assistant:
    """It owns its runner and its conversation, and they refer back to it."""

    def __init__(self, model, create_options):
        self.tool = tool(self.look_up)
        self.conversation = Conversation()
        options = {"tools": [self.tool], **create_options(self)}
        self.runner = Runner(model or ScriptedModel(lambda request: self.reply(request), "openai"), **options)

    def look_up(self, order_id: int) -> str:
        """Look up an order."""
        return "shipped"

    @staticmethod
    def reply(request):
        return "Done." if "call_id" in str(request.body) else Call("look_up", {"order_id": 1})


def is_collected(reference):
    gc.collect()
    return reference() is None


@pytest.mark.parametrize("shared_model", [None, ScriptedModel(Assistant.reply, "openai")])
@pytest.mark.parametrize(
    "create_options",
    [
        lambda assistant: {},
        lambda assistant: {"tool_choice": assistant.tool},
        lambda assistant: {"window": 10_000, "summarize": True},
        lambda assistant: {"tools": ToolSearch([assistant.tool])},
    ],
)
def test_an_object_that_owns_a_runner_is_collected(shared_model, create_options):
    assistant = Assistant(shared_model, create_options)
    assert assistant.runner.run("Where is order 1?", assistant.conversation).text == "Done."
    reference = weakref.ref(assistant)
    del assistant
    wait_until(lambda: is_collected(reference))  # A worker thread may still be returning from the call.
