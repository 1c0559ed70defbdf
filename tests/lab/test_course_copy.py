"""Where the learner's copy is, and how it is updated."""

from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from ferlearn import __version__
from ferlearn.lab import course_copy
from ferlearn.lab.course_copy import find_course_copy, list_course_files, update_course_copy

NEW_VERSION_NAME = f"00_a_new_in_{__version__}.ipynb"


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "我的 course"


@pytest.fixture
def install_release(tmp_path, directory):
    """Return a function that updates ``directory`` to a one-cell lesson; "first" is installed."""

    def install_lesson(source):
        nbformat.write(new_notebook(cells=[new_code_cell(source)]), tmp_path / "00_a.ipynb")
        return update_course_copy(directory, [tmp_path / "00_a.ipynb"])

    install_lesson("first")
    return install_lesson


def read_sources(directory):
    return {path.name: nbformat.read(path, 4).cells[0].source for path in directory.glob("*.ipynb")}


def edit_first_cell(path, **fields):
    notebook = nbformat.read(path, 4)
    notebook.cells[0].update(fields)
    notebook.cells.append(new_code_cell())  # as Shift-Enter does after the last cell
    nbformat.write(notebook, path)


def test_course_files_are_the_lessons_and_the_glossary():
    names = [path.name for path in list_course_files()]
    assert names[0] == "00_start_here.ipynb"
    assert names[-1] == "glossary.md"


def test_unedited_lesson_is_replaced(directory, install_release):
    assert install_release("second") == ["Updated 00_a.ipynb, which you had not edited."]
    assert read_sources(directory) == {"00_a.ipynb": "second"}


def test_outputs_do_not_count_as_edits(directory, install_release):
    path = directory / "00_a.ipynb"
    edit_first_cell(path, outputs=[new_output("stream", text="hi")], execution_count=3)
    executed_content = path.read_bytes()
    install_release("first")
    assert path.read_bytes() == executed_content
    install_release("second")
    assert read_sources(directory) == {"00_a.ipynb": "second"}


def test_edited_lesson_is_kept_when_the_release_is_unchanged(directory, install_release):
    edit_first_cell(directory / "00_a.ipynb", source="edited")
    assert install_release("first") == []
    assert read_sources(directory) == {"00_a.ipynb": "edited"}


def test_new_version_is_written_beside_an_edited_lesson_once(directory, install_release):
    edit_first_cell(directory / "00_a.ipynb", source="edited")
    assert NEW_VERSION_NAME in install_release("second")[0]
    assert install_release("second") == []
    assert read_sources(directory) == {"00_a.ipynb": "edited", NEW_VERSION_NAME: "second"}


def test_edits_to_a_new_version_are_kept(directory, install_release):
    edit_first_cell(directory / "00_a.ipynb", source="edited")
    install_release("second")
    edit_first_cell(directory / NEW_VERSION_NAME, source="edited too")
    install_release("third")
    assert sorted(read_sources(directory).values()) == ["edited", "edited too", "third"]


@pytest.mark.parametrize("record", [b"", b"[]", b'{"given": 3}'])
def test_corrupt_record_loses_no_edit(directory, install_release, record):
    edit_first_cell(directory / "00_a.ipynb", source="edited")
    (directory / ".ferlearn.json").write_bytes(record)
    install_release("second")
    assert read_sources(directory) == {"00_a.ipynb": "edited", NEW_VERSION_NAME: "second"}


def test_corrupt_notebook_is_not_overwritten(directory, install_release):
    (directory / "00_a.ipynb").write_text('{"cells": [{"source": "my work')
    install_release("second")
    assert "my work" in (directory / "00_a.ipynb").read_text()
    assert (directory / NEW_VERSION_NAME).exists()


def test_deleted_lesson_is_restored(directory, install_release):
    (directory / "00_a.ipynb").unlink()
    install_release("first")
    assert read_sources(directory) == {"00_a.ipynb": "first"}


def test_glossary_is_updated_unless_it_was_edited(tmp_path, directory):
    shipped_path = tmp_path / "glossary.md"
    for content in "first", "second":
        shipped_path.write_text(content)
        update_course_copy(directory, [shipped_path])
        assert (directory / "glossary.md").read_text() == content
    (directory / "glossary.md").write_text("edited")
    shipped_path.write_text("third")
    update_course_copy(directory, [shipped_path])
    assert [path.read_text() for path in sorted(directory.glob("*.md"))] == ["edited", "third"]


def test_gitignore_is_written_only_into_a_new_directory(tmp_path, directory, install_release):
    assert (directory / ".gitignore").read_text() == "*\n"
    update_course_copy(tmp_path, [])
    assert not (tmp_path / ".gitignore").exists()


def test_format_1_fingerprints_are_recognized(directory, install_release):
    # The fingerprint of "first" as release 0.3.0 stored it.
    fingerprint = "2c723ccb40b6305dc154c65fc968dcf1b7c31acf6f218c95d476c97f1269e269"
    (directory / ".ferlearn.json").write_text(f'{{"format": 1, "given": ["{fingerprint}"]}}')
    install_release("second")
    assert read_sources(directory) == {"00_a.ipynb": "second"}


def test_default_directory_is_an_existing_copy_or_in_the_home_directory(tmp_path, monkeypatch):
    clone = tmp_path / "clone"
    working_directory = tmp_path / "work"
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home")
    monkeypatch.setattr(course_copy, "get_course_directory", lambda: clone / "course")

    assert find_course_copy() == tmp_path / "home/ferlearn-course"
    for parent in clone, working_directory:
        (parent / "ferlearn-course").mkdir(parents=True)
        assert find_course_copy() == parent / "ferlearn-course"
    (working_directory / ".ferlearn.json").touch()
    assert find_course_copy() == working_directory
