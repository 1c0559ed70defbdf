"""Hand-outs of a lecturer's source and of the course's lessons."""

import json
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from ferlearn.cli import main
from ferlearn.teaching.assignments import load_assignment
from ferlearn.teaching.grading import write_handout
from ferlearn.teaching.grading.sources import load_lessons

EXAMPLES = Path(__file__).parents[2] / "examples"
EXERCISES = load_lessons(EXAMPLES)["smile"].exercises


def run_cells(path):
    namespace = {}
    for cell in nbformat.read(path, as_version=4).cells:
        if cell.cell_type == "code":
            exec(cell.source, namespace)
    return namespace


@pytest.mark.parametrize("has_notebook", [True, False])
def test_handout_gives_feedback_without_the_source(tmp_path, monkeypatch, has_notebook):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    if not has_notebook:
        (source / "smile.ipynb").unlink()
    assert main(["assign", str(source), "--output", str(tmp_path / "handout")]) == 0
    shutil.rmtree(source)
    monkeypatch.chdir(tmp_path / "handout")
    namespace = run_cells("smile.ipynb")
    assignment = namespace["assignment"]
    for exercise_id, exercise in EXERCISES.items():
        stub = namespace[exercise.solution.__name__]
        assert assignment.check(exercise_id, stub).verdict.status == "unfinished"
        assert assignment.check(exercise_id, exercise.solution).verdict.status == "passed"
        message, mistake = next(iter(exercise.mistakes.items()))
        feedback = assignment.check(exercise_id, mistake)
        assert feedback.verdict.message == message
        assert "Solution" not in feedback._repr_html_()
    assert "corner lift" in repr(assignment.quiz())


def test_handout_holds_no_solution_hidden_case_or_private_cell(tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    cells = [
        new_code_cell("def convert_to_grey(image):\n    return image[..., 0] * SECRET\nkept = 1"),
        new_code_cell("SECRET = 1", metadata={"tags": ["private"]}),
        new_code_cell("print(1)", outputs=[new_output("stream", text="SECRET")]),
    ]
    nbformat.write(
        new_notebook(cells=cells, metadata={"widgets": "SECRET"}), source / "smile.ipynb"
    )
    (source / "notes.txt").write_text("SECRET")
    (source / "data").mkdir()
    (source / "data/scores.csv").write_text("1")
    paths = write_handout(source, tmp_path / "handout")

    assert [path.name for path in paths] == ["smile.ipynb", "smile.json", "scores.csv"]
    text = "".join(path.read_text() for path in paths)
    assert "kept = 1" in text
    assert "SECRET" not in text
    assert "np." not in text
    for exercise_id, record in json.loads(paths[1].read_text())["exercises"].items():
        assert len(record["cases"]) == len(EXERCISES[exercise_id].cases(np.random.default_rng(0)))


@pytest.mark.parametrize(
    "code",
    [
        "convert_to_grey = lambda image: image @ SECRET",
        "if True:\n    def convert_to_grey(image):\n        return image @ SECRET",
        "%%time\ndef convert_to_grey(image):\n    return image @ SECRET",
        "%matplotlib inline\nconvert_to_grey = lambda image: image @ SECRET",
        "def convert_to_grey(image):\n    return image @ SECRET)",
    ],
)
def test_answer_that_cannot_be_replaced_by_a_stub_is_refused(tmp_path, code):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    nbformat.write(new_notebook(cells=[new_code_cell(code)]), source / "smile.ipynb")
    with pytest.raises(ValueError, match=r"Cell 1 of smile .*convert_to_grey"):
        write_handout(source, tmp_path / "handout")


def test_handout_of_course_lessons_has_no_stored_output(tmp_path):
    paths = write_handout(["02", "3"], tmp_path)
    names = sorted(path.name for path in paths)
    assert names == ["02_gabor_equation.ipynb", "03_filter_banks.ipynb", "glossary.md"]
    assert not any(cell.get("outputs") for cell in nbformat.read(paths[0], as_version=4).cells)


def test_output_directory_must_not_contain_the_source(tmp_path):
    source = shutil.copytree(EXAMPLES, tmp_path / "source")
    with pytest.raises(ValueError, match="contains the source"):
        write_handout(source, tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"smile.1"', '"1"', "Exercise IDs"),
        ("[fl.to_grey]", "[len]", "cannot be traced"),
        ("rng.random((3, 3, 3))", "rng.random((3, 3, 2))", "smile.2 raised"),
        ("answer=", "answer=3 + ", "answer must be"),
        ("import numpy as np", "import nompy", "ModuleNotFoundError"),
    ],
)
def test_invalid_source_is_reported_before_anything_is_written(tmp_path, old, new, message):
    (tmp_path / "smile.py").write_text((EXAMPLES / "smile.py").read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        write_handout(tmp_path / "smile.py", tmp_path / "handout")
    assert not (tmp_path / "handout").exists()


def test_missing_checks_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"smile\.json"):
        load_assignment(tmp_path / "smile")
