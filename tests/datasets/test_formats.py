"""Each published format, written from rig renders with the irregularities on its card."""

import json
import warnings
from functools import cache

import cv2
import numpy as np
import openpyxl
import pytest
from PIL import Image

import ferlearn as fl
from ferlearn.cli import main
from ferlearn.datasets.readers import photos, pixel_tables
from ferlearn.datasets.readers.formats import FORMATS, scan_known_format
from ferlearn.datasets.readers.layout import SUPPORTED_LAYOUTS_MESSAGE
from ferlearn.io.files import list_files

IGNORED_FILES = (
    ".DS_Store Thumbs.db README __MACOSX/x/._KA.AN1.39.tiff ~$CASME2-coding-updated.xlsx"
)
CASME2 = ["Subject", "Filename", None, "OnsetFrame", "ApexFrame", "OffsetFrame", None]
CASME2 += ["Action Units", "Estimated Emotion"]


@cache
def render_face(step):
    """A crop whose mouth opens, and whose light rises, with each step from 0 to 5."""
    light = fl.rig.Light(0, 0.3, 0.5 + 0.12 * step)
    image = fl.rig.render(fl.rig.Person(), {26: step / 5}, light=light, size=80).image
    return image[16:64, 16:64]


def identify_steps(clip):
    renders = np.stack([render_face(step) for step in range(6)]).astype(float)
    return [int(np.abs(renders - frame).mean(axis=(1, 2, 3)).argmin()) for frame in clip]


def write_file(path, content=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif isinstance(content, list):
        workbook = openpyxl.Workbook()
        for number, rows in enumerate(content):
            sheet = workbook.create_sheet() if number else workbook.active
            for row in rows:
                sheet.append(row)
        workbook.save(path)
    elif path.suffix in (".mp4", ".flv", ".avi"):
        codec = {".mp4": "mp4v", ".flv": "FLV1", ".avi": "MJPG"}[path.suffix]
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), 25, (48, 48))
        for step in range(3):
            writer.write(render_face(2 * step)[..., ::-1].copy())
        writer.release()
    else:
        Image.fromarray(render_face(0) if content is None else content).save(path)


def write_files(directory, names):
    for name in names.split():
        write_file(directory / name)


def write_frames(directory, pattern, numbers):
    for step, number in enumerate(numbers):
        write_file(directory / pattern.format(number), render_face(step))


# Each writer returns its inner directory, each sample's (subject, label, frames, apex), and a
# substring of the reason for each skipped item.


def write_jaffe(root):
    write_files(
        root / "jaffedbase", "KA.AN1.39.tiff KM.SA5.13.jpg NA.FE2.218.tiff NA.FE2.218.jpg x.png"
    )
    write_file(root / "jaffedbase/YM.NE1.49.tiff", np.dstack([render_face(0)[..., 1]] * 2))
    samples = [("KA", "angry"), ("KM", "sad"), ("NA", "fear"), ("YM", "neutral")]
    return "jaffedbase", samples, {"NA.FE2.218.jpg": "second copy", "x.png": "not named"}


def write_ck_plus(root):
    inner = "extended-cohn-kanade-images/cohn-kanade-images"
    for clip, code in ("S005/001", 3), ("S010/002", None), ("S010/004", 1), ("S506/004", 2):
        name = clip.replace("/", "_")
        write_frames(root / inner / clip, name + "_{:08}.png", [1, 2, 3])
        write_file(
            root / "Landmarks" / clip / f"{name}_00000003_landmarks.txt", "1.0e+02 2.0e+02\n" * 68
        )
        (labels := root / "Emotion_labels/Emotion" / clip).mkdir(parents=True)
        write_file(
            root / "FACS" / clip / f"{name}_00000003_facs.txt", "1.0e+00 0.0e+00\n4.0e+00 2.0e+00\n"
        )
        if code:
            write_file(labels / f"{name}_00000003_emotion.txt", f"   {code:.7e}\n")
    labelled = [("S005", "disgust"), ("S010", "angry"), ("S506", "contempt")]
    return inner, [(*pair, [0, 1, 2], 2) for pair in labelled], {"S010/002": "unlabelled"}


def write_ck_48(root):
    names = "anger/S010_004_00000019.png sadness/S011_002_00000022.png"
    write_files(root / "CK+48", names)
    write_files(root / "ck/CK+48", names)
    copies = {f"ck/CK+48/{name}": "second copy" for name in names.split()}
    return "CK+48", [("S010", "angry"), ("S011", "sad")], copies


def write_fer(root):
    write_files(
        root, "test/sad/PrivateTest_1.jpg train/angry/Training_3.jpg train/3/Training_4.jpg"
    )
    return "", [(None, "sad"), (None, "happy"), (None, "angry")], {}


def write_casme(root):
    write_frames(root / "Cropped/sub01/EP01_5", "reg_EP01_5-{}.jpg", ["98", "099", "100", "101"])
    write_frames(root / "Cropped/sub12/EP01_5", "reg_EP01_5-{:03}.jpg", [69, 70, 71])
    header = "Subject,Filename,,OnsetF,ApexF1,ApexF2,OffsetF,,Onset,Total,AU,Emotion"
    rows = [
        [name or None for name in header.split(",")],
        ["01", "EP01_5", None, 98, 100, "\\", 101, None, 33.3, 66.7, 4, "tense"],
        [12, "EP01_5", None, 69, 70, 71, "\\", None, 16.7, "\\", "4+L10", "Disgust "],
    ]
    write_file(root / "CASME-coding.xlsx", [rows])
    return "Cropped", [("sub01", "tense", [0, 1, 2, 3], 2), ("sub12", "disgust", [0, 1, 2], 1)], {}


def write_casme_ii(root):
    for clip in "sub01/EP02_01f", "sub04/EP02_01f", "sub05/EP09_05f", "sub05/EP10_01":
        write_frames(root / "Cropped/Cropped" / clip, "reg_img{}.jpg", [98, 99, 100, 101])
    write_frames(root / "CASME2-RAW/sub01/EP02_01f", "img{}.jpg", [99, 100])
    write_file(root / "CASME2-RAW/sub01/EP02_01f.avi")
    rows = [
        [1, "EP02_01f", None, 98, 99, 101, None, 12, "happiness"],
        [4, "EP02_01f", None, 98, "/", 101, None, "4+L10", "others"],
        [5, "EP09_05f", None, 98, 98, 101, None, 4, "repression"],
        [6, "EP01_01", None, 1, 2, 3, None, 4, "fear"],
    ]
    write_file(root / "CASME2-coding-20140508.xlsx", [[CASME2, [*rows[0][:8], "disgust"]]])
    write_file(root / "CASME2-coding-20190701.xlsx", [[CASME2, *rows]])
    write_file(
        root / "CASME2-ObjectiveClasses.xlsx", [[["Subject", "Filename", "Objective Class"]]]
    )
    all_steps = [0, 1, 2, 3]
    samples = [("sub01", "happiness", all_steps, 1), ("sub04", "others", all_steps, None)]
    skipped = {"20140508.xlsx": "another", "EP10_01": "no row", "(sub06/EP01_01)": "no directory"}
    skipped |= {"RAW/sub01/EP02_01f": "another camera or form", ".avi": "video"}
    return "Cropped/Cropped", [*samples, ("sub05", "repression", all_steps, None)], skipped


def write_cas_me_2(root):
    write_frames(root / "rawpic/s15/15_0101disgustingteeth", "img{:03}.jpg", range(997, 1003))
    write_frames(root / "rawpic/s16/16_0502funnyerrors", "img{:03}.jpg", [1, 2, 3])
    write_frames(root / "selectedpic/s15/disgust1_1", "img{}.jpg", [998, 999])
    coded = [
        [1, "disgust1_1", 998, 999, "1,001", 4, "negative", "micro-expression", "disgust"],
        [1, "disgust1_2", 1000, 1002, 0, "4+7", "others", "macro-expression", "pain"],
        [2, "happy1_1", 1, 2, 3, 12, "positive", "macro-expression", "happiness"],
    ]
    tables = [[15, "s15", 1], [16, "s16", 2]], [["0101", "disgust1"], [502, "happy1"]]
    write_file(root / "CAS(ME)^2code_final.xlsx", [coded, *tables])
    samples = [("s15", "negative", [1, 2, 3, 4], 1), ("s15", "others", [3, 4, 5], 2)]
    return "rawpic", [*samples, ("s16", "positive", [0, 1, 2], 1)], {"s15/disgust1_1": "repeats"}


def write_smic(root):
    clips = "HS/s1/micro/negative/s1_ne_01 HS/s02/micro/surprise/s02_sur_01 HS/s1/non_micro/s1_n1"
    for clip in [*clips.split(), "VIS/s11/micro/positive/s11_po_01"]:
        write_frames(
            root / "SMIC_all_cropped" / clip, "reg_image{:06}.bmp", [99999, 100000, 100001]
        )
    samples = [("s1", "negative", [0, 1, 2], None), ("s2", "surprise", [0, 1, 2], None)]
    return "SMIC_all_cropped/HS", samples, {"s1_n1": "no micro", "s11_po_01": "another camera"}


def write_kdef(root):
    write_files(root / "KDEF", "AF01/AF01AFS.JPG AF31/AF31V.JPG AM31/AM31H.JPG BF01/BF01HAFL.JPG")
    return "KDEF", [("F01", "fear"), ("F31", "sad"), ("M31", "surprise"), ("F01", "happy")], {}


def write_ravdess(root):
    actor_directory = root / "Video_Speech_Actor_12/Actor_12"
    write_files(actor_directory, "01-01-06-01-02-01-12.mp4 02-01-06-01-02-01-12.mp4")
    write_file(actor_directory / "03-01-06-01-02-01-12.wav", "sound")
    write_file(root / "Video_Song_Actor_01/Actor_01/02-02-02-01-01-01-01.mp4")
    samples = [("01", "calm", [0, 2, 4], None), ("12", "fear", [0, 2, 4], None)]
    return "", samples, {"02-01-06-01-02-01-12.mp4": "second copy"}


def write_crema_d(root):
    write_files(root / "VideoFlash", "1001_IEO_ANG_HI.flv 1040_ITH_SAD_X.flv 1076_MTI_NEU_XX.flv")
    write_file(root / "VideoDemographics.csv", "ActorID,Age,Sex,Race,Ethnicity\n1001,51,Male,A,B\n")
    samples = [("1001", "angry", [0, 2, 4], None), ("1040", "sad", [0, 2, 4], None)]
    return "VideoFlash", samples, {"1076_MTI_NEU_XX.flv": "faulty"}


WRITERS = {
    "jaffe": write_jaffe,
    "ck+": write_ck_plus,
    "ck+48": write_ck_48,
    "fer2013": write_fer,
    "casme": write_casme,
    "casme-ii": write_casme_ii,
    "cas(me)2": write_cas_me_2,
    "smic": write_smic,
    "kdef": write_kdef,
    "ravdess": write_ravdess,
    "crema-d": write_crema_d,
}


def scan_format(directory):
    return scan_known_format(directory, list_files(directory))


@pytest.mark.parametrize("name", [dataset_format.name for dataset_format in FORMATS])
def test_format_loads_as_distributed(tmp_path, name):
    root = tmp_path / "下载 (1)" / "set" / "set"
    inner, expected, skipped = WRITERS[name](root)
    for ignored_file in IGNORED_FILES.split():
        write_file(root / ignored_file, "litter")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = fl.load_dataset(root.parent)

    assert data.name == name
    assert data.credit is None  # so that no report shows a licensed face unasked
    assert [(s.subject, s.label) for s in data] == [row[:2] for row in expected]
    for sample, (_, _, *clip) in zip(data, expected, strict=True):
        assert (sample.clip is not None) == bool(clip)
        if clip:
            assert identify_steps(sample.clip) == clip[0]
            assert (sample.onset, sample.offset) == (0, len(clip[0]) - 1)
            assert clip[1] in (None, sample.apex)
    assert len(data.skipped) == len(skipped)
    for suffix, substring in skipped.items():
        (item,) = (item for item in data.skipped if item.endswith(suffix))
        assert substring in data.skipped[item]
        assert item in str(caught[-1].message)

    # From the level above and from the inner directory, the same files get the same labels.
    def list_samples(directory):
        scan = scan_format(directory)
        return scan.name, [
            (e.subject, e.label, e.apex, [directory / file for file in e.frames or [e.file]])
            for e in scan.entries
        ]

    assert list_samples(root.parents[1]) == list_samples(root / inner) == list_samples(root.parent)


def test_unknown_layout_error_names_every_format():
    message = SUPPORTED_LAYOUTS_MESSAGE.lower().replace("^", "").replace("casme ii", "casme-ii")
    assert [
        dataset_format.name for dataset_format in FORMATS if dataset_format.name not in message
    ] == []


def test_missing_or_onset_apex_is_unannotated(tmp_path):
    write_casme_ii(tmp_path)
    assert [entry.apex for entry in scan_format(tmp_path).entries] == [1, None, None]


def test_raw_recording_is_cut_and_renumbered_copy_is_skipped(tmp_path):
    for clip in "sub01/EP02_01f", "sub02/EP02_01f":
        write_frames(tmp_path / "CASME2-RAW" / clip, "img{}.jpg", range(1, 7))
    rows = [[n, "EP02_01f", None, 2, 3, last, None, 4, "fear"] for n, last in ((1, 4), (2, 40))]
    write_file(tmp_path / "coding.xlsx", [[CASME2, *rows, rows[0]]])
    _, (entry,), skipped, _ = scan_format(tmp_path)
    assert ([frame[-8:] for frame in entry.frames], entry.apex) == (
        ["img2.jpg", "img3.jpg", "img4.jpg"],
        1,
    )
    assert list(skipped.values()) == [
        "has only 5 of its frames 2 to 40",
        "repeats the clip of an earlier row",
    ]


def test_smic_camera_is_part_of_the_name(tmp_path):
    write_smic(tmp_path)
    assert scan_format(tmp_path / "SMIC_all_cropped/VIS").name == "smic-vis"


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("S005/001/S005_001_00000001.png", "Emotion_labels.zip"),
        ("sub01/EP02_01f/reg_img46.jpg", "coding sheet.*onsetframe"),
        ("rawpic/s15/15_0101x/img001.jpg", "code_final.xlsx"),
        ("a/KA.AN1.39.tiff b/AF01ANS.JPG", "jaffe.*and kdef.*one set"),
    ],
)
def test_missing_labels_or_mixed_formats_raise_error(tmp_path, names, cause):
    write_files(tmp_path / "a/b/c", names)
    with pytest.raises(ValueError, match=cause):
        fl.load_dataset(tmp_path / "a/b/c")


@pytest.mark.parametrize(
    "names",
    [
        "good/KA.HA1.29.tiff good/KA.SU1.36.tiff bad/KA.AN1.39.tiff",
        "good/S010_004_00000019.png bad/S011_002_00000022.png",
        "good/KA.HA1.29.tiff good/1.png bad/1.png",
        "sub01/good/img1.jpg sub02/bad/img1.jpg",
    ],
)
def test_user_sorted_directories_keep_their_labels(tmp_path, names):
    write_files(tmp_path, names)
    assert set(fl.load_dataset(tmp_path).labels) == {"good", "bad"}


def test_git_lfs_stubs_are_reported(tmp_path, capsys):
    for name in "1001_IEO_ANG_HI.flv", "1002_IEO_SAD_HI.flv":
        write_file(tmp_path / "VideoFlash" / name, "version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match="Git LFS stub"):
        fl.load_dataset(tmp_path)
    assert main(["evaluate", str(tmp_path)]) == 1
    assert "Git LFS stub" in capsys.readouterr().err


def test_jaffe_is_evaluated_by_subject_from_the_command_line(tmp_path, capsys):
    for number, subject in enumerate(["KA", "NA", "YM"]):
        write_file(tmp_path / f"{subject}.NE1.{number}.tiff", np.roll(render_face(0), number, 1))
        write_file(tmp_path / f"{subject}.SU1.1{number}.tiff", np.roll(render_face(5), number, 1))
    assert main(["evaluate", str(tmp_path), "--recipe=pixels-fisher", "--json"]) == 0
    (record,) = json.loads(capsys.readouterr().out)
    assert (record["n_samples"], record["n_subjects"]) == (6, 3)


# Tables of pixels


def render_grey_face(step):
    return render_face(step)[..., 1]


def format_pixels(step):
    return " ".join(map(str, render_grey_face(step).ravel()))


@pytest.mark.parametrize(
    ("file", "header", "row", "name"),
    [
        ("fer2013.csv", "emotion,pixels,Usage", "{},{},Training", "fer2013"),
        ("icml_face_data.csv", "emotion, Usage, pixels", "{},PublicTest,{}", "fer2013"),
        ("train.csv", "emotion,pixels", '{},"{}"', "fer2013"),
        ("face.csv", "emotion,pixels", "{},{} ", "face"),
    ],
)
def test_fer2013_table_variants_are_read(tmp_path, monkeypatch, file, header, row, name):
    monkeypatch.setattr(pixel_tables, "MAX_CROPS_WITH_LANDMARKS", 0)
    if file in ("train.csv", "face.csv"):  # these are identified by their number of rows
        monkeypatch.setattr(pixel_tables, "_FER2013_ROW_COUNTS", (7,) * (file == "train.csv"))
        monkeypatch.setattr(pixel_tables, "_CHEN_ROW_COUNT", 7)
    invalid_rows = [
        ("x", format_pixels(0)),
        (0, "1 2 3"),
        (0, "1 2 3 4"),
        (0, "300" + format_pixels(0)),
        (0, ""),
    ]
    rows = [
        row.format(*pair)
        for pair in [*((code, format_pixels(code % 6)) for code in range(7)), *invalid_rows]
    ]
    write_file(tmp_path / "set/set" / file, "\n".join([header, *rows, '\0\0"junk']))
    write_file(tmp_path / "set/test.csv", f"pixels\n{format_pixels(0)}\n")
    with pytest.warns(UserWarning, match="Skipped 6 of the 13"):
        data = fl.load_dataset(tmp_path)
    assert (data.name, data.subjects) == (name, None)
    assert " ".join(data.labels) == "angry disgust fear happy sad surprise neutral"
    np.testing.assert_array_equal(data.images, [render_grey_face(code % 6) for code in range(7)])
    with pytest.raises(ValueError, match="no column 'emotion'"):
        fl.load_dataset(tmp_path / "set/test.csv")


def test_most_complete_fer2013_table_is_read(tmp_path):
    write_file(tmp_path / "train.csv", f"emotion,pixels\n0,{format_pixels(0)}\n")
    write_file(
        tmp_path / "z/fer2013.csv", f"emotion,pixels,Usage\n3,{format_pixels(0)},PublicTest\n"
    )
    with pytest.warns(UserWarning, match=r"train\.csv is another form"):
        assert fl.load_dataset(tmp_path)[0].name == "PublicTest/fer2013.csv row 2"


@pytest.mark.parametrize("form", ["table", "directories"])
def test_large_set_of_crops_gets_landmarks_only_if_aligned(tmp_path, monkeypatch, form):
    def write_set(directory):
        if form == "table":
            write_file(
                directory / "fer2013.csv",
                f"emotion,pixels\n3,{format_pixels(3)}\n4,{'9 ' * 2304}\n",
            )
        else:
            write_file(directory / "happy/Training_1.png", render_grey_face(3))
            write_file(directory / "sad/Training_2.png", 0 * render_grey_face(3))
        return directory

    assert [s.landmarks is None for s in fl.load_dataset(write_set(tmp_path / "a"))] == [
        False,
        True,
    ]
    for module in photos, pixel_tables:
        monkeypatch.setattr(module, "MAX_CROPS_WITH_LANDMARKS", 1)
    data = fl.load_dataset(write_set(tmp_path / "b"))
    np.testing.assert_array_equal(data[0].image, render_grey_face(3))
    assert [s.landmarks is None for s in data] == [True, True]
    with pytest.warns(UserWarning, match="no face"):
        (sample,) = fl.load_dataset(tmp_path / "b", align=True)
    np.testing.assert_array_equal(sample.image, fl.align_face(render_grey_face(3)))
    np.testing.assert_allclose(fl.eye_centres(sample.landmarks)[:, 0], [32, 96], atol=0.02)


def test_faceless_pixel_table_error_advises_align_false(tmp_path):
    write_file(tmp_path / "face.csv", f"emotion,pixels\n4,{'9 ' * 2304}\n")
    with pytest.raises(ValueError, match=r"row 2 shows no face.*pass align=False"):
        fl.load_dataset(tmp_path, align=True)


def test_subject_protocol_rejects_table_without_subjects(tmp_path, capsys):
    rows = [f"{3 * (step % 2)},{format_pixels(step)}" for step in range(6)]
    write_file(tmp_path / "face.csv", "\n".join(["emotion,pixels", *rows]))
    with pytest.raises(ValueError, match=r"subject.*'random'"):
        fl.evaluate("pixels-fisher", tmp_path / "face.csv")
    assert main(["evaluate", str(tmp_path / "face.csv"), "--protocol=loso"]) == 1
    assert "'random'" in capsys.readouterr().err


def test_cas_me_2_without_rawpic_raises_error(tmp_path):
    write_files(tmp_path, "cropped/15/anger1_1/img557.jpg cropped/16/happy1_1/img5.jpg")
    write_file(tmp_path / "CAS(ME)^2code_final.xlsx", [[]])
    with pytest.raises(ValueError, match="Unzip rawpic"):
        fl.load_dataset(tmp_path)


def test_cas_me_2_names_distinguish_micro_from_macro(tmp_path):
    write_cas_me_2(tmp_path)
    with pytest.warns(UserWarning, match="selectedpic"):
        names = [sample.name.split("/")[-1] for sample in fl.load_dataset(tmp_path)]
    assert names[:2] == ["disgust1_1 (micro-expression)", "disgust1_2 (macro-expression)"]


def write_pixel_table(path, labels, pixels="1 2 3 4"):
    write_file(path, "emotion,pixels,Usage\n" + "".join(f"{x},{pixels},Training\n" for x in labels))
    return path


@pytest.mark.parametrize(
    ("stem", "code_count"), [("ckextended", 8), ("train", 7), ("face", 3), ("fer2013plus", 8)]
)
def test_other_pixel_tables_keep_their_codes(tmp_path, stem, code_count):
    data = fl.load_dataset(write_pixel_table(tmp_path / f"{stem}.csv", range(code_count)))
    assert data.name == stem
    assert list(data.labels) == [str(code) for code in range(code_count)]


def test_pixel_table_accepts_any_label_names(tmp_path):
    table = write_pixel_table(tmp_path / "faces.csv", ["Happiness", "müde"])
    assert list(fl.load_dataset(table).labels) == ["happy", "müde"]


def test_pixel_table_of_large_crops_is_read(tmp_path):
    table = write_pixel_table(tmp_path / "faces.csv", [0], "200 " * 224**2)
    np.testing.assert_array_equal(fl.load_dataset(table).images, np.full((1, 224, 224), 200))


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.parametrize(
    ("name", "expected"),
    [("ck+", {1: 1, 4: 0.4}), ("casme", {4: 1}), ("casme-ii", {12: 1}), ("cas(me)2", {4: 1})],
)
def test_coded_action_units_are_kept(tmp_path, name, expected):
    WRITERS[name](tmp_path)
    intensities = [expected.get(unit, 0) for unit in fl.rig.ACTION_UNITS]
    np.testing.assert_allclose(fl.load_dataset(tmp_path)[0].action_units, intensities)
