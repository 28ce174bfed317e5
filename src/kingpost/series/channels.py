"""Which channels a user means, in an option or in a site file."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from kingpost.errors import InputError
from kingpost.names import bare_name, match_names
from kingpost.units import canonical, split_unit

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
    found = [channel for name in as_names(names) for channel in _meant(name, known)]
    return list(dict.fromkeys(found))


def known_channels(names: Names, known: Sequence[str]) -> list[str]:
    """As `find_channels`, but a name that means no single channel is passed over."""
    found = []
    for name in as_names(names):
        with suppress(InputError):
            found += _meant(name, known)
    return list(dict.fromkeys(found))


def _meant(name: str, known: Sequence[str]) -> list[str]:
    """A pattern is as free as a name: `*_N` finds `Chord N (MPa)`, as `chord_n` does."""
    if "*" not in name or name in known:
        return match_names(name, known)
    form = re.compile(".*".join(map(re.escape, bare_name(name).split("*"))))
    unit = canonical(split_unit(name)[1])
    found = {
        channel
        for channel in known
        if form.fullmatch(bare_name(channel)) and unit in ("", canonical(split_unit(channel)[1]))
    }
    try:
        found.update(match_names(name, known))
    except InputError:
        if not found:
            raise
    return [channel for channel in known if channel in found]
