"""The sound state and today's, as the search compares them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kingpost.vibration import IdentifiedModes
from kingpost.vibration.pooling import pair

# Deviations of the log stiffness: what the seasons do, and what a known temperature leaves.
UNKNOWN_TEMPERATURE, LEFT_BY_TEMPERATURE = 0.03, 0.002


@dataclass(frozen=True)
class State:
    """Pooled modes, and in how many of the `records` each was `seen`."""

    modes: IdentifiedModes
    seen: np.ndarray
    records: int

    @classmethod
    def of(cls, modes: IdentifiedModes, records: Sequence[IdentifiedModes] = ()) -> "State":
        if len(records) < 2:
            return cls(modes, np.ones(len(modes), int), 1)
        return cls(
            modes, np.sum([pair(modes, each) >= 0 for each in records], axis=0), len(records)
        )

    def select(self, which: np.ndarray) -> "State":
        return State(self.modes.select(which), self.seen[which], self.records)


@dataclass(frozen=True)
class States:
    """The baseline is at today's temperature, as far as that is known.

    `common_doubt` is the deviation of the log stiffness that temperature may still have changed.
    """

    baseline: State | None
    current: State
    common_doubt: float = UNKNOWN_TEMPERATURE
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, baseline: IdentifiedModes, current: IdentifiedModes, tempered: bool) -> "States":
        """From modes that are pooled already, and at one temperature if `tempered`."""
        doubt = LEFT_BY_TEMPERATURE if tempered else UNKNOWN_TEMPERATURE
        return cls(State.of(baseline), State.of(current), doubt)
