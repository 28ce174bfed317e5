"""The command that detects changes."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
