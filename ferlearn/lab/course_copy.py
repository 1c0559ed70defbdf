"""Locate the learner's copy of the course, and update it without overwriting their edits."""

import hashlib
import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from .. import __version__
from ..atomic import write_atomically
from ..places import GLOSSARY_NAME, get_course_directory, list_shipped_lessons

DIRECTORY_NAME = "ferlearn-course"
# Holds {"format": 1, "given": [the fingerprint of every file version that has been copied]}.
_RECORD_NAME = ".ferlearn.json"


def find_course_copy() -> Path:
    """Return the default course directory, which may not exist yet.

    That is the working directory if it is a copy of the course; else an existing
    ``ferlearn-course`` in the working directory or in the clone; else ``~/ferlearn-course``.
    """
    if Path(_RECORD_NAME).exists():
        return Path.cwd()
    for parent in Path.cwd(), get_course_directory().parent:
        if (parent / DIRECTORY_NAME).is_dir():
            return parent / DIRECTORY_NAME
    return Path.home() / DIRECTORY_NAME


def list_course_files() -> list[Path]:
    """Return the shipped files that a learner receives: the lessons and the glossary."""
    return [*list_shipped_lessons(), get_course_directory() / GLOSSARY_NAME]


def update_course_copy(directory: Path, shipped_paths: Sequence[Path]) -> list[str]:
    """Copy ``shipped_paths`` into ``directory``, and return a message for each changed file.

    A missing file is added, and an unedited file from any release is replaced. An edited file is
    kept, and a new version of it is written beside it, once.
    """
    if not directory.exists():
        directory.mkdir(parents=True)
        _write_file(directory / ".gitignore", b"*\n")
    copied_fingerprints = _read_record(directory)

    messages = []
    for shipped_path in shipped_paths:
        target_path = directory / shipped_path.name
        shipped_fingerprint = _compute_fingerprint(shipped_path)
        if not target_path.exists():
            _write_file(target_path, shipped_path.read_bytes())
        elif (target_fingerprint := _compute_fingerprint(target_path)) != shipped_fingerprint:
            if target_fingerprint in copied_fingerprints:
                _write_file(target_path, shipped_path.read_bytes())
                messages.append(f"Updated {target_path.name}, which you had not edited.")
            elif shipped_fingerprint not in copied_fingerprints:
                new_path = _choose_new_version_path(target_path)
                _write_file(new_path, shipped_path.read_bytes())
                messages.append(
                    f"Kept your {target_path.name}, and put the new version in {new_path.name}."
                )
        if shipped_fingerprint not in copied_fingerprints:
            copied_fingerprints.append(shipped_fingerprint)

    record = {"format": 1, "given": copied_fingerprints}
    _write_file(directory / _RECORD_NAME, json.dumps(record, indent=1).encode())
    return messages


def _read_record(directory: Path) -> list[str | None]:
    """Return the recorded fingerprints. With none, every file that differs counts as edited."""
    try:
        return list(json.loads((directory / _RECORD_NAME).read_bytes())["given"])
    except OSError, ValueError, KeyError, TypeError:
        return []


def _compute_fingerprint(path: Path) -> str | None:
    """Hash a file. For a notebook, hash its cells without outputs; return None if it is invalid."""
    if path.suffix != ".ipynb":
        return hashlib.sha256(path.read_bytes()).hexdigest()
    try:
        cells = [
            (
                cell["cell_type"],
                source,
                cell["metadata"].get("tags") or [],
                cell.get("attachments") or {},
            )
            for cell in json.loads(path.read_bytes())["cells"]
            if (source := "".join(cell["source"]))
        ]
    except ValueError, KeyError, TypeError, AttributeError:
        return None
    return hashlib.sha256(json.dumps(cells).encode()).hexdigest()


def _choose_new_version_path(path: Path) -> Path:
    """Return the first unused path among NAME_new_in_VERSION, NAME_new_in_VERSION_2 and so on."""
    stem = f"{path.stem}_new_in_{__version__}"
    paths = (path.with_stem(stem if number == 1 else f"{stem}_{number}") for number in count(1))
    return next(candidate for candidate in paths if not candidate.exists())


def _write_file(path: Path, content: bytes) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
