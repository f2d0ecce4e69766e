"""The assertions of the conformance rules. Unlike `assert` statements, they also run under `python -O`."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from unittest import SkipTest


class RuleViolation(Exception):
    """A failed assertion of a rule."""


def assert_equal(label: str, actual: object, expected: object) -> None:
    if actual != expected:
        raise RuleViolation(f"{label}: expected {expected!r:.600}, got {actual!r:.600}")


def assert_contains[T](label: str, container: Container[T], expected: T) -> None:
    if expected not in container:
        raise RuleViolation(f"{label}: expected {expected!r:.600} in {container!r:.600}")


def assert_true(condition: object, message: str) -> None:
    if not condition:
        raise RuleViolation(message)


@contextmanager
def assert_raises(error_type: type[Exception], *, containing: str = "", **attributes: object) -> Iterator[None]:
    """Assert that the block raises `error_type`, with the text `containing` and the values of `attributes`."""
    try:
        yield
    except error_type as error:
        assert_contains("error message", str(error), containing)
        for name, expected in attributes.items():
            assert_equal(f"{name} of {error!r}", getattr(error, name), expected)
    else:
        raise RuleViolation(f"expected {error_type.__name__}, but no exception was raised")


def skip_unless(is_supported: object, quirk_name: str) -> None:
    if not is_supported:
        raise SkipTest(f"the quirk {quirk_name} excludes this feature for the model")
