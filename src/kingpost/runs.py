"""A command under way."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Run:
    """What `run.json` tells of a command. Its clock starts when it is made."""

    command: str
    settings: Mapping[str, Any]
    seed: int | None = None
    started: float = field(default_factory=time.perf_counter)
