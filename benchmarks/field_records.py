"""Simulated tables of modes, with the weather, scatter and gaps of a field test."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from benchmarks.field_truth import log_uniform

GAIN_SCATTER, TILT_SCATTER = 0.03, np.radians(1.5)

# Temperatures are in degrees Celsius.
BUILT_AT, MEAN_AIR, SEASON_SD, DAILY_SD = 12.0, (5.0, 18.0), 4.0, (2.0, 6.0)
SUNSHINE, GRADIENT_SD, MEMBER_SD, THERMOMETER_SD = (2.0, 8.0), 1.5, 0.5, (0.3, 1.0)
# The share of stiffness lost a degree: from bare steel's, to that with surfacing and cladding.
SOFTENING = (3e-4, 1.5e-3)
WEATHER_DRAWS = 400

FREQUENCY_SCATTER, SHAPE_SCATTER = (0.0005, 0.003), (0.003, 0.02)
MODE_TO_MODE = 0.3  # how far one mode's scatter is from its study's, in logarithms
# Neighbours nearer than CLOSE_PAIR turn by about TURNING over their gap, in radians.
CLOSE_PAIR, TURNING, MOST_TURNING = 0.05, 0.002, 0.5
STATED_OVER_TRUE = (0.5, 1.5)
MISSED, WITHOUT_SHAPE, SPURIOUS = (0.0, 0.1, 0.25), (0.0, 0.0, 0.15), (0.0, 0.1, 0.2)
P_ERRORS_STATED = 0.5
DAMPING, DAMPING_SCATTER = (0.005, 0.02), 0.2
FEWEST_ROWS = 2


def sensor_matrix(drawn, rng):
    """[sensor, node, axis]: what each sensor reads, with its gain and tilt."""
    matrix = np.zeros((len(drawn.sensors), len(drawn.nodes), 3))
    for at, sensor in enumerate(drawn.sensors):
        node, axis = sensor.split(".")
        direction = np.eye(3)["xyz".index(axis)]
        direction = direction + np.cross(rng.normal(0, TILT_SCATTER, 3), direction)
        matrix[at, list(drawn.nodes).index(node)] = rng.lognormal(0, GAIN_SCATTER) * direction
    return matrix


def at_sensors(shapes, sensors):
    return np.einsum("mna,sna->ms", shapes, sensors)


def channels(drawn):
    return [f"a{number}" for number in range(1, len(drawn.sensors) + 1)]


@dataclass(frozen=True)
class Climate:
    places: np.ndarray  # [member, axis], from -1 to 1 across the structure
    softening: np.ndarray  # [member]
    mean_air: float
    daily_sd: float
    sunshine: float
    thermometer_sd: float

    def season(self, rng):
        return rng.normal(self.mean_air, SEASON_SD)

    def weather(self, rng, season):
        """One record's change in each member's modulus, and the temperature that is reported."""
        bearing, strength = rng.uniform(0, np.pi), max(rng.uniform(-1, 1), 0) * self.sunshine
        sunny = (1 + self.places[:, :2] @ [np.cos(bearing), -np.sin(bearing)]) / 2
        temperatures = (
            rng.normal(season, self.daily_sd)
            + strength * sunny.clip(0, 1)
            + rng.normal(0, GRADIENT_SD) * self.places[:, 2]
            + rng.normal(0, MEMBER_SD, len(self.places))
        )
        reported = rng.normal(temperatures.mean(), self.thermometer_sd)
        return -self.softening * (temperatures - BUILT_AT), reported

    def scatter(self, rng, modes, temperature_known):
        """Each frequency's scatter, as a share, from the weather that a study cannot allow for."""
        draws = [self.weather(rng, self.season(rng)) for _ in range(WEATHER_DRAWS)]
        changes, reported = map(np.array, zip(*draws, strict=True))
        energies = np.einsum("mii->mi", modes.member_stiffness)
        shifts = changes @ energies / (2 * np.pi * modes.frequencies) ** 2 / 2
        if temperature_known:
            shifts -= np.outer(reported, np.polyfit(reported, shifts, 1)[0])
        return shifts.std(axis=0)


def draw_climate(drawn, rng):
    middles = np.array([drawn.ends(name).mean(axis=0) for name in drawn.members])
    # Chords, braces and beams carry different finishes, so they do not soften alike.
    by_section = {name: rng.lognormal(0, 0.2) for name in drawn.sections}
    softening = np.array([by_section[member.section] for member in drawn.members.values()])
    return Climate(
        places=2 * (middles - middles.min(axis=0)) / np.ptp(middles, axis=0) - 1,
        softening=softening * log_uniform(rng, SOFTENING),
        mean_air=rng.uniform(*MEAN_AIR),
        daily_sd=rng.uniform(*DAILY_SD),
        sunshine=rng.uniform(*SUNSHINE),
        thermometer_sd=rng.uniform(*THERMOMETER_SD),
    )


@dataclass(frozen=True)
class Quality:
    """How well one study identifies its modes. The last three are chances."""

    frequency_scatter: np.ndarray  # [mode], as a share
    shape_scatter: np.ndarray  # [mode], as a share of the shape's norm
    damping: np.ndarray  # [mode]
    stated_over_true: float | None  # None where the tables state no errors
    missed: float
    without_shape: float
    spurious: float


def draw_quality(rng, count):
    def by_mode(bounds):
        return (log_uniform(rng, bounds) * rng.lognormal(0, MODE_TO_MODE, count)).clip(*bounds)

    stated = rng.random() < P_ERRORS_STATED
    return Quality(
        frequency_scatter=by_mode(FREQUENCY_SCATTER),
        shape_scatter=by_mode(SHAPE_SCATTER),
        damping=by_mode(DAMPING),
        stated_over_true=log_uniform(rng, STATED_OVER_TRUE) if stated else None,
        missed=rng.choice(MISSED),
        without_shape=rng.choice(WITHOUT_SHAPE),
        spurious=rng.choice(SPURIOUS),
    )


def turned(rng, frequencies, shapes):
    """A record fixes the plane of two close modes far better than either shape in it."""
    shapes = shapes.copy()
    for lower, upper in pairwise(np.argsort(frequencies)):
        if (gap := frequencies[upper] / frequencies[lower] - 1) < CLOSE_PAIR:
            angle = rng.normal(0, min(TURNING / gap, MOST_TURNING))
            cos, sin = np.cos(angle), np.sin(angle)
            shapes[[lower, upper]] = np.array([[cos, sin], [-sin, cos]]) @ shapes[[lower, upper]]
    return shapes


def record(rng, quality, frequencies, shapes, labels, names):
    """One table of modes, and which of the true modes it holds.

    `labels` says whose scatter and damping in `quality` each mode has.
    """
    shapes = turned(rng, frequencies, shapes)
    kept = np.flatnonzero(rng.random(len(labels)) >= quality.missed)
    if len(kept) < FEWEST_ROWS:
        kept = np.arange(len(labels))
    band = frequencies.min(), frequencies.max()
    frequencies, shapes, labels = frequencies[kept], shapes[kept], labels[kept]
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
    if rng.random() < quality.spurious:
        # A machine's tone or a numerical pole: partly a real mode's shape, partly noise.
        like = rng.integers(len(labels))
        blend = shapes[like] + rng.normal(0, 1 / np.sqrt(len(names)), len(names))
        frequencies = np.append(frequencies, rng.uniform(*band))
        shapes = np.vstack([shapes, blend / np.linalg.norm(blend)])
        labels = np.append(labels, labels[like])

    frequency_sd = frequencies * quality.frequency_scatter[labels]
    shape_sd = quality.shape_scatter[labels, None] / np.sqrt(len(names)) * np.ones(len(names))
    shapes = rng.normal(shapes, shape_sd)
    largest = np.take_along_axis(shapes, abs(shapes).argmax(axis=1)[:, None], axis=1)
    largest[rng.random(len(labels)) < quality.without_shape] = np.nan
    columns = {
        "frequency": rng.normal(frequencies, frequency_sd),
        "damping": quality.damping[labels] * rng.lognormal(0, DAMPING_SCATTER, len(labels)),
        **dict(zip(names, (shapes / largest).T, strict=True)),
    }
    if quality.stated_over_true:
        columns["frequency_sd"] = quality.stated_over_true * frequency_sd
        stated = quality.stated_over_true * shape_sd / abs(largest)
        columns |= {f"{name}_sd": sd for name, sd in zip(names, stated.T, strict=True)}
    table = pd.DataFrame(columns).sort_values("frequency")
    table.insert(0, "mode", np.arange(1, len(table) + 1))
    return table, kept
