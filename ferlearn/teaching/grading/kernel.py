"""Run `worker` in a Jupyter kernel through nbclient, within limits of time and memory."""

import asyncio
import logging
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell, new_notebook

MAX_MEMORY_BYTES = 4 * 10**9
STARTUP_TIMEOUT = 120  # seconds
_POLL_INTERVAL = 0.2  # seconds
_ENVIRONMENT = {
    "MPLBACKEND": "agg",
    "PIP_NO_INDEX": "1",  # a student's `%pip install` must not fetch packages
    "PYTHONUTF8": "1",
    "PYTHONIOENCODING": "utf-8",
    # Notebooks run in parallel, so each gets one thread.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}
# Timeouts and crashes become marks, so the libraries' own reports of them are discarded.
_LOGGER = logging.Logger(__name__, logging.CRITICAL)


class KernelStoppedError(Exception):
    """The kernel did not reply. The message is a predicate, such as "crashed the kernel"."""


class Kernel:
    """This Python's kernel, with ``root`` as its private directory. See `start_kernel`."""

    def __init__(self, root: Path, cancel_event: threading.Event) -> None:
        self._cancel_event = cancel_event
        self._processes: set[psutil.Process] = set()
        self._manager: Any = AsyncKernelManager(
            kernel_name="python3",
            # With no directory to search, "python3" is ipykernel in this interpreter.
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=str(root / "kernel.json"),
            log=_LOGGER,
        )
        if sys.platform != "win32":  # sockets in a private directory, which others cannot reach
            self._manager.transport = "ipc"
            self._manager.ip = str(root / "ipc")
        self.client = NotebookClient(
            new_notebook(cells=[new_code_cell()]),
            km=self._manager,
            log=_LOGGER,
            allow_errors=True,
            record_timing=False,
            store_widget_state=False,
            startup_timeout=STARTUP_TIMEOUT,
            extra_arguments=["--IPKernelApp.capture_fd_output=False"],
        )

    async def call_worker(self, method: str, *arguments: Any, timeout: float) -> dict[str, Any]:
        """Call a method of the kernel's `Worker`, and return its reply."""
        worker_module = f"__import__('{__package__}.worker', fromlist=['worker'])"
        cell = new_code_cell(f"await {worker_module}.handle_request({method!r}, *{arguments!r})")
        self.client.timeout_func = lambda _: timeout  # type: ignore[assignment, return-value]
        execution = asyncio.ensure_future(
            self.client.async_execute_cell(cell, 0, store_history=False)
        )
        try:
            while not execution.done():
                await asyncio.wait([execution], timeout=_POLL_INTERVAL)
                if self._cancel_event.is_set():
                    raise asyncio.CancelledError
                if not execution.done() and self.measure_memory() > MAX_MEMORY_BYTES:
                    raise KernelStoppedError(f"used over {MAX_MEMORY_BYTES / 1e9:g} GB of memory")
            execution.result()
        except CellTimeoutError:
            raise KernelStoppedError(f"did not finish in {timeout:g} s") from None
        except DeadKernelError:
            raise KernelStoppedError("crashed the kernel") from None
        finally:
            execution.cancel()
            await asyncio.gather(execution, return_exceptions=True)
        for output in reversed(cell.outputs):
            if output.output_type == "error":
                raise KernelStoppedError(f"failed with {output.ename}: {output.evalue}")
            if "application/json" in output.get("data", {}):
                return output.data["application/json"]
        raise KernelStoppedError("crashed the kernel")

    def measure_memory(self) -> int:
        """Track the kernel's descendants, and return the largest resident size in bytes."""
        sizes = [0]
        with suppress(psutil.Error):
            process = psutil.Process(self._manager.provisioner.pid)
            self._processes.update([process, *process.children(recursive=True)])
        for process in self._processes:
            with suppress(psutil.Error):
                sizes.append(process.memory_info().rss)
        return max(sizes)

    async def kill_processes(self) -> None:
        """Kill the kernel and its descendants, including those in another process group."""
        if not self._manager.has_kernel:
            return
        self.measure_memory()
        if self.client.kc is not None:
            self.client.kc.stop_channels()
        with suppress(OSError):  # kills the whole process group, even if its leader died
            await self._manager.provisioner.kill()
        for process in self._processes:
            with suppress(psutil.Error):
                process.kill()
        await self._manager.shutdown_kernel(now=True)


@asynccontextmanager
async def start_kernel(
    files: Mapping[str, bytes], cancel_event: threading.Event
) -> AsyncIterator[Kernel]:
    """Start this Python's kernel in a temporary directory that holds only ``files``."""
    with tempfile.TemporaryDirectory(prefix="ferlearn-", ignore_cleanup_errors=True) as root:
        working_directory = Path(root, "work")
        working_directory.mkdir()
        for name, content in files.items():
            (working_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (working_directory / name).write_bytes(content)
        kernel = Kernel(Path(root), cancel_event)
        try:
            try:
                await kernel.client.async_start_new_kernel(
                    cwd=str(working_directory),
                    env=_build_environment(root),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
                await kernel.client.async_start_new_kernel_client()
            except (RuntimeError, OSError) as error:
                raise KernelStoppedError(f"failed: {error}") from error
            yield kernel
        finally:
            await kernel.kill_processes()


def _build_environment(root: str) -> dict[str, str]:
    environment = os.environ | _ENVIRONMENT | {"IPYTHONDIR": root}
    for name in "FERLEARN_DATA", "FERLEARN_CACHE":  # the kernel has another working directory
        if environment.get(name):
            environment[name] = str(Path(environment[name]).expanduser().absolute())
    return environment
