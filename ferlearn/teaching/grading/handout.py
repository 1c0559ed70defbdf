"""Build the files that students receive: what ``ferlearn assign`` does."""

import ast
import inspect
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from ...places import GLOSSARY_NAME, get_course_directory
from ..answer_checking import contains_blank
from ..assignments import serialize_checks
from ..needs import find_global_names
from .outputs import write_outputs
from .sources import Lesson, Source, add_hidden_cases, load_lessons

_PRIVATE_TAG = "private"
_MANIFEST_NAME = ".ferlearn-handout.json"
_KERNELSPEC = {"display_name": "Python 3", "language": "python", "name": "python3"}


def write_handout(source: Source, output_directory: str | os.PathLike[str]) -> list[Path]:
    """Write the notebooks that students work in, and what those need.

    The hand-out of a lecturer's source holds no solution and no hidden case.

    Parameters
    ----------
    source : str, path, or a list of them
        Lesson numbers of the course, ``.py`` files that define ``EXERCISES`` or ``QUIZ``, or
        directories of such files.
    output_directory : path
        Created if necessary. It must not contain the source.

    Returns
    -------
    list of Path
        The files written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [path.name for path in write_handout("02", directory)]
    ['02_gabor_equation.ipynb', 'glossary.md']
    """
    directory = Path(output_directory).expanduser()
    files: dict[str, bytes] = {}
    for lesson in load_lessons(source).values():
        original_path = lesson.source_path or lesson.notebook_path
        if original_path and original_path.resolve().is_relative_to(directory.resolve()):
            raise ValueError(
                f"output_directory {directory} contains the source {original_path}. "
                "Choose a separate directory, since students receive all of it."
            )
        _check_hidden_cases(lesson)
        name = lesson.notebook_path.name if lesson.notebook_path else f"{lesson.name}.ipynb"
        files[name] = nbformat.writes(build_notebook(lesson)).encode()
        files |= build_support_files(lesson)
        if lesson.source_path is None:
            files[GLOSSARY_NAME] = (get_course_directory() / GLOSSARY_NAME).read_bytes()
    write_outputs(directory, files, _MANIFEST_NAME)
    return [directory / name for name in files]


def _check_hidden_cases(lesson: Lesson) -> None:
    """Fail now, and not after the deadline, if a private solution raises on one of its cases."""
    if lesson.source_path is None:
        return
    for exercise_id, exercise in lesson.exercises.items():
        try:
            for function in exercise.solution, *exercise.mistakes.values():
                add_hidden_cases(exercise).run_cases(function)
        except Exception as error:
            raise ValueError(
                f"The solution, a mistake or the cases of {exercise_id} raised {error!r}."
            ) from error


def build_support_files(lesson: Lesson) -> dict[str, bytes]:
    """Return the public checks and the ``data`` directory of a lecturer's lesson, by path."""
    if lesson.source_path is None:
        return {}
    root = lesson.source_path.parent
    files = {f"{lesson.name}.json": serialize_checks(lesson.exercises, lesson.questions).encode()}
    for path in sorted(root.glob("data/**/*")):
        relative_path = path.relative_to(root)
        if path.is_file() and not any(part.startswith(".") for part in relative_path.parts):
            files[relative_path.as_posix()] = path.read_bytes()
    return files


def build_notebook(lesson: Lesson) -> nbformat.NotebookNode:
    """Return the students' notebook, with no output, metadata or private cell of the author's."""
    if lesson.notebook_path is None:
        original_cells = _generate_cells(lesson)
    else:
        original_cells = nbformat.read(lesson.notebook_path, as_version=4).cells
    stubs = {
        exercise.solution.__name__: _format_stub(exercise.solution)
        for exercise in lesson.exercises.values()
    }
    cells = []
    for number, original in enumerate(original_cells, start=1):
        if _PRIVATE_TAG in original.metadata.get("tags", []):
            continue
        cell = nbformat.from_dict(original | {"id": f"cell-{number}"})
        if cell.cell_type == "code":
            cell.outputs = []
            cell.execution_count = None
        if lesson.source_path:
            cell.metadata = {}
        if lesson.source_path and cell.cell_type == "code":
            cell.source = _remove_answers(cell.source, stubs, f"Cell {number} of {lesson.name}")
        cells.append(cell)
    return new_notebook(cells=cells, metadata={"kernelspec": _KERNELSPEC})


def _generate_cells(lesson: Lesson) -> list[nbformat.NotebookNode]:
    """Lay out a notebook for a source that has none, from the solutions' docstrings."""
    import_line = "from ferlearn.teaching.assignments import load_assignment"
    load_line = f'assignment = load_assignment("{lesson.name}")'
    cells = [
        new_markdown_cell(f"# {lesson.name}"),
        new_code_cell(f"import numpy as np\n\n{import_line}\n\n{load_line}"),
    ]
    for exercise_id, exercise in lesson.exercises.items():
        description = inspect.getdoc(exercise.solution) or ""
        check_line = f'assignment.check("{exercise_id}", {exercise.solution.__name__})'
        cells.append(new_markdown_cell(f"**Exercise {exercise_id}.** {description}"))
        cells.append(new_code_cell(f"{_format_stub(exercise.solution)}\n\n\n{check_line}"))
    if lesson.questions:
        cells.append(new_code_cell("assignment.quiz()"))
    return cells


def _format_stub(solution: Callable[..., Any]) -> str:
    parameters = inspect.signature(solution).parameters.values()
    signature = inspect.Signature([item.replace(annotation=item.empty) for item in parameters])
    return f"def {solution.__name__}{signature}:\n    return ..."


def _remove_answers(source: str, stubs: Mapping[str, str], location: str) -> str:
    """Replace each definition of an exercise's function that has no blank with its stub."""
    try:
        tree = ast.parse(source)
    except SyntaxError:
        for name in stubs:
            if re.search(rf"\bdef\s+{name}\b|\b{name}\s*=", source):
                raise ValueError(
                    f"{location} defines {name} but is not plain Python, so its answer cannot be "
                    "removed. Move magics to another cell, and fix any syntax error."
                ) from None
        return source
    lines = source.split("\n")
    for node in reversed(tree.body):
        bound_names, _ = find_global_names(node)
        answer_names = bound_names & stubs.keys()
        if not answer_names or contains_blank(list(ast.walk(node))):
            continue
        if not isinstance(node, ast.FunctionDef) or node.name not in stubs:
            raise ValueError(
                f"{location} binds {min(answer_names)} without a top-level def, so its answer "
                f"cannot be removed. Use def, or give the cell the tag {_PRIVATE_TAG!r}."
            )
        lines[node.lineno - 1 : node.end_lineno] = [stubs[node.name]]
    return "\n".join(lines)
