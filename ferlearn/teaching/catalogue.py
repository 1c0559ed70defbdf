"""The types of an exercise and a quiz question, and the loader of each lesson's definitions."""

import copy
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from ..places import get_course_directory
from ..validation import check_choice


@dataclass(frozen=True)
class Exercise:
    """A function for the learner to write.

    Attributes
    ----------
    solution : callable
        Its source is shown to the learner, so it may use only names that the lesson imports.
    cases : callable
        Takes a seeded random generator, and returns several tuples of arguments, simplest first.
    hint : str
    mistakes : mapping of str to callable
        A message, and the wrong function whose return values trigger it.
    tolerance : float
        The maximum error, as a fraction of the solution's largest value. Integers must be exact.
    allow_float : bool
        Whether floats pass where the solution returns integers. Set it for counts, not for indices.
    """

    solution: Callable[..., Any]
    cases: Callable[[np.random.Generator], Sequence[tuple[Any, ...]]]
    hint: str
    mistakes: Mapping[str, Callable[..., Any]]
    tolerance: float = 1e-4
    allow_float: bool = False

    def list_cases(self) -> Sequence[tuple[Any, ...]]:
        """Return the tuples of arguments, which are the same on every call."""
        return self.cases(np.random.default_rng(0))

    def run_cases(self, function: Callable[..., Any]) -> list[Any]:
        """Return what ``function`` returns for a copy of each case."""
        with np.errstate(all="ignore"):
            return [function(*copy.deepcopy(case)) for case in self.list_cases()]


@dataclass(frozen=True)
class Question:
    """A quiz question. ``options`` maps each to its explanation; ``answer`` is an index."""

    text: str
    options: Mapping[str, str]
    answer: int

    def __post_init__(self) -> None:
        check_choice("answer", self.answer, range(len(self.options)))


def lesson_numbers() -> list[str]:
    """Return the two-digit number of every lesson, in order."""
    paths = get_course_directory().glob("exercises/lesson*.py")
    return sorted(path.stem.removeprefix("lesson") for path in paths)


@cache
def lesson(number: str) -> ModuleType:
    """Return the module that holds a lesson's ``EXERCISES`` and ``QUIZ``."""
    check_choice("number", number, lesson_numbers())
    path = get_course_directory() / "exercises" / f"lesson{number}.py"
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def get_exercise(name: str) -> Exercise:
    """Return an exercise by its ID, such as "02.1"."""
    if not isinstance(name, str):
        raise TypeError(f'name must be a str, as in check("02.1", my_function); got {name!r}.')
    exercises = lesson(name.partition(".")[0]).EXERCISES
    check_choice("name", name, exercises)
    return exercises[name]
