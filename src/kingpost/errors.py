"""Errors that a user can put right."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from os import PathLike
from types import ModuleType


class InputError(ValueError):
    """Bad input, with where it is and what to do. The command line prints it and exits 2."""

    def __init__(
        self,
        problem: str,
        *,
        file: str | PathLike[str] | None = None,
        place: str | None = None,
        remedy: str | None = None,
    ) -> None:
        super().__init__(problem)
        self.problem, self.file, self.place, self.remedy = problem, file, place, remedy

    @property
    def advice(self) -> str:
        """The problem and its remedy, without the file and place."""
        return " ".join(_sentence(part) for part in (self.problem, self.remedy) if part)

    def __str__(self) -> str:
        where = ", ".join(str(part) for part in (self.file, self.place) if part)
        return f"{where}: {self.advice}" if where else self.advice


class NoRecord(InputError):
    """A file gives no record. Among other files it is named and set aside."""


class ForeignFile(NoRecord):
    """The file is evidently something else, such as a calibration table. No readings are lost."""


class UnreadableFile(NoRecord):
    """The file may be a logger's, but is damaged or has no times that can be found."""


@contextmanager
def blaming(file: str | PathLike[str] | None, place: str | None = None) -> Iterator[None]:
    """Give an error raised deep down the file and place that it lacks."""
    try:
        yield
    except InputError as error:
        error.file, error.place = error.file or file, error.place or place
        raise


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?")) else f"{text}."


def nearest(name: object, known: Iterable[object]) -> str:
    """A remedy that names the known word closest to `name`."""
    by_folded = {str(word).casefold(): str(word) for word in known}
    matches = get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0)
    return f"Did you mean '{by_folded[matches[0]]}'?" if matches else "There are none to choose."


def require_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the '{extra}' extra, which is not installed",
            remedy=f'In the Kingpost folder, run: pip install ".[{extra}]"',
        ) from error
