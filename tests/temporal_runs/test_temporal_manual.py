"""The examples of docs/temporal.md that need a server."""

import asyncio
import re
from pathlib import Path

from temporal_cluster import SERVER_MARKS, connect

from toolwire.testing import Call

pytestmark = SERVER_MARKS

PAGE_PATH = Path(__file__).resolve().parents[2] / "docs" / "temporal.md"


async def test_worker_and_client_examples(address, simulator, shared_database_url, monkeypatch, tmp_path, capsys):
    simulator.script = lambda request: "Refunded." if request.results else Call("refund", {"order": "A7", "amount": 50})
    for name, value in simulator.env("anthropic").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("DATABASE_URL", shared_database_url)
    monkeypatch.chdir(tmp_path)
    examples = {"__name__": __name__}
    for block in re.findall(r"^```python\n(.*?)^```$", PAGE_PATH.read_text(), re.DOTALL | re.MULTILINE):
        exec(block, examples)
    capsys.readouterr()
    client = await connect(address)
    worker = asyncio.create_task(examples["run_worker"](client))
    try:
        await examples["approve_refund"](client, await examples["request_refund"](client))
    finally:
        worker.cancel()
        await asyncio.wait([worker])
    assert capsys.readouterr().out == "refund {'order': 'A7', 'amount': 50}\nRefunded.\n"
