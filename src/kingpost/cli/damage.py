"""Commands that find damage and plan sensors."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
