"""Reading exports and rosters, and formatting the outputs. No kernel runs here."""

import csv
import errno
import io
import json
import pkgutil
import zipfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from ferlearn.teaching.grading import archives, classroom, grade_folder, sheet
from ferlearn.teaching.grading.marking import Mark
from ferlearn.teaching.grading.notebooks import parse_notebook
from ferlearn.teaching.grading.outputs import write_outputs
from ferlearn.teaching.grading.roster import Roster, merge_roster, read_roster
from ferlearn.teaching.grading.sources import REBUILT_FUNCTIONS, load_lessons
from ferlearn.teaching.grading.submissions import Submission, group_by_student

LESSONS = load_lessons(None)
DATE = "attempt_2027-01-08-10-00-00"


def make_notebook(*sources):
    return nbformat.writes(new_notebook(cells=[*map(new_code_cell, sources)])).encode()


NOTEBOOK = make_notebook('check("02.1", grating)')


def make_archive(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def count_notebooks(path):
    export = group_by_student(archives.list_submitted_files(path, LESSONS))
    return {
        (item.name, item.student_id): sum(file.notebook is not None for file in item.files)
        for item in export.submissions
    }


EXPORTS = {
    "canvas": (
        {
            "sone_11_501_02_gabor.ipynb": NOTEBOOK,
            "sone_11_502_02_gabor-1.ipynb": NOTEBOOK,
            "s_two_LATE_12_503_lab_1_2.zip": make_archive({"a/b.ipynb": NOTEBOOK}),
            "sone_13_text.html": b"",
            "张三_14_504_x.ipynb": NOTEBOOK,
        },
        {("sone", "11"): 2, ("s_two", "12"): 1, ("sone", "13"): 0, ("张三", "14"): 1},
    ),
    "canvas with combining marks and hyphens": (
        {
            "e\u0301_11_501_x.ipynb": NOTEBOOK,
            "किरण_12_502_x.ipynb": NOTEBOOK,
            "s-three_13_503_x.ipynb": NOTEBOOK,
        },
        {("e\u0301", "11"): 1, ("किरण", "12"): 1, ("s-three", "13"): 1},
    ),
    "anonymous canvas": (
        {"anon_aB3dE_501_x.ipynb": NOTEBOOK, "LATE_anon_12345_502_x.ipynb": NOTEBOOK},
        {("anon_aB3dE", "anon_aB3dE"): 1, ("anon_12345", "anon_12345"): 1},
    ),
    "moodle": (
        {
            "S One_11_assignsubmission_file/x.ipynb": NOTEBOOK,
            "S One_11_assignsubmission_onlinetext/onlinetext.html": b"",
            "S Two_12_assignsubmission_file_/x.zip": make_archive({"x.ipynb": NOTEBOOK}),
            "S One_13_assignsubmission_file_x.ipynb": NOTEBOOK,
        },
        {("S One", "11"): 1, ("S Two", "12"): 1, ("S One", "13"): 1},
    ),
    "blackboard": (
        {
            f"Lab_1_s_01_{DATE}.txt": b"Name: S One (s_01)\r\nAssignment: Lab_1",
            f"Lab_1_s_01_{DATE}_x.ipynb": NOTEBOOK,
            "Lab_1_s_01_attempt_2027-01-09-10-00-00_x.ipynb": NOTEBOOK,
            f"Lab_1_s_02_{DATE}_x.ipynb": NOTEBOOK,
        },
        {("S One", "s_01"): 2, ("s_02", "s_02"): 1},
    ),
    "two files": (
        {"a.ipynb": NOTEBOOK, "b.ipynb": NOTEBOOK, "._b.ipynb": b"", "__MACOSX/c.ipynb": b""},
        {("a", ""): 1, ("b", ""): 1},
    ),
    "directories": (
        {"a.IPYNB": NOTEBOOK, "a/b/c.ipynb": NOTEBOOK, "b/x.pdf": b"", "grades-feedback/a": b""},
        {("a", ""): 2, ("b", ""): 0},
    ),
    "numbers that are not IDs": (
        {"lab_2_1_a.ipynb": NOTEBOOK, "lab_2_1_b.ipynb": NOTEBOOK},
        {("lab_2_1_a", ""): 1, ("lab_2_1_b", ""): 1},
    ),
}


@pytest.mark.filterwarnings("ignore:.*read as the class")
@pytest.mark.parametrize("packaging", ["directory", "zip", "wrapper", "zip in a directory"])
@pytest.mark.parametrize("name", EXPORTS)
def test_export_gives_one_submission_for_each_student(tmp_path, name, packaging):
    files, expected = EXPORTS[name]
    if packaging == "wrapper":
        files = {f"export/lab/{path}": content for path, content in files.items()}
    elif packaging != "directory":
        files = {"export.zip": make_archive(files)}
    write_files(tmp_path, files)
    assert count_notebooks(tmp_path / "export.zip" if packaging == "zip" else tmp_path) == expected


@pytest.mark.filterwarnings("ignore:.*read as the class")
@pytest.mark.parametrize("name", ["canvas", "two files"])
def test_wrapper_directory_with_numbers_is_not_a_canvas_student(tmp_path, name):
    files, expected = EXPORTS[name]
    write_files(tmp_path / "lab_2_2027_spring", files)
    assert count_notebooks(tmp_path) == expected


def test_submitted_archive_named_grades_is_not_an_output(tmp_path):
    archive = make_archive({"02.ipynb": NOTEBOOK})
    write_files(tmp_path, {"a/grades.zip": archive, "b/02.ipynb": NOTEBOOK, "grades.csv": b""})
    assert count_notebooks(tmp_path) == {("a", ""): 1, ("b", ""): 1}


def test_only_student_with_several_lessons_is_not_a_class(tmp_path):
    write_files(tmp_path, {"a/02.ipynb": NOTEBOOK, "a/03.ipynb": make_notebook("# Exercise 03.1")})
    assert count_notebooks(tmp_path) == {("a", ""): 2}


@pytest.mark.parametrize("name", ["../x.ipynb", "/x.ipynb", "C:/x.ipynb", "a\\..\\..\\x.ipynb"])
def test_path_that_leaves_the_directory_is_refused(tmp_path, name):
    write_files(tmp_path, {"s01.zip": make_archive({name: NOTEBOOK}), "s02.ipynb": NOTEBOOK})
    with pytest.raises(ValueError, match="leaves its directory"):
        grade_folder(tmp_path / "s01.zip")
    refused, accepted = archives.list_submitted_files(tmp_path, LESSONS)
    assert "leaves its directory" in refused.error
    assert accepted.notebook.lesson_name == "02"


def test_oversized_archive_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_ARCHIVE_BYTES", 10**5)
    oversized = make_archive({"x.ipynb": bytes(10**6)})
    write_files(tmp_path, {"flat.zip": oversized, "nested.zip": make_archive({"s.zip": oversized})})
    with pytest.raises(ValueError, match="exceeds"):
        grade_folder(tmp_path / "flat.zip")
    assert "exceeds" in archives.list_submitted_files(tmp_path / "nested.zip", LESSONS)[0].error


def test_export_without_a_notebook_names_its_files(tmp_path):
    write_files(tmp_path, {"s01.zip": b"", "s02.ipynb": make_notebook('check("lab.1", f)')})
    with pytest.raises(ValueError, match=r"(?s)--source.*s01\.zip.*s02\.ipynb.*belong to lab"):
        grade_folder(tmp_path)


@pytest.mark.parametrize("name", [name for name, item in LESSONS.items() if item.notebook_path])
def test_lesson_is_identified_by_its_content(name):
    notebook = parse_notebook(LESSONS[name].notebook_path.read_bytes(), LESSONS)
    assert (notebook.lesson_name, notebook.notes) == (name, [])


@pytest.mark.parametrize("name", [name for name, item in LESSONS.items() if item.notebook_path])
def test_unassigned_lesson_is_not_graded_as_one_that_its_text_mentions(name):
    assigned = {key: lesson for key, lesson in LESSONS.items() if key != name}
    assert parse_notebook(LESSONS[name].notebook_path.read_bytes(), assigned).lesson_name is None


def test_truncated_notebook_keeps_its_complete_cells():
    sources = "a = 1", 'b = "θ"', "c = 3"
    cells = [{"cell_type": "code", "source": source} for source in sources]
    text = json.dumps({"cells": cells, "nbformat": 4})
    for length in range(len(text)):
        notebook = parse_notebook(text[:length].encode(), LESSONS)
        expected = [source for source in sources if json.dumps(source) in text[:length]]
        assert list(notebook.cells.values()) == expected
        assert "damaged" in notebook.notes[0]


def test_rebuilt_functions_exist():
    for exercise_id, names in REBUILT_FUNCTIONS.items():
        assert exercise_id in LESSONS[exercise_id[:2]].exercises
        for name in names:
            target = pkgutil.resolve_name(name)
            assert name in (
                target.__name__,
                f"{getattr(target, '__module__', '')}.{target.__name__}",
            )


@pytest.mark.parametrize(
    ("text", "encoding", "column", "points"),
    [
        (
            "Student,ID,SIS User ID,SIS Login ID,Section,Lab (77)\n,,,,,Manual Posting\n"
            "    Points Possible,,,,,10.00\nÉ One,11,,,A,\n张三,12,,,A,\n",
            "utf-8",
            "Lab (77)",
            10,
        ),
        (
            "Identifier,Full name,Maximum Grade\n"
            "Participant 11,É One,100.00\nParticipant 12,张三,100.00",
            "utf-8-sig",
            "Lab",
            100,
        ),
        (
            "Last Name\tFirst Name\tUsername\tStudent ID\tLab [Total Pts: 5 Score] |9\n"
            "One\tÉ\t11\t1\t\n张三\t\t12\t2\t\n",
            "utf-16",
            "Lab [Total Pts: 5 Score] |9",
            5,
        ),
        ("Name;Group\r\nÉ One;a\r\n张三;b\r\n", "utf-8", "Lab", None),
    ],
)
def test_roster_adds_absent_students(tmp_path, text, encoding, column, points):
    (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
    roster = read_roster(tmp_path / "roster.csv")
    submission = Submission("oneé", "11")
    with pytest.warns(match="not in the roster: visitor"):
        merged = merge_roster([Submission("visitor", "99"), submission], roster)
    assert [item.name for item in merged] == ["É One", "张三", "visitor"]
    assert merged[0] is submission
    assert (roster.find_column("Lab"), roster.find_maximum_points(column)) == (column, points)


@pytest.mark.filterwarnings("ignore:Graded, but not in the roster")
@pytest.mark.parametrize(
    ("listed", "submitted", "expected_indices"),
    [
        pytest.param(["A B,", "B A,"], ["B A,"], [2], id="ambiguous order of names"),
        pytest.param(["A B,1", "B A,2"], ["ab,2"], [1], id="ID resolves the order"),
        pytest.param(["A,1", "B,2"], ["B,1", "A,2"], [1, 0], id="IDs of another numbering"),
        pytest.param(["A,1"], ["A,9", "A,1"], [1, 0], id="unlisted namesake"),
        pytest.param(["A,"], ["A,9", "A,1"], [1, 2], id="two submissions with one name"),
        pytest.param([",S1", ",s1", ",S2"], ["s1,", "S1,", "s2,"], [1, 0, 2], id="case of IDs"),
    ],
)
def test_roster_never_gives_a_submission_to_another_student(listed, submitted, expected_indices):
    rows = [dict(zip(("name", "id"), text.split(","), strict=True)) for text in listed]
    submissions = [Submission(*text.split(",")) for text in submitted]
    merged_ids = list(map(id, merge_roster(submissions, Roster(["name", "id"], rows))))
    assert [merged_ids.index(id(item)) for item in submissions] == expected_indices


@pytest.fixture
def skip_kernels(monkeypatch):
    """Pass every exercise of every notebook, without running it."""

    def mark_notebooks(notebooks, lessons, *_):
        return {
            notebook: (dict.fromkeys(lessons["02"].exercises, Mark("passed", "")), [])
            for notebook in notebooks
        }

    monkeypatch.setattr(classroom, "_mark_notebooks", mark_notebooks)


@pytest.mark.usefixtures("skip_kernels")
def test_summary_names_a_directory_that_may_hold_several_students(tmp_path):
    write_files(
        tmp_path, dict.fromkeys(["s01.ipynb", "late/s02.ipynb", "late/s03.ipynb"], NOTEBOOK)
    )
    summary = str(grade_folder(tmp_path))
    assert "'late'" in summary
    assert "'s01'" not in summary


@pytest.mark.usefixtures("skip_kernels")
@pytest.mark.parametrize(("points", "expected"), [(None, "out of 4"), (100, "out of 100")])
def test_summary_states_the_maximum_of_the_imported_grades(tmp_path, points, expected):
    write_files(tmp_path, {"S One_11_assignsubmission_file/x.ipynb": NOTEBOOK})
    assert expected in str(grade_folder(tmp_path, points=points))


@pytest.mark.usefixtures("skip_kernels")
def test_regrading_deletes_obsolete_feedback_unless_it_was_edited(tmp_path):
    write_files(tmp_path, {"s01.ipynb": NOTEBOOK, "s02.ipynb": NOTEBOOK})
    grade_folder(tmp_path)
    write_files(
        tmp_path,
        {"roster.csv": b"name,id\nS One,s01\nS Two,s02", "grades-feedback/s02.txt": b"edited"},
    )
    grade_folder(tmp_path, roster=tmp_path / "roster.csv")
    names = {path.name for path in (tmp_path / "grades-feedback").iterdir()}
    assert names == {"S One.txt", "S Two.txt", "s02.txt"}


@pytest.mark.parametrize(
    "text", ["=1+1", " +1", "\t-1", "@a", "＝1", "007", "1" * 18, "3-1", "1e5"]
)
def test_text_that_a_spreadsheet_would_convert_is_quoted(text):
    assert sheet.escape_cell(text) == "'" + text.strip()


def make_student(name, *marks):
    submission = Submission(name, "007", attachment_prefix=f"s_7_{len(name)}")
    return sheet.Student(submission, {f"02.{n}": mark for n, mark in enumerate(marks, start=1)})


def test_import_files_scale_grades_and_keep_student_text_as_text():
    student = make_student("=cmd", Mark("passed", ""), Mark("raised", "<script>"))
    absent = make_student("absent", Mark("absent", ""), Mark("absent", ""))

    def read_import(platform):
        files = sheet.format_import_files(platform, {"a": student, "b": absent}, "Lab", 10)
        return list(csv.reader(io.StringIO(files[f"grades-{platform}.csv"].decode())))[1:]

    feedback = "<p>02.2: &lt;script&gt;</p>"
    assert read_import("moodle") == [["Participant 007", "'=cmd", "5.0", "-", feedback]]
    assert read_import("blackboard") == [["007", "5.0", "", "", feedback, "HTML"]]
    assert read_import("canvas")[1:] == [["'=cmd", "007", "", "", "", "5.0"]]
    files = sheet.format_import_files("canvas", {"a": student}, "Lab", 10)
    archive = zipfile.ZipFile(io.BytesIO(files["grades-canvas-feedback.zip"]))
    assert archive.namelist() == ["s_7_4_feedback.txt"]


def test_feedback_file_names_stay_in_their_directory_and_differ():
    students = dict.fromkeys(["../a", "S01", "s01"], make_student("a", Mark("passed", "")))
    names = [
        name.removeprefix("grades-feedback/") for name in sheet.format_feedback_files(students)
    ]
    assert names == ["_._a.txt", "S01.txt", "s01_.txt"]


def test_report_shows_pass_rate_and_mistakes_and_escapes_text():
    marks = [Mark("passed", ""), Mark("absent", ""), *[Mark("wrong", "", "Use <b>`+`.")] * 3]
    students = {str(n): make_student("s", mark) for n, mark in enumerate(marks)}
    page = sheet.format_report("Lab", students, {"02.1": "grating"}, {"<script>": "?"}).decode()
    assert "25 % passed" in page
    assert "<b>3 ×</b> Use &lt;b&gt;<code>+</code>." in page
    assert "<script>" not in page


def test_edited_output_is_renamed_and_unedited_output_is_replaced(tmp_path):
    write_outputs(tmp_path, {"grades.csv": b"1"}, ".manifest")
    write_outputs(tmp_path, {"grades.csv": b"2"}, ".manifest")
    assert not list(tmp_path.glob("*edited*"))
    for number in 1, 2:
        (tmp_path / "grades.csv").write_text(f"edit {number}")
        with pytest.warns(match=f"grades-edited-{number}.csv"):
            write_outputs(tmp_path, {"grades.csv": b"3"}, ".manifest")
    assert [path.read_text() for path in sorted(tmp_path.glob("g*"))] == ["edit 1", "edit 2", "3"]


def test_full_disk_keeps_the_previous_grades(tmp_path, monkeypatch):
    def write_partially(path, content):
        path.write_text("partial")
        raise OSError(errno.ENOSPC, "No space left on device")

    write_outputs(tmp_path, {"grades.csv": b"old"}, ".manifest")
    monkeypatch.setattr(Path, "write_bytes", write_partially)
    with pytest.raises(OSError, match=r"grades\.csv"):
        write_outputs(tmp_path, {"grades.csv": b"new"}, ".manifest")
    assert (tmp_path / "grades.csv").read_text() == "old"
