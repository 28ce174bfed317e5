"""Which channels a user means, in an option or in a site file."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from kingpost.errors import InputError
from kingpost.names import match_names

Names = str | Iterable[str] | None
"""One name, several or none. Case, spacing and the unit are free, and * stands for any text."""


def as_names(names: Names) -> list[str]:
    if names is None:
        return []
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def find_channels(names: Names, known: Sequence[str]) -> list[str]:
    """The known channels that the names mean, each once, in the order named.

    A name that means no channel, or that could mean several, raises `InputError`.
    """
    found = [channel for name in as_names(names) for channel in match_names(name, known)]
    return list(dict.fromkeys(found))


def known_channels(names: Names, known: Sequence[str]) -> list[str]:
    """As `find_channels`, but a name that means no single channel is passed over."""
    found = []
    for name in as_names(names):
        with suppress(InputError):
            found += match_names(name, known)
    return list(dict.fromkeys(found))
