"""Blocking requests to real providers in tests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from toolwire import ConfigError
from toolwire._models.endpoint import ModelEndpoint
from toolwire.adapter import Transport

from ._scripted import InProcessTransport
from ._simulator import Simulator


@contextmanager
def forbid_real_requests() -> Iterator[None]:
    """Raise `ConfigError`, before any request, for a model that is neither scripted nor simulated.

    It applies to every thread and task of this process, and to models that were created earlier.
    """
    ModelEndpoint.interceptors.insert(0, _reject_real_endpoint)  # Innermost, so that a cassette can still replay.
    try:
        yield
    finally:
        ModelEndpoint.interceptors.remove(_reject_real_endpoint)


def _reject_real_endpoint(endpoint: ModelEndpoint, get_next: Callable[[], Transport]) -> Transport:
    url = urlsplit(endpoint.address)
    origin = f"{url.scheme}://{url.netloc}".replace("//localhost:", "//127.0.0.1:")
    if not isinstance(endpoint.provider_transport, InProcessTransport) and origin not in Simulator.listening:
        raise ConfigError(
            f"Real requests are forbidden here, and {endpoint.spec} would send one. "
            "Use a ScriptedModel, or set base_url= to a running Simulator."
        )
    return get_next()
