"""The directories of downloads, of cached data sets and of the shipped lessons."""

import os
from pathlib import Path

import platformdirs

GLOSSARY_NAME = "glossary.md"  # beside the lessons, which link to it


def data_folder() -> Path:
    """Return ``FERLEARN_DATA`` if it is set, or the user's data directory."""
    directory = os.environ.get("FERLEARN_DATA") or platformdirs.user_data_dir("ferlearn", False)
    return Path(directory).expanduser()


def cache_folder() -> Path:
    """Return ``FERLEARN_CACHE`` if it is set, or the user's cache directory."""
    directory = os.environ.get("FERLEARN_CACHE") or platformdirs.user_cache_dir("ferlearn", False)
    return Path(directory).expanduser()


def get_course_directory() -> Path:
    """Return the shipped course: inside an installed package, or beside the package in a clone."""
    package_directory = Path(__file__).parent
    installed_directory = package_directory / "course"
    if installed_directory.is_dir():
        return installed_directory
    return package_directory.parent / "course"


def list_shipped_lessons() -> list[Path]:
    """Return the paths of this release's lesson notebooks, in course order."""
    return sorted(get_course_directory().glob("[0-9][0-9]_*.ipynb"))
