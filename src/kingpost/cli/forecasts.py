"""Commands that forecast and fill records."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
