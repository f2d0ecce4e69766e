"""Registering a provider for the duration of one test."""

from contextlib import contextmanager
from unittest.mock import patch

from toolwire._providers import registry
from toolwire.adapter import register_provider


@contextmanager
def register_temporarily(provider):
    with patch.dict(registry._registered()):
        register_provider(provider)
        yield
