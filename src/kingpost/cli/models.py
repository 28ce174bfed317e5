"""Commands on a structural model."""

from collections.abc import Callable

COMMANDS: dict[str, Callable[..., None]] = {}
