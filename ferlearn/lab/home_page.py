"""Jupyter server extension that renders the course home page for the JupyterLab extension."""

import asyncio
from pathlib import Path

import jinja2
from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import JupyterHandler
from jupyter_server.serverapp import ServerApp
from tornado.web import authenticated

from ..places import GLOSSARY_NAME
from .progress import find_next_lesson, format_total, read_progress

_TEMPLATE_PATH = Path(__file__).with_suffix(".html")


def render_home_page(directory: Path) -> str:
    """Return the home page of the course copy in ``directory``, as an HTML fragment."""
    lessons = read_progress(directory)
    template = jinja2.Template(_TEMPLATE_PATH.read_text("utf-8"), autoescape=True)
    return template.render(
        lessons=lessons,
        total=format_total(lessons),
        next_lesson=find_next_lesson(lessons),
        glossary_name=GLOSSARY_NAME,
    )


class _HomePageHandler(JupyterHandler):
    auth_resource = "contents"

    @authenticated
    @authorized
    async def get(self) -> None:
        directory = Path(self.contents_manager.root_dir)
        self.set_header("Cache-Control", "no-store")
        self.finish(await asyncio.to_thread(render_home_page, directory))


def _load_jupyter_server_extension(server: ServerApp) -> None:
    server.web_app.add_handlers(".*", [(f"{server.base_url}ferlearn/home", _HomePageHandler)])


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]
