"""Train a recipe on a whole data set, and calibrate its probabilities (lesson 21).

The training code is imported in `fit`, so that a loaded model imports only its own steps.
"""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from ..datasets.dataset import Dataset
from ..datasets.sample import Sample
from ..evaluation.framing import FaceInput
from ..evaluation.pixels import FacePixels, as_samples
from ..images import check_stack
from ..progress import show_progress
from .calibration import FOLD_COUNT, assign_folds, compute_margin_scores, fit_temperature


def train_model(recipe: str | BaseEstimator, data: Dataset | str | Path) -> ExpressionModel:
    """Fit a recipe on all of ``data``, and calibrate its probabilities on held-out subjects.

    Inner tuning splits by subject, as in `evaluate`. Calibration fits the learning steps three more
    times, each without a third of the subjects. With fewer than three subject IDs, both split by
    sample, and a warning says so. Whole photos in ``data`` are aligned first.

    Parameters
    ----------
    recipe : str or classifier
        A recipe's name, ``"module:function"``, or any scikit-learn classifier that takes a
        `Dataset`, such as a pipeline that starts with `FacePixels`. It is cloned.
    data : Dataset, or a name or path for `load_dataset`

    Returns
    -------
    ExpressionModel

    Examples
    --------
    >>> import ferlearn as fl
    >>> data = fl.load_dataset("studio")
    >>> model = fl.train_model("pixels-fisher", data[:84])
    >>> model.predict_proba(data[84:86]).shape, model.calibration_
    ((2, 7), 'subject')
    """
    from ..evaluation.evaluate import as_pipeline, format_recipe_name

    if isinstance(recipe, ExpressionModel):
        return ExpressionModel(recipe.recipe, recipe.recipe_name).fit(data)
    return ExpressionModel(as_pipeline(recipe), format_recipe_name(recipe)).fit(data)


class ExpressionModel(ClassifierMixin, BaseEstimator):
    """A recipe with calibrated probabilities, as `train_model` and `load_model` return it.

    ``X`` is a `Dataset`, or a list or stack of samples, face crops or whole photos. In a whole
    photo, the largest face is aligned. If `takes_clips`, an array in ``X`` is a clip.

    Parameters
    ----------
    recipe : Pipeline
        The unfitted steps.
    recipe_name : str

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    pipeline_ : Pipeline
        The steps, fitted on all the data.
    temperature_ : float
        The divisor of the pipeline's scores before the softmax.
    calibration_ : {"subject", "sample", None}
        What was held out to fit ``temperature_``. None means too little data, and a value of 1.
    window_frames_ : int or None
        See `window_frames`.
    """

    def __init__(self, recipe: Pipeline, recipe_name: str = "") -> None:
        self.recipe = recipe
        self.recipe_name = recipe_name

    @property
    def takes_clips(self) -> bool:
        """Whether the model reads a clip's motion, and not one image."""
        return self.window_frames is not None

    @property
    def window_frames(self) -> int | None:
        """The median frame count of the training clips; None unless `takes_clips`."""
        return self.window_frames_

    def fit(self, X: Dataset | str | Path, y: ArrayLike | None = None) -> Self:
        """Train and calibrate; see `train_model`. ``y`` defaults to the labels of ``X``."""
        from ..evaluation.evaluate import as_dataset, extract_features
        from ..evaluation.fitting import fit_model

        data = _align_photos(as_dataset(X))
        labels = data.labels if y is None else np.asarray(y)
        check_consistent_length(data, labels)
        if len(set(labels)) < 2:
            raise ValueError(
                f"A classifier requires at least two labels, but Dataset {data.name!r} has only "
                f"{labels[0]!r}."
            )
        by_subject = data.subjects is not None and len(set(data.subjects)) >= FOLD_COUNT

        shared_steps, features = extract_features(self.recipe, data)
        learning_steps = self.recipe[len(shared_steps) :]
        fitted_steps, notes = fit_model(
            learning_steps, features, labels, data.subjects, tune_by_subject=by_subject
        )
        self.pipeline_ = Pipeline([*shared_steps, *fitted_steps.steps])
        self.classes_ = np.asarray(fitted_steps.classes_)
        self.window_frames_ = _get_window_frames(self.recipe, data)
        notes += self._calibrate(learning_steps, features, labels, data, by_subject)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return self

    def _calibrate(
        self, steps: Pipeline, features: Any, labels: np.ndarray, data: Dataset, by_subject: bool
    ) -> list[str]:
        """Fit ``temperature_`` to out-of-fold scores, and return a note for each limitation."""
        from ..evaluation.fitting import fit_model

        sample_ids = np.array([sample.clip_id or str(i) for i, sample in enumerate(data)])
        first_rows, inverse = np.unique(sample_ids, return_index=True, return_inverse=True)[1:]
        subjects = data.subjects
        # Clip IDs are random, so a clip's first row stands for it and the folds are reproducible.
        groups = subjects if subjects is not None and by_subject else first_rows[inverse]
        folds = assign_folds(groups, labels)
        scores = np.full((len(labels), len(self.classes_)), np.nan)
        reason = "no training fold has every label"
        for fold in show_progress(np.unique(folds), "Calibrating", unit="fold"):
            train = np.flatnonzero(folds != fold)
            test = np.flatnonzero(folds == fold)
            if len(set(labels[train])) < len(self.classes_):
                continue
            try:
                fold_model, _ = fit_model(
                    steps,
                    features[train],
                    labels[train],
                    None if subjects is None else subjects[train],
                    tune_by_subject=by_subject,
                )
            except ValueError as error:  # the same steps fit all the rows, so the fold is too small
                reason = f"the recipe cannot be fitted on a training fold ({error})"
                continue
            scores[test] = compute_margin_scores(fold_model, features[test])

        is_scored = ~np.isnan(scores).any(axis=1)
        if not is_scored.any():
            self.temperature_ = 1.0
            self.calibration_ = None
            return [f"The probabilities are not calibrated, because {reason}. Add more samples."]
        class_indices = np.equal.outer(labels, self.classes_).argmax(axis=1)
        self.temperature_ = fit_temperature(scores[is_scored], class_indices[is_scored])
        self.calibration_ = "subject" if by_subject else "sample"
        if by_subject:
            return []
        return [
            f"Dataset {data.name!r} has fewer than {FOLD_COUNT} subject IDs, so tuning and "
            "calibration split by sample. Expect the probabilities to be overconfident for "
            "subjects outside the training data."
        ]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return calibrated logits, (n, classes); for two classes, the second's log odds, (n,)."""
        logits = self._compute_logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, (n, classes), in the order of ``classes_``."""
        return softmax(self._compute_logits(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each face."""
        class_indices = self._compute_logits(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _compute_logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        if self.takes_clips and isinstance(X, Iterable) and not isinstance(X, Dataset | str):
            X = [x if isinstance(x, Sample) else Sample.of_clip(check_stack(x), "") for x in X]
        data = X if isinstance(X, Dataset) else Dataset(as_samples(X))
        if self.takes_clips and any(sample.kind == "still" for sample in data):
            raise ValueError(
                f"The model {self.recipe_name!r} was trained on clips, but X holds a still image. "
                "Pass clips, or train the model on stills."
            )
        return compute_margin_scores(self.pipeline_, data) / self.temperature_


def check_fitted_classifier(model: Any) -> None:
    """Require a trained model, or any other classifier that has been fitted."""
    if not hasattr(model, "classes_"):
        raise ValueError(
            f"model must be a fitted classifier; got {type(model).__name__}, which has no "
            "classes_. Use fl.train_model, fl.load_model, or a recipe after fit."
        )


def list_input_steps(estimator: Any) -> list[FaceInput]:
    """Return the steps, at any depth, that convert samples to arrays."""
    return [step for step in estimator.get_params().values() if isinstance(step, FaceInput)]


def align_sample(step: FaceInput, sample: Sample) -> Sample:
    """Return ``sample`` with its image or clip aligned as ``step`` would, unless it is a crop."""
    if sample.neutral is not None:
        sample = replace(sample, neutral=align_sample(step, sample.neutral))
    if sample.kind != "clip":
        return step._align_image(sample)
    clip = step._align_frames(sample)
    if clip is sample.clip:
        return sample
    return replace(sample, image=clip[sample.apex], clip=clip, landmarks=None, track=None)


def _align_photos(data: Dataset) -> Dataset:
    """Align a data set of whole photos, because `predict_faces` gives a model aligned crops."""
    if FacePixels().fit(data).max_crop_side_ is not None:
        return data
    step = FaceInput()
    samples = show_progress(as_samples(data), "Aligning", unit="face")
    return Dataset((align_sample(step, sample) for sample in samples), name=data.name)


def _get_window_frames(recipe: Pipeline, data: Dataset) -> int | None:
    """Return the median clip length if ``recipe`` reads motion from ``data``, else None."""
    from ..evaluation.inputs import FaceLandmarks, OFPlusPairs, StrainImages

    steps = list_input_steps(recipe)
    if data.holds_clips:
        reads_motion = not steps or not all(type(s) in (FacePixels, FaceLandmarks) for s in steps)
    else:  # these steps compare a single frame with the onset of its clip
        reads_motion = any(isinstance(step, OFPlusPairs | StrainImages) for step in steps)
    frame_counts = [len(sample.clip) for sample in data if sample.clip is not None]
    return round(float(np.median(frame_counts))) if reads_motion and frame_counts else None
