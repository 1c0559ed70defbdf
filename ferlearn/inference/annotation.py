"""Draw boxes, labels and bars on frames, and write them as an image or a video."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..atomic import write_atomically
from ..images import to_uint8
from ..io.files import ANNOTATED_MARKER, Frame
from .scorers import FaceResult, FrameResult
from .sources import Source

# Okabe and Ito's colours, which stay distinct with colour-vision deficiency; one for each track.
_TRACK_COLOURS = (86, 180, 233), (230, 159, 0), (0, 190, 140), (240, 228, 66), (204, 121, 167)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MAX_BARS = 5
_MIN_BAR_VALUE = 0.1
# The text's size, and the position of its baseline, as fractions of the line's height.
_TEXT_SIZE = 0.7
_BASELINE = 0.78
_NON_ASCII_WORD_PATTERN = re.compile(r"(\S*[^\x00-\x7f]\S*)")


def plan_output_paths(sources: Sequence[Source], directory: Path) -> list[Path]:
    """Return a path for each source's annotated copy that is no input and no other output."""
    inputs = [source.content for source in sources if isinstance(source.content, Path)]
    # Compared without case, as macOS and Windows compare names.
    used_paths = {str(path.resolve()).casefold() for path in inputs}
    output_paths = []
    for source in sources:
        base_path = directory / source.relative_path
        suffix = ".mp4" if source.is_clip else ".jpg"
        for number in count(1):
            stem = base_path.stem if number == 1 else f"{base_path.stem}-{number}"
            path = base_path.with_name(stem + ANNOTATED_MARKER + suffix)
            key = str(path.resolve()).casefold()
            if key not in used_paths:
                break
        used_paths.add(key)
        output_paths.append(path)
    return output_paths


def write_annotated(
    source: Source, results: Iterable[FrameResult], path: Path
) -> Iterator[FrameResult]:
    """Yield ``results`` while writing them, drawn on the frames of ``source``, to ``path``.

    The source is decoded a second time, so that no frame waits in memory for its result.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    pairs = zip(results, source.iterate_frames(), strict=True)
    if source.is_clip:
        from ..io.video import open_video_writer  # deferred: PyAV is slow to import

        with open_video_writer(path) as write_frame:
            for result, frame in pairs:
                yield result
                write_frame(Frame(draw_faces(frame.image, result.faces), frame.time))
    else:
        for result, frame in pairs:
            yield result
            with write_atomically(path) as temporary_path:
                Image.fromarray(draw_faces(frame.image, result.faces)).save(
                    temporary_path, quality=92
                )


def draw_faces(image: np.ndarray, faces: Iterable[FaceResult]) -> np.ndarray:
    """Return a uint8 RGB copy of ``image`` with each face's box, title and largest values."""
    canvas = np.broadcast_to(np.atleast_3d(to_uint8(image)), (*image.shape[:2], 3)).copy()
    for face in faces:
        left, top, width, height = map(round, face.box)
        colour = _TRACK_COLOURS[face.track_id % len(_TRACK_COLOURS)]
        line_height = max(round(width / 11), 13)
        cv2.rectangle(canvas, (left, top, width, height), colour, max(line_height // 8, 1))
        title = f"face {face.track_id}"
        if "label" in face.values:  # a model names an expression's appearance, not a feeling
            title = f"{face.track_id}: posed {face.values['label']}"
        title_top = max(top - line_height, 0)
        _draw_bar(canvas, (left, title_top, width, line_height), title, 0, colour)

        bars = _select_bars(face)
        bars_top = min(top + height + 2, len(canvas) - len(bars) * line_height)
        for index, (name, value) in enumerate(bars):
            rectangle = left, bars_top + index * line_height, width, line_height
            _draw_bar(canvas, rectangle, f"{name}  {value:.2f}", value, colour)
    return canvas


def _select_bars(face: FaceResult) -> list[tuple[str, float]]:
    """Return the largest action units or probabilities, in column order, not sorted by value."""
    names = [
        name for name in face.values if name != "label" and face.values[name] >= _MIN_BAR_VALUE
    ]
    largest = sorted(names, key=face.values.__getitem__)[-_MAX_BARS:]
    return [
        (name.removeprefix("probability_"), face.values[name]) for name in names if name in largest
    ]


def _draw_bar(
    canvas: np.ndarray,
    rectangle: tuple[int, int, int, int],
    text: str,
    fraction: float,
    colour: tuple[int, int, int],
) -> None:
    """Draw ``text`` on a dark strip, with ``fraction`` of the rectangle's width in ``colour``."""
    left, top, width, height = rectangle
    mask = _render_text(text, height)
    strip_width = max(width, mask.shape[1] + 6)
    left = max(min(left, canvas.shape[1] - strip_width), 0)
    cv2.rectangle(canvas, (left, top, strip_width, height), (24, 24, 24), cv2.FILLED)
    bar_colour = [0.6 * channel for channel in colour]
    cv2.rectangle(canvas, (left, top, round(fraction * width), height - 1), bar_colour, cv2.FILLED)
    region = canvas[max(top, 0) : max(top + height, 0), left + 3 : left + 3 + mask.shape[1]]
    opacity = mask[max(-top, 0) :][: len(region), : region.shape[1], np.newaxis] / 255
    region += np.rint(opacity * (255 - region)).astype(np.uint8)


def _render_text(text: str, height: int) -> np.ndarray:
    """Return the opacity of one line of text, uint8 (height, width)."""
    runs = filter(None, _NON_ASCII_WORD_PATTERN.split(text))
    return np.hstack(
        [(_render_ascii if run.isascii() else _render_unicode)(run, height) for run in runs]
    )


def _render_ascii(text: str, height: int) -> np.ndarray:
    thickness = max(height // 16, 1)
    scale = cv2.getFontScaleFromHeight(_FONT, round(_TEXT_SIZE * height), thickness)
    (width, _), _ = cv2.getTextSize(text, _FONT, scale, thickness)
    mask = np.zeros((height, width + 1), np.uint8)
    origin = 0, round(_BASELINE * height)
    cv2.putText(mask, text, origin, _FONT, scale, (255,), thickness, cv2.LINE_AA)
    return mask


@lru_cache(maxsize=256)
def _render_unicode(text: str, height: int) -> np.ndarray:
    """Render with a system font. OpenCV draws "?" for each character that its own font lacks."""
    from matplotlib.font_manager import FontProperties, findfont  # deferred: slow to import

    from ..evaluation.plots import get_font_families

    family = get_font_families(np.array([text]))[-1]
    font = ImageFont.truetype(findfont(FontProperties(family=[family])), _TEXT_SIZE * height)
    mask = Image.new("L", (round(font.getlength(text)) + 1, height))
    ImageDraw.Draw(mask).text((0, round(_BASELINE * height)), text, 255, font, anchor="ls")
    return np.asarray(mask)
