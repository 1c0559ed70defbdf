"""The camera, the play button and a progress bar in JupyterLab. A fake camera shows the rig."""

import json
import os
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import cv2
import nbformat
import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect, sync_playwright

import ferlearn as fl

CAMERA_CELL = "from ferlearn.teaching import camera\ncamera()"
MODEL_CELL = """\
import ferlearn as fl
from ferlearn.teaching import camera
data = fl.load_dataset("studio")
data = data[(data.labels == "happy") | (data.labels == "neutral")]
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
model = make_pipeline(fl.FacePixels(size=32), fl.Flatten(), LogisticRegression())
camera(model=model.fit(data, data.labels))"""
# Records every stream that getUserMedia returns, so that a test can read the camera's state.
RECORD_STREAMS = """window.streams = [];
const getUserMedia = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
navigator.mediaDevices.getUserMedia = constraints =>
    getUserMedia(constraints).then(stream => (streams.push(stream), stream));"""
LIST_TRACK_STATES = "streams.flatMap(stream => stream.getTracks()).map(track => track.readyState)"
LONG_TIMEOUT = {"timeout": 90_000}


@pytest.fixture(scope="module")
def frames():
    """A smile that rises and falls, in 8 frames of 480 x 360."""
    poses = [{12: intensity, 25: intensity} for intensity in (0, 0.3, 0.6, 1)]
    images = [fl.rig.render(fl.rig.Person(), pose, size=360).image for pose in poses]
    return np.pad(images, [(0, 0), (0, 0), (60, 60), (0, 0)], "edge")[[0, 1, 2, 3, 3, 2, 1, 0]]


def create_fake_camera(path, frames, fps=5):
    """Write ``frames`` as a video, and return Chromium's flags to loop it."""
    height, width = frames[0].shape[:2]
    header = f"YUV4MPEG2 W{width} H{height} F{fps}:1 Ip A1:1 C420jpeg\n"
    planes = (cv2.cvtColor(frame, cv2.COLOR_RGB2YUV_I420).tobytes() for frame in frames)
    path.write_bytes(b"FRAME\n".join([header.encode(), *planes]))
    return ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={path}"]


@contextmanager
def run_notebook(source, address, home, chromium, flags=(), permissions=()):
    """Open a notebook of one cell, run it, and yield the page and the notebook's path."""
    path = home / "ferlearn-course" / f"{uuid4().hex}.ipynb"
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=list(flags))
        page = browser.new_page(viewport={"width": 1400, "height": 1000}, permissions=permissions)
        page.set_default_timeout(120_000)
        page.add_init_script(RECORD_STREAMS)
        page.goto(f"{address}/lab/workspaces/{path.stem}/tree/{path.name}?token=test")
        page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
        execute_command(page, "notebook:run-all-cells")
        yield page, path
        page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
        browser.close()


def execute_command(page, name):
    page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)


def click_button(page, name):
    page.locator(".jp-OutputArea").get_by_role("button", name=name, exact=True).click()


def expect_status(page, message):
    expect(page.locator(".ferlearn-camera [role=status]")).to_contain_text(message, **LONG_TIMEOUT)


def save_screenshot(page, name):
    if directory := os.environ.get("FERLEARN_SCREENSHOTS"):
        page.screenshot(path=Path(directory, f"{name}.png"))


def test_live_au12_and_model_probability_rise_with_the_smile(address, home, chromium, frames):
    flags = create_fake_camera(home / "live.y4m", frames[[0] * 10 + [3] * 10])
    with run_notebook(MODEL_CELL, address, home, chromium, flags, ["camera"]) as (page, _):
        click_button(page, "Turn the camera on")
        au12 = page.get_by_label("AU12 lip corner puller").element_handle()
        happy = page.get_by_label("happy", exact=True).element_handle()
        rig_image = page.get_by_alt_text("A rig face")
        expect(rig_image).to_be_visible(**LONG_TIMEOUT)
        for name, condition in {
            "neutral": "au12.value < 0.2 && happy.value > 0 && happy.value < 0.5",
            "smile": "au12.value > 0.6 && happy.value > 0.5",
        }.items():
            page.wait_for_function(f"([au12, happy]) => {condition}", arg=[au12, happy])
            save_screenshot(page, f"live-{name}")
        print(page.locator(".ferlearn-frame-rate").inner_text())
        click_button(page, "Turn the camera off")
        assert page.evaluate(LIST_TRACK_STATES) == ["ended"]
        assert rig_image.get_attribute("src") is None


@pytest.mark.slow
def test_camera_is_on_only_after_a_click_and_nothing_is_saved(
    address, home, chromium, frames, wait_for_autosave
):
    flags = create_fake_camera(home / "rig.y4m", frames)
    with run_notebook(CAMERA_CELL, address, home, chromium, flags, ["camera"]) as (page, path):
        result = page.locator(".ferlearn-result")
        expect_status(page, "The camera is off")
        assert page.evaluate(LIST_TRACK_STATES) == []
        initial = wait_for_autosave(page, path, lambda saved: saved["cells"][0]["outputs"])
        initial_paths = set(path.parent.rglob("*"))

        click_button(page, "Turn the camera on")
        expect_status(page, "The camera is on")
        assert page.evaluate(LIST_TRACK_STATES) == ["live"]
        save_screenshot(page, "preview")
        page.get_by_role("button", name="Take a photo").dblclick(delay=50)
        expect(result).to_be_visible(**LONG_TIMEOUT)
        assert page.evaluate(LIST_TRACK_STATES) == ["ended"]
        save_screenshot(page, "photo")

        click_button(page, "Turn the camera on")
        click_button(page, "Record 3 seconds")
        expect_status(page, "In the flow")
        assert page.evaluate(LIST_TRACK_STATES) == ["ended"] * 2
        save_screenshot(page, "clip")
        initial_url = result.get_attribute("src")
        click_button(page, "Play")
        expect(result).not_to_have_attribute("src", initial_url)

        execute_command(page, "@jupyter-widgets/jupyterlab-manager:saveWidgetState")
        saved = wait_for_autosave(page, path, lambda saved: "widgets" in saved["metadata"])
        (state,) = saved["metadata"]["widgets"].values()
        assert not any("buffers" in model for model in state["state"].values())
        assert len(json.dumps(state)) < 30_000  # the widget's code, and no more
        assert saved["cells"][0]["outputs"] == initial["cells"][0]["outputs"]
        assert set(path.parent.rglob("*")) == initial_paths

        click_button(page, "Turn the camera on")
        expect_status(page, "The camera is on")
        execute_command(page, "notebook:clear-all-cell-outputs")
        page.wait_for_function(
            f"{LIST_TRACK_STATES}.join() === 'ended,ended,ended'", timeout=10_000
        )


@pytest.mark.slow
def test_files_work_when_camera_permission_is_denied(address, home, chromium, frames, tmp_path):
    flags = ["--use-fake-device-for-media-stream", "--deny-permission-prompts"]
    with run_notebook(CAMERA_CELL, address, home, chromium, flags) as (page, _):
        result = page.locator(".ferlearn-result")

        def choose_file(name):
            page.locator(".ferlearn-camera input[type=file]").set_input_files(tmp_path / name)

        click_button(page, "Turn the camera on")
        expect_status(page, "not allowed")

        (tmp_path / "<b>notes.jpg").write_text("Not an image.")
        with (tmp_path / "long.mp4").open("wb") as file:
            file.truncate(201_000_000)
        Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
        Image.new("RGB", (4000, 3000), "teal").save(tmp_path / "wall.jpg")
        for name, message in {
            "<b>notes.jpg": "“<b>notes.jpg” is not an image",
            "long.mp4": "over 200 MB",
            "huge.png": "over 120 megapixels",
            "wall.jpg": "No face was found",
        }.items():
            choose_file(name)
            expect_status(page, message)
            expect(result).to_be_hidden()

        # A phone stores the pixels rotated, with an EXIF orientation.
        marked = frames[3].copy()
        marked[:40] = 255, 0, 0
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        Image.fromarray(np.rot90(marked)).save(tmp_path / "phone.jpg", exif=exif)
        choose_file("phone.jpg")
        expect(result).to_be_visible(**LONG_TIMEOUT)
        save_screenshot(page, "phone")
        result.screenshot(path=tmp_path / "shown.png")
        panel = fl.read_image(tmp_path / "shown.png")[:250, :215]
        rows, columns = np.nonzero((panel[..., 0] > 230) & (panel[..., 1] < 30))
        assert rows.max() < 100 < np.ptp(columns)  # the red band lies along the top

        writer = cv2.VideoWriter(
            str(tmp_path / "smile.webm"), cv2.VideoWriter.fourcc(*"VP80"), 10, (480, 360)
        )
        for frame in frames:
            writer.write(frame[..., ::-1].copy())
        writer.release()
        choose_file("smile.webm")
        expect_status(page, "In the flow")
        slider = page.locator(".ferlearn-camera").get_by_label("Frame")
        assert slider.get_attribute("max") == "7"
        assert slider.input_value() in "123567"  # a frame that differs from the one before
        save_screenshot(page, "video")
        click_button(page, "Clear")
        expect(result).to_be_hidden()


@pytest.mark.slow
def test_missing_camera_shows_error_message(address, home, chromium):
    flags = ["--use-fake-device-for-media-stream=device-count=0"]
    with run_notebook(CAMERA_CELL, address, home, chromium, flags, ["camera"]) as (page, _):
        click_button(page, "Turn the camera on")
        expect_status(page, "No camera was found")


@pytest.mark.slow
def test_playback_covers_all_frames_and_reset_restores_the_start(address, home, chromium):
    source = (
        "import numpy as np\nfrom ferlearn.teaching import play\n"
        "fade = np.linspace(0, 1, 24)[:, None, None] * np.ones((32, 32))\n"
        "play(fade, fade[:12], titles=['Long', 'Short'], start=12)"
    )
    read_grey_level = """() => {
        const context = document.createElement("canvas").getContext("2d");
        context.drawImage(document.querySelector(".widget-image"), -100, -100);
        return context.getImageData(0, 0, 1, 1).data[0];
    }"""
    with run_notebook(source, address, home, chromium) as (page, _):
        readout = page.locator(".widget-readout")
        expect(readout).to_have_text("12", **LONG_TIMEOUT)
        page.wait_for_function(f"({read_grey_level})() > 100")
        page.evaluate(
            f"window.seen = new Set(); setInterval(() => seen.add(({read_grey_level})()), 10)"
        )
        page.locator(".widget-play button").first.click()
        expect(readout).to_have_text("23", **LONG_TIMEOUT)
        page.wait_for_function(f"({read_grey_level})() > 250")
        save_screenshot(page, "play")
        assert page.evaluate("seen.size") > 2
        assert page.evaluate("Math.min(...seen)") < 100  # darker than the frame that it opened at
        click_button(page, "Reset")
        expect(readout).to_have_text("12", **LONG_TIMEOUT)
        page.wait_for_function(f"Math.abs(({read_grey_level})() - 133) < 5")


@pytest.mark.slow
def test_finished_progress_bar_leaves_no_output(address, home, chromium):
    source = (
        "import time\nfrom ferlearn.progress import show_progress\n"
        "for _ in show_progress(range(30), 'Waiting', disable=False): time.sleep(0.1)\n"
        "print('Done')"
    )
    with run_notebook(source, address, home, chromium) as (page, _):
        # Once more, without waiting for the end, to see the bar.
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        outputs = page.locator(".jp-Cell-outputArea")
        expect(outputs).to_contain_text("Waiting", **LONG_TIMEOUT)
        expect(outputs).to_have_text("Done", **LONG_TIMEOUT)
        expect(outputs.locator(".jp-OutputArea-child")).to_have_count(1)
        assert outputs.evaluate("area => area.firstChild.offsetHeight") == 0  # where the bar was
