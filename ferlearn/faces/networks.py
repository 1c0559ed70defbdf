"""Run the face detector and the mesh network, each on one square window of an image.

Both are Google's, from MediaPipe; ``models/`` holds them with their licence.
"""

import math
import threading
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ..images import to_grey_uint8
from .warp import transform_points, warp_image

MODEL_DIRECTORY = Path(__file__).parent / "models"
_DETECTOR_MODEL = MODEL_DIRECTORY / "face_detection_short_range.tflite"
_MESH_MODEL = MODEL_DIRECTORY / "face_landmark.tflite"

# The detector scores 896 anchors: two in each cell of a 16 x 16 grid, then six in each of 8 x 8.
_ANCHORS = np.array(
    [
        ((column + 0.5) * 128 / grid_size, (row + 0.5) * 128 / grid_size)
        for grid_size, anchors_per_cell in ((16, 2), (8, 6))
        for row, column, _ in np.ndindex(grid_size, grid_size, anchors_per_cell)
    ]
)

_thread_networks = threading.local()
# OpenCV fills its table of TFLite operators on first use, which is not thread-safe.
_READ_LOCK = threading.Lock()


class Window(NamedTuple):
    """A square in an image: its centre and side in pixels, and its clockwise angle in radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0


class Detection(NamedTuple):
    """The detector's square around a face, rotated with its eyes, and its score from 0 to 1."""

    window: Window
    score: float


class MeshFit(NamedTuple):
    """The (468, 2) mesh in image coordinates, and the logit that its window contains a face."""

    mesh: np.ndarray
    logit: float


class ImagePyramid:
    """A uint8 image in grey at successively halved sizes, so that a large window is cheap to crop.

    The networks receive grey only, so a colour photo and its grey copy get the same landmarks.
    """

    def __init__(self, image: np.ndarray) -> None:
        self.grey = to_grey_uint8(image) if image.ndim == 3 else image
        self.height, self.width = self.grey.shape
        self.levels: list[np.ndarray] = [self.grey.astype(np.float32)]
        while max(self.levels[-1].shape) >= 256 and min(self.levels[-1].shape) >= 2:
            self.levels.append(cv2.resize(self.levels[-1], None, fx=0.5, fy=0.5))

    def compute_thumbnail_bounds(self, window: Window) -> np.ndarray:
        """Return a window's left, top, right and bottom in the smallest level."""
        corners = np.tile(window[:2], 2) + window.side / 2 * np.array([-1, -1, 1, 1])
        limits = np.tile(self.levels[-1].shape[::-1], 2)
        return np.rint(corners / 2 ** (len(self.levels) - 1)).clip(0, limits).astype(int)

    def crop_window(self, window: Window, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the window stretched to 0 to 1, and the matrix from its x, y to the image's."""
        cos = math.cos(window.angle)
        sin = math.sin(window.angle)
        linear = np.array([[cos, -sin], [sin, cos]]) * window.side / size
        to_image = np.column_stack([linear, window[:2] - linear @ np.full(2, (size - 1) / 2)])
        level = int(np.clip(math.log2(window.side / size), 0, len(self.levels) - 1))
        half_pixel = np.array([0, 0, 0.5])
        to_level = (to_image + half_pixel) / 2**level - half_pixel
        pixels = warp_image(self.levels[level], cv2.invertAffineTransform(to_level), size)
        # Without contrast stretching, the networks miss dark skin first as the light fades.
        sorted_pixels = np.sort(pixels[::4, ::4], axis=None)
        dark = sorted_pixels[len(sorted_pixels) // 50]
        bright = sorted_pixels[-len(sorted_pixels) // 50]
        return ((pixels - dark) / max(bright - dark, 2)).clip(0, 1), to_image


def load_network(path: Path) -> cv2.dnn.Net:
    """Return this thread's instance of a TFLite or ONNX network, which stores its last input."""
    if not hasattr(_thread_networks, path.name):
        read_network = (
            cv2.dnn.readNetFromONNX if path.suffix == ".onnx" else cv2.dnn.readNetFromTFLite
        )
        with _READ_LOCK:
            # Read as bytes, because OpenCV cannot open every path on Windows.
            setattr(_thread_networks, path.name, read_network(np.fromfile(path, np.uint8)))
    return getattr(_thread_networks, path.name)


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    """Return 1 / (1 + exp(-logits)), without overflow and without the time to import SciPy."""
    return (1 + np.tanh(logits / 2)) / 2


def _run_network(path: Path, pixels: np.ndarray, output_names: list[str]) -> list[np.ndarray]:
    network = load_network(path)
    network.setInput(np.stack([pixels] * 3, dtype=np.float32)[None])
    return list(network.forward(output_names))  # by name: OpenCV 4 and 5 order them differently


def run_detector(pyramid: ImagePyramid, window: Window, min_score: float) -> list[Detection]:
    """Return the faces in ``window`` that score above ``min_score``, the highest score first."""
    pixels, to_image = pyramid.crop_window(window, 128)
    offsets, logits = _run_network(
        _DETECTOR_MODEL, 2 * pixels - 1, ["regressors", "classificators"]
    )
    scores = compute_sigmoid(logits.ravel())
    is_kept = scores > min_score
    # Each anchor gives eight pairs: the box's centre, its size, the two eyes and four other points.
    pairs = offsets.reshape(-1, 8, 2)[is_kept]
    points = transform_points(pairs[:, [0, 2, 3]] + _ANCHORS[is_kept, None] - 0.5, to_image)
    sides = pairs[:, 1].mean(axis=1) * window.side / 128
    return _merge_detections(points, sides, scores[is_kept])


def _merge_detections(points: np.ndarray, sides: np.ndarray, scores: np.ndarray) -> list[Detection]:
    """Apply weighted non-maximum suppression. ``points`` is (n, 3, 2): the centre and the eyes."""
    detections = []
    is_pending = sides > 0
    while is_pending.any():
        best_index = np.argmax(scores * is_pending)
        distances = np.linalg.norm(points[:, 0] - points[best_index, 0], axis=1)
        weights = scores * (is_pending & (distances < sides[best_index] / 3))
        (x, y), left_eye, right_eye = np.average(points, axis=0, weights=weights)
        dx, dy = right_eye - left_eye
        window = Window(x, y, np.average(sides, weights=weights), math.atan2(dy, dx))
        detections.append(Detection(window, float(scores[best_index])))
        is_pending &= weights == 0
    return detections


def run_mesh(pyramid: ImagePyramid, window: Window) -> MeshFit:
    """Fit the mesh to the face that fills ``window``."""
    pixels, to_image = pyramid.crop_window(window, 192)
    points, logit = _run_network(_MESH_MODEL, pixels, ["conv2d_21", "conv2d_31"])
    return MeshFit(transform_points(points.reshape(468, 3)[:, :2] - 0.5, to_image), logit.item())


def compute_mesh_window(mesh: np.ndarray) -> Window:
    """Return the window that frames a mesh's face as the mesh network expects."""
    dx, dy = mesh[263] - mesh[33]  # between the outer corners of the eyes
    rotation = np.array([[dx, dy], [-dy, dx]]) / math.hypot(dx, dy)
    upright_mesh = mesh @ rotation.T
    minimum = upright_mesh.min(axis=0)
    maximum = upright_mesh.max(axis=0)
    x, y = (minimum + maximum) / 2 @ rotation
    return Window(x, y, 1.5 * (maximum - minimum).max(), math.atan2(dy, dx))
