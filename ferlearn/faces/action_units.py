"""Run the action-unit network, which was trained on rendered faces alone (lesson 20).

This module imports neither torch nor scikit-learn, so a command that uses it starts quickly.
"""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..images import check_image, resize, to_grey
from .align import CROP_SIZE
from .facs import ACTION_UNITS
from .networks import MODEL_DIRECTORY, compute_sigmoid, load_network

ACTION_UNIT_NAMES = tuple(f"AU{unit:02}" for unit in ACTION_UNITS)
FEATURE_MAP_SHAPE = (112, 4, 4)
BATCH_SIZE = 4  # faces; a larger batch is no faster
WEIGHTS_PATH = MODEL_DIRECTORY / "action_units.onnx"


class NetworkOutput(NamedTuple):
    """The network's outputs for n faces, all float32."""

    intensities: np.ndarray  # (n, 20) from 0 to 1, in the order of ACTION_UNIT_NAMES
    feature_maps: np.ndarray  # (n, 112, 4, 4): the last stage of stride 16, pooled over 2 x 2 cells


def run_network(crops: Iterable[ArrayLike]) -> Iterator[NetworkOutput]:
    """Yield the outputs for each batch of aligned faces, which are resized to 128 x 128 grey."""
    network = load_network(WEIGHTS_PATH)
    for batch in batched(map(_standardize_crop, crops), BATCH_SIZE, strict=False):
        network.setInput(np.stack(batch)[:, np.newaxis])
        logits, feature_maps = network.forward(["logits", "feature_map"])
        intensities = compute_sigmoid(logits[:, : len(ACTION_UNIT_NAMES)])
        yield NetworkOutput(intensities, feature_maps.copy())


def _standardize_crop(crop: ArrayLike) -> np.ndarray:
    grey = resize(to_grey(check_image(crop)), CROP_SIZE)
    return (grey - grey.mean()) / (grey.std() + 0.01)


def predict_action_units(crops: Iterable[ArrayLike]) -> np.ndarray:
    """Estimate the intensity of each action unit on aligned faces.

    Parameters
    ----------
    crops : iterable of arrays of shape (H, W) or (H, W, 3)
        Faces as `align_face` returns them.

    Returns
    -------
    ndarray of float32, shape (n, 20)
        From 0 to 1, in the order of `ACTION_UNIT_NAMES`.

    Examples
    --------
    >>> import ferlearn as fl
    >>> smile = fl.rig.render(fl.rig.Person(), {12: 1.0})
    >>> intensities = predict_action_units([fl.align_face(smile.image, smile.landmarks)])
    >>> ACTION_UNIT_NAMES[intensities.argmax()]
    'AU12'
    """
    rows = [row for output in run_network(crops) for row in output.intensities]
    return np.array(rows, np.float32).reshape(-1, len(ACTION_UNIT_NAMES))
