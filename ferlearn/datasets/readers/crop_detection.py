"""Decide whether a data set's faces are already cropped, and read or skip each entry."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ...faces.align import align_face, crop_matrix
from ...faces.detect import NoFaceError
from ...faces.landmarks import Face, find_face
from ...faces.warp import transform_points
from ...io import MediaFileError
from ...parallel import map_in_threads
from ..sample import Sample
from .layout import Entry
from .skipping import NO_FACE_REASON, NoFaceReason, SampleOrSkipped

# Lengths of an image's longer side, in pixels. Up to the first, it is always a crop; up to the
# second, it is never reported as an uncropped photo.
_MAX_THUMBNAIL_SIDE = 64
MAX_SMALL_CROP_SIDE = 128
_SAMPLES_PER_LABEL = 9


class CropDetector:
    """Decides whether to align a data set, from one image of each of a few entries.

    The decision covers the whole set. If it were made per entry, a classifier could identify a
    label whose faces are framed more tightly by the framing alone.

    ``read_entry_image`` returns an entry's image, or one frame of its clip. Unless ``align`` is
    None, it is the decision.
    """

    def __init__(
        self,
        read_entry_image: Callable[[Entry], np.ndarray],
        entries: Sequence[Entry],
        align: bool | None,
    ) -> None:
        self._read_entry_image = read_entry_image
        self._sampled_faces: dict[Entry, Face | None] = {}
        self.found_crops = align is None and self._contains_crops(entries)
        self.should_align = not self.found_crops if align is None else align

    def get_face(self, entry: Entry, image: np.ndarray) -> Face | None:
        """Return the largest face in ``image``, reusing the result if ``entry`` was sampled."""
        if entry in self._sampled_faces:
            return self._sampled_faces[entry]
        return find_face_or_none(image)

    def _contains_crops(self, entries: Sequence[Entry]) -> bool:
        """Return whether most sampled images of every label are already cropped to the face."""
        # Aligning a crop does little harm, unlike leaving a photo uncropped, so one label of photos
        # decides. Sampling is random because the first entries may all be of one subject.
        entries_by_label = defaultdict(list)
        for index in np.random.default_rng(0).permutation(len(entries)):
            entries_by_label[entries[index].label].append(entries[index])
        groups = [
            entries_by_label[label][:_SAMPLES_PER_LABEL] for label in sorted(entries_by_label)
        ]
        has_crops = False
        # One pool serves all labels, because each new thread has to load the face networks.
        with closing(map_in_threads(self._is_crop, list(chain(*groups)), "Sampling")) as results:
            for group in groups:
                votes = [vote for vote in islice(results, len(group)) if vote is not None]
                if votes and sum(votes) <= len(votes) / 2:
                    return False
                has_crops |= any(votes)
        return has_crops

    def _is_crop(self, entry: Entry) -> bool | None:
        """Return None if the image is unreadable, or is large and has no face."""
        try:
            image = self._read_entry_image(entry)
        except OSError, ValueError:
            return None
        if max(image.shape) <= _MAX_THUMBNAIL_SIDE:
            return True
        face = find_face_or_none(image)
        self._sampled_faces[entry] = face
        if face:
            return _compute_face_fraction(face, image) > 0.7
        return True if max(image.shape) <= MAX_SMALL_CROP_SIDE else None


def is_uncropped(image: np.ndarray, face: Face | None) -> bool:
    """Return whether ``image`` has too much background around ``face`` to be a crop."""
    if face is None or max(image.shape) <= MAX_SMALL_CROP_SIDE:
        return False
    return _compute_face_fraction(face, image) < 0.5


def _compute_face_fraction(face: Face, image: np.ndarray) -> float:
    """Return the width of the face's box as a fraction of the image's longer side."""
    return face.box[2] / max(image.shape[:2])


def find_face_or_none(image: np.ndarray) -> Face | None:
    """Return the largest face, or None if there is none."""
    with suppress(NoFaceError):
        return find_face(image)
    return None


def crop_sample(sample: Sample, landmarks: np.ndarray) -> Sample:
    """Return ``sample`` aligned by ``landmarks``, which are converted to the crop's pixels."""
    crop_landmarks = transform_points(landmarks, crop_matrix(landmarks))
    return replace(sample, image=align_face(sample.image, landmarks), landmarks=crop_landmarks)


def read_or_skip(
    read_entry: Callable[[Entry], SampleOrSkipped], directory: Path, entry: Entry
) -> SampleOrSkipped:
    """Return ``read_entry(entry)`` or, if the entry's files are unusable, its name and why."""
    try:
        return read_entry(entry)
    except NoFaceError as error:
        return entry.name, NoFaceReason(f"{NO_FACE_REASON}: {error}")
    except MediaFileError as error:
        if error.path == directory / entry.file:
            return entry.name, error.reason
        return entry.name, f"has a bad frame: {error.path.name} {error.reason}"
    except OSError as error:
        return entry.name, f"cannot be read: {error}"
    except ValueError as error:
        return entry.name, f"is unusable: {error}"
