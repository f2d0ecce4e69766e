"""Importing LiteLLM so that it downloads nothing, follows no redirect and shares no connection across `fork()`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from threading import Lock
from typing import Any

from toolwire.adapter import require
from toolwire_adapters.httpx_fork import detach_inherited_connections

# True while LiteLLM works on one of toolwire's requests.
is_toolwire_request = ContextVar("is_toolwire_request", default=False)

# LiteLLM reads each once, and downloads a price list or a list of beta headers unless it is set.
_BUNDLED_DATA_VARIABLES = ("LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS")
_import_lock = Lock()


@cache
def import_litellm() -> Any:
    with _import_lock, _use_bundled_data():
        litellm: Any = require("litellm", "litellm")
        # Any lookup loads and caches the list of beta headers.
        require("litellm.anthropic_beta_headers_manager", "litellm").get_provider_name("anthropic")
        for package in ("httpx", "httpx2"):
            _wrap_send(require(package, "litellm").Client)
    litellm.suppress_debug_info = True  # Otherwise it prints to stdout at each error.
    return litellm


@contextmanager
def _use_bundled_data() -> Iterator[None]:
    """Set the variables that the user has not set, and remove them afterwards."""
    unset_names = [name for name in _BUNDLED_DATA_VARIABLES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset_names, "True"))
    try:
        yield
    finally:
        for name in unset_names:
            os.environ.pop(name, None)


@cache
def _wrap_send(client_class: Any) -> None:
    """Intercept toolwire's requests on whichever httpx client LiteLLM chooses. Other requests are not changed.

    LiteLLM follows redirects with the conversation and most API keys, and has no setting against it. Its `client`
    argument is not enough: each provider expects a different type, and some ignore it for a shared client.
    """
    send = client_class.send

    @wraps(send)
    def send_without_redirects(client: Any, request: Any, **options: Any) -> Any:
        if is_toolwire_request.get():
            detach_inherited_connections(client)
            if request.method == "POST":  # A GET, such as for an image URL, carries no credentials.
                options["follow_redirects"] = False
        return send(client, request, **options)

    client_class.send = send_without_redirects
