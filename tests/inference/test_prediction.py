import gc
import io
import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import BaseEstimator

import ferlearn as fl
from ferlearn.cli import main
from ferlearn.evaluation.plots import get_font_families
from ferlearn.faces.action_units import ACTION_UNIT_NAMES, predict_action_units
from ferlearn.inference.annotation import draw_faces
from ferlearn.inference.scorers import ActionUnitScorer, FaceResult
from ferlearn.inference.sources import list_sources
from ferlearn.inference.table import FaceTable
from ferlearn.io.clip import ClipReader
from ferlearn.io.files import Frame
from ferlearn.io.video import open_video_writer

LEADING_COLUMNS = ["path", "frame", "time", "track_id", "left", "top", "width", "height"]


@pytest.fixture(scope="module")
def photos():
    """Return a neutral and a smiling photo of each of three subjects."""
    return [
        fl.rig.render(fl.rig.random_person(seed), actions, size=160).image
        for seed in (3, 8, 5)
        for actions in ({}, fl.rig.EXPRESSIONS["happy"])
    ]


@pytest.fixture(scope="module")
def model(photos):
    crops = [fl.align_face(photo) for photo in photos]
    return fl.recipe("pixels-fisher").fit(crops, ["neutral", "happy"] * 3)


def write_video(path, images, times):
    with open_video_writer(path) as write_frame:
        for image, time in zip(images, times, strict=True):
            write_frame(Frame(image, time))
    return path


class BrightnessClipModel(BaseEstimator):
    """Returns each clip's mean grey level as a probability, and records the clips' lengths."""

    classes_ = np.array(["bright", "dark"])
    takes_clips = True
    window_frames = 8

    def predict_proba(self, data):
        self.lengths = [*getattr(self, "lengths", []), *(len(clip) for clip in data.clips)]
        return np.array([[clip.mean() / 255, 1 - clip.mean() / 255] for clip in data.clips])


def test_photos_get_the_labels_of_their_aligned_crops(model, photos):
    table = fl.predict_faces(model, photos)
    assert list(table.columns[:9]) == [*LEADING_COLUMNS, "label"]
    assert table["label"].tolist() == model.predict([fl.align_face(p) for p in photos]).tolist()
    assert table["path"].is_unique


def test_action_units_equal_the_network_on_the_aligned_crop(photos):
    table = fl.estimate_action_units(photos[1])
    assert list(table.columns) == [*LEADING_COLUMNS, *ACTION_UNIT_NAMES]
    expected = predict_action_units([fl.align_face(photos[1])])
    np.testing.assert_allclose(table[list(ACTION_UNIT_NAMES)], expected, atol=1e-5)


def test_collage_of_six_london_faces_gives_six_rows(london_directory):
    paths = sorted(london_directory.glob("smiling_front/*.jpg"))[:6]
    tiles = [fl.resize(fl.read_image(path), 190) for path in paths]
    table = fl.estimate_action_units(np.vstack([np.hstack(tiles[:3]), np.hstack(tiles[3:])]))
    assert table["track_id"].tolist() == list(range(6))
    assert len(set(zip(table["left"] // 190, table["top"] // 190, strict=True))) == 6


def test_video_rows_keep_true_times_and_faceless_frames(tmp_path, photos):
    times = [0, 0.04, 0.3, 0.32, 1.0]
    images = [photos[0], photos[0], 0 * photos[0], photos[1], photos[2]]
    path = write_video(tmp_path / "a.mp4", images, times)
    table = fl.estimate_action_units(path, annotate=tmp_path)
    np.testing.assert_allclose(table["time"], times, atol=1e-4)
    assert table["track_id"].tolist() == [0, 0, pd.NA, 0, 1]
    assert table["AU12"].isna().tolist() == [False, False, True, False, False]
    annotated = list(ClipReader(tmp_path / "a.annotated.mp4").iterate_frames())
    np.testing.assert_allclose([frame.time for frame in annotated], times, atol=1e-4)
    is_drawn = [
        np.abs(frame.image - image.astype(int)).max() > 100
        for frame, image in zip(annotated, images, strict=True)
    ]
    assert is_drawn == [True, True, False, True, True]


def test_clip_model_is_applied_to_centred_windows(photos):
    gains = np.linspace(0.5, 1, 22)
    frames = (photos[0] * gains[:, None, None, None]).astype(np.uint8)
    clip_model = BrightnessClipModel()
    table = fl.predict_faces(clip_model, frames)
    assert table["frame"].tolist() == list(range(22))
    assert set(clip_model.lengths) == {8}
    window_starts = [0] * 6 + [4] * 4 + [8] * 4 + [12] * 4 + [14] * 4
    crops = fl.align_clip(frames)
    expected = [crops[start : start + 8].mean() / 255 for start in window_starts]
    np.testing.assert_allclose(table["probability_bright"], expected, atol=1e-6)


def test_clip_pipeline_labels_a_short_video_and_rejects_a_photo(photos):
    crops = [fl.align_face(photo) for photo in photos]
    clips = [fl.resample_clip([crops[i - i % 2], crops[i]], 10) for i in range(6)]
    pipeline = fl.recipe("stlbp-ip").fit(clips, ["still", "smile"] * 3)
    video = fl.resample_clip(photos[:2], 10)
    expected = pipeline.predict([fl.align_clip(video)])[0]
    assert fl.predict_faces(pipeline, video)["label"].tolist() == [expected] * 10
    with pytest.raises(ValueError, match="trained on clips"):
        fl.predict_faces(pipeline, photos[0])


def test_unfitted_model_and_missing_file_are_errors(photos, tmp_path):
    with pytest.raises(ValueError, match="fitted classifier"):
        fl.predict_faces(fl.recipe("pixels-fisher"), photos[0])
    with pytest.raises(FileNotFoundError):
        fl.estimate_action_units(tmp_path / "missing.jpg")


def test_bad_file_costs_one_row_and_sets_the_exit_code(tmp_path, photos, capsys):
    Image.fromarray(photos[1]).save(tmp_path / "a 笑.png")
    (tmp_path / "b.jpg").write_text("not an image")
    Image.new("L", (64, 64)).save(tmp_path / "c.png")
    (tmp_path / "._a.png").touch()
    assert main(["action-units", str(tmp_path)]) == 1
    stdout, stderr = capsys.readouterr()
    table = pd.read_csv(io.StringIO(stdout))
    assert table["path"].tolist() == [str(tmp_path / n) for n in ("a 笑.png", "b.jpg", "c.png")]
    assert table["AU12"].notna().tolist() == [True, False, False]
    assert "b.jpg is damaged" in stderr
    assert main(["action-units", str(tmp_path / "c.png"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["AU12"] is None


@pytest.mark.skipif(sys.platform == "win32", reason="creating a symbolic link needs a privilege")
def test_directory_is_listed_like_a_data_set(tmp_path):
    for name in "a/10.jpg", "a/2.jpg", "a/2.annotated.jpg", "a/@eaDir/2.jpg", "b/1.jpg":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/linked").symlink_to(tmp_path / "b")
    (tmp_path / "b/cycle").symlink_to(tmp_path / "a")
    names = [source.relative_path.as_posix() for source in list_sources(tmp_path / "a")]
    assert names == ["2.jpg", "10.jpg", "linked/1.jpg"]


def test_unreadable_subdirectory_costs_one_row(tmp_path, monkeypatch, capsys):
    Image.new("L", (64, 64)).save(tmp_path / "a.png")
    private_directory = tmp_path / "private"
    private_directory.mkdir()
    scandir = os.scandir

    def scandir_or_deny(path):  # permission bits do not apply to root, or on Windows
        if str(path) == str(private_directory):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", scandir_or_deny)
    assert main(["action-units", str(tmp_path)]) == 1
    stdout, stderr = capsys.readouterr()
    paths = pd.read_csv(io.StringIO(stdout))["path"].tolist()
    assert paths == [str(tmp_path / "a.png"), str(private_directory)]
    assert "Permission denied" in stderr


@pytest.mark.parametrize("labels", [("été", "ètè"), ("高兴", "悲伤")])
def test_non_ascii_labels_are_drawn_distinctly(labels):
    if labels[0] == "高兴" and len(get_font_families(labels)) == 1:
        pytest.skip("requires a Chinese system font")
    image = np.zeros((40, 200), np.uint8)
    faces = [FaceResult(0, (0, 20, 180, 180), image, image, {"label": label}) for label in labels]
    first, second = (draw_faces(image, [face]) for face in faces)
    assert (first != second).any()


def test_text_is_clipped_to_a_small_image():
    image = np.zeros((30, 20), np.uint8)
    face = FaceResult(0, (-5, -5, 40, 40), image, image, dict.fromkeys(ACTION_UNIT_NAMES, 0.5))
    assert draw_faces(image, [face]).min(axis=2).max() > 200


def test_output_replaces_only_an_earlier_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (64, 64)).save("=1+1.png")
    (tmp_path / "labels.csv").write_text("path,label")
    (tmp_path / "labels.json").write_text(json.dumps([{"path": "a.png", "label": "happy"}]))
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path, content in contents.items():
        assert main(["action-units", ".", "--output", path.name]) == 1
        assert path.read_bytes() == content
    for options in (["--json"], [], []):
        assert main(["action-units", ".", "--output", "table.csv", *options]) == 0
    assert pd.read_csv("table.csv")["path"].tolist() == ["'=1+1.png"]


def test_annotation_overwrites_no_input_and_no_other_output(tmp_path):
    paths = [tmp_path / name for name in ("a.png", "a.bmp", "a.annotated.jpg")]
    for path in paths:
        Image.new("L", (64, 64)).save(path)
    contents = [path.read_bytes() for path in paths]
    fl.estimate_action_units(paths, annotate=tmp_path)
    assert [path.read_bytes() for path in paths] == contents
    assert len(list(tmp_path.iterdir())) == 6


def test_memory_does_not_grow_with_the_number_of_frames(photos):
    frames = np.broadcast_to(photos[0], (200, *photos[0].shape))
    allocated_bytes = []
    tracemalloc.start()
    try:
        for row in FaceTable(ActionUnitScorer(), frames).iterate_rows():
            if row["frame"] in (48, 144):
                gc.collect()
                allocated_bytes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert allocated_bytes[1] - allocated_bytes[0] < 500_000  # 96 crops would be 4.7 MB


def test_action_units_command_imports_no_slow_library(tmp_path, photos):
    Image.fromarray(photos[0]).save(tmp_path / "a.png")
    code = (
        "import sys; from ferlearn.cli import main; assert not main(['action-units', 'a.png']); "
        "slow = set('av matplotlib numba pandas scipy sklearn torch'.split()) & set(sys.modules); "
        "assert not slow, slow"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_batched_photos_get_the_rows_that_each_gets_alone(photos, model):
    sources = [*photos[:3], np.zeros((40, 40)), np.stack(photos[3:5]), np.hstack(photos[::5])]
    expected = pd.concat([fl.predict_faces(model, source) for source in sources], ignore_index=True)
    actual = fl.predict_faces(model, sources)
    assert actual["path"].str[-2].astype(int).tolist() == [0, 1, 2, 3, 4, 4, 5, 5]
    numeric_columns = expected.columns.drop(["path", "label"])
    pd.testing.assert_frame_equal(actual[numeric_columns], expected[numeric_columns], atol=1e-4)


class DarkFaceRejectingModel(BaseEstimator):
    """Records the size of each batch, and rejects one that holds a dark face."""

    classes_ = np.array(["bright"])

    def predict(self, data):
        self.batch_sizes_.append(len(data))
        if any(sample.image.max() < 100 for sample in data):
            raise ValueError("The face is too dark.")
        return ["bright"] * len(data)


def test_model_error_on_one_photo_does_not_fail_its_batch(photos):
    model = DarkFaceRejectingModel()
    model.batch_sizes_ = []
    fl.predict_faces(model, photos[:3])
    assert model.batch_sizes_ == [3]
    with pytest.warns(UserWarning, match="<array 1>: The face is too dark"):
        table = fl.predict_faces(model, [photos[0], photos[1] // 3, photos[2]])
    assert table["label"].notna().tolist() == [True, False, True]
