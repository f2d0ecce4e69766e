"""A request body is serialized from cached fragments, and must equal its plain serialization."""

import json

import pytest

from toolwire import Model, Runner
from toolwire.adapter import Head, Provider, edit_items, find_dialect, register_provider

MARK = {"mark": True}
LAYOUTS = {
    "only cached lists": lambda request: {"messages": request.messages, "tools": request.tools},
    "in an object": lambda request: {"model": "m", "config": {"tools": request.tools, "choice": "auto"}},
    "in the first item": lambda request: {"tools": [{"functions": request.tools}]},
    "before other items": lambda request: {"tools": [{"functions": request.tools}, MARK, 1]},
    "in a list": lambda request: {"tools": [request.tools, MARK]},
    "replaced": lambda request: {"messages": edit_items(request.messages, {-1: MARK})},
    "appended": lambda request: {"tools": edit_items(request.tools, {0: MARK}, [MARK])},
    "from a plain list": lambda request: {"tools": edit_items(list(request.tools), appended=[MARK])},
    "empty": lambda request: {"tools": edit_items([]), "config": {}},
}


def get_time() -> str:
    """Get the time."""
    return "noon"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_sent_body_equals_the_encoded_one(layout):
    encoded_bodies = []
    sent_bodies = []

    class Dialect:
        def __getattr__(self, name):
            return getattr(find_dialect("chat"), name)

        def encode_request(self, request):
            body = LAYOUTS[layout](request)
            encoded_bodies.append(json.loads(json.dumps(body)))
            return body

    class Transport:
        def send(self, post):
            sent_bodies.append(json.loads(post.body))
            yield Head(200, {})
            yield {"choices": [{"message": {"content": "Done."}, "finish_reason": "stop"}]}

        async def asend(self, post):
            for piece in self.send(post):
                yield piece

    register_provider(Provider("body-layout", Dialect(), "http://127.0.0.1", connect=lambda _: Transport()))
    assert Runner(Model("body-layout:m"), [get_time], system="Be brief.").run("Hello").text == "Done."
    assert sent_bodies == encoded_bodies
