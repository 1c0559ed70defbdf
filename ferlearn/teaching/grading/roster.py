"""Merge a class list with the submissions, so that absent students get a row."""

import csv
import io
import re
import unicodedata
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from .submissions import Submission

# Headings in Canvas's gradebook, Moodle's worksheet, Blackboard's download and plain lists.
_ID_HEADINGS = "username", "identifier", "id", "student id"
_NAME_HEADINGS = "student", "full name", "name"
_NUMBER = r"\d+(?:[.,]\d+)?"

type _ListedStudent = tuple[str, str]  # a name and an ID, either of which may be empty


@dataclass(frozen=True)
class Roster:
    """A table's headings, and its rows keyed by lower-case heading."""

    headings: list[str]
    rows: list[dict[str, str]]

    def list_students(self) -> list[_ListedStudent]:
        """Return each student's name and ID."""
        has_canvas_headings = {"Student", "ID", "Section"} <= set(self.headings)
        students = []
        for row in self.rows:
            student_id = next((row[key] for key in _ID_HEADINGS if key in row), "")
            if "identifier" in row:  # Moodle's "Participant 123"
                student_id = re.sub(r"^\D+\s(?=\d+$)", "", student_id)
            joined_name = f"{row.get('first name', '')} {row.get('last name', '')}".strip()
            name = next((row[key] for key in _NAME_HEADINGS if key in row), joined_name)
            # Canvas's rows without an ID describe the assignments.
            if student_id or (name and not has_canvas_headings):
                students.append((name, student_id))
        return students

    def find_column(self, title: str) -> str:
        """Return the heading that extends ``title`` with the platform's column ID, or ``title``."""
        pattern = re.compile(rf"{re.escape(title)}( \(\d+\)| \[.*)?", re.IGNORECASE)
        return next(filter(pattern.fullmatch, self.headings), title)

    def find_maximum_points(self, column: str) -> float | None:
        """Return the points that the platform gives for the assignment, if the table says."""
        values = re.findall(rf"\[[^\]\d]*({_NUMBER})", column)
        for row in self.rows:
            values.append(row.get("maximum grade", ""))
            if row.get("student") == "Points Possible":
                values.append(row.get(column.lower(), ""))
        numbers = (value.replace(",", ".") for value in values if re.fullmatch(_NUMBER, value))
        return next(map(float, numbers), None)


def read_roster(path: Path) -> Roster:
    """Read a table separated by commas, semicolons or tabs."""
    text = str(charset_normalizer.from_bytes(path.read_bytes()).best() or "")
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    table = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    headings = [heading.strip("\ufeff ") for heading in next(table, [])]
    keys = [heading.lower() for heading in headings]
    roster = Roster(headings, [dict(zip(keys, map(str.strip, row), strict=False)) for row in table])
    if not roster.list_students():
        raise ValueError(
            f"roster {path} must be a CSV file that lists students under one of the headings "
            f"{', '.join(_NAME_HEADINGS + _ID_HEADINGS)}; got {headings[:8]}."
        )
    return roster


def merge_roster(submissions: list[Submission], roster: Roster) -> list[Submission]:
    """Return a submission for each listed student, and then those of unlisted students."""
    students = list(dict.fromkeys(roster.list_students()))
    matched_indices = _match_students(students, submissions)
    merged = []
    for name, student_id in students:
        index = matched_indices.get((name, student_id))
        submission = Submission(student_id) if index is None else submissions[index]
        submission.name = name or submission.name
        submission.student_id = submission.student_id or student_id
        merged.append(submission)
    listed_indices = set(matched_indices.values())
    unlisted = [item for index, item in enumerate(submissions) if index not in listed_indices]
    if unlisted:
        names = ", ".join(item.name for item in unlisted)
        warnings.warn(f"Graded, but not in the roster: {names}.", stacklevel=3)
    return [*merged, *unlisted]


def _match_students(
    students: list[_ListedStudent], submissions: list[Submission]
) -> dict[_ListedStudent, int]:
    """Find each student's index in ``submissions``: by ID, or by a name unique on both sides."""
    students_by_id = {student[1].casefold(): student for student in students}
    students_by_id |= {student[1]: student for student in students}
    students_by_name = defaultdict(list)
    for student in students:
        for variant in _list_name_variants(student[0]):
            students_by_name[variant].append(student)

    id_matches: dict[_ListedStudent, int] = {}
    name_matches = defaultdict(list)
    for index, submission in enumerate(submissions):
        key = submission.student_id or submission.name
        id_owner = students_by_id.get(key) or students_by_id.get(key.casefold())
        namesakes = students_by_name[_normalize_name(submission.name)]
        # The roster may number students differently, so an ID must not contradict the name.
        if id_owner and id_owner not in id_matches and (id_owner in namesakes or not namesakes):
            id_matches[id_owner] = index
        elif len(namesakes) == 1:
            name_matches[namesakes[0]].append(index)
    unique_matches = {key: indices[0] for key, indices in name_matches.items() if len(indices) == 1}
    return unique_matches | id_matches


def _normalize_name(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _list_name_variants(name: str) -> set[str]:
    """Return each rotation of a name's words, since Canvas's file names put the surname first."""
    parts = name.split()
    return {_normalize_name("".join(parts[index:] + parts[:index])) for index in range(len(parts))}
