"""Process files on several cores. Pillow and OpenCV release the GIL, so threads suffice."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from .progress import show_progress

_MAX_THREADS = 8  # each thread holds a decoded photo and its own face networks


def map_in_threads[Input, Output](
    function: Callable[[Input], Output], inputs: Iterable[Input], description: str
) -> Generator[Output]:
    """Yield ``function(input)`` in order, with a progress bar and one pending result per thread."""
    thread_count = min(os.process_cpu_count() or 1, _MAX_THREADS)
    with ThreadPoolExecutor(thread_count) as pool:
        progress = show_progress(inputs, description, unit="file")
        yield from pool.map(function, progress, buffersize=thread_count)
