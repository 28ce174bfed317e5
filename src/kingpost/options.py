"""How a parameter of a twin appears on the command line."""

from dataclasses import dataclass

MOST_WORKERS = 256


@dataclass(frozen=True)
class Option:
    """Goes in a parameter's `Annotated` type.

    `shown` stands for the value in `--help`. `text` describes a parameter that several twins
    share; any other is described in its twin's Parameters section. `many` lets it be repeated.
    A `raw` value has too many forms to check by type, and reaches the twin as it was given.
    `flag` replaces the name on the command line, from which `python_only` leaves it out.
    """

    shown: str = ""
    text: str = ""
    many: bool = False
    raw: bool = False
    flag: str = ""
    python_only: bool = False
