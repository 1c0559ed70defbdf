"""The file types, directory listing, errors and checks that images and videos share."""

import errno
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".apng", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".hif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".flv", ".wmv", ".mpg", ".mpeg", ".mts"}
    | {".m2ts", ".ts", ".3gp", ".ogv", ".dv"}
)
# JPEG, TIFF and HEIC files can also hold several images, but as previews, depth maps or pages.
ANIMATION_SUFFIXES = (".gif", ".png", ".apng", ".webp", ".avif")
MAX_PIXELS = 150_000_000  # in one image or frame
ANNOTATED_MARKER = ".annotated"  # precedes the suffix of a copy with predictions drawn on it

# Files that operating systems and office programs create, and annotated copies.
_IGNORED_FILE_PATTERN = re.compile(
    r"(\.|~\$).*|__MACOSX|@eaDir|\$RECYCLE\.BIN|Icon\r|.*:Zone\.Identifier"
    rf"|.*{re.escape(ANNOTATED_MARKER)}\.(jpg|mp4)",
    re.I,
)


class Frame(NamedTuple):
    """A decoded uint8 image, and its time in seconds from the first frame (NaN if unknown)."""

    image: np.ndarray
    time: float


class MediaFileError(ValueError):
    """A file cannot be read as an image or a clip.

    Attributes
    ----------
    path : Path
        The file at fault. In a directory of frames, that can be one frame.
    reason : str
        The message without the path, such as "is truncated: ...".
    """

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path} {self.reason}"


def _raise_error(error: OSError) -> None:
    raise error


def list_files(directory: Path, on_error: Callable[[OSError], None] = _raise_error) -> list[str]:
    """Return the relative POSIX path of every file under ``directory``, with 2 sorted before 10.

    Symbolic links are followed, unless they form a cycle. ``on_error`` receives the error of each
    directory that cannot be read.
    """
    root = directory.resolve()
    paths = []
    for parent, subdirectories, names in os.walk(directory, onerror=on_error, followlinks=True):
        parts = Path(parent).relative_to(directory).parts
        subdirectories[:] = [
            name
            for name in subdirectories
            if not _IGNORED_FILE_PATTERN.fullmatch(name)
            and not _is_link_to_ancestor(root.joinpath(*parts, name))
        ]
        prefix = [_make_sort_key(part) for part in parts]
        for name in names:
            if not _IGNORED_FILE_PATTERN.fullmatch(name):
                paths.append([*prefix, _make_sort_key(name)])
    return ["/".join(name for _, name in path) for path in sorted(paths)]


def _is_link_to_ancestor(path: Path) -> bool:
    return path.is_symlink() and path.resolve() in map(Path.resolve, path.parents)


def _make_sort_key(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name.lower()), name


def check_path(path: str | os.PathLike[str]) -> Path:
    """Return ``path`` with ``~`` expanded, and require that it exists."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a str or a Path, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.absolute()))
    return path


def check_not_lfs_pointer(path: Path) -> None:
    """Reject the text file that a repository's zip download has in place of a large file."""
    with path.open("rb") as file:
        if file.read(32).startswith(b"version https://git-lfs"):
            raise MediaFileError(
                path,
                "is a Git LFS stub, a text pointer to the real file. "
                "Run `git lfs pull` in the repository that it came from.",
            ) from None


def check_pixel_count(path: Path, pixel_count: float) -> None:
    """Reject an image or a frame of more than `MAX_PIXELS`."""
    if pixel_count > MAX_PIXELS:
        reason = f"is over the limit of {MAX_PIXELS:,} pixels. Save a smaller copy."
        raise MediaFileError(path, reason) from None
