"""A learner edits lesson 02, runs it, and returns to it after the server has restarted."""

import os
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

TIMEOUT = 180_000  # milliseconds
LESSON_NAME = "02_gabor_equation.ipynb"
EDIT_LESSON = """() => {
    const notebook = jupyterapp.shell.currentWidget.content.model.sharedModel;
    for (const cell of notebook.cells) {
        const source = cell.getSource().replace(/^sigma = 5$/m, "sigma = 9");
        cell.setSource(source.replace(/^pair_sigma = 6$/m, "pair_sigma = 2"));
    }
    const source = `from ferlearn.teaching import camera, play
play(smiling_faces[:4], width=150)
camera()`;
    notebook.addCell({cell_type: "code", source});
}"""
LIST_OUTPUTS = """() => jupyterapp.shell.currentWidget.content.model.toJSON().cells
    .flatMap(cell => cell.outputs ?? [])"""
SCROLL_TO_CELL = """text => {
    const notebook = jupyterapp.shell.currentWidget.content;
    const hasText = cell => cell.model.sharedModel.getSource().includes(text);
    return notebook.scrollToItem(notebook.widgets.findIndex(hasText), "start");
}"""


def open_lesson(browser, address):
    page = browser.new_page(viewport={"width": 1400, "height": 1000})
    page.set_default_timeout(TIMEOUT)
    page.goto(f"{address}/lab/tree/{LESSON_NAME}?token=test")
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    return page


def execute_command(page, command):
    page.evaluate("command => jupyterapp.commands.execute(command).then(() => null)", command)


def scroll_to_cell(page, text):
    page.evaluate(SCROLL_TO_CELL, text)
    return page.locator(".jp-CodeCell", has_text=text)


def test_edited_lesson_runs_and_reopens_with_its_widgets_images(
    start_server, chromium, tmp_path, wait_for_autosave
):
    path = tmp_path / "ferlearn-course" / LESSON_NAME
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        with start_server(tmp_path) as address:
            page = open_lesson(browser, address)
            page.evaluate(EDIT_LESSON)
            execute_command(page, "notebook:run-all-cells")
            outputs = page.evaluate(LIST_OUTPUTS)
            assert [output for output in outputs if output["output_type"] == "error"] == []
            assert "envelope, σ = 9" in str(outputs)
            wait_for_autosave(
                page, path, lambda saved: str(saved["cells"][-1]).count("widget-view+json") == 2
            )
            page.close()
        saved_text = path.read_text("utf-8")
        assert saved_text.count("widget-view+json") == 5

        with start_server(tmp_path) as address:
            page = open_lesson(browser, address)
            for text, widget_count in ("camera()", 2), ("θ, orientation", 1):
                cell = scroll_to_cell(page, text)
                images = cell.locator(".ferlearn-saved-widget img")
                expect(images).to_have_count(widget_count, timeout=TIMEOUT)
                expect(images.last).to_be_visible()
                expect(cell).to_contain_text("Run ▸ Run All Cells")
                if directory := os.environ.get("FERLEARN_SCREENSHOTS"):
                    images.last.scroll_into_view_if_needed()
                    page.screenshot(path=Path(directory, f"reopened-{widget_count}.png"))
            expect(page.get_by_text("model not found")).to_have_count(0)

            execute_command(page, "notebook:run-all-cells")
            cell = scroll_to_cell(page, "θ, orientation")
            expect(cell.locator(".widget-slider")).to_have_count(5, timeout=TIMEOUT)
            expect(cell.locator(".ferlearn-saved-widget")).to_have_count(0)
        browser.close()
