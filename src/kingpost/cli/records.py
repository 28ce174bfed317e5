"""Commands that read and merge logger files."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
