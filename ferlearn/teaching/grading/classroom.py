"""Grade a class, several notebooks at a time: what ``ferlearn grade`` does."""

import os
import tempfile
import threading
import warnings
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil

from ...progress import show_progress
from ...validation import check_choice, check_count, check_number
from . import sheet
from .archives import SubmittedFile, list_submitted_files
from .marking import Mark, Marker
from .notebooks import Notebook
from .outputs import write_outputs
from .roster import Roster, merge_roster, read_roster
from .sheet import Student
from .sources import Lesson, Source, load_lessons
from .submissions import PLATFORMS, Export, Submission, group_by_student

_MANIFEST_NAME = ".ferlearn-grades.json"
_UNMARKED_NAME = "grades-unmarked.csv"
_MAX_LISTED_FILES = 20

type _Results = Mapping[Notebook, tuple[dict[str, Mark], list[str]]]


@dataclass(frozen=True)
class Grades:
    """The result of `grade_folder`. Print it for a summary.

    Attributes
    ----------
    path : Path
        The table, grades.csv. The other outputs are beside it.
    students : dict of str to Student
    platform : str
        "canvas", "moodle", "blackboard" or "none".
    unmarked_files : dict of str to str
        The reason why each submitted file was not marked.
    maximum_points : float
        The grade of full marks in the platform's import file.
    """

    path: Path
    students: dict[str, Student]
    platform: str
    unmarked_files: dict[str, str]
    maximum_points: float

    @property
    def faults(self) -> list[str]:
        """The faults of the grading computer that left marks empty."""
        marks = (mark for student in self.students.values() for mark in student.marks.values())
        return sorted({mark.message for mark in marks if mark.points is None})

    def __str__(self) -> str:
        counts = Counter(student.status for student in self.students.values())
        statuses = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        lines = [
            f"Students: {len(self.students)} ({statuses}).",
            f"Wrote {self.path}, {sheet.REPORT_NAME} and {sheet.FEEDBACK_DIRECTORY}/.",
        ]
        if self.platform != "none":
            lines.append(
                f"Import grades-{self.platform}.csv into {self.platform.title()}. Its grades are "
                f"out of {self.maximum_points:g}; pass points (--points) for another maximum."
            )
        elif names := [name for name, item in self.students.items() if _has_copies(item)]:
            lines.append(
                "Each of these holds several copies of a lesson, of which only the best counts. "
                f"Check that each is one student: {', '.join(map(repr, names))}."
            )
        if self.unmarked_files:
            lines.append(f"Files not marked: {len(self.unmarked_files)}, all in {_UNMARKED_NAME}.")
            listed_files = list(self.unmarked_files.items())[:_MAX_LISTED_FILES]
            lines += [f"  {path!r}: {reason}" for path, reason in listed_files]
        if self.faults:
            lines.append("Some marks are empty. Fix this on the grading computer, and grade again:")
            lines += [f"  {fault}" for fault in self.faults]
        return "\n".join(lines)


def _has_copies(student: Student) -> bool:
    notebooks = [file.notebook for file in student.submission.files if file.notebook]
    lesson_names = [notebook.lesson_name for notebook in notebooks if notebook.lesson_name]
    return len(set(lesson_names)) < len(lesson_names)


def grade_folder(
    folder: str | os.PathLike[str],
    *,
    timeout: float = 60,
    jobs: int | None = None,
    source: Source | None = None,
    roster: str | os.PathLike[str] | None = None,
    output_directory: str | os.PathLike[str] | None = None,
    platform: str | None = None,
    title: str | None = None,
    points: float | None = None,
) -> Grades:
    """Grade submitted notebooks, and write grades.csv, feedback and a class report.

    This runs the students' code with your permissions. Each notebook has its own kernel and
    temporary directory, which guard against accidents but are not a sandbox.

    Parameters
    ----------
    folder : path
        A directory or zip archive: a platform's export, or one notebook, directory or archive for
        each student. Submitted files are only read.
    timeout : float
        Seconds allowed for each statement of a notebook, and for checking each exercise.
    jobs : int, optional
        Notebooks to run at once. The default, or -1, is one for each core, as memory allows.
    source : str, path, or a list of them, optional
        What was passed to `write_handout`. The default is each lesson of the course that any
        student submitted.
    roster : path, optional
        A CSV file that lists the class, so that absent students get a row.
    output_directory : path, optional
        The default is ``folder``, or ``NAME-grades`` beside ``NAME.zip``.
    platform : {"canvas", "moodle", "blackboard", "none"}, optional
        The naming of the files. The default is to detect it.
    title : str, optional
        The assignment's name in the platform's gradebook, and in the report.
    points : float, optional
        The maximum grade in the platform's import file. The default is the roster's, or else the
        number of exercises.

    Returns
    -------
    Grades

    Examples
    --------
    >>> import nbformat.v4 as nb
    >>> answer = nb.new_code_cell("def accuracy(a, b): return (a == b).mean()")
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = Path(directory, "s01.ipynb").write_text(nb.writes(nb.new_notebook(cells=[answer])))
    ...     grade_folder(directory).students["s01"].marks["00.1"].points
    1
    """
    check_number("timeout", timeout, positive=True)
    if jobs is None or jobs == -1:
        jobs = max(1, min(joblib.cpu_count(), psutil.virtual_memory().available // 10**9))
    check_count("jobs", jobs)
    if platform is not None:
        check_choice("platform", platform, PLATFORMS)
    if points is not None:
        check_number("points", points, positive=True)
    input_path = Path(folder).expanduser()
    if not input_path.exists():
        raise ValueError(
            f"{input_path} does not exist; expected a directory or a zip archive of submissions."
        )
    directory = Path(output_directory or input_path).expanduser()
    if not output_directory and not input_path.is_dir():
        directory = input_path.with_name(f"{input_path.stem}-grades")
    lessons = load_lessons(source)
    roster_path = Path(roster).expanduser() if roster else None
    class_list = read_roster(roster_path) if roster_path else Roster([], [])

    lecturer_paths = [directory, roster_path]  # these may lie among the submissions
    for lesson in lessons.values():
        lecturer_paths += [lesson.source_path, lesson.notebook_path] if lesson.source_path else []
    excluded_paths = {path.resolve() for path in lecturer_paths if path}
    files = list_submitted_files(input_path, lessons, excluded_paths)
    export = group_by_student(files, platform)
    notebooks = _list_gradable_notebooks(export, files, input_path)
    if roster_path:
        export.submissions = merge_roster(export.submissions, class_list)
    if source is None:
        lessons = _select_submitted_lessons(lessons, notebooks)
    _check_writable(directory / sheet.TABLE_NAME)

    results = _mark_notebooks(notebooks, lessons, timeout, jobs)
    students = {
        name: _build_student(submission, lessons, results)
        for name, submission in _name_submissions(export.submissions).items()
    }
    title = title or f"Lesson {', '.join(lessons)}"
    column = class_list.find_column(title)
    exercise_count = sum(len(lesson.exercises) for lesson in lessons.values())
    grades = Grades(
        path=directory / sheet.TABLE_NAME,
        students=students,
        platform=export.platform,
        unmarked_files=_list_unmarked_files(export),
        maximum_points=points or class_list.find_maximum_points(column) or exercise_count,
    )
    _write_grades(grades, lessons, title, column)
    return grades


def _list_gradable_notebooks(
    export: Export, files: list[SubmittedFile], input_path: Path
) -> list[Notebook]:
    notebooks = [
        file.notebook
        for submission in export.submissions
        for file in submission.files
        if file.notebook and file.notebook.lesson_name
    ]
    if not notebooks:
        reasons = [f"\n  {file.path}: {file.unmarked_reason}" for file in files]
        raise ValueError(
            f"{input_path} has no notebook to grade. For your own assignment, pass its source "
            f"(--source).{''.join(reasons[:_MAX_LISTED_FILES])}"
        )
    return notebooks


def _select_submitted_lessons(
    lessons: Mapping[str, Lesson], notebooks: list[Notebook]
) -> dict[str, Lesson]:
    counts = Counter(notebook.lesson_name for notebook in notebooks)
    rare_names = [name for name in lessons if 0 < 2 * counts[name] < max(counts.values())]
    if rare_names:
        warnings.warn(
            f"Few students submitted lesson {', '.join(rare_names)}, but it counts for everyone. "
            "Pass source (--source) to name the lessons that were assigned.",
            stacklevel=3,
        )
    return {name: lesson for name, lesson in lessons.items() if counts[name]}


def _check_writable(table_path: Path) -> None:
    """Fail before grading, and not after it."""
    try:
        table_path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.NamedTemporaryFile(dir=table_path.parent).close()
        if table_path.exists():
            table_path.open("ab").close()
    except OSError as error:
        raise OSError(
            f"Cannot write {table_path}: {error.strerror}. Close it in any spreadsheet, or choose "
            "another output_directory (--output)."
        ) from error


def _mark_notebooks(
    notebooks: list[Notebook], lessons: Mapping[str, Lesson], timeout: float, jobs: int
) -> _Results:
    cancel_event = threading.Event()
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = {}
        for notebook in notebooks:
            marker = Marker(notebook, lessons[str(notebook.lesson_name)], timeout, cancel_event)
            futures[notebook] = pool.submit(marker.mark_notebook)
        return {item: futures[item].result() for item in show_progress(futures, "Grading")}
    finally:  # also after Ctrl-C, so that no kernel survives
        cancel_event.set()
        pool.shutdown(cancel_futures=True)


def _name_submissions(submissions: list[Submission]) -> dict[str, Submission]:
    """Key submissions by name, adding the ID where two students share a name."""
    counts = Counter(item.name for item in submissions)
    return {
        item.name if counts[item.name] == 1 else f"{item.name} ({item.student_id or index})": item
        for index, item in enumerate(submissions, start=1)
    }


def _list_unmarked_files(export: Export) -> dict[str, str]:
    """Map paths to reasons, with the files that may hold lost work first."""
    files = [file for submission in export.submissions for file in submission.files]
    reasons = [(file, file.unmarked_reason) for file in files]
    reasons += [
        (file, file.unmarked_reason or "Its name identifies no student.")
        for file in export.unassigned_files
    ]
    reasons.sort(key=lambda item: not (item[0].notebook or item[0].error))
    return {str(file.path): reason for file, reason in reasons if reason and not file.is_directory}


def _build_student(
    submission: Submission, lessons: Mapping[str, Lesson], results: _Results
) -> Student:
    """Combine one student's notebooks. Of several copies of a lesson, the best counts."""

    def rank_copy(notebook: Notebook) -> tuple[int, int, int]:
        marks = results[notebook][0].values()
        points = [mark.points for mark in marks]
        return -points.count(0), points.count(1), sum(mark.outcome != "blank" for mark in marks)

    student = Student(submission)
    paths = {file.notebook: file.path for file in submission.files if file.notebook}
    has_marked_notebook = any(notebook in results for notebook in paths)
    for file in submission.files:
        if file.notebook:
            student.notes += [f"{file.path}: {note}" for note in file.notebook.notes]
        elif file.error or not (has_marked_notebook or file.is_directory):
            student.notes.append(f"{file.path}: {file.unmarked_reason}")
    for name, lesson in lessons.items():
        copies = [notebook for notebook in paths if notebook.lesson_name == name]
        if not copies:
            student.marks |= dict.fromkeys(lesson.exercises, Mark("absent", "Not submitted."))
            if lesson.exercises:
                student.notes.append(f"No notebook was found for lesson {name}.")
            continue
        best_copy = max(copies, key=rank_copy)
        if len(copies) > 1:
            listed_paths = ", ".join(str(paths[notebook]) for notebook in copies)
            student.notes.append(
                f"{len(copies)} copies of lesson {name} were submitted ({listed_paths}). "
                f"The best counts: {paths[best_copy]}."
            )
        marks, notes = results[best_copy]
        student.marks |= marks
        student.notes += [f"{paths[best_copy]}: {note}" for note in notes]
    return student


def _write_grades(grades: Grades, lessons: Mapping[str, Lesson], title: str, column: str) -> None:
    function_names = {
        key: name for lesson in lessons.values() for key, name in lesson.function_names.items()
    }
    report = sheet.format_report(title, grades.students, function_names, grades.unmarked_files)
    files = {
        sheet.TABLE_NAME: sheet.format_table(grades.students, function_names),
        sheet.REPORT_NAME: report,
        _UNMARKED_NAME: sheet.format_csv([("file", "reason"), *grades.unmarked_files.items()]),
    }
    files |= sheet.format_feedback_files(grades.students)
    if grades.platform != "none":
        files |= sheet.format_import_files(
            grades.platform, grades.students, column, grades.maximum_points
        )
    directory = grades.path.parent
    # A roster renames the feedback files, and those of the previous run hold outdated marks.
    previous_paths = list(directory.glob(f"{sheet.FEEDBACK_DIRECTORY}/*.txt"))
    write_outputs(directory, files, _MANIFEST_NAME, previous_paths)
