"""Saliency maps: the regions of a face that raise a model's score for a label (lesson 22).

Occlusion needs only predictions. For a mask m_i and the image's mean colour μ::

    drop_i = z(image) - z((1 - m_i) image + m_i μ),    map = max(0, Σ_i m_i drop_i / Σ_i m_i)

where z is the label's log odds, which unlike its probability does not saturate.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from ..datasets.dataset import Dataset
from ..datasets.sample import Sample
from ..deep.saliency import compute_grad_cam, supports_grad_cam
from ..faces.detect import NoFaceError
from ..images import check_image, check_stack, to_uint8
from ..progress import show_progress
from ..validation import check_choice
from .calibration import compute_scores
from .model import ExpressionModel, align_sample, check_fitted_classifier, list_input_steps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Method = Literal["auto", "grad-cam", "occlusion"]

_GRID_SIDE = 11  # masks along each side of the image
_MASK_WIDTH = 0.2  # at half height, as a fraction of the image's side


def compute_saliency(
    model: Any, image: ArrayLike | Sample, *, label: Any = None, method: Method = "auto"
) -> np.ndarray:
    """Compute the map that `plot_saliency` draws, with the same parameters.

    Returns
    -------
    float32 ndarray of shape (H, W)
        At the size of the crop, which for a whole photo is its aligned face. The maximum is 1, or 0
        if no region raises the score.

    Examples
    --------
    >>> import ferlearn as fl
    >>> data = fl.load_dataset("studio")
    >>> model = fl.train_model("pixels-fisher", data[:84])
    >>> fl.compute_saliency(model, data[84].image, label="happy").shape
    (128, 128)
    """
    return _Explanation(model, image, label, method).compute_map()


def plot_saliency(
    model: Any,
    image: ArrayLike | Sample,
    *,
    label: Any = None,
    method: Method = "auto",
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw a face, and highlight the regions that raise the model's score for a label.

    Parameters
    ----------
    model : classifier
        From `train_model` or `load_model`, or any fitted recipe or image classifier.
    image : array or Sample
        A face crop or a whole photo, or a clip if the model takes clips.
    label : optional
        The label to explain. By default, the predicted one.
    method : {"auto", "grad-cam", "occlusion"}
        "auto" is Grad-CAM for a model that reads the face through one pretrained network, and
        otherwise occlusion, which makes 121 predictions.
    ax : Axes, optional
        By default a new figure, with a colour bar.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import ferlearn as fl
    >>> data = fl.load_dataset("studio")
    >>> model = fl.train_model("pixels-fisher", data[:84])
    >>> fl.plot_saliency(model, data[84].image, label="happy").get_title()
    'happy (occlusion)'
    """
    import matplotlib.pyplot as plt

    explanation = _Explanation(model, image, label, method)
    saliency = explanation.compute_map()
    has_own_figure = ax is None
    if ax is None:
        _, ax = plt.subplots(figsize=(3.8, 3.2), layout="constrained")
    face = np.atleast_3d(to_uint8(explanation.sample.image)).mean(axis=2)
    ax.imshow(face, cmap="gray", vmin=0, vmax=255)
    overlay = ax.imshow(saliency, cmap="inferno", vmin=0, vmax=1, alpha=0.55)
    ax.set_title(f"{explanation.label} ({explanation.method})", parse_math=False)
    ax.set_axis_off()
    if has_own_figure:
        plt.colorbar(overlay, ax=ax, label="saliency, relative to the maximum")
    return ax


class _Explanation:
    """One aligned sample, with the label and the method that the arguments resolve to."""

    def __init__(self, model: Any, image: ArrayLike | Sample, label: Any, method: Method) -> None:
        check_fitted_classifier(model)
        self.model = model
        self.pipeline = model.pipeline_ if isinstance(model, ExpressionModel) else model
        input_steps = list_input_steps(self.pipeline)
        self.takes_dataset = isinstance(model, ExpressionModel) or bool(input_steps)
        takes_clips = getattr(model, "takes_clips", None)

        has_grad_cam = supports_grad_cam(self.pipeline)
        methods = ["auto", "occlusion", *["grad-cam"] * has_grad_cam]
        check_choice("For this model, method", method, methods)
        self.method = "grad-cam" if has_grad_cam and method != "occlusion" else "occlusion"

        sample = _as_sample(image, bool(takes_clips))
        if takes_clips is False:
            sample = replace(sample, clip=None, frame=None)
        self.sample = align_sample(input_steps[0], sample) if input_steps else sample
        classes = np.asarray(model.classes_).tolist()
        self.label = model.predict(self._as_input([self.sample]))[0] if label is None else label
        check_choice("label", self.label, classes)
        self.class_index = classes.index(self.label)

    def compute_map(self) -> np.ndarray:
        """Return the saliency map, float32 (H, W) from 0 to 1."""
        height, width = self.sample.image.shape[:2]
        if self.method == "grad-cam":
            maps = compute_grad_cam(self.pipeline, self._as_input([self.sample]), self.label)
            saliency = cv2.resize(maps[0], (width, height))
        else:
            saliency = self._compute_occlusion_map(height, width)
        saliency = np.maximum(saliency, 0)
        return (saliency / (saliency.max() or 1)).astype(np.float32)

    def _compute_occlusion_map(self, height: int, width: int) -> np.ndarray:
        row_profiles = _build_mask_profiles(height)
        column_profiles = _build_mask_profiles(width)
        (baseline,) = self._compute_log_odds([np.zeros((height, width), np.float32)])
        if np.isnan(baseline):
            raise NoFaceError("This model requires landmarks, but no face was found in image.")
        log_odds = [
            self._compute_log_odds([np.outer(rows, columns) for columns in column_profiles])
            for rows in show_progress(row_profiles, "Occlusion", unit="row")
        ]
        drops = np.nan_to_num(baseline - np.array(log_odds))
        coverage = np.outer(row_profiles.sum(axis=0), column_profiles.sum(axis=0))
        return row_profiles.T @ drops @ column_profiles / coverage

    def _compute_log_odds(self, masks: list[np.ndarray]) -> np.ndarray:
        """Return the label's log odds under each mask; NaN if the face is no longer detected."""
        X = self._as_input([_occlude(self.sample, mask) for mask in masks])
        try:
            scores = compute_scores(self.model, X)
        except NoFaceError:
            if len(masks) == 1:
                return np.array([np.nan])
            return np.concatenate([self._compute_log_odds([mask]) for mask in masks])
        other_scores = np.delete(scores, self.class_index, axis=1)
        return scores[:, self.class_index] - logsumexp(other_scores, axis=1)

    def _as_input(self, samples: list[Sample]) -> Dataset | np.ndarray:
        data = Dataset(samples)
        return data if self.takes_dataset else data.images


def _as_sample(image: ArrayLike | Sample, is_clip: bool) -> Sample:
    if isinstance(image, Sample):
        return replace(image, image=check_image(image.image))
    return Sample.of_clip(check_stack(image), "") if is_clip else Sample(check_image(image), "")


def _build_mask_profiles(side: int) -> np.ndarray:
    """Return one axis of the masks, (_GRID_SIDE, side). Soft edges add no texture of their own."""
    positions = (np.arange(side) + 0.5) / side
    centres = (np.arange(_GRID_SIDE) + 0.5) / _GRID_SIDE
    distances = np.abs(positions - centres[:, np.newaxis]) / _MASK_WIDTH
    return np.clip(1.5 - 2 * distances, 0, 1).astype(np.float32)


def _occlude(sample: Sample, mask: np.ndarray) -> Sample:
    """Blend every frame towards the mean colour under ``mask``, and discard the landmarks."""
    image = to_uint8(sample.image)
    mean_colour = image.mean(axis=(0, 1)).astype(np.float32)
    weights = mask[..., np.newaxis] if image.ndim == 3 else mask

    def blend(pixels: np.ndarray) -> np.ndarray:
        return np.rint(pixels + weights * (mean_colour - pixels)).astype(np.uint8)

    return replace(
        sample,
        image=blend(image),
        clip=None if sample.clip is None else blend(to_uint8(sample.clip)),
        neutral=None if sample.neutral is None else _occlude(sample.neutral, mask),
        landmarks=None,
        track=None,
    )
