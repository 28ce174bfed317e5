"""The bank of Gaussian processes in time, each a sum of two-state blocks.

Variances are relative: a filter's forecast does not depend on their common scale, which is
measured from its errors. Times are in `unit`s: an hour, or the step where that is longer.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

HOUR, DAY, WEEK, YEAR = 3600.0, 86400.0, 7 * 86400.0, 365.2425 * 86400
LUNAR_DAY = 24.8412 * HOUR  # its second harmonic is the main tide
BLOCKS = 12
FIRST_CYCLE = 2


@dataclass(frozen=True)
class Process:
    """Variances of a process's parts; `walk` and `drift` are per unit of time."""

    walk: float
    noise: float
    slope: float = 0.0  # a slope that lasts about `lasting` units
    lasting: float = 24.0
    swing: float = 0.0  # a slope that lasts about 2 units
    sway: float = 0.0  # a departure that dies away in about 6 units
    drift: float = 0.0  # of each cycle's shape
    weekly: bool = False  # takes its cycles from the table of the week, not from harmonics


BANK = (
    Process(walk=1, noise=0.03, drift=0.0005),
    Process(walk=0.03, noise=0.003, slope=0.03, swing=1, drift=0.001),
    Process(walk=0.1, noise=0.5, sway=3, drift=0.1),
    # The next starts with any slope and keeps it, as creep and settlement do.
    Process(walk=0.0001, noise=1, slope=10, lasting=2e7, drift=1e-5),
    Process(walk=0.003, noise=0.5, sway=5, slope=1e-4, lasting=2000, drift=1e-4),
    Process(walk=0.0001, noise=1, sway=0.2, weekly=True),
    Process(walk=1, noise=0.1, weekly=True),
)
MEMBERS = len(BANK)
HARMONIC = sum(not process.weekly for process in BANK)  # these come first


class Motion(NamedTuple):
    """How each block moves and spreads over some spans of time: [span, member, block, 2, 2]."""

    move: np.ndarray
    spread: np.ndarray


class Bank(NamedTuple):
    """What the filters need to know about the bank at one step, by member."""

    prior: np.ndarray
    noise: np.ndarray
    blocks: np.ndarray
    periods: np.ndarray  # of the harmonics, which all members share
    weekly: np.ndarray  # none are where there is no table: those members then have no cycles


def unit_of(step: float) -> float:
    return max(step, min(HOUR, 60 * step))


def has_table(step: float) -> bool:
    """Whether days have a shape at this step. If not, harmonics carry the week."""
    return unit_of(step) >= HOUR and step < DAY / 2


def harmonics(step: float) -> list[tuple[float, int]]:
    """The period and order of each harmonic that the step resolves."""
    orders = {DAY: 8, YEAR: 1} if step < DAY / 2 else {DAY: 1, WEEK: 3, YEAR: 4}
    every = [(period, order + 1) for period, count in orders.items() for order in range(count)]
    return [
        (period, order)
        for period, order in [*every, (LUNAR_DAY, 2)]
        if 1.99 * step < period / order and period < 1e4 * unit_of(step)
    ]


def bank(step: float) -> Bank:
    unit, cycles = unit_of(step), harmonics(step)
    prior = np.zeros((MEMBERS, BLOCKS, 2))
    for blocks, process in zip(prior, BANK, strict=True):
        blocks[:FIRST_CYCLE] = (1e6, process.slope), (process.sway, process.swing)
        for block, (period, order) in zip(blocks[FIRST_CYCLE:], cycles, strict=False):
            block[:] = (
                not process.weekly and max(process.walk, 1) * min(period / unit, 400) / order**3
            )
    # In a process that is nearly free of noise, the noise stays as small beside one step's change.
    noise = [each.noise * (step / unit if each.noise < 0.5 else 1) for each in BANK]
    counts = [FIRST_CYCLE + (not each.weekly) * len(cycles) for each in BANK]
    weekly = np.array([each.weekly and has_table(step) for each in BANK])
    periods = np.array([period for period, _ in cycles], float)
    return Bank(prior.reshape(MEMBERS, -1), np.array(noise), np.array(counts), periods, weekly)


def motion(step: float, spans: np.ndarray) -> Motion:
    """The exact motion over each span in seconds, so gaps and uneven steps need no grid."""
    moves, spreads = zip(*(_motion(step, float(span)) for span in spans), strict=True)
    return Motion(np.array(moves), np.array(spreads))


@lru_cache(maxsize=2048)
def _motion(step: float, span: float) -> np.ndarray:
    time, cycles = span / unit_of(step), harmonics(step)
    both = np.zeros((2, MEMBERS, BLOCKS, 2, 2))
    for member, process in enumerate(BANK):
        blocks = [_trend(time, process.walk, process.slope, process.lasting)]
        blocks.append(
            _sway(time, process.sway, 6) if process.sway else _trend(time, 0, process.swing, 2)
        )
        for period, order in [] if process.weekly else cycles:
            blocks.append(_cycle(span / period * order, process.drift * time / order**2))
        both[:, member, : len(blocks)] = np.swapaxes(blocks, 0, 1)
    return both


def _trend(time: float, walk: float, slope: float, memory: float) -> tuple:
    """A random walk plus the integral of a slope that is forgotten."""
    lost = -np.expm1(-time / memory)
    own = walk * time + slope * memory**2 * (2 * time / memory - 2 * lost - lost**2)
    shared = slope * memory * lost**2
    return ((1, memory * lost), (0, 1 - lost)), ((own, shared), (shared, slope * lost * (2 - lost)))


def _sway(time: float, variance: float, memory: float) -> tuple:
    kept = np.exp(-time / memory)
    return ((kept, 0), (0, 0)), ((variance * (1 - kept**2), 0), (0, 0))


def _cycle(turns: float, variance: float) -> tuple:
    cosine, sine = np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)
    return ((cosine, sine), (-sine, cosine)), ((variance, 0), (0, variance))


def views(step: float, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the present state shows at each number of steps ahead, and the variance yet to come.

    They are [lead, member, state] and [lead, member], and end with the present itself.
    """
    move, spread = motion(step, np.append(steps * step, 0))
    added = spread[..., 0, 0].sum(-1) + bank(step).noise
    return move[..., 0, :].reshape(len(move), MEMBERS, -1).copy(), added
