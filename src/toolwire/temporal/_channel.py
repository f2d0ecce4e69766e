"""A client's access to the payloads of a run: directly if it has a `Store`, and otherwise through a worker."""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from datetime import timedelta
from time import monotonic
from typing import Any

from temporalio.client import Client, WorkflowQueryFailedError
from temporalio.service import RPCError, RPCStatusCode

from toolwire._concurrency.waiting import run_in_thread
from toolwire._errors import ConfigError, StoreError
from toolwire._store.store import Store
from toolwire.temporal._contracts import RELAY_QUERY, RunReference, get_workflow_id
from toolwire.temporal._encoding import decode_error
from toolwire.temporal._payloads import PART_LENGTH, RunPayloads, split_payload

OUTAGE_TIMEOUT_SECONDS = 120.0
_MIN_LONG_POLL_SECONDS = 30.0  # A request that lasted this long had reached the server, so its failure is a new outage.
_QUERY_TIMEOUT = timedelta(seconds=30)  # A query waits for the workflow task before it, which a dead worker may hold.
_TRANSIENT_STATUSES = (
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.FAILED_PRECONDITION,  # No worker has polled the task queue recently.
    RPCStatusCode.INTERNAL,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
)


def iterate_poll_delays() -> Iterator[float]:
    delay = 0.02
    while True:
        yield delay
        delay = min(delay * 1.5, 1.0)


async def retry_rpc[T](send: Callable[[], Awaitable[T]]) -> T:
    """Repeat an idempotent request for `OUTAGE_TIMEOUT_SECONDS` after its first failure."""
    deadline = None
    delays = iterate_poll_delays()
    while True:
        start_time = monotonic()
        try:
            return await send()
        except RPCError as error:
            if deadline is None or monotonic() - start_time > _MIN_LONG_POLL_SECONDS:
                deadline = monotonic() + OUTAGE_TIMEOUT_SECONDS
            if error.status not in _TRANSIENT_STATUSES or monotonic() > deadline:
                raise
        await asyncio.sleep(next(delays))


def validate_store(store: object) -> None:
    if not isinstance(store, Store):  # The value is not shown, since a URL may hold a password.
        raise ConfigError(f"store must be the runner's Store, as in store=Store(url); got a {type(store).__name__}.")


class PayloadChannel(ABC):
    @abstractmethod
    async def _call(self, operation: str, *arguments: object) -> Any:
        """Call a method of `RunPayloads`."""

    async def find_names(self, names: list[str]) -> set[str]:
        return set(await self._call("find_names", names))

    async def read_payload(self, name: str) -> str | None:
        parts: list[str] = []
        while not parts or len(parts[-1]) == PART_LENGTH:
            part = await self._call("read_part", name, len(parts))
            if part is None:
                return None
            parts.append(part)
        return "".join(parts)

    async def write_payload(self, name: str, text: str) -> None:
        for index, part in reversed(list(enumerate(split_payload(text)))):
            await self._call("write_part", name, index, part)


class StoreChannel(PayloadChannel):
    def __init__(self, store: Store, reference: RunReference) -> None:
        self._payloads = RunPayloads(store, reference)

    async def _call(self, operation: str, *arguments: object) -> Any:
        return await run_in_thread(getattr(self._payloads, operation), *arguments)


class RelayChannel(PayloadChannel):
    def __init__(self, client: Client, reference: RunReference) -> None:
        self._workflow = client.get_workflow_handle(get_workflow_id(reference.conversation_id))
        self._run_id = reference.run_id

    async def _call(self, operation: str, *arguments: object) -> Any:
        fields = {"id": os.urandom(8).hex(), "run_id": self._run_id, "operation": operation, "arguments": arguments}
        request = json.dumps(fields)
        deadline = monotonic() + OUTAGE_TIMEOUT_SECONDS
        delays = iterate_poll_delays()
        cause: Exception | None = None
        while monotonic() < deadline:
            try:
                response = json.loads(await self._workflow.query(RELAY_QUERY, request, rpc_timeout=_QUERY_TIMEOUT))
            except (RPCError, WorkflowQueryFailedError) as error:
                if isinstance(error, RPCError) and error.status not in _TRANSIENT_STATUSES:
                    raise
                cause = error
                response = {}
            if "error" in response:
                raise decode_error(response["error"])
            if "value" in response:
                return response["value"]
            await asyncio.sleep(next(delays))
        raise StoreError(
            f"No worker gave access to the store within {OUTAGE_TIMEOUT_SECONDS:g} seconds. "
            "Start a worker with ToolwirePlugin on the run's task queue, or pass store=."
        ) from cause
