"""Expand arrays, files and directories to a list of frame sources."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..images import check_pixels, has_channels, to_uint8_or_float32
from ..io import IMAGE_SUFFIXES, VIDEO_SUFFIXES, MediaFileError, is_animation, read_image
from ..io.clip import ClipReader
from ..io.files import Frame, list_files

type SourceLike = np.ndarray | str | os.PathLike[str] | Iterable[Any]


@dataclass(frozen=True, eq=False)
class Source:
    """One image or video.

    Attributes
    ----------
    name : str
        The value of the ``path`` column.
    content : Path or ndarray
    relative_path : Path
        The location below the directory that was passed, which annotated output mirrors.
    """

    name: str
    content: Path | np.ndarray
    relative_path: Path

    @property
    def is_clip(self) -> bool:
        """Whether the source is a video, an animation or a stack of frames."""
        if isinstance(self.content, Path):
            return self.content.suffix.lower() in VIDEO_SUFFIXES or is_animation(self.content)
        return self.content.ndim - has_channels(self.content) == 3

    def iterate_frames(self) -> Iterator[Frame]:
        """Yield the frames. An image is one frame at time 0, and a stack has no times."""
        if isinstance(self.content, np.ndarray):
            for image in self.content if self.is_clip else [self.content]:
                yield Frame(to_uint8_or_float32(image), math.nan if self.is_clip else 0.0)
        elif self.content.is_dir():
            self.content.iterdir()  # raises the error of an unreadable directory
            raise MediaFileError(self.content, "holds no images or videos.")
        elif self.is_clip:
            yield from ClipReader(self.content).iterate_frames()
        else:
            yield Frame(read_image(self.content), 0.0)


def list_sources(source: SourceLike) -> list[Source]:
    """Return the images and videos in ``source``. Directories are searched recursively."""
    is_single = isinstance(source, np.ndarray | str | os.PathLike)
    if not is_single and not isinstance(source, list | tuple | Iterator):
        raise TypeError(
            "source must be an array, the path of an image, a video or a directory, or a list of "
            f"those; got {type(source).__name__}."
        )
    sources = []
    items: Any = [source] if is_single else source
    for index, item in enumerate(items):
        if isinstance(item, str | os.PathLike):
            sources += _expand_path(Path(item).expanduser())
        else:
            sources.append(Source(f"<array {index}>", check_pixels(item), Path(f"array_{index}")))
    return sources


def _expand_path(root: Path) -> list[Source]:
    """Return a file, or a directory's images and videos followed by its unreadable directories."""
    if not root.is_dir():
        return [Source(str(root), root, Path(root.name))]
    errors: list[OSError] = []
    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    files = [f for f in map(Path, list_files(root, errors.append)) if f.suffix.lower() in suffixes]
    sources = [Source(str(root / file), root / file, file) for file in files]
    # An unreadable or empty directory is a source, so that reading it reports the error.
    sources += [Source(error.filename, Path(error.filename), Path("directory")) for error in errors]
    return sources or [Source(str(root), root, Path("directory"))]
