"""The one tempering loop. A run is a generator of states."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kingpost.errors import InputError
from kingpost.inference.mixture import log_sum
from kingpost.inference.moves import Move
from kingpost.inference.path import Particles, TemperingPath, joined

# All by judgement.
MOST_STAGES = 2000
# First draws at which the likelihood is not zero.
_WANTED_POSSIBLE, _WANTED_PER_PARAMETER = 20, 5  # the two add up
_FEWEST_POSSIBLE = 5
_MOST_BATCHES = 200
_LEAST_DIVERSITY = 0.01  # the chance that two particles' families differ; caps the error at 10
# The search for the next exponent, by bisection on the binary logarithm of its rise.
_LEAST_LOG_RISE, _BISECTIONS = -1000.0, 18


@dataclass(frozen=True)
class Population:
    """Equally weighted particles at one exponent. `families` names each one's first ancestor,
    and `log_mass` is the log evidence only once the exponent is 1."""

    exponent: float
    particles: Particles
    families: np.ndarray
    log_mass: float
    count: int


class StageInfo(NamedTuple):
    """`error` is the standard error of the new state's `log_mass`."""

    acceptance: float
    error: float


def start(path: TemperingPath, count: int, random: np.random.Generator) -> Population:
    """Draws from the base; more than `count` if the likelihood is zero at nearly all of them."""
    batches: list[Particles] = []
    possible = 0
    wanted = min(count / 2, _WANTED_POSSIBLE + _WANTED_PER_PARAMETER * len(path.prior.names))
    while possible < wanted and len(batches) < _MOST_BATCHES:
        batches.append(path.at(path.base.draw(random, count)))
        possible += np.isfinite(batches[-1].log_ratio).sum()
    particles = joined(batches)
    if possible < _FEWEST_POSSIBLE:
        where = "nearly all" if possible else "all"
        raise InputError(
            f"The likelihood is zero at {where} of {len(particles.points):,} draws from the prior",
            remedy="Narrow the prior to the values that the model allows",
        )
    return Population(0.0, particles, np.arange(len(particles.points)), 0.0, count)


def step(
    state: Population, path: TemperingPath, move: Move, random: np.random.Generator
) -> tuple[Population, StageInfo]:
    """Raise the exponent, weigh the particles for the rise, and move them."""
    rise = _rise(state.particles.log_ratio, 1 - state.exponent)
    exponent = 1.0 if rise == 1 - state.exponent else state.exponent + rise
    weights, log_mean, error = weigh(state, rise)
    moved = move(path, exponent, state.particles, weights, state.count, random)
    families, log_mass = state.families[moved.parents], state.log_mass + log_mean
    following = Population(exponent, moved.particles, families, log_mass, state.count)
    return following, StageInfo(moved.acceptance, error)


def run(
    state: Population, path: TemperingPath, move: Move, random: np.random.Generator
) -> Iterator[tuple[Population, StageInfo]]:
    """Every stage from this one to the posterior."""
    for _ in stage_numbers():
        state, info = step(state, path, move, random)
        yield state, info
        if state.exponent == 1:
            return


def stage_numbers() -> Iterator[int]:
    """Counts the stages, and ends a run that would never end."""
    yield from range(MOST_STAGES)
    raise InputError(
        f"The sampler has not reached the posterior in {MOST_STAGES} stages",
        remedy="Check that the likelihood is bounded, and the same at each call",
    )


def weigh(state: Population, rise: float) -> tuple[np.ndarray, float, float]:
    """Weights that sum to 1, the log of their mean before that, and the error of the log mass.

    Families are nearly independent estimates of the mass, so their spread gives its error
    (Chan and Lai 2013). At the first stage that is the usual error of importance sampling.
    """
    logs = rise * state.particles.log_ratio
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    crowding = (np.bincount(state.families, weights) ** 2).sum()
    variance = max(crowding - 1 / len(weights), 0) / max(1 - crowding, _LEAST_DIVERSITY)
    return weights, float(log_sum(logs) - np.log(len(logs))), float(np.sqrt(variance))


def _rise(log_ratios: np.ndarray, room: float) -> float:
    """The rise at which the weights' coefficient of variation is 1, or all the room there is.

    Impossible particles drop out at any rise, so they have no say.
    """
    logs = log_ratios[np.isfinite(log_ratios)]
    logs = logs - logs.max()

    def even(rise: float) -> bool:
        weights = np.exp(rise * logs)
        return 2 * weights.sum() ** 2 >= len(logs) * (weights @ weights)

    if even(room):
        return room
    # Halving a fixed number of times gives the same exponent whatever the last digits are.
    low, high = _LEAST_LOG_RISE, 0.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if even(room * 2**middle) else (low, middle)
    return room * 2**low
