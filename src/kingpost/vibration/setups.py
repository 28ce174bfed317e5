"""One setup: a record's named channels, what each measures, and the modes found in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from kingpost.errors import blaming
from kingpost.record import Record
from kingpost.vibration.identify import Band, identify_modes
from kingpost.vibration.modes import IdentifiedModes
from kingpost.vibration.quantities import Quantity
from kingpost.vibration.signals import check_record


@dataclass(frozen=True)
class Setup:
    """`record`, `responses` and the modes' noise are those of the sensors, in their own units."""

    name: str
    record: Record
    quantities: Mapping[str, Quantity]
    forces: Sequence[str]
    responses: np.ndarray
    rate: float
    modes: IdentifiedModes

    @property
    def dead(self) -> list[str]:
        silent = np.isnan(self.modes.shapes).any(axis=0)
        return [name for name, flag in zip(self.quantities, silent, strict=True) if flag]


def identify_setup(
    name: str,
    record: Record,
    quantities: Mapping[str, Quantity],
    forces: Sequence[str],
    band: Band | None,
) -> Setup:
    """The modes at the channels in `quantities`, with shapes in SI units of displacement."""
    sensors = list(quantities)
    values, rate = check_record(record.select([*sensors, *forces]))
    responses, loads = values[:, : len(sensors)], values[:, len(sensors) :] if forces else None
    to_si = np.array([quantity.to_si for quantity in quantities.values()])
    orders = [quantity.order for quantity in quantities.values()]
    with blaming(record.origin):
        modes = identify_modes(responses * to_si, rate, loads, orders, band)
    modes = replace(modes, noise=None if modes.noise is None else modes.noise / to_si)
    return Setup(name, record.select(sensors), quantities, forces, responses, rate, modes)
