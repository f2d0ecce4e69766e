"""Forking the workers of the scripts that kill them."""

import os
import traceback
import warnings


def fork_worker(function, *arguments):
    """Call `function` in a child process, and return its process id."""
    # The store's idle threads hold no lock at this point.
    warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
    if process_id := os.fork():
        return process_id
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
    os._exit(0)
