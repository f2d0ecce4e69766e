"""Run a command while a small open model is being served, with the environment variables that point toolwire at it.

    python scripts/local_model.py COMMAND...

The first start downloads about 950 MB into ~/.cache/toolwire, or into TOOLWIRE_CACHE. It needs bash and
micromamba, or LLAMA_SERVER set to your own llama-server.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

MODEL = "granite-4.0-350m"
STARTUP_TIMEOUT_SECONDS = 1800


@contextmanager
def serve_model():
    """Start the server on a free loopback port, and yield its URL."""
    cache_directory = Path(os.environ.get("TOOLWIRE_CACHE") or Path.home() / ".cache" / "toolwire") / "local-model"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    command = ["bash", Path(__file__).with_name("local-model") / "serve", cache_directory, str(port)]
    with tempfile.TemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
            while not is_server_ready(url):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise SystemExit(f"The local model did not start:\n{log.read().decode(errors='replace')[-3000:]}")
                time.sleep(0.2)
            yield url
        finally:
            server.terminate()


def is_server_ready(url):
    opener_without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), opener_without_proxy.open(f"{url}/health", timeout=2):
        return True
    return False


def create_environment(url):
    return {
        "TOOLWIRE_LOCAL_MODEL": url,
        "ANTHROPIC_BASE_URL": url,
        "OPENAI_BASE_URL": f"{url}/v1",
        "ANTHROPIC_API_KEY": "local",
        "OPENAI_API_KEY": "local",
    }


if __name__ == "__main__":
    if len(sys.argv) < 2:
        raise SystemExit(__doc__)
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # So that the server is stopped.
    print(f"Starting {MODEL} on llama.cpp. The first start downloads about 950 MB.", file=sys.stderr)
    with serve_model() as model_url:
        raise SystemExit(subprocess.call(sys.argv[1:], env=os.environ | create_environment(model_url)))
