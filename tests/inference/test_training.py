import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import ferlearn as fl
from ferlearn.cli import main
from ferlearn.inference.calibration import fit_temperature


@pytest.mark.parametrize("temperature", [0.01, 1, 300])
def test_fit_temperature_recovers_the_generating_temperature(temperature):
    rng = np.random.default_rng(0)
    logits = rng.normal(scale=2, size=(4000, 4))
    class_indices = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    actual = fit_temperature(logits * temperature, class_indices)
    assert actual == pytest.approx(temperature, rel=0.06)


def test_perfect_scores_give_the_rule_of_succession():
    temperature = fit_temperature(np.tile([1.0, 0.0], (8, 1)), np.zeros(8, int))
    assert softmax([1 / temperature, 0])[0] == pytest.approx(9 / 10, abs=1e-3)


@pytest.mark.parametrize("labels", ["ab", "abc"])
@pytest.mark.parametrize(
    "classifier",
    [
        SVC(break_ties=True),
        RandomForestClassifier(10, random_state=0),
        VotingClassifier([("ridge", RidgeClassifier())]),  # has only predict
    ],
)
def test_any_classifier_gives_probabilities_and_keeps_its_labels(
    make_noise_data, make_pixel_recipe, classifier, labels
):
    recipe = make_pixel_recipe(classifier)
    train = make_noise_data(6, labels=labels, contrast=0.15)
    test = make_noise_data(5, labels=labels, contrast=0.15, seed=1)
    model = fl.train_model(recipe, train)
    probabilities = model.predict_proba(test)
    expected = clone(recipe).fit(train, train.labels).predict(test)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == expected.tolist()
    assert model.predict(test).tolist() == expected.tolist()
    assert not hasattr(recipe, "classes_")


def test_mean_confidence_matches_accuracy_on_new_subjects(make_noise_data, make_pixel_recipe):
    model = fl.train_model(make_pixel_recipe(), make_noise_data(100, contrast=0.07))
    test = make_noise_data(150, contrast=0.07, seed=1)
    accuracy = model.score(test, test.labels)
    assert 0.5 < accuracy < 0.85
    assert model.predict_proba(test).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


@pytest.mark.parametrize("svm", [SVC(), fl.Chi2SVC(), GridSearchCV(SVC(), {"C": [1]}, cv=2)])
def test_multiclass_svm_is_more_confident_on_easier_samples(
    make_noise_data, make_pixel_recipe, svm
):
    model = fl.train_model(make_pixel_recipe(svm), make_noise_data(20, contrast=0.1))
    hard, easy = (
        model.predict_proba(make_noise_data(20, contrast=contrast, seed=1)).max(axis=1).mean()
        for contrast in (0, 0.25)
    )
    assert easy > hard + 0.2


def test_memorizing_subjects_gives_low_confidence(make_noise_data, make_pixel_recipe):
    duplicates = [*make_noise_data(30, repeats=1, contrast=0)] * 2
    recipe = make_pixel_recipe(KNeighborsClassifier(1))
    test = make_noise_data(3, contrast=0, seed=1)
    assert fl.train_model(recipe, fl.Dataset(duplicates)).predict_proba(test).max() < 0.5


def test_inner_tuning_splits_by_subject(make_noise_data, make_pixel_recipe):
    search = GridSearchCV(RidgeClassifier(), {"alpha": [1, 10]}, cv=3)
    model = fl.train_model(make_pixel_recipe(search), make_noise_data(6))
    assert isinstance(model.pipeline_[-1].cv, GroupKFold)
    assert model.calibration_ == "subject"


@pytest.mark.parametrize("subject_count", [None, 1, 2])
def test_few_subjects_calibrate_by_sample_with_a_warning(
    make_noise_data, make_pixel_recipe, subject_count
):
    data = make_noise_data(subject_count or 1, repeats=9)
    if subject_count is None:
        data = fl.Dataset(replace(sample, subject=None) for sample in data)
    recipe = make_pixel_recipe(StackingClassifier([("ridge", RidgeClassifier())], cv=3))
    with pytest.warns(UserWarning, match="fewer than 3 subject IDs"):
        model = fl.train_model(recipe, data)
    assert model.calibration_ == "sample"
    assert model.score(data, data.labels) == 1


def test_one_sample_per_label_is_uncalibrated_with_a_warning(make_noise_data, make_pixel_recipe):
    with pytest.warns(UserWarning, match="not calibrated"):
        model = fl.train_model(make_pixel_recipe(), make_noise_data(1, repeats=1))
    assert (model.calibration_, model.temperature_) == (None, 1)


def test_label_of_one_subject_is_still_calibrated(make_noise_data, make_pixel_recipe):
    data = make_noise_data(6)
    data = data[(data.labels != "c") | (data.subjects == "subject-0")]
    model = fl.train_model(make_pixel_recipe(), data)
    assert (model.calibration_, model.classes_.tolist()) == ("subject", ["a", "b", "c"])


def test_single_label_is_rejected(make_noise_data, make_pixel_recipe):
    with pytest.raises(ValueError, match="at least two labels"):
        fl.train_model(make_pixel_recipe(), make_noise_data(3, labels="a"))


def test_clone_is_unfitted_and_evaluate_retrains_it(make_noise_data, make_pixel_recipe):
    data = make_noise_data(10, contrast=0)
    model = fl.train_model(make_pixel_recipe(KNeighborsClassifier(1)), data)
    with pytest.raises(NotFittedError):
        clone(model).predict(data)
    assert model.score(data, data.labels) == 1
    assert fl.evaluate(model, data).accuracy < 0.6


class FirstPixelClassifier(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def decision_function(self, X):
        return X.images[:, 1].mean(axis=1) - X.images[:, 0].mean(axis=1)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def test_recipe_receives_a_dataset_for_every_input_type(make_noise_data):
    data = make_noise_data(3, labels="ab")
    model = fl.train_model(FirstPixelClassifier(), data)
    for X in list(data), data.images, list(data.images):
        np.testing.assert_array_equal(model.predict_proba(X), model.predict_proba(data))


@pytest.mark.parametrize("trains_on_photos", [False, True])
def test_whole_photos_and_their_crops_give_equal_probabilities(make_pixel_recipe, trains_on_photos):
    photos = [
        fl.Sample(fl.rig.render(fl.rig.random_person(seed), actions, size=160).image, label, seed)
        for seed in range(3)
        for label, actions in [("neutral", {}), ("happy", {12: 1.0})]
    ]
    photos = [replace(s, image=np.pad(s.image, [(60, 60), (60, 60), (0, 0)])) for s in photos]
    crops = [replace(s, image=fl.align_face(s.image, fl.find_landmarks(s.image))) for s in photos]
    model = fl.train_model(make_pixel_recipe(), fl.Dataset(photos if trains_on_photos else crops))
    np.testing.assert_allclose(
        model.predict_proba([photo.image for photo in photos[:2]]), model.predict_proba(crops[:2])
    )


def test_window_frames_is_the_median_length_for_a_clip_recipe(make_noise_data, make_pixel_recipe):
    stills = make_noise_data(3, repeats=1)
    clips = fl.Dataset(
        fl.Sample.of_clip(np.stack([s.image] * length), s.label, s.subject)
        for s, length in zip(stills, [9, 10, 20] * 3, strict=True)
    )
    recipe = make_pipeline(fl.FaceClips(size=48), fl.LBPTOP(), RidgeClassifier())
    model = fl.train_model(recipe, clips)
    assert (model.takes_clips, model.window_frames) == (True, 10)
    np.testing.assert_array_equal(
        model.predict_proba(list(clips.clips)), model.predict_proba(clips)
    )
    with pytest.raises(ValueError, match="trained on clips"):
        model.predict(stills)
    apex_model = fl.train_model(make_pixel_recipe(), clips)
    assert (apex_model.takes_clips, apex_model.window_frames) == (False, None)


def test_train_command_saves_a_custom_recipe(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "custom_recipes.py").write_text(
        "import ferlearn as fl\n"
        "def build():\n"
        "    return fl.recipe('pixels-fisher').set_params(pixels__size=8)\n"
    )
    assert main(["train", "studio", "--recipe", "custom_recipes:build", "--output", "m"]) == 0
    model = fl.load_model("m")
    assert (model.recipe_name, len(model.classes_)) == ("custom_recipes:build", 7)
    assert capsys.readouterr().out == ""


def test_train_command_accepts_the_option_that_its_error_advises(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for subject, label, take in np.ndindex(3, 2, 2):
        path = tmp_path / f"s{subject}/class{label}/{take}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(130, 130), dtype=np.uint8)).save(path)
    output = str(tmp_path / "m")
    arguments = ["train", str(tmp_path), "--recipe", "pixels-fisher", "--output", output]
    assert main(arguments) == 1
    assert "--no-align" in capsys.readouterr().err
    assert main([*arguments, "--no-align"]) == 0
    assert fl.load_model(output).classes_.tolist() == ["class0", "class1"]


def test_train_command_checks_the_output_before_loading_data(tmp_path, capsys):
    path = tmp_path / "labels.csv"
    path.write_text("path,label")
    assert main(["train", "missing", "--recipe", "geometry", "--output", str(path)]) == 1
    assert "not a ferlearn model" in capsys.readouterr().err
    assert path.read_text() == "path,label"


TRAIN_SCRIPT = """
import numpy as np
import ferlearn as fl

data = fl.load_dataset("london")
is_training = np.isin(data.subjects, sorted(set(data.subjects))[:80])
fl.save_model(fl.train_model("ensemble", data[is_training]), "ensemble.ferlearn")
"""
PREDICT_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
import ferlearn as fl

data = fl.load_dataset("london")
test = data[np.isin(data.subjects, sorted(set(data.subjects))[80:])]
assert len(set(test.subjects)) == 22
paths = [next(Path(sys.argv[1]).rglob(Path(sample.name).name)) for sample in test]
model = fl.load_model("ensemble.ferlearn")
expected = model.predict(test).tolist()
assert model.predict([fl.read_image(path) for path in paths]).tolist() == expected
assert fl.predict_faces(model, paths)["label"].tolist() == expected
assert np.mean(expected == test.labels) > 0.8
"""
BLOCK_TORCH = """
import sys

class TorchBlocker:
    def find_spec(self, name, path=None, target=None):
        if name in ("torch", "torchvision", "timm"):
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, TorchBlocker())
"""


@pytest.mark.slow
def test_saved_ensemble_labels_london_photos_as_their_crops_without_torch(
    london_directory, tmp_path
):
    for script in TRAIN_SCRIPT, PREDICT_SCRIPT:
        command = [sys.executable, "-c", BLOCK_TORCH + script, str(london_directory.resolve())]
        subprocess.run(command, cwd=tmp_path, check=True, timeout=900)
