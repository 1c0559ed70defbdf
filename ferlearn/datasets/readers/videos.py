"""Convert videos, animations and frame directories to samples, aligned unless already cropped."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from ...faces.clip_alignment import align_subject
from ...faces.detect import NoFaceError
from ...images import resize
from ...io.clip import ClipReader
from ...memory import check_memory
from ...motion.apex import spot_apex
from ...parallel import map_in_threads
from ..sample import Sample
from .crop_detection import CropDetector, find_face_or_none, is_uncropped, read_or_skip
from .layout import Entry
from .skipping import SampleOrSkipped, require_samples

_UNCROPPED_REASON = "is a whole video among ready-made crops; pass align=True (--align)"
_BYTES_PER_ALIGNED_FRAME = 2 * 128 * 128 * 3  # the crop, and its copy while the apex is spotted
_MAX_APEX_SHIFT = 3  # frames by which a stated apex may move to reach a frame with a face


def read_videos(
    directory: Path, entries: Sequence[Entry], align: bool | None
) -> Iterator[SampleOrSkipped]:
    """Yield each entry's sample, or its name and the reason for skipping it.

    With ``align=None``, the clips are aligned unless the data set holds ready-made crops.
    """

    def open_clip(entry: Entry) -> ClipReader:
        return ClipReader(directory / entry.file, [directory / file for file in entry.frames])

    def read_second_frame(entry: Entry) -> np.ndarray:
        return next(islice(open_clip(entry), 1, None))  # a camera's first frame is often black

    detector = CropDetector(read_second_frame, entries, align)
    read_clip = _read_aligned_clip if detector.should_align else _read_cropped_clip

    def read_entry(entry: Entry) -> SampleOrSkipped:
        if detector.found_crops:
            frame = read_second_frame(entry)
            if is_uncropped(frame, detector.get_face(entry, frame)):
                return entry.name, _UNCROPPED_REASON
        clip, track, apex = read_clip(open_clip(entry), entry.apex)
        names = entry.label, entry.subject, entry.name
        return Sample.of_clip(clip, *names, apex=apex, track=track, action_units=entry.action_units)

    read_or_skip_entry = partial(read_or_skip, read_entry, directory)
    items = map_in_threads(read_or_skip_entry, entries, f"Tracking faces in {directory.name}")
    return require_samples(items, directory)


def _read_aligned_clip(
    reader: ClipReader, stated_apex: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the subject's crops, the landmarks of every frame, and the apex."""
    description = f"Aligning its {reader.frame_count:,} frames"
    check_memory(reader.frame_count * _BYTES_PER_ALIGNED_FRAME, description, "Trim the clip.")
    clip = align_subject(reader)
    face_indices = np.setdiff1d(np.arange(len(clip.crops)), clip.missing_indices)
    return clip.crops, clip.landmarks, _choose_apex(clip.crops, face_indices, stated_apex)


def _read_cropped_clip(
    reader: ClipReader, stated_apex: int | None
) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the frames, the landmarks of the first and of five around the apex, and the apex."""
    clip = reader.read_all()
    indices = np.arange(len(clip))
    landmarks = np.full((len(clip), 68, 2), np.nan, np.float32)

    def find_landmarks_at(selected_indices: np.ndarray) -> np.ndarray:
        """Fill in ``landmarks``, and return the selected frames that have a face."""
        for index in selected_indices:
            if face := find_face_or_none(clip[index]):
                landmarks[index] = face.landmarks
        return selected_indices[np.isfinite(landmarks[selected_indices, 0, 0])]

    apex = _choose_apex(clip, indices, stated_apex)
    face_indices = find_landmarks_at(indices[(indices == 0) | (abs(indices - apex) <= 2)])
    if not {0, apex} <= set(face_indices):
        face_indices = find_landmarks_at(indices)
        if 2 * len(face_indices) >= len(clip):  # otherwise these crops defeat the detector
            apex = _choose_apex(clip, face_indices, stated_apex)
    return clip, landmarks, apex


def _choose_apex(clip: np.ndarray, face_indices: np.ndarray, stated_apex: int | None) -> int:
    """Return the one of ``face_indices`` nearest ``stated_apex``, or else `spot_apex`'s choice."""
    if stated_apex is None:
        frames = resize(clip, 128) if max(clip.shape[1:3]) > 128 else clip
        return int(face_indices[spot_apex(frames[face_indices])])
    if stated_apex not in range(len(clip)):
        return stated_apex  # Sample.of_clip reports it
    apex = int(face_indices[np.abs(face_indices - stated_apex).argmin()])
    if abs(apex - stated_apex) > _MAX_APEX_SHIFT:
        raise NoFaceError(f"The face is hidden around the stated apex, frame {stated_apex}.")
    return apex
