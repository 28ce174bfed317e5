"""Random loads like those of a field test, for simulated records."""

import numpy as np

from kingpost.errors import InputError
from kingpost.structure.assembled import Structure
from kingpost.structure.modal import solve_modes
from kingpost.structure.model import Factors
from kingpost.structure.sensors import Loads

# All by judgement.
MOST_SAMPLES = 2_000_000
_BAND = 0.39  # of the sampling rate, as a logger's filter leaves it
_MODES_IN_BAND = 10
_AMBIENT_PATTERNS = 32
_LEVEL = 0.1  # m/s², of the ground or of all the mass under one load
_AMBIENT_LEVEL = 0.01 * _LEVEL  # of each pattern
_FILTER_ORDER = 20  # of the Butterworth gain that limits the band
_RIGID_MODES = 6  # that a free structure has, below those that count
_HEADROOM = 1.1  # the band's top, over the highest mode that it covers
_WIDEST_BAND = 30  # that mode's frequency, over the lowest
_FORCED_CYCLES, _AMBIENT_CYCLES = 250, 2500  # of the lowest mode, in a record
_RUN_IN_CYCLES = 60  # at 1% damping, they leave 2% of the start from rest


def random_shaking(
    structure: Structure,
    loads: Loads,
    seconds: float | None,
    rate: float | None,
    rng: np.random.Generator,
) -> tuple[Loads, np.ndarray, float, int]:
    """The loads, their values [time, input], the step, and how many first rows to discard.

    Without loads, unmeasured forces act all over the structure. Defaults come from the sound
    model, so that records made before and after damage match.
    """
    modes = solve_modes(structure, count=_MODES_IN_BAND + _RIGID_MODES)
    elastic = modes.eigenvalues > 0
    hertz = modes.frequencies[elastic][:_MODES_IN_BAND] if elastic.any() else np.ones(1)
    highest = min(hertz[-1], _WIDEST_BAND * hertz[0])
    rate = rate or 2.0 ** np.ceil(np.log2(_HEADROOM * highest / _BAND))
    cycles = _FORCED_CYCLES if len(loads.rows) else _AMBIENT_CYCLES
    seconds = seconds or float(f"{cycles / hertz[0]:.1g}")
    count = round(seconds * rate)
    if not 2 <= count <= MOST_SAMPLES:
        problem = f"{seconds:g} s at {rate:g} Hz is {count:,} rows"
        raise InputError(
            problem, remedy=f"Choose a length and rate that give 2 to {MOST_SAMPLES:,}"
        )
    along = structure.rigid_translations @ structure.active[:3]
    masses = structure.system.momentum(Factors.ones(structure), along[:, None])[:, 0] * along
    total = masses.sum() / max(structure.active[:3].sum(), 1) or 1.0
    levels = _LEVEL * np.where(loads.ground.any(axis=1), 1, total)
    if not len(loads.rows):
        patterns = rng.normal(size=(_AMBIENT_PATTERNS, len(masses))) * np.sqrt(
            masses.clip(0) * total
        )
        loads = Loads(patterns, np.zeros((_AMBIENT_PATTERNS, 3)))
        levels = np.full(_AMBIENT_PATTERNS, _AMBIENT_LEVEL)
    run_in = min(round(_RUN_IN_CYCLES * rate / hertz[0]), count)
    spectra = np.fft.rfft(rng.normal(size=(run_in + count, len(levels))), axis=0)
    spectra /= np.sqrt(1 + (np.fft.rfftfreq(run_in + count) / _BAND) ** (2 * _FILTER_ORDER))[
        :, None
    ]
    return loads, np.fft.irfft(spectra, run_in + count, axis=0) * levels, 1 / rate, run_in
