"""A real PostgreSQL server, started for the tests on a free loopback port."""

import glob
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
lazy import psycopg


@contextmanager
def start_postgres():
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    with tempfile.TemporaryDirectory() as directory:
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if user:
            shutil.chown(directory, user)

        def run_program(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{directory}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=directory, stdout=subprocess.DEVNULL)

        run_program("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run_program(
            "pg_ctl", "start", "-w", "-l", f"{directory}/log", "-o", f"-h 127.0.0.1 -p {port} -k {directory} -F -N 200"
        )
        try:
            yield f"postgresql://postgres@127.0.0.1:{port}"
        finally:
            run_program("pg_ctl", "stop", "-w", "-m", "immediate")


def create_database(server_url):
    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server_url}/{name}"
