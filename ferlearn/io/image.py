"""Decode still and animated image files with Pillow (lesson 01)."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError
from pillow_heif import register_heif_opener

from ..images import to_uint8
from . import files
from .files import Frame, MediaFileError, check_not_lfs_pointer, check_path, check_pixel_count

register_heif_opener()

_ANIMATION_FORMATS = {"GIF", "PNG", "WEBP", "AVIF"}
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Read an image as a viewer would show it.

    Parameters
    ----------
    path : str or path
        A HEIC file, or any format that Pillow opens. Of an animation, the first frame is read.

    Returns
    -------
    ndarray of uint8, shape (H, W) or (H, W, 3)
        Grey or RGB, as the file is, rotated upright by its EXIF orientation. Alpha is dropped.

    Raises
    ------
    FileNotFoundError, IsADirectoryError
        If there is no file at ``path``.
    MediaFileError
        A ValueError, if the file is not a complete image or has over 150 million pixels.

    Examples
    --------
    >>> from matplotlib.cbook import get_sample_data
    >>> read_image(get_sample_data("grace_hopper.jpg", asfileobj=False)).shape
    (600, 512, 3)
    """
    path = check_path(path)
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory. To read all of it, use fl.load_dataset.")
    with _open_image(path) as image:
        return _convert_to_array(_apply_orientation(image))


def is_animation(path: Path) -> bool:
    """Return whether ``path`` is a GIF, PNG, WebP or AVIF file with several frames.

    No pixel is decoded, and a file with another suffix is not opened. An unreadable file gives
    False, so that `read_image` reports its fault.
    """
    if path.suffix.lower() not in files.ANIMATION_SUFFIXES:
        return False
    try:
        with _open_image(path) as image:
            return image.format in _ANIMATION_FORMATS and getattr(image, "is_animated", False)
    except OSError, MediaFileError:
        return False


def count_animation_frames(path: Path) -> int:
    """Return the number of frames in an animated image."""
    with _open_image(path) as image:
        return getattr(image, "n_frames", 1)


def decode_animation(path: Path) -> Iterator[Frame]:
    """Yield the upright frames of an animated image."""
    time = 0.0
    with _open_image(path) as image:
        for frame in ImageSequence.Iterator(image):
            yield Frame(_convert_to_array(_apply_orientation(frame)), time)
            time += (frame.info.get("duration") or 100) / 1000  # browsers play 0 ms as 100 ms


@contextmanager
def _open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image, and convert the decoder's errors inside the block to `MediaFileError`."""
    with path.open("rb") as file:
        try:
            with Image.open(file) as image:
                check_pixel_count(path, image.width * image.height)
                yield image
        except MediaFileError, MemoryError:
            raise
        except Image.DecompressionBombError:  # Pillow's own limit, slightly above ours
            check_pixel_count(path, math.inf)
        except UnidentifiedImageError:
            check_not_lfs_pointer(path)
            raise MediaFileError(
                path,
                "is damaged, or is not an image in a supported format. "
                "If another program opens it, save it as JPEG or PNG.",
            ) from None
        except Exception as error:  # malformed content can raise any exception type
            raise MediaFileError(path, f"is damaged, truncated or unusable: {error}") from error


def _apply_orientation(image: Image.Image) -> Image.Image:
    """Rotate upright. `ImageOps.exif_transpose` fails if any other tag is malformed."""
    image.load()  # Pillow rotates a TIFF here, and removes its tag
    orientation = 1
    with suppress(SyntaxError):  # a viewer ignores an EXIF block that it cannot parse
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    method = _TRANSPOSE_BY_ORIENTATION.get(orientation)
    return image if method is None else image.transpose(method)


def _convert_to_array(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's conversion clips at 255, which turns a 16-bit image white. These modes do not
        # record their white level, so take the first common one that fits, allowing some overshoot.
        values = np.asarray(image, dtype=np.float32)
        white_levels = (65535,) if ";16" in image.mode else (1, 255, 65535)
        white = next((level for level in white_levels if values.max() < 1.5 * level), values.max())
        return to_uint8(values / white)
    if image.mode in ("1", "L", "LA", "La"):
        return np.array(image if image.mode == "L" else image.convert("L"))
    if image.mode in ("P", "PA"):  # a direct conversion to RGB warns about transparency
        image = image.convert("RGBA")
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))
