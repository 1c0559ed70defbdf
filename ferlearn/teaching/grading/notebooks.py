"""Read a submitted notebook's code, and identify its lesson."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

import nbformat

from .sources import Lesson


@dataclass(eq=False)
class Notebook:
    """A submitted notebook: its code ``cells`` by number, from 1, and its lesson, if known."""

    cells: dict[int, str] = field(default_factory=dict)
    lesson_name: str | None = None
    notes: list[str] = field(default_factory=list)


def get_code_cells(document: nbformat.NotebookNode) -> dict[int, str]:
    """Return the source of each code cell, keyed by its number among all cells."""
    numbered_cells = enumerate(document.cells, start=1)
    return {number: cell.source for number, cell in numbered_cells if cell.cell_type == "code"}


def parse_notebook(content: bytes, lessons: Mapping[str, Lesson]) -> Notebook:
    """Read only the cells' sources, so that stored outputs and the kernel's name have no effect."""
    notes = []
    try:
        document = nbformat.convert(nbformat.reader.reads(content), 4)
        text = "\n".join(cell.source for cell in document.cells)
        cells = get_code_cells(document)
    except Exception:  # nbformat raises many types for malformed JSON structures
        recovered = list(_recover_cells(content.decode(errors="replace")))
        text = "\n".join(cell["source"] for cell in recovered)
        cells = get_code_cells(nbformat.from_dict({"cells": recovered}))
        notes.append(f"The file is damaged. Cells that could still be read: {len(recovered)}.")
    lesson_name = _identify_lesson(text, lessons)
    check_calls = find_check_calls("\n".join(cells.values()))
    checked_names = {key.rpartition(".")[0] for key, _ in check_calls}
    other_names = ", ".join(sorted(checked_names - {lesson_name}))
    if lesson_name is None:
        detail = f" Its exercises belong to {other_names}." if other_names else ""
        notes.append(f"It holds none of the exercises being graded.{detail}")
    elif other_names:
        notes.append(f"Graded as lesson {lesson_name} only. Submit {other_names} separately.")
    return Notebook(cells, lesson_name, notes)


def _recover_cells(text: str) -> Iterator[dict[str, str]]:
    """Yield each complete cell of a truncated or corrupted file."""
    parts = re.split(r'"cell_type"\s*:\s*"(\w+)"', text)
    for cell_type, remainder in zip(parts[1::2], parts[2::2], strict=True):
        with suppress(ValueError, TypeError, RecursionError):
            source, _ = json.JSONDecoder().raw_decode(re.split(r'"source"\s*:\s*', remainder)[-1])
            yield {"cell_type": cell_type, "source": "".join(source)}


def find_check_calls(code: str) -> list[tuple[str, str]]:
    """Return the exercise ID and the function name of each call to ``check``.

    Examples
    --------
    >>> find_check_calls('check("02.1", my_grating)')
    [('02.1', 'my_grating')]
    """
    return re.findall(r"""\bcheck\(\s*["']([^"'\n]+\.\d+)["']\s*,\s*(\w+)\s*[,)]""", code)


def _identify_lesson(text: str, lessons: Mapping[str, Lesson]) -> str | None:
    """Vote by exercise IDs or, if the notebook has none, by the names of its functions."""
    exercise_ids = {key for key, _ in find_check_calls(text)}
    # Only headings count: a sentence may mention an exercise of another lesson.
    exercise_ids.update(re.findall(r"(?m)^[#*_> ]*Exercise ([\w-]+\.\d+)", text))
    defined_names = set() if exercise_ids else set(re.findall(r"\bdef (\w+)", text))
    votes = [
        name
        for name, lesson in lessons.items()
        for exercise_id, function_name in lesson.function_names.items()
        if exercise_id in exercise_ids or function_name in defined_names
    ]
    return max(votes, key=votes.count, default=None)
