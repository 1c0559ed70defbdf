"""Time a fresh clone, from `python start.py` to lesson 00's first slider, with empty caches.

python benchmarks/first_slider.py [COMMIT ...]        (Linux or macOS)
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nbformat
from servers import find_free_port, wait_for_server

ROOT = Path(__file__).parents[1]
CACHE_VARIABLES = ["XDG_CACHE_HOME", "UV_CACHE_DIR", "PIP_CACHE_DIR", "FERLEARN_CACHE"]


def write_opening_cells(lesson_path: Path, output_path: Path) -> None:
    """Write the lesson's cells up to and including its first slider."""
    notebook = nbformat.read(lesson_path, 4)
    index = next(index for index, cell in enumerate(notebook.cells) if "explore(" in cell.source)
    notebook.cells = notebook.cells[: index + 1]
    nbformat.write(notebook, output_path)


def measure_commit(commit: str, directory: Path) -> str:
    clone = directory / "clone"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, clone], check=True)
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], cwd=clone, check=True)
    opening_path = directory / "opening.ipynb"
    write_opening_cells(clone / "course/00_start_here.ipynb", opening_path)
    port = find_free_port()
    environment = os.environ | {name: str(directory / name) for name in CACHE_VARIABLES}
    environment |= {"PATH": f"{clone}/.venv/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
    command = [sys.executable, "start.py", str(directory / "course"), "--no-browser"]
    command += ["--ip=127.0.0.1", f"--port={port}"]

    start_time = time.perf_counter()
    with subprocess.Popen(command, cwd=clone, env=environment, stdout=sys.stderr) as server:
        try:
            wait_for_server(server, port, timeout=3600)  # start.py installs first
            server_seconds = time.perf_counter() - start_time
            subprocess.run(["jupyter", "execute", opening_path], env=environment, check=True)
            slider_seconds = time.perf_counter() - start_time
        finally:
            server.terminate()
    paths = [path for path in (clone / ".venv").rglob("*") if path.is_file(follow_symlinks=False)]
    gigabytes = sum(path.stat().st_size for path in paths) / 1e9
    return f"| {commit} | {server_seconds:.0f} s | {slider_seconds:.0f} s | {gigabytes:.1f} GB |"


if __name__ == "__main__":
    print("| Commit | JupyterLab | First slider | Installed |\n|---|---|---|---|")
    for commit in sys.argv[1:] or ["HEAD"]:
        with tempfile.TemporaryDirectory() as temporary_directory:
            print(measure_commit(commit, Path(temporary_directory)), flush=True)
