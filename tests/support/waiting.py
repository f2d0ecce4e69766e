"""Polling for a condition that another thread or process makes true."""

import time

TIMEOUT_SECONDS = 20
POLL_INTERVAL_SECONDS = 0.005


def wait_until(condition, description=None):
    """Return the first truthy value of `condition()`, or fail after TIMEOUT_SECONDS."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timed out waiting until {description or condition}"
        time.sleep(POLL_INTERVAL_SECONDS)
    return value
