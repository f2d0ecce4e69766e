"""A real uvicorn process on a loopback port."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def serve_app(module_path, environment):
    """Serve the `app` of the module at `module_path`, and yield its URL. The process is killed on exit."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        descriptor = listener.fileno()
        command = [sys.executable, "-m", "uvicorn", "--fd", str(descriptor), f"{module_path.stem}:app"]
        options = {"env": os.environ | environment, "cwd": module_path.parent, "pass_fds": [descriptor]}
        with subprocess.Popen(command, **options) as process:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                process.kill()
