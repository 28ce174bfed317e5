"""Where a structure is measured or loaded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, field_validator, model_validator

from kingpost.errors import InputError
from kingpost.settings import Settings, check, lowered
from kingpost.structure.assembled import Structure
from kingpost.structure.model import AXES, Factors

_DIRECTION = re.compile(r"([+-]?)(r?[xyz])")
_ORDERS = {"displacement": 0, "strain": 0, "velocity": 1, "acceleration": 2}


class Sensor(Settings):
    """A node's motion along a direction, or a member's axial strain. "BF2.-z" is a short form.

    `unit` is that of the record's column, and `noise` a standard deviation in that unit.
    """

    node: str | None = None
    direction: str | tuple[float, float, float] | None = None
    member: str | None = None
    measures: Literal["acceleration", "velocity", "displacement", "strain"] | None = None
    unit: str | None = None
    noise: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        node, dot, direction = value.rpartition(".")
        if not dot:
            raise ValueError(f"'{value}' has no direction. Write it as '{value}.z'")
        return {"node": node, "direction": direction}

    @field_validator("node", "member", mode="before")
    @classmethod
    def _name(cls, value: Any) -> Any:
        return str(value).strip() if isinstance(value, int | str) else value

    @field_validator("direction", "measures", mode="before")
    @classmethod
    def _word(cls, value: Any) -> Any:
        return lowered(value)

    @model_validator(mode="after")
    def _complete(self) -> "Sensor":
        if self.member is not None:
            if self.node or self.direction or self.quantity != "strain":
                raise ValueError("A sensor on a member measures its strain. Give only the member")
        elif self.node is None or self.direction is None or self.quantity == "strain":
            raise ValueError("Give a node and a direction, or for strain a member")
        else:
            direction_vector(self.direction)
        return self

    @property
    def quantity(self) -> str:
        return self.measures or ("acceleration" if self.member is None else "strain")

    @property
    def order(self) -> int:
        """How many times the displacement is differentiated."""
        return _ORDERS[self.quantity]

    @property
    def si_unit(self) -> str:
        if self.member is not None:
            return "m/m"
        turns = isinstance(self.direction, str) and "r" in self.direction
        return ("rad" if turns else "m") + ("", "/s", "/s^2")[self.order]

    def __str__(self) -> str:
        return f"{self.node}.{self.direction}" if self.member is None else f"member {self.member}"


def direction_vector(direction: str | tuple[float, float, float]) -> np.ndarray:
    """A unit vector over a node's six freedoms, from "z", "-ry" or three components."""
    if not isinstance(direction, str):
        if not any(direction):
            raise ValueError("The direction is zero. Give a vector such as [0, 0.6, 0.8]")
        return np.pad(direction, (0, 3)) / np.linalg.norm(direction)
    if not (match := _DIRECTION.fullmatch(direction.strip().lower())):
        raise ValueError(f"'{direction}' is not a direction. Use x, y, z, rx, ry or rz, or -x, ...")
    return np.eye(6)[AXES.index(match[2])] * (-1 if match[1] == "-" else 1)


def sensor_rows(structure: Structure, sensors: Iterable[Any]) -> np.ndarray:
    """[sensor, freedom]: what each sensor reads from the motions, or how a unit load acts."""
    parsed = [check(Sensor, sensor) for sensor in sensors]
    rows = np.zeros((len(parsed), 6 * len(structure.nodes)))
    for row, sensor in zip(rows, parsed, strict=True):
        if sensor.direction is None:
            _strain_row(structure, structure.member_index(sensor.member), row)
        else:
            first = 6 * structure.node_index(sensor.node)
            row[first : first + 6] = direction_vector(sensor.direction)
            if not row[first : first + 6][structure.active].any():
                have = ", ".join(np.array(AXES)[structure.active])
                problem = f"The model does not move in the direction of {sensor}"
                raise InputError(problem, file=structure.origin, remedy=f"It has only {have}")
            refuse_idle(structure, row)
    return rows


@dataclass(frozen=True, eq=False)
class Loads:
    """What one unit of each input does: forces at points, and acceleration of the ground."""

    rows: np.ndarray  # [input, freedom]
    ground: np.ndarray  # [input, 3]

    def ground_motions(self, structure: Structure) -> np.ndarray:
        """[freedom, input]: the rigid-body translation that each input gives the structure."""
        return structure.rigid_translations @ self.ground.T

    def effective_forces(self, structure: Structure, factors: Factors) -> np.ndarray:
        """[input, freedom]: the forces, less the inertia of moving with the ground (d'Alembert)."""
        if not self.ground.any():
            return self.rows
        return self.rows - structure.system.momentum(factors, self.ground_motions(structure)).T


def load_patterns(structure: Structure, inputs: Iterable[Iterable[Any]]) -> Loads:
    """Each input acts at all of its points. The point "ground.x" shakes the supports."""
    parsed = [[check(Sensor, point) for point in points] for points in inputs]
    rows, ground = np.zeros((len(parsed), 6 * len(structure.nodes))), np.zeros((len(parsed), 3))
    for index, points in enumerate(parsed):
        for point in points:
            if point.direction is None:
                raise InputError(f"A load cannot act on {point}", remedy="Name a node")
            if not is_ground(point):
                rows[index] += sensor_rows(structure, [point])[0]
            elif (along := direction_vector(point.direction) * structure.active)[:3].any():
                ground[index] += along[:3]
            else:
                remedy = "Use a translation that the model has"
                raise InputError(f"The model cannot be shaken as {point}", remedy=remedy)
    return Loads(rows, ground)


def is_ground(point: Sensor) -> bool:
    return str(point.node).casefold() == "ground"


def refuse_idle(structure: Structure, row: np.ndarray) -> None:
    """Raise if a sensor's or load's row [freedom] acts on a freedom that nothing determines."""
    idle = structure.system.idle
    touched = idle[row[idle] != 0]
    if len(touched):
        raise InputError(
            f"Nothing holds {structure.freedom_name(touched[0])} and it has no mass, "
            "so it can be neither measured nor loaded",
            file=structure.origin,
            remedy="Choose another point, or connect this one",
        )


def _strain_row(structure: Structure, member: int, row: np.ndarray) -> None:
    if structure.is_spring[member]:
        problem = f"'{structure.members[member]}' is a spring, which has no strain"
        raise InputError(problem, file=structure.origin, remedy="Measure a displacement instead")
    members = structure.system.members
    parts = members.flexibility[:, member, 0, 0, 0]
    share = parts[0] / parts.sum() / structure.lengths[member]
    row[members.freedoms[member]] = share * members.deformations[member, 0, 0]
