"""List every submitted file in a directory or a zip archive. Nothing is extracted to disk."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath

from .notebooks import Notebook, parse_notebook
from .sources import Lesson

MAX_ARCHIVE_BYTES = 2 * 10**9  # uncompressed, nested archives included
MAX_ARCHIVE_MEMBERS = 50_000
MAX_MEMBER_BYTES = 200 * 10**6
MAX_ARCHIVE_DEPTH = 3
_MAX_TEXT_BYTES = 10**5
_IGNORED_NAMES = {"__MACOSX", "__pycache__", "site-packages", "Thumbs.db", "desktop.ini"}
_OUTPUT_NAME = re.compile(
    r"grades-feedback|grades\.csv"
    r"|grades-(canvas|moodle|blackboard|report|unmarked|edited)[\w-]*\.(csv|html|zip)"
)


class ArchiveError(ValueError):
    """An archive is damaged, too large, or has a path that leaves its directory."""


@dataclass(frozen=True)
class SubmittedFile:
    """A file or an empty directory. An archive's members have the archive in their ``path``."""

    path: PurePosixPath
    notebook: Notebook | None = None
    error: str = ""  # why it could not be read
    first_line: str = ""  # of a small text file, such as Blackboard's receipt
    is_directory: bool = False

    @property
    def unmarked_reason(self) -> str:
        """Why the file cannot be marked, or an empty string if it can."""
        if self.notebook is None:
            return self.error or "It is not a notebook."
        return "" if self.notebook.lesson_name else " ".join(self.notebook.notes)


def list_submitted_files(
    path: Path, lessons: Mapping[str, Lesson], excluded_paths: Collection[Path] = ()
) -> list[SubmittedFile]:
    """Read a directory or an archive. Only an invalid archive at ``path`` itself raises."""
    if path.is_dir():
        return list(_walk_directory(path, path, lessons, excluded_paths))
    try:
        return _Reader(lessons).read_archive(path, PurePosixPath(), depth=1)
    except ArchiveError as error:
        raise ArchiveError(f"{path}: {error}") from error


def _is_ignored(name: str) -> bool:
    return name.startswith(".") or name in _IGNORED_NAMES or bool(_OUTPUT_NAME.fullmatch(name))


def _walk_directory(
    directory: Path, root: Path, lessons: Mapping[str, Lesson], excluded_paths: Collection[Path]
) -> Iterator[SubmittedFile]:
    for path in sorted(directory.iterdir()):
        relative_path = PurePosixPath(*path.relative_to(root).parts)
        if _is_ignored(path.name) or path.resolve() in excluded_paths:
            continue
        if path.is_symlink() and not path.resolve().is_relative_to(root.resolve()):
            yield SubmittedFile(relative_path, error="It links to a path outside the directory.")
        elif path.is_dir() and not path.is_symlink():
            files = list(_walk_directory(path, root, lessons, excluded_paths))
            yield from files or [SubmittedFile(relative_path, is_directory=True)]
        elif path.is_file():
            size = path.stat().st_size
            yield from _Reader(lessons).read_file(relative_path, size, path.read_bytes, depth=0)
        else:
            yield SubmittedFile(relative_path, error="It is not a regular file.")


@dataclass
class _Reader:
    """Reads one file, and counts the archives nested in it against one set of limits."""

    lessons: Mapping[str, Lesson]
    byte_count: int = 0
    member_count: int = 0

    def read_file(
        self, path: PurePosixPath, size: int, read_bytes: Callable[[], bytes], depth: int
    ) -> list[SubmittedFile]:
        """Return a file, or its members if it is an archive."""
        suffix = path.suffix.lower()
        is_notebook = path.name.lower().endswith((".ipynb", ".ipynb.json", ".ipynb.txt"))
        is_small_text = suffix == ".txt" and size <= _MAX_TEXT_BYTES
        if not (is_notebook or is_small_text or suffix == ".zip"):
            return [SubmittedFile(path)]
        max_bytes = MAX_ARCHIVE_BYTES if suffix == ".zip" and depth == 0 else MAX_MEMBER_BYTES
        if size > max_bytes:
            return [SubmittedFile(path, error=f"It is larger than {max_bytes / 1e6:g} MB.")]
        try:
            content = read_bytes()
        except Exception as error:  # zipfile raises a different type for each kind of damage
            return [SubmittedFile(path, error=f"It cannot be read: {error}.")]
        if is_notebook:
            return [SubmittedFile(path, parse_notebook(content, self.lessons))]
        if is_small_text:
            first_line = content.decode("utf-8-sig", errors="replace").partition("\n")[0]
            return [SubmittedFile(path, first_line=first_line.strip())]
        try:
            members = self.read_archive(io.BytesIO(content), path, depth + 1)
        except ArchiveError as error:
            return [SubmittedFile(path, error=str(error))]
        return members or [SubmittedFile(path, error="The archive is empty.")]

    def read_archive(
        self, file: Path | io.BytesIO, prefix: PurePosixPath, depth: int
    ) -> list[SubmittedFile]:
        """Return an archive's files and empty directories."""
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise ArchiveError(f"It is not a readable zip archive: {error}.") from error
        with archive:
            self._check_archive(archive, depth)
            members = {
                PurePosixPath(member.filename.replace("\\", "/")): member
                for member in archive.infolist()
            }
            parent_paths = {parent for path in members for parent in path.parents}
            files = []
            for path, member in sorted(members.items()):
                if path in parent_paths or any(map(_is_ignored, path.parts)):
                    continue
                if member.is_dir():
                    files.append(SubmittedFile(prefix / path, is_directory=True))
                else:
                    read_bytes = partial(_read_member, archive, member)
                    files += self.read_file(prefix / path, member.file_size, read_bytes, depth)
            return files

    def _check_archive(self, archive: zipfile.ZipFile, depth: int) -> None:
        for name in archive.namelist():
            path = PureWindowsPath(name)  # splits on both separators, and recognises drives
            if path.anchor or ".." in path.parts:
                raise ArchiveError(f"The archive was refused: {name!r} leaves its directory.")
        byte_count = self.byte_count + sum(member.file_size for member in archive.infolist())
        member_count = self.member_count + len(archive.infolist())
        if (
            byte_count > MAX_ARCHIVE_BYTES
            or member_count > MAX_ARCHIVE_MEMBERS
            or depth > MAX_ARCHIVE_DEPTH
        ):
            raise ArchiveError(
                f"The archive was refused: it exceeds {MAX_ARCHIVE_BYTES / 1e9:g} GB uncompressed, "
                f"{MAX_ARCHIVE_MEMBERS} files or {MAX_ARCHIVE_DEPTH} levels of nesting."
            )
        self.byte_count = byte_count
        self.member_count = member_count


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Decompress no more than the declared size, which the limits were checked against."""
    with archive.open(member) as file:
        return file.read(member.file_size)
