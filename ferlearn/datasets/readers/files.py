"""Classify a directory's files as images, videos or neither."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path

from ... import io
from ...io.files import ANIMATION_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES

IMAGE_PATTERN = re.compile(f".*({'|'.join(map(re.escape, IMAGE_SUFFIXES))})", re.I)
VIDEO_PATTERN = re.compile(f".*({'|'.join(map(re.escape, VIDEO_SUFFIXES))})", re.I)
NOT_A_FRAME_REASON = "is not an image with a frame number in its name"

# The extensions of a Live Photo's still image, by the extension of its video.
_LIVE_PHOTO_EXTENSIONS = {".mov": (".heic", ".heif", ".jpg", ".jpeg"), ".mp4": (".heic", ".heif")}


def select_media(files: Iterable[str]) -> list[str]:
    """Return the images and videos among ``files``."""
    return [f for f in files if IMAGE_PATTERN.fullmatch(f) or VIDEO_PATTERN.fullmatch(f)]


def is_frame(file: str) -> bool:
    """Return whether ``file`` is an image with a number in its name, unlike ``cover.jpg``."""
    stem = posixpath.basename(file).rpartition(".")[0]
    return bool(IMAGE_PATTERN.fullmatch(file) and re.search(r"\d", stem))


def is_video(directory: Path, file: str) -> bool:
    """Return whether ``file`` is a video or an animated image."""
    if file.lower().endswith(ANIMATION_SUFFIXES):
        return io.is_animation(directory / file)
    return bool(VIDEO_PATTERN.fullmatch(file))


def find_live_photo_videos(images: Iterable[str], videos: Iterable[str]) -> set[str]:
    """Return the videos that a phone saved beside a still image of the same name."""
    lowercase_images = {image.lower() for image in images}
    live_photo_videos = set()
    for video in videos:
        stem, extension = posixpath.splitext(video.lower())
        if any(stem + e in lowercase_images for e in _LIVE_PHOTO_EXTENSIONS.get(extension, ())):
            live_photo_videos.add(video)
    return live_photo_videos
