"""The chat app in examples/, as a real server process and in headless Chromium."""

import shutil
import subprocess
from pathlib import Path

import pytest
import urllib3
from ui_support import AgUiWriter, Response, install_node_packages

from support.uvicorn_server import serve_app
from toolwire import Store
from toolwire.testing import Call, Slow

pytestmark = pytest.mark.full
SERVER_PATH = Path(__file__).parents[2] / "examples" / "chat_app" / "server.py"
MARKUP = '<img src="/x" onerror="window.isInjected = true"><b>bold</b>'


@pytest.fixture
def environment(tmp_path):
    return {"DATABASE_URL": f"sqlite:///{tmp_path}/store.db", "OUTBOX": str(tmp_path / "outbox.txt")}


def run_scenario(name, environment):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    command = ["node", Path(__file__).with_name("browser_scenarios.mjs"), install_node_packages(), chromium]
    with serve_app(SERVER_PATH, environment) as url:
        process = subprocess.run([*command, url, name], capture_output=True, text=True, timeout=240)
    assert process.returncode == 0, process.stderr


def post_chat(url, body):
    response = urllib3.request("POST", f"{url}/chat", json=body, headers={"cookie": "session=ada"}, timeout=60)
    return Response(response.data.decode().split("\n\n")[:-1])


def test_the_default_app_streams_approves_and_lists_chats(environment):
    run_scenario("approve", environment)
    assert len(Path(environment["OUTBOX"]).read_text().splitlines()) == 1


def test_a_reload_during_a_run_and_markup_in_text(simulator, environment):
    slow_reply = Slow("Partial " * 2000, between=0.05)
    simulator.play(Call("get_weather", {"city": MARKUP}), slow_reply, MARKUP, slow_reply)
    run_scenario("interrupt", simulator.env("anthropic") | environment)
    with Store(environment["DATABASE_URL"]) as store:
        (summary,) = store.list_conversations()
        assert [message.text for message in store.load(summary.id).messages] == [MARKUP]


def test_an_approval_after_a_restart_on_another_provider(simulator, environment):
    simulator.play(Call("send_email", {"to": "a@example.com", "subject": "Hi", "body": "Hello"}), "Sent it.")
    writer = AgUiWriter(None)
    outbox_path = Path(environment["OUTBOX"])
    with serve_app(SERVER_PATH, simulator.env("anthropic") | environment) as url:
        paused = post_chat(url, writer.create_body([writer.create_message("user", "u1", "Mail Ada.")]))
        assert urllib3.request("GET", f"{url}/chats", timeout=60).status == 401
    assert not outbox_path.exists()
    ((key, call_id),) = paused.approvals.items()
    with serve_app(SERVER_PATH, simulator.env("openai") | environment) as url:
        assert post_chat(url, writer.create_decision_body(key, call_id, True)).text == "Sent it."
        assert "Sent it." in post_chat(url, writer.create_decision_body(key, call_id, True)).body
    assert len(outbox_path.read_text().splitlines()) == 1
