"""Print each lesson's Run All time and peak memory, and the latency of its slowest slider.

python benchmarks/lessons.py [--cold | --one-core] [NUMBER ...]

--cold starts with empty caches, for data sets and for numba, as a new learner does.
--one-core approximates Binder: it pins all processes to one core, keeps JupyterLab running, and
compares the peak memory of the server and the kernel with 2 GB. It requires Linux.
"""

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import ProxyHandler, Request, build_opener

import psutil
from servers import find_free_port, wait_for_server

sys.path.insert(0, str(Path(__file__).parents[1] / "course"))
from lesson_source import list_sources, read_cells
from runner import LessonRunner, start_kernel

BINDER_MEGABYTES = 2000
SLIDER_HEADINGS = "Slowest slider: median move | Slowest move | Largest"


class Measurement(NamedTuple):
    seconds: float  # from the kernel's start to the end of the last cell
    peak_megabytes: int
    sweeps: list[dict[str, Any]]


def measure_lesson(source_path: Path) -> Measurement:
    """Run the learner's cells in a new kernel, and then sweep the sliders."""
    cells = read_cells(source_path)
    start_time = time.perf_counter()
    with start_kernel() as client:
        runner = LessonRunner(client, source_path.name[:2], cells)
        if failures := runner.run_cells(include_claims=False):
            raise RuntimeError("\n".join([source_path.name, *failures]))
        seconds = time.perf_counter() - start_time
        peak_megabytes, _ = runner.call_probe("get_peak_megabytes")
        sweeps, _ = runner.call_probe("sweep_sliders")
    return Measurement(seconds, peak_megabytes, sweeps)


def format_sweeps(sweeps: list[dict[str, Any]]) -> str:
    median_ms, max_ms, max_bytes = (
        max(sweep[key] for sweep in sweeps) for key in ("median_ms", "max_ms", "max_bytes")
    )
    return f"{median_ms:.0f} ms | {max_ms:.0f} ms | {max_bytes / 1000:.0f} kB"


def print_default_table(source_paths: list[Path]) -> None:
    print(f"| Lesson | Run All | Peak memory | {SLIDER_HEADINGS} |")
    print("|---" * 6 + "|")
    for source_path in source_paths:
        seconds, peak_megabytes, sweeps = measure_lesson(source_path)
        print(
            f"| {source_path.name[:2]} | {seconds:.0f} s | {peak_megabytes} MB | "
            f"{format_sweeps(sweeps)} |",
            flush=True,
        )


@contextmanager
def start_jupyterlab() -> Iterator[tuple[psutil.Process, Callable[[str], bytes]]]:
    """Run `ferlearn lab` in a temporary directory; yield its process and a function for GETs."""
    port = find_free_port()
    token = secrets.token_hex()

    def fetch_path(path: str) -> bytes:
        headers = {"Authorization": f"token {token}"}
        request = Request(f"http://127.0.0.1:{port}/{path}", headers=headers)
        with build_opener(ProxyHandler({})).open(request, timeout=60) as response:
            return response.read()

    with tempfile.TemporaryDirectory() as directory:
        command = [sys.executable, "-m", "ferlearn", "lab", directory, "--no-browser"]
        command += ["--ip=127.0.0.1", f"--port={port}", "--LabApp.log_level=ERROR"]
        command += ["--ServerApp.log_level=ERROR", "--LabApp.extension_manager=readonly"]
        environment = os.environ | {"JUPYTER_TOKEN": token}
        server = psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
        try:
            wait_for_server(server, port, timeout=120)
            fetch_path("lab")
            yield server, fetch_path
        finally:
            server.terminate()
            server.wait(60)


def sum_resident_megabytes(processes: Iterable[psutil.Process]) -> int:
    """Return an upper bound on resident memory: a shared page counts once for each process."""
    total_bytes = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total_bytes += process.memory_info().rss
    return total_bytes // 10**6


def print_one_core_table(source_paths: list[Path]) -> int:
    """Print the table, and return the largest total memory in megabytes."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # child processes inherit it
    print(f"| Lesson | Run All on one core | Kernel's peak | With JupyterLab | {SLIDER_HEADINGS} |")
    print("|---" * 7 + "|")
    totals = []
    with start_jupyterlab() as (server, fetch_path), ThreadPoolExecutor(1) as executor:
        for source_path in source_paths:
            fetch_path(f"api/contents/{source_path.stem}.ipynb")  # as opening the lesson does
            future = executor.submit(measure_lesson, source_path)
            # The kernel's own peak is exact, but excludes the sweep and any worker processes.
            sampled_peak = 0
            while wait([future], 0.1).not_done:
                kernel_processes = set(psutil.Process().children(recursive=True)) - {server}
                sampled_peak = max(sampled_peak, sum_resident_megabytes(kernel_processes))
            measurement = future.result()
            kernel_peak = max(sampled_peak, measurement.peak_megabytes)
            total = kernel_peak + sum_resident_megabytes([server])
            totals.append(total)
            print(
                f"| {source_path.name[:2]} | {measurement.seconds:.0f} s | {kernel_peak} MB | "
                f"{total} MB | {format_sweeps(measurement.sweeps)} |",
                flush=True,
            )
    return max(totals)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--cold", action="store_true")
    mode.add_argument("--one-core", action="store_true")
    sources = {path.name[:2]: path for path in list_sources()}
    parser.add_argument("numbers", nargs="*", choices=sources)
    options = parser.parse_args()
    source_paths = [sources[number] for number in options.numbers or sources]

    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as `ferlearn lab` does
    if options.cold:
        with tempfile.TemporaryDirectory() as cache_directory:
            os.environ.update(FERLEARN_CACHE=cache_directory, NUMBA_CACHE_DIR=cache_directory)
            print_default_table(source_paths)
        return
    # Build the data sets first, so that no lesson's time includes rendering them.
    command = [sys.executable, "-m", "ferlearn", "data", "studio", "studio-clips"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    if not options.one_core:
        print_default_table(source_paths)
    elif (max_total := print_one_core_table(source_paths)) > BINDER_MEGABYTES:
        sys.exit(f"A lesson needs {max_total} MB; Binder's limit is {BINDER_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
