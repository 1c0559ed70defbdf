"""Compute each tracked face's columns: action units, or a classifier's label and probabilities.

The classifier's imports are deferred, so that estimating action units loads no scikit-learn.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import batched, chain
from typing import Any, NamedTuple

import numpy as np

from ..faces.action_units import ACTION_UNIT_NAMES, BATCH_SIZE, predict_action_units
from ..faces.align import CROP_SIZE, crop_matrix
from ..faces.tracking import FaceTracker
from ..faces.warp import transform_points, warp_image
from ..io.files import Frame
from ..parallel import map_in_threads

_DEFAULT_WINDOW_FRAMES = 32
_PHOTOS_PER_BATCH = 32


@dataclass(eq=False)
class FaceResult:
    """One face in one frame: its aligned crop, its landmarks in that crop, and its columns."""

    track_id: int
    box: tuple[float, float, float, float]
    crop: np.ndarray
    landmarks: np.ndarray
    values: dict[str, Any] = field(default_factory=dict)


class FrameResult(NamedTuple):
    """A frame's time in seconds, and its faces."""

    time: float
    faces: list[FaceResult]


class Scorer:
    """Base class: tracks and aligns the faces, and passes batches of them to `compute_values`."""

    columns: Sequence[str]
    takes_clips = False
    landmark_interval = 1
    batch_frames = 16

    def __init__(self) -> None:
        # One worker scores a batch while the calling thread decodes and tracks the next.
        self._pool = ThreadPoolExecutor(1)

    def score_frames(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        """Yield one result for each frame, in order, holding a bounded number of frames."""
        batches = batched(self._align_faces(frames), self.batch_frames, strict=False)
        first_batch = next(batches, ())
        if len(first_batch) < self.batch_frames:  # a new thread would reload the network
            yield from self._score_batch(first_batch)
            return
        for batch in self._pool.map(self._score_batch, chain([first_batch], batches), buffersize=4):
            yield from batch

    def score_photos(self, photos: Iterable[Iterable[Frame]]) -> Iterator[Iterator[FrameResult]]:
        """Yield the equivalent of `score_frames` for each photo, with the work done in batches.

        A photo's error is raised by its own iterator, so the other photos are unaffected.
        """

        def align_photo(frames: Iterable[Frame]) -> FrameResult | Exception:
            try:
                return next(self._align_faces(frames))
            except Exception as error:
                return error

        def iterate_result(result: FrameResult | Exception) -> Iterator[FrameResult]:
            if isinstance(result, Exception):
                raise result
            is_scored = all(face.values for face in result.faces)
            yield from [result] if is_scored else self._score_batch([result])

        results = map_in_threads(align_photo, photos, "Finding faces")
        for batch in batched(results, _PHOTOS_PER_BATCH, strict=False):
            with suppress(ValueError):  # iterate_result then scores the photos one at a time
                self._score_batch([result for result in batch if isinstance(result, FrameResult)])
            yield from map(iterate_result, batch)

    def compute_values(self, faces: Sequence[FaceResult]) -> list[dict[str, Any]]:
        """Return each face's value for every one of ``columns``."""
        raise NotImplementedError

    def _align_faces(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        tracker = FaceTracker(self.landmark_interval)
        for image, time in frames:
            faces = []
            for face in tracker.update(image):
                matrix = crop_matrix(face.landmarks)
                landmarks = transform_points(face.landmarks, matrix)
                crop = warp_image(image, matrix, CROP_SIZE)
                faces.append(FaceResult(face.track_id, face.box, crop, landmarks))
            yield FrameResult(time, faces)

    def _score_batch(self, batch: Sequence[FrameResult]) -> Sequence[FrameResult]:
        faces = [face for result in batch for face in result.faces]
        for face, values in zip(faces, self.compute_values(faces) if faces else [], strict=True):
            face.values = values
        return batch


class ActionUnitScorer(Scorer):
    """The 20 action-unit intensities of each face."""

    columns = ACTION_UNIT_NAMES
    landmark_interval = 6  # only the crop is needed, and optical flow keeps it aligned
    batch_frames = BATCH_SIZE

    def compute_values(self, faces: Sequence[FaceResult]) -> list[dict[str, Any]]:
        intensities = predict_action_units(face.crop for face in faces)
        return [dict(zip(self.columns, row, strict=True)) for row in intensities.tolist()]


class StillScorer(Scorer):
    """A classifier's label and probabilities for each face."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.columns = ["label"]
        if hasattr(model, "predict_proba"):
            self.columns += [f"probability_{label}" for label in model.classes_]

    def compute_values(self, faces: Sequence[FaceResult]) -> list[dict[str, Any]]:
        from ..datasets.sample import Sample

        return self._classify([Sample(face.crop, "", landmarks=face.landmarks) for face in faces])

    def _classify(self, samples: list[Any]) -> list[dict[str, Any]]:
        from ..datasets.dataset import Dataset

        data = Dataset(samples)
        if not hasattr(self.model, "predict_proba"):
            return [{"label": label} for label in np.asarray(self.model.predict(data)).tolist()]
        probabilities = np.asarray(self.model.predict_proba(data))
        labels = np.asarray(self.model.classes_)[probabilities.argmax(axis=1)]
        return [
            dict(zip(self.columns, [label, *row], strict=True))
            for label, row in zip(labels.tolist(), probabilities.tolist(), strict=True)
        ]


class ClipScorer(StillScorer):
    """A clip classifier's output for the window of frames around each face.

    Windows overlap by half, and each frame takes the one whose centre is nearest.
    """

    takes_clips = True

    def __init__(self, model: Any) -> None:
        from ..clips import get_min_frame_count

        super().__init__(model)
        self._min_frames = max(get_min_frame_count(model) if hasattr(model, "get_params") else 2, 2)
        window_frames = getattr(model, "window_frames", None) or _DEFAULT_WINDOW_FRAMES
        self._window_frames = max(window_frames, self._min_frames)

    def score_frames(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        stride = self._window_frames // 2
        lookahead = (self._window_frames - stride) // 2
        window: deque[FrameResult] = deque(maxlen=self._window_frames)
        pending: list[FrameResult] = []
        for result in self._align_faces(frames):
            if len(window) == self._window_frames and len(pending) >= stride + lookahead:
                ready_count = len(pending) - lookahead
                yield from self._score_window(window, pending[:ready_count])
                del pending[:ready_count]
            window.append(result)
            pending.append(result)
        yield from self._score_window(window, pending)

    def _align_faces(self, frames: Iterable[Frame]) -> Iterator[FrameResult]:
        """Register each track's crops, as a data set's clips are for training."""
        from ..faces.clip_alignment import CropStabilizer

        tracker = FaceTracker()
        stabilizers: dict[int, CropStabilizer] = {}
        recent_ids: deque[set[int]] = deque(maxlen=self._window_frames)
        for image, time in frames:
            faces = []
            for face in tracker.update(image):
                stabilizer = stabilizers.setdefault(face.track_id, CropStabilizer())
                crop, matrix = stabilizer.crop_frame(image, face.landmarks)
                landmarks = transform_points(face.landmarks, matrix)
                faces.append(FaceResult(face.track_id, face.box, crop, landmarks))
            recent_ids.append({face.track_id for face in faces})
            stabilizers = {key: stabilizers[key] for key in set().union(*recent_ids)}
            yield FrameResult(time, faces)

    def _score_window(
        self, window: Iterable[FrameResult], results: list[FrameResult]
    ) -> list[FrameResult]:
        """Classify each track's faces in ``window``, and store the output in ``results``."""
        from ..datasets.sample import Sample
        from ..motion.apex import spot_apex

        result_faces = [face for result in results for face in result.faces]
        samples = {}
        for track_id in {face.track_id for face in result_faces}:
            faces = [
                face for result in window for face in result.faces if face.track_id == track_id
            ]
            if len(faces) >= self._min_frames:
                clip = np.stack([face.crop for face in faces])
                landmarks = np.array([face.landmarks for face in faces], np.float32)
                samples[track_id] = Sample.of_clip(clip, "", apex=spot_apex(clip), track=landmarks)
        values = self._classify(list(samples.values())) if samples else []
        values_by_track = dict(zip(samples, values, strict=True))
        for face in result_faces:
            face.values = values_by_track.get(face.track_id, {})
        return results


def create_model_scorer(model: Any) -> StillScorer:
    """Return the scorer for a trained model or a fitted recipe pipeline."""
    from ..evaluation.inputs import FaceClips, OFPlusPairs, StrainImages
    from .model import check_fitted_classifier

    check_fitted_classifier(model)
    takes_clips = getattr(model, "takes_clips", None)
    if takes_clips is None:
        clip_inputs = FaceClips, OFPlusPairs, StrainImages
        takes_clips = any(isinstance(step, clip_inputs) for step in model.get_params().values())
    return ClipScorer(model) if takes_clips else StillScorer(model)
