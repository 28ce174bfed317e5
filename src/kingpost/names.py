"""Which channel, column or sheet a typed name means. Case, spacing and the unit are free."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from kingpost.errors import InputError, nearest
from kingpost.units import canonical, split_unit


@lru_cache(65536)
def bare_name(heading: str) -> str:
    """A heading without what may differ when it is typed again: unit, case and spacing."""
    return re.sub(r"[\s_]+", " ", _fold(split_unit(heading)[0]))


def _fold(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def match_name(name: str, known: Sequence[str], what: str) -> str:
    """The one known name that is meant. It may have a unit that `name` lacks, or another case."""
    if name in known:
        return name
    unit = canonical(split_unit(name := str(name))[1])
    found = [other for other in known if _fold(other) == _fold(name)] or [
        other
        for other in known
        if bare_name(other) == bare_name(name) and unit in ("", canonical(split_unit(other)[1]))
    ]
    if len(found) == 1:
        return found[0]
    if found:
        remedy = f"Choose one of: {', '.join(found)}"
        raise InputError(f"There is no single {what} '{name}'", remedy=remedy)
    raise InputError(f"There is no {what} '{name}'", remedy=nearest(name, known))


def match_names(pattern: str, known: Sequence[str]) -> list[str]:
    """The channels that a name means, where * stands for any text.

    A pattern is as free as a name: `*_N` finds `Chord N (MPa)`, as `chord_n` does.
    """
    found = []
    if "*" in pattern and pattern not in known:
        written, bare = _wildcard(_fold(pattern)), _wildcard(bare_name(pattern))
        unit = canonical(split_unit(pattern)[1])
        for name in known:
            same_unit = unit in ("", canonical(split_unit(name)[1]))
            if written.fullmatch(_fold(name)) or (same_unit and bare.fullmatch(bare_name(name))):
                found.append(name)
    return found or [match_name(pattern, known, "channel")]


def _wildcard(pattern: str) -> re.Pattern[str]:
    return re.compile(".*".join(map(re.escape, pattern.split("*"))))
