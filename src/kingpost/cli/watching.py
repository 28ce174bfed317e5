"""Commands that watch a site."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
