"""Group submitted files by student, from Canvas's, Moodle's or Blackboard's file names."""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import PurePosixPath

from .archives import SubmittedFile

_PATTERNS = {
    # Full Name_PARTICIPANT_assignsubmission_PLUGIN, as a directory or as a file's prefix
    "moodle": re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_"),
    # Task_username_attempt_DATE_FILE, and its receipt; "attempt" is translated
    "blackboard": re.compile(
        r"(?P<id>.+?_.+?)_[^\W\d_]+_\d{4}(?:-\d\d){5}(?:(?P<receipt>\.txt$)|_)"
    ),
    # name_LATE_USER_ATTACHMENT_FILE; anonymous grading has no name, and anon_CODE as the user.
    # A name may hold combining marks, which \w does not match.
    "canvas": re.compile(
        r"(?:(?P<name>[^\s.]*?)_)??(?P<late>(?:LATE|late)_)?(?P<id>(?<=_)[1-9]\d*|anon_[^\W_]+)_"
        r"(?:(?P<attachment>[1-9]\d*)_.|(?:text|link)\.html$)"
    ),
}
PLATFORMS = (*_PATTERNS, "none")
_RECEIPT_HEADER = re.compile(r"[^:：]+[:：]\s*(?P<name>.+?)\s*\((?P<id>[^()]+)\)")

type _Matches = list[tuple[SubmittedFile, re.Match[str]]]


@dataclass
class Submission:
    """One student's files. ``student_id`` is the platform's ID or username, if there is one."""

    name: str
    student_id: str = ""
    files: list[SubmittedFile] = field(default_factory=list)
    is_late: bool = False
    attachment_prefix: str = ""  # by which Canvas assigns an uploaded file to this submission


@dataclass
class Export:
    """The submissions of a class, and the files that belong to no student."""

    platform: str
    submissions: list[Submission]
    unassigned_files: list[SubmittedFile]


def group_by_student(files: list[SubmittedFile], platform: str | None = None) -> Export:
    """Assign each file to a student. The ``platform`` is detected if it is None."""
    platform = platform or _detect_platform(files)
    if platform == "none":
        return _group_by_directory(files)
    matches = _match_files(files, platform)
    usernames = _find_usernames(matches) if platform == "blackboard" else {}
    submissions: dict[str, Submission] = {}
    for file, match in matches:
        fields = match.groupdict()
        default_identity = fields["id"], fields.get("name") or fields["id"]
        student_id, name = usernames.get(fields["id"], default_identity)
        submission = submissions.setdefault(student_id, Submission(name, student_id))
        submission.is_late |= bool(fields.get("late"))
        if fields.get("attachment"):
            submission.attachment_prefix = match.string[: match.end("attachment")]
        if not fields.get("receipt"):
            submission.files.append(file)
    matched_paths = {file.path for file, _ in matches}
    unassigned_files = [file for file in files if file.path not in matched_paths]
    return Export(platform, list(submissions.values()), unassigned_files)


def _match_files(files: list[SubmittedFile], platform: str) -> _Matches:
    """Match the outermost component of each path that follows the platform's naming."""
    # Canvas's pattern would also match a wrapper directory such as lab_2_2027_spring.
    wrapper_names = _find_wrapper_names(files) if platform == "canvas" else set()
    matches = []
    for file in files:
        parts = (part for part in file.path.parts if part not in wrapper_names)
        match = next(filter(None, map(_PATTERNS[platform].match, parts)), None)
        if match:
            matches.append((file, match))
    return matches


def _find_wrapper_names(files: list[SubmittedFile]) -> set[str]:
    """Return the names of the directories, but not the archives, that hold every notebook."""
    parent_names = [set(file.path.parent.parts) for file in files if file.notebook]
    common_names = set.intersection(*parent_names) if parent_names else set()
    return {name for name in common_names if not name.lower().endswith(".zip")}


def _detect_platform(files: list[SubmittedFile]) -> str:
    notebook_count = sum(file.notebook is not None for file in files)
    for platform in _PATTERNS:
        matches = _match_files(files, platform)
        matched_count = sum(file.notebook is not None for file, _ in matches)
        is_majority = 2 * matched_count >= notebook_count and bool(matches)
        if is_majority and (platform != "canvas" or _has_canvas_ids(matches)):
            return platform
    return "none"


def _has_canvas_ids(matches: _Matches) -> bool:
    """Tell Canvas's IDs from the numbers in names such as ``lab_2_1_alice.ipynb``."""
    names_by_user = defaultdict(set)
    files_by_attachment = defaultdict(set)
    directories = set()
    for file, match in matches:
        names_by_user[match["id"]].add(match["name"])
        directories.add(file.path.parts[: file.path.parts.index(match.string)])
        if match["attachment"]:
            original_name = match.string[match.end("attachment") :]
            files_by_attachment[match["attachment"]].add((match["id"], original_name))
    is_unique = all(len(names) == 1 for names in names_by_user.values())
    is_unique &= all(len(files) == 1 for files in files_by_attachment.values())
    is_one_student = len(files_by_attachment) <= 2 and len(directories) == 1
    return is_unique and (len(names_by_user) > 1 or is_one_student)


def _find_usernames(matches: _Matches) -> dict[str, tuple[str, str]]:
    """Map each ``Task_username`` to its username and full name. Both may hold underscores."""
    identities = {}
    task_prefixes = set()
    for file, match in matches:
        header = _RECEIPT_HEADER.fullmatch(file.first_line) if match["receipt"] else None
        if header and match["id"].endswith(f"_{header['id']}"):
            identities[match["id"]] = header["id"], header["name"]
            task_prefixes.add(match["id"].removesuffix(header["id"]))
    keys = sorted({match["id"] for _, match in matches})
    shared_columns = takewhile(lambda column: len(set(column)) == 1, zip(*keys, strict=False))
    common_prefix = "".join(column[0] for column in shared_columns)
    task_prefixes = task_prefixes or {common_prefix[: common_prefix.rfind("_") + 1]}
    for key in keys:
        username = min((key.removeprefix(prefix) for prefix in task_prefixes), key=len)
        identities.setdefault(key, (username, username))
    return identities


def _group_by_directory(files: list[SubmittedFile]) -> Export:
    """Treat each notebook, directory or archive at the class's level as one student."""
    depth = 0
    entries = _list_entries(files, depth)
    class_entries = entries
    while len(entries) == 1:
        (inner_files,) = entries.values()
        depth += 1
        entries = _list_entries(inner_files, depth)
    if depth and _is_class(entries, depth):
        class_entries = entries
        wrapper = PurePosixPath(*next(iter(entries.values()))[0].path.parts[:depth])
        warnings.warn(f"{wrapper} was read as the class, not as one student.", stacklevel=3)
    submissions = [Submission(name, files=members) for name, members in class_entries.items()]
    assigned_paths = {file.path for submission in submissions for file in submission.files}
    return Export("none", submissions, [file for file in files if file.path not in assigned_paths])


def _list_entries(files: list[SubmittedFile], depth: int) -> dict[str, list[SubmittedFile]]:
    """Group files by their path's component at ``depth``, omitting loose non-notebook files."""
    entries = defaultdict(list)
    for file in files:
        parts = file.path.parts[depth:]
        if len(parts) > 1 or (parts and (file.notebook or file.error or file.is_directory)):
            entries[re.sub(r"(?i)(?<=.)\.(ipynb(\.\w+)?|zip)$", "", parts[0])].append(file)
    return entries


def _is_class(entries: dict[str, list[SubmittedFile]], depth: int) -> bool:
    """Tell an export's wrapper directory from the directory of a class's only student."""
    lesson_names = {
        name: {file.notebook.lesson_name or "" for file in files if file.notebook}
        for name, files in entries.items()
    }
    notebook_depths = {
        len(file.path.parts) - 1 for files in entries.values() for file in files if file.notebook
    }
    if notebook_depths == {depth}:  # directories beside the notebooks may be one student's data
        lesson_names = {name: names for name, names in lesson_names.items() if names}
    is_named_by_lesson = all(
        any(lesson and lesson in name for lesson in names) for name, names in lesson_names.items()
    )
    copy_counts = Counter(lesson for names in lesson_names.values() for lesson in names)
    has_copies = max(copy_counts.values(), default=0) > 1
    return len(lesson_names) > 1 and (has_copies or not is_named_by_lesson)
