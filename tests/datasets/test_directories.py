"""Loading plain directories: layout inference, crop detection, skipped files and caching."""

import os

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import Image

import ferlearn as fl
from ferlearn import memory
from ferlearn.datasets.readers import crop_detection, photos
from ferlearn.datasets.readers.files import IMAGE_PATTERN, VIDEO_PATTERN
from ferlearn.datasets.readers.layout import scan_directory
from ferlearn.io import IMAGE_SUFFIXES, VIDEO_SUFFIXES

PHOTO = fl.read_image(get_sample_data("grace_hopper.jpg", asfileobj=False))[::2, ::2]
FACE = PHOTO[70:160, 86:176]
CROP = np.asarray(Image.fromarray(FACE).convert("L").resize((48, 48)))
BLANK = np.full((200, 200), 90, np.uint8)

pytestmark = pytest.mark.filterwarnings("error:Skipped")


def write_files(directory, files):
    """Write arrays as images and bytes verbatim. A string of file names gets `CROP` in each."""
    files = dict.fromkeys(files.split(), CROP) if isinstance(files, str) else files
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            (directory / name).write_bytes(content)
        else:
            Image.fromarray(content).save(directory / name)
    return directory


def list_annotations(data):
    return [(sample.subject, sample.label) for sample in data]


def test_photos_are_aligned_and_keep_their_colour(tmp_path):
    files = {"José/高兴/my photo.PNG": PHOTO, "NA/sad/1.png": PHOTO[..., 1], "007/sad/1.bmp": PHOTO}
    data = fl.load_dataset(write_files(tmp_path, files))
    assert list_annotations(data) == [("007", "sad"), ("José", "高兴"), ("NA", "sad")]
    for sample in data:
        np.testing.assert_array_equal(sample.image, fl.align_face(files[sample.name]))
        eyes = fl.eye_centres(sample.landmarks)
        np.testing.assert_allclose(eyes, [[32, 34.9], [96, 34.9]], atol=0.02)


@pytest.mark.parametrize("side", [48, 96, 224])
def test_crops_are_unchanged_with_or_without_a_face(tmp_path, side):
    images = fl.resize(np.stack([FACE, 0 * FACE, FACE[:, ::-1]]), side)
    write_files(
        tmp_path, dict(zip(["happy/1.png", "happy/2.png", "sad/1.png"], images, strict=True))
    )
    data = fl.load_dataset(tmp_path)
    np.testing.assert_array_equal(data.images, images)
    assert data.subjects is None
    assert [sample.landmarks is None for sample in data] == [False, True, False]


@pytest.mark.parametrize("image", [FACE, PHOTO], ids=["crops", "photos"])
def test_face_detection_runs_once_per_image(tmp_path, monkeypatch, image):
    searched = []
    monkeypatch.setattr(
        crop_detection, "find_face", lambda i: searched.append(i) or fl.find_face(i)
    )
    data = fl.load_dataset(
        write_files(tmp_path, dict.fromkeys(["happy/1.png", "sad/1.png"], image))
    )
    assert len(searched) == len(data) == 2


def test_one_label_of_photos_aligns_the_whole_set(tmp_path):
    write_files(tmp_path, {f"happy/{i}.png": CROP for i in range(9)} | {"sad/1.png": PHOTO[..., 1]})
    assert fl.load_dataset(tmp_path).images.shape == (10, 128, 128)


def test_uncropped_photo_among_crops_is_skipped(tmp_path):
    write_files(tmp_path, {"sad/1.png": CROP, "sad/2.png": CROP, "sad/3.png": PHOTO})
    with pytest.warns(UserWarning, match=r"sad/3\.png is an uncropped photo.*align=True"):
        assert fl.load_dataset(tmp_path).images.shape == (2, 48, 48)


def test_align_overrides_crop_detection(tmp_path):
    crops = write_files(tmp_path / "crops", "sad/1.png")
    assert fl.load_dataset(crops).images.shape == (1, 48, 48)
    assert fl.load_dataset(crops, align=True).images.shape == (1, 128, 128)
    uncropped = write_files(tmp_path / "photos", {"sad/1.png": PHOTO})
    np.testing.assert_array_equal(fl.load_dataset(uncropped, align=False)[0].image, PHOTO)


def test_unusable_files_are_reported_on_every_load(tmp_path, monkeypatch):
    unusable_files = {
        "a/happy/blank.png": (BLANK, "no face"),
        "a/happy/cut.jpg": (b"\xff\xd8\xff", "damaged"),
        "a/sad/clip.mp4": (b"video", "a clip among images"),
        "a/sad/stub.png": (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        "a/stray.png": (PHOTO, "<subject>/<label>"),
    }
    write_files(tmp_path, {name: content for name, (content, _) in unusable_files.items()})
    write_files(tmp_path, {"a/sad/z.png": PHOTO, "b/happy/1.png": PHOTO[:, ::-1]})
    for _ in range(2):
        with pytest.warns(UserWarning, match="Skipped 5 of the 7") as caught:
            data = fl.load_dataset(tmp_path)
        assert list_annotations(data) == [("a", "sad"), ("b", "happy")]
        np.testing.assert_array_equal(data[0].image, fl.align_face(PHOTO))
        for name, (_, reason) in unusable_files.items():
            assert reason in data.skipped[name]
            assert name in str(caught[0].message)
        monkeypatch.setattr(photos, "read_photos", None)  # the second load must use the cache


def test_directory_without_usable_files_raises_error(tmp_path):
    with pytest.raises(ValueError, match=r"sad/1\.png shows no face.*align=False"):
        fl.load_dataset(write_files(tmp_path, {"sad/1.png": BLANK}))


def test_system_and_metadata_files_are_ignored(tmp_path):
    ignored = ".DS_Store a/sad/._1.png a/sad/Thumbs.db __MACOSX/a/sad/1.png a/sad/notes.txt README"
    write_files(tmp_path, dict.fromkeys(ignored.split(), b"junk"))
    write_files(tmp_path, "a/sad/1.png a/.ipynb_checkpoints/1.png")
    assert list_annotations(fl.load_dataset(tmp_path)) == [("a", "sad")]


def test_annotated_copies_are_not_samples(tmp_path):
    fl.estimate_action_units(write_files(tmp_path, "a/sad/1.png"), annotate=tmp_path)
    assert len(list(tmp_path.glob("a/sad/*"))) == 2
    assert [sample.name for sample in fl.load_dataset(tmp_path)] == ["a/sad/1.png"]


def test_files_are_sorted_numerically(tmp_path):
    names = "s2/sad/img9.png s2/sad/img10.png s2/sad/img100.png s10/sad/img1.png"
    assert [
        sample.name for sample in fl.load_dataset(write_files(tmp_path, names))
    ] == names.split()


@pytest.mark.parametrize(
    ("names", "layout", "expected"),
    [
        ("set/a/sad/1.png set/b/sad/1.png", None, [("a", "sad"), ("b", "sad")]),
        ("other/a/sad/1.png other/b/sad/1.png", None, [("a", "sad"), ("b", "sad")]),
        ("set/joy/1.png set/sad/1.png", None, [(None, "joy"), (None, "sad")]),
        ("me/joy/1.png me/sad/1.png", None, [("me", "joy"), ("me", "sad")]),
        ("Joy/sad/1.png Val/sad/1.png", None, [("Joy", "sad"), ("Val", "sad")]),
        (
            "test/joy/1.png train/sad/1.png val/sad/1.png",
            None,
            [(None, "joy"), *[(None, "sad")] * 2],
        ),
        ("a/Sad/1.png b/sad/1.png c/AN/1.png", None, [("a", "sad"), ("b", "sad"), ("c", "AN")]),
        ("S01/joy/1.png s01/sad/1.png", None, [("s01", "joy"), ("s01", "sad")]),
        ("0/sad/1.png 0.0/joy/1.png", None, [("0", "sad"), ("0", "joy")]),
        ("p1/froh/1.png p2/ruhig/1.png", None, [("p1", "froh"), ("p2", "ruhig")]),
        ("froh/1.png ruhig/1.png", None, [(None, "froh"), (None, "ruhig")]),
        ("day1/sad/1.png day2/sad/1.png", None, [(None, "sad")] * 2),
        ("2024-05-01/sad/1.png 2024-05-02/sad/1.png", None, [(None, "sad")] * 2),
        ("train_class/sad/1.png val_class/sad/1.png", None, [(None, "sad")] * 2),
        ("PublicTest/sad/1.png TrainSet/sad/1.png", None, [(None, "sad")] * 2),
        ("Testa/sad/1.png Trainor/sad/1.png", None, [("Testa", "sad"), ("Trainor", "sad")]),
        ("joy/b/1.png sad/a/1.png", "label/subject", [("b", "joy"), ("a", "sad")]),
        ("test/a/sad/1.png train/b/sad/1.png", "subject/label", [("a", "sad"), ("b", "sad")]),
        ("day1/sad/1.png day2/sad/1.png", "label", [(None, "sad"), (None, "sad")]),
    ],
)
def test_layout_assigns_subjects_and_labels(tmp_path, names, layout, expected):
    assert (
        list_annotations(fl.load_dataset(write_files(tmp_path / "set", names), layout=layout))
        == expected
    )


@pytest.mark.parametrize(
    ("names", "layout", "cause"),
    [
        ("", None, "no images.*<label>/<image>"),
        ("1.png 2.png", None, "Cannot infer.*<label>/<image>"),
        ("train/1.png test/1.png", None, "Cannot infer"),
        ("a/sad/take1/1.png b/sad/take1/1.png", None, "Cannot infer"),
        (" ".join(f"{a}/b/sad/{n}.png" for a in ("train", "test") for n in "12"), None, "Cannot"),
        (" ".join(f"{a}/sad/b/{n}.png" for a in ("train", "test") for n in "12"), None, "Cannot"),
        ("sad/1.png a/sad/1.png", None, "different depths"),
        ("Happy/anna/1.png Sad/anna/1.png", None, "layout='label/subject'"),
        (" ".join(f"class{i % 2}/p{i}/1.png" for i in range(20)), None, "layout='label/subject'"),
        ("froh/p0/1.png ruhig/p1/1.png", None, "layout='label/subject'"),
        ("froh/anna/1.png ruhig/ben/1.png", None, "layout='label/subject'"),
        ("高兴/张三/1.png 悲伤/李四/1.png", None, "layout='label/subject'"),
        ("0/anna/1.png 1/anna/1.png", None, "layout='label/subject'"),
        ("froh/Joy/1.png ruhig/Ben/1.png", None, "layout='label/subject'"),
        ("train/p1/1.png train/p2/1.png test/p3/1.png", None, "Cannot infer"),
        ("s01/1.png s02/1.png", None, "Cannot infer"),
        ("images/1.png images/2.png", None, "Cannot infer"),
        ("sad/1.png", "subject/label", "does not fit"),
    ],
)
def test_ambiguous_layout_raises_error(tmp_path, names, layout, cause):
    with pytest.raises(ValueError, match=cause):
        fl.load_dataset(write_files(tmp_path, names), layout=layout)


def test_cache_is_invalidated_when_files_change(tmp_path):
    first = write_files(tmp_path, "sad/1.bmp") / "sad/1.bmp"
    assert len(fl.load_dataset(tmp_path)) == 1
    assert len(fl.load_dataset(write_files(tmp_path, "sad/2.bmp"))) == 2
    before = first.stat()
    write_files(tmp_path, {"sad/1.bmp": CROP[:, ::-1]})
    if os.name != "nt":  # as `cp -p` would; Windows keeps no ctime
        os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    np.testing.assert_array_equal(fl.load_dataset(tmp_path)[0].image, CROP[:, ::-1])
    first.unlink()
    assert [sample.name for sample in fl.load_dataset(tmp_path)] == ["sad/2.bmp"]


@pytest.mark.parametrize(
    ("names", "layout", "expected", "skipped"),
    [
        (
            "a/sad/1.MP4 a/sad/1.jpg b/joy/1.avi b/joy/2.avi 1.mov",
            None,
            "a/sad/1.MP4:0 b/joy/1.avi:0 b/joy/2.avi:0",
            "1.mov a/sad/1.jpg",
        ),
        (
            "a/sad/x/1.png a/sad/x/2.png a/sad/x/cover.png a/sad/x.avi b/joy/x/1.png b/joy/x/2.png "
            "b/joy/y.avi",
            None,
            "a/sad/x:2 b/joy/x:2 b/joy/y.avi:0",
            "a/sad/x.avi a/sad/x/cover.png",
        ),
        ("a/怒/x/1.png a/怒/x/2.png", "subject/label/clip", "a/怒/x:2", ""),
    ],
)
def test_clip_layouts_group_frames_and_videos(tmp_path, names, layout, expected, skipped):
    scan = scan_directory(tmp_path, names.split(), layout)
    assert scan.has_clips
    actual = [
        f"{e.subject}/{e.label}/{e.file.split('/')[-1]}:{len(e.frames)}" for e in scan.entries
    ]
    assert actual == expected.split()
    assert sorted(scan.skipped) == skipped.split()


def test_frame_directories_load_in_numeric_order_without_subjects(tmp_path):
    clip = [np.roll(CROP, shift, axis=1) for shift in range(3)]
    write_files(
        tmp_path, {f"sad/take/img{n}.png": f for n, f in zip((9, 10, 100), clip, strict=True)}
    )
    with pytest.raises(ValueError, match="layout='label/clip'"):
        fl.load_dataset(tmp_path)
    data = fl.load_dataset(tmp_path, layout="label/clip")
    np.testing.assert_array_equal(data[0].clip, clip)
    assert list_annotations(data) == [(None, "sad")]


def test_many_subjects_identify_the_outer_level_in_any_language(tmp_path):
    files = [f"{subject}/{label}/1.png" for subject in "abcdefghijklm" for label in ("喜", "怒")]
    assert {entry.label for entry in scan_directory(tmp_path, files).entries} == {"喜", "怒"}


@pytest.mark.parametrize("extension", ["gif", "png", "webp"])
def test_animated_image_is_a_clip(tmp_path, extension):
    first, *others = (Image.fromarray(np.roll(CROP, shift, axis=1)) for shift in range(4))
    (tmp_path / "sad").mkdir()
    first.save(tmp_path / f"sad/1.{extension}", save_all=True, append_images=others)
    assert len(fl.load_dataset(tmp_path).clips[0]) == 4
    write_files(tmp_path, f"sad/2.{extension} sad/3.{extension}")
    with pytest.warns(UserWarning, match=f"sad/1.{extension} is a clip among images"):
        assert fl.load_dataset(tmp_path).images.shape[:3] == (2, 48, 48)


def test_live_photo_is_read_as_its_still_image(tmp_path):
    pillow_heif = pytest.importorskip("pillow_heif")
    write_files(tmp_path, {"a/sad/IMG_1.MOV": b"video", "a/sad/IMG_2.mov": b"video"})
    write_files(tmp_path, {"a/sad/IMG_2.JPG": PHOTO})
    pillow_heif.from_pillow(Image.fromarray(PHOTO)).save(tmp_path / "a/sad/IMG_1.HEIC")
    names = [sample.name for sample in fl.load_dataset(tmp_path)]
    assert names == ["a/sad/IMG_1.HEIC", "a/sad/IMG_2.JPG"]


def test_file_patterns_match_the_suffixes_that_can_be_decoded():
    assert all(IMAGE_PATTERN.fullmatch(f"a{suffix}") for suffix in IMAGE_SUFFIXES)
    assert all(VIDEO_PATTERN.fullmatch(f"a{suffix}") for suffix in VIDEO_SUFFIXES)


def test_large_set_of_small_crops_loads_without_face_detection(tmp_path, monkeypatch):
    monkeypatch.setattr(photos, "MAX_CROPS_WITH_LANDMARKS", 1)
    monkeypatch.setattr(crop_detection, "find_face", None)
    data = fl.load_dataset(write_files(tmp_path, "a/sad/1.png b/joy/1.png"))
    np.testing.assert_array_equal(data.images, [CROP, CROP])


def test_set_larger_than_memory_is_rejected_before_decoding(tmp_path, monkeypatch):
    write_files(tmp_path, {f"sad/{index}.png": PHOTO for index in range(3)})
    monkeypatch.setattr(memory, "get_available_bytes", lambda: 5 * PHOTO.nbytes)
    monkeypatch.setattr(photos, "read_image", None)
    with pytest.raises(memory.MemoryLimitError, match=r"0\.00069 GB of pixels.*align=True"):
        fl.load_dataset(tmp_path, align=False)
