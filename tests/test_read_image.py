import pickle
import struct

import numpy as np
import pytest
from PIL import Image

import ferlearn as fl
from ferlearn.io import MediaFileError

COLOUR = np.random.default_rng(0).integers(0, 256, (24, 32, 3), dtype=np.uint8)
GREY = COLOUR[..., 0]


def make_palette_image():
    image = Image.frombytes("P", (32, 24), (255 - GREY).tobytes())
    image.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    image.info["transparency"] = bytes(range(256))
    return image


FILES = {
    "grey.png": (Image.fromarray(GREY), GREY),
    "grey.pgm": (Image.fromarray(GREY), GREY),
    "grey-alpha.png": (Image.fromarray(COLOUR[..., :2]), GREY),
    "palette.png": (make_palette_image(), np.dstack([GREY] * 3)),
    "rgb.bmp": (Image.fromarray(COLOUR), COLOUR),
    "rgba.png": (Image.fromarray(np.dstack([COLOUR, GREY])), COLOUR),
    "cmyk.tif": (Image.fromarray(COLOUR).convert("CMYK"), COLOUR),
    "1-bit.png": (Image.fromarray(GREY > 99), (GREY > 99) * 255),
    "16-bit.png": (Image.fromarray(GREY * np.uint16(257)), GREY),
    "16-bit.pgm": (Image.fromarray(GREY * np.uint16(257)), GREY),
    "16-bit-big-endian.tif": (Image.fromarray((GREY * np.uint16(257)).astype(">u2")), GREY),
    "16-bit-nearly-black.png": (Image.fromarray(GREY.astype(np.uint16)), GREY > 128),
    "32-bit.tif": (Image.fromarray(GREY.astype(np.int32)), GREY),
    "float.tif": (Image.fromarray(GREY / np.float32(255)), GREY),
    "float-to-255.tif": (Image.fromarray(GREY.astype(np.float32)), GREY),
    "笑脸 José 1.PNG": (Image.fromarray(COLOUR), COLOUR),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_every_pixel_format_is_decoded(tmp_path, name):
    stored_image, expected = FILES[name]
    stored_image.save(tmp_path / name)
    image = fl.read_image(str(tmp_path / name))
    assert image.dtype == np.uint8
    assert image.flags.writeable
    np.testing.assert_array_equal(image, expected)


TRANSFORM_BY_ORIENTATION = {
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).T,
    8: lambda image: np.rot90(image, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", TRANSFORM_BY_ORIENTATION)
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"phone.{suffix}"
    options = {"quality": 100} if suffix == "jpg" else {}
    Image.fromarray(TRANSFORM_BY_ORIENTATION[orientation](GREY).copy()).save(
        path, exif=exif, **options
    )
    np.testing.assert_allclose(fl.read_image(path), GREY.astype(int), atol=2)


@pytest.mark.parametrize(
    "entry",
    [(0x011A, 2, 3, b"72"), (0x0128, 4, 1, b"\0\0\1"), (0x0213, 7, 2, b"\1")],
    ids=["text-resolution", "long-unit", "undefined-positioning"],
)
def test_rotated_photo_with_a_mistyped_exif_tag_is_read(tmp_path, entry):
    entries = struct.pack("<HHI4s", 0x0112, 3, 1, b"\6") + struct.pack("<HHI4s", *entry)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4)
    Image.fromarray(np.rot90(GREY).copy()).save(tmp_path / "phone.jpg", exif=exif, quality=100)
    np.testing.assert_allclose(fl.read_image(tmp_path / "phone.jpg"), GREY.astype(int), atol=2)


def test_unparsable_exif_block_is_ignored(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "edited.png", exif=b"Exif\0\0not a TIFF header")
    np.testing.assert_array_equal(fl.read_image(tmp_path / "edited.png"), GREY)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp", "webp", "gif", "heic"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(COLOUR).save(path)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=rf"cut\.{suffix} is damaged"):
        fl.read_image(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (b"<html>Sign in</html>", "not an image"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS stub"),
    ],
)
def test_non_image_error_names_file_and_cause(tmp_path, content, cause):
    (tmp_path / "face.jpg").write_bytes(content)
    with pytest.raises(ValueError, match=rf"face\.jpg .*{cause}"):
        fl.read_image(tmp_path / "face.jpg")


def test_nan_in_float_file_is_rejected(tmp_path):
    Image.fromarray(np.full((8, 8), np.nan, np.float32)).save(tmp_path / "nan.tif")
    with pytest.raises(ValueError, match=r"nan\.tif.*NaN"):
        fl.read_image(tmp_path / "nan.tif")


def test_missing_file_directory_and_array_are_rejected(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"gone\.png"):
        fl.read_image(tmp_path / "gone.png")
    with pytest.raises(IsADirectoryError, match="load_dataset"):
        fl.read_image(tmp_path)
    with pytest.raises(TypeError, match="ndarray"):
        fl.read_image(GREY)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_heic_is_decoded_upright(tmp_path, orientation):
    upright = np.zeros((64, 96, 3), np.uint8)
    upright[:32, :32, 0] = 200
    stored = np.rot90(upright, {1: 0, 3: 2, 6: 1, 8: -1}[orientation])
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored.copy()).save(tmp_path / "IMG_1.HEIC", exif=exif.tobytes(), quality=95)
    assert np.abs(fl.read_image(tmp_path / "IMG_1.HEIC") - upright.astype(int)).mean() < 2


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_huge_image_is_rejected_from_its_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(ValueError, match=r"huge\.pgm is over the limit of 150,000,000 pixels"):
        fl.read_image(tmp_path / "huge.pgm")


def test_error_keeps_path_and_reason_across_processes(tmp_path):
    (tmp_path / "empty.png").touch()
    with pytest.raises(MediaFileError) as raised:
        fl.read_image(tmp_path / "empty.png")
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.path == tmp_path / "empty.png"
    assert error.reason.startswith("is damaged")
