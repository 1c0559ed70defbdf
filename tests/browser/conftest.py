"""A JupyterLab server on loopback, with its own course directory and Jupyter settings."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

STARTUP_TIMEOUT = 120  # seconds


@pytest.fixture(scope="session")
def chromium():
    """The path of the browser."""
    path = os.environ.get("FERLEARN_BROWSER") or shutil.which("chromium")
    return path or pytest.skip("needs chromium on PATH, or FERLEARN_BROWSER")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """The directory that contains the server's ferlearn-course."""
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="session")
def start_server(chromium):
    """A context manager that takes a home directory, runs a server on it and yields its URL."""
    return run_server


@pytest.fixture(scope="session")
def address(home, start_server):
    """The shared server's URL. Its token is "test"."""
    with start_server(home) as url:
        yield url


@contextmanager
def run_server(home):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "ferlearn", "lab", "ferlearn-course", "--no-browser"]
    command += ["--ip=127.0.0.1", f"--port={port}", "--IdentityProvider.token=test"]
    command += ["--expose-app-in-browser", "--LabApp.news_url=None"]
    command += ["--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    variables = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | {name: str(home / name) for name in variables}
    server = subprocess.Popen(command, cwd=home, env=environment)
    try:
        wait_until_listening(server, port)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(60)


def wait_until_listening(server, port):
    deadline = time.monotonic() + STARTUP_TIMEOUT
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as client:
            if client.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    pytest.fail(f"JupyterLab did not start; its exit code is {server.returncode}.")


@pytest.fixture
def wait_for_autosave():
    """An explicit save that overlaps an autosave opens JupyterLab's "File Changed" dialog."""

    def read_saved_notebook(page, path, condition):
        for _ in range(120):
            page.evaluate("jupyterapp.shell.currentWidget.context.model.dirty = true")
            page.wait_for_timeout(1000)
            with suppress(json.JSONDecodeError):  # the file is being written
                if condition(saved := json.loads(path.read_bytes())):
                    return saved
        pytest.fail(f"{path} was not saved with the expected content.")

    return read_saved_notebook
