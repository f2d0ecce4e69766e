"""The worker's side of a client's access to the store, for clients that have no `Store`.

Requests arrive as workflow queries, the only messages that Temporal does not record. They never change the workflow's
state, so replay is unaffected.
"""

import json
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future, wait
from functools import partial
from threading import Lock
from typing import Any

from toolwire._concurrency.workers import start_thread
from toolwire._errors import validate_option
from toolwire._json import Json
from toolwire._runtime.runner import Runner
from toolwire.temporal._activities import get_runner, get_store
from toolwire.temporal._contracts import RunReference
from toolwire.temporal._encoding import encode_error
from toolwire.temporal._payloads import RunPayloads

_OPERATIONS = ("find_names", "read_part", "write_part")
_WAIT_SECONDS = 0.5  # Temporal reports a deadlock after 2 seconds.
_MAX_UNFINISHED_REQUESTS = 256


class StoreRelay:
    def __init__(self, runners: Mapping[str, Runner[Any]]) -> None:
        self._runners = runners
        self._responses: OrderedDict[str, Future[Json]] = OrderedDict()  # By request, until its client has one.
        self._lock = Lock()

    def respond(self, runner_name: str, conversation_id: str, request: str) -> str:
        """Return the response or, if the store is slow, an empty object. The client then repeats the request."""
        with self._lock:
            response = self._responses.get(request)
            if response is None:
                response = Future()
                start_thread(partial(self._perform, runner_name, conversation_id, request, response))
                self._responses[request] = response
            if len(self._responses) > _MAX_UNFINISHED_REQUESTS:
                self._responses.popitem(last=False)
        if not wait([response], _WAIT_SECONDS).done:
            return "{}"
        with self._lock:
            self._responses.pop(request, None)
        return json.dumps(response.result())

    def _perform(self, runner_name: str, conversation_id: str, request: str, response: Future[Json]) -> None:
        try:
            fields = json.loads(request)
            operation = fields["operation"]
            validate_option("operation", operation, operation in _OPERATIONS, f"one of {_OPERATIONS}")
            store = get_store(get_runner(self._runners, runner_name))
            payloads = RunPayloads(store, RunReference(conversation_id, fields["run_id"]))
            response.set_result({"value": getattr(payloads, operation)(*fields["arguments"])})
        except Exception as error:
            response.set_result({"error": encode_error(error)})
