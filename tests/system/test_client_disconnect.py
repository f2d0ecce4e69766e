"""A client disconnects from a FastAPI streaming response while charges run."""

from contextlib import suppress
from pathlib import Path

import urllib3

from support.uvicorn_server import serve_app
from support.waiting import wait_until
from toolwire import ConflictError, Runner, Store, ToolResult
from toolwire.testing import Call

SERVICE_PATH = Path(__file__).parents[1] / "support" / "streaming_service.py"
CALLS = [
    Call("charge", {"order": "A"}, "call_a"),
    Call("charge_approved", {"order": "B"}, "call_b"),
    Call("charge_approved_async", {"order": "C"}, "call_c"),
    Call("charge_sequential", {"order": "D"}, "call_d"),  # It waits for the others, so it never starts.
]


def get_texts(messages):
    return {message.call_id: message.text for message in messages if isinstance(message, ToolResult)}


def test_disconnect_keeps_the_results_of_started_charges(simulator, database_url):
    simulator.play(CALLS, "Done.")
    environment = simulator.env("anthropic") | {"DATABASE_URL": database_url}
    with serve_app(SERVICE_PATH, environment) as url, Store(database_url) as store:

        def get_status():
            return urllib3.request("GET", f"{url}/status", timeout=60).json()

        def try_to_resume():
            with suppress(ConflictError):
                return Runner(simulator.model("openai"), store=store).run("Were they charged?", store.load("cart"))

        def read_real_results():
            texts = get_texts([*store.load("cart").messages, *store.late_results("cart")])
            return sorted(text for text in texts.values() if text.startswith("Charged"))

        response = urllib3.request("POST", f"{url}/conversations/cart", preload_content=False, timeout=60)
        wait_until(lambda: len(get_status()["started_orders"]) == 3, "three charges have started")
        response.close()
        wait_until(lambda: get_status()["closed_streams"], "the stream has closed while the charges are blocked")
        assert try_to_resume() is None
        for call_id, text in get_texts(store.load("cart").messages).items():
            assert ("was not run" if call_id == "call_d" else "may have run") in text

        urllib3.request("POST", f"{url}/unblock", timeout=60)
        run = wait_until(try_to_resume, "the conversation accepts a prompt")
        wait_until(lambda: read_real_results() == ["Charged A.", "Charged B.", "Charged C."], "the results are stored")
        assert sorted(get_status()["started_orders"]) == ["A", "B", "C"]

    texts = get_texts(run.conversation.messages)
    assert "was not run" not in texts["call_a"]
    assert texts["call_b"] == "Charged B."
    assert texts["call_c"] == "Charged C."
    assert "was not run" in texts["call_d"]
    assert run.text == "Done."
