"""Convert image files to samples: aligned, or unchanged if they are already cropped."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ...faces.landmarks import Face
from ...io import read_image
from ...parallel import map_in_threads
from ...progress import show_progress
from ..sample import Sample
from . import crop_detection
from .crop_detection import MAX_SMALL_CROP_SIDE, CropDetector, read_or_skip
from .layout import Entry
from .skipping import (
    ALIGNED_FACE_BYTES,
    MAX_CROPS_WITH_LANDMARKS,
    NO_FACE_REASON,
    SampleOrSkipped,
    check_pixels_fit,
    require_samples,
)

_UNCROPPED_REASON = "is an uncropped photo among crops; pass align=True (--align) to align them all"


def read_photos(
    directory: Path, entries: Sequence[Entry], align: bool | None
) -> Iterator[SampleOrSkipped]:
    """Yield each entry's sample, or its name and the reason for skipping it.

    With ``align=None``, the images are aligned unless the set consists of crops. A large set of
    small crops that is not aligned gets no landmarks.
    """

    def read_entry_image(entry: Entry) -> np.ndarray:
        return read_image(directory / entry.file)

    detector = CropDetector(read_entry_image, entries, align)
    should_align = detector.should_align
    image_bytes = ALIGNED_FACE_BYTES if should_align else _estimate_image_bytes(directory, entries)
    check_pixels_fit(directory, len(entries) * image_bytes)
    omits_landmarks = not should_align and len(entries) > MAX_CROPS_WITH_LANDMARKS

    def read_entry(entry: Entry) -> SampleOrSkipped:
        sample = entry.create_sample(read_entry_image(entry))
        if omits_landmarks and max(sample.image.shape) <= MAX_SMALL_CROP_SIDE:
            return sample
        face = detector.get_face(entry, sample.image)
        if detector.found_crops and crop_detection.is_uncropped(sample.image, face):
            return entry.name, _UNCROPPED_REASON
        return _attach_landmarks(sample, face, should_align)

    read = partial(read_or_skip, read_entry, directory)
    description = f"Reading {directory.name}"
    if omits_landmarks and image_bytes <= ALIGNED_FACE_BYTES:
        # Reading a small image mostly holds the GIL, so threads would only add overhead.
        items = map(read, show_progress(entries, description, unit="file"))
        return require_samples(items, directory)
    return require_samples(map_in_threads(read, entries, description), directory)


def _estimate_image_bytes(directory: Path, entries: Sequence[Entry]) -> float:
    """Return the mean decoded size of about 50 of the images, from their headers alone."""
    sizes = []
    for entry in entries[:: len(entries) // 50 + 1]:
        with (
            suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
            Image.open(directory / entry.file) as image,  # decoding reports an unreadable file
        ):
            channel_count = 1 if Image.getmodebase(image.mode) == "L" else 3
            sizes.append(image.width * image.height * channel_count)
    return sum(sizes) / max(len(sizes), 1)


def add_landmarks(samples: Sequence[Sample], align: bool) -> Iterator[SampleOrSkipped]:
    """Yield each sample with its landmarks. If ``align``, align it or, without a face, skip it."""

    def process_sample(sample: Sample) -> SampleOrSkipped:
        return _attach_landmarks(sample, crop_detection.find_face_or_none(sample.image), align)

    return map_in_threads(process_sample, samples, "Finding faces")


def _attach_landmarks(sample: Sample, face: Face | None, align: bool) -> SampleOrSkipped:
    if face is None:
        return (sample.name, NO_FACE_REASON) if align else sample
    if align:
        return crop_detection.crop_sample(sample, face.landmarks)
    return replace(sample, landmarks=face.landmarks)
