"""Supports as springs, so that a bearing can be found soft like any other member."""

from dataclasses import replace
from typing import Any

import numpy as np

from kingpost.structure.assembled import Structure
from kingpost.structure.model import GROUND, SECTION

_STIFFER = 100.0  # than the members at the node, so that a sound support hardly gives; by judgement


def with_flexible_supports(structure: Structure, stiffness: float | None = None) -> Structure:
    """Each fixed translation becomes a ground spring such as "support BF0.z", added last.

    Its stiffness (N/m) is by default 100 times that of the members at its node, in their
    stiffest direction. A support that no member bears on stays fixed.
    """
    held = structure.fixed & structure.active & [True, True, True, False, False, False]
    freed = replace(structure, fixed=structure.fixed & ~held)
    at_node = freed.system.diagonal.reshape(-1, 6)
    held &= at_node > 0
    nodes, axes = np.nonzero(held)
    sizes = stiffness or _STIFFER * at_node[nodes, :3].max(axis=1, keepdims=True)
    names = (f"support {structure.freedom_name(freedom)}" for freedom in 6 * nodes + axes)
    count = len(nodes)
    added = {
        "ends": np.column_stack([nodes, np.full(count, GROUND)]),
        "axes": np.tile(np.eye(3), (count, 1, 1)),
        "sections": np.zeros(count, SECTION),
        "joints": np.full((count, 2, 6), np.inf),
        "springs": sizes * np.eye(6)[axes],
        "stress_limits": np.full(count, np.nan),
    }
    longer: dict[str, Any] = {
        key: np.concatenate([getattr(structure, key), more]) for key, more in added.items()
    }
    return replace(
        structure,
        fixed=structure.fixed & ~held,
        members=(*structure.members, *names),
        groups=structure.groups + ("support",) * count,
        **longer,
    )
