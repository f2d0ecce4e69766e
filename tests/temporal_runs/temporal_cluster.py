"""A real Temporal server on loopback, and workers for it."""

import asyncio
import os
import shutil
import socket
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from temporalio.client import Client
from temporalio.worker import Worker

from support.waiting import wait_until
from toolwire.temporal import ToolwirePlugin, start_run

INSTALL_DIRECTORY = Path.home() / ".cache" / "toolwire" / "temporal" / "bin"
# One server serves all of these tests, so they run in one process.
SERVER_MARKS = [pytest.mark.full, pytest.mark.xdist_group("temporal")]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class TemporalServer:
    """`temporal server start-dev`. With `database_path`, its state survives a restart."""

    def __init__(self, database_path=None):
        program = shutil.which("temporal") or shutil.which("temporal", path=INSTALL_DIRECTORY)
        if not program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("The Temporal CLI is not installed")
        self._port = find_free_port()
        self.address = f"127.0.0.1:{self._port}"
        self._command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self._port)]
        if database_path:
            self._command += ["--db-filename", str(database_path), "--sqlite-pragma", "journal_mode=WAL"]

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            wait_until(self._is_listening)
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as connection:
            return connection.connect_ex(("127.0.0.1", self._port)) == 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.kill()


async def connect(address):
    """Connect once the server, which listens before it is ready, has its namespace."""
    async with asyncio.timeout(60):
        while True:
            try:
                client = await Client.connect(address, identity="test")
                await client.count_workflows()
                return client
            except Exception:
                await asyncio.sleep(0.1)


class Deployment:
    """One task queue. Its clients have no store, unless a test passes one."""

    def __init__(self, client, task_queue):
        self.client = client
        self.task_queue = task_queue

    async def start(self, prompt="Go.", **options):
        return await start_run(self.client, "shop", prompt, task_queue=self.task_queue, **options)

    async def run(self, prompt="Go.", **options):
        return await (await self.start(prompt, **options)).result()

    async def fetch_histories(self, handle):
        """Return the history of each execution of the handle's workflow, oldest first."""
        histories = []
        run_id = None
        while run_id != "":
            history = await self.client.get_workflow_handle(handle.workflow_id, run_id=run_id).fetch_history()
            histories.insert(0, history)
            run_id = history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
        return histories

    async def fetch_history_bytes(self, handle):
        histories = await self.fetch_histories(handle)
        return b"".join(event.SerializeToString() for history in histories for event in history.events)


@asynccontextmanager
async def serve(address, runner, *, task_queue=None, workflows=(), activities=(), **plugin_options):
    """Run a worker in this process. By default each round is an activity, the hardest case for a run's state."""
    deployment = Deployment(await connect(address), task_queue or os.urandom(8).hex())
    plugin = ToolwirePlugin({"shop": runner}, **{"rounds_per_activity": 1} | plugin_options)
    options = {"workflows": workflows, "activities": activities, "plugins": [plugin]}
    async with Worker(deployment.client, task_queue=deployment.task_queue, **options):
        yield deployment


async def wait_for(condition):
    await asyncio.to_thread(wait_until, condition)
