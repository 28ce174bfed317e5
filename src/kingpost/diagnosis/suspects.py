"""What may be damaged, and the sparse prior over sets of suspects and their losses.

The search works in a suspect's `size`, loss / (1 - share * loss), where `share` is how much of its
load no other path could take. A structure's flexibility is linear in one member's size, so a
linearised model holds far past small losses.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kingpost.diagnosis.modal.instrumented import Instrumented
from kingpost.diagnosis.study import Study
from kingpost.inference import Marginal, read_marginal
from kingpost.structure import energy_shares, solve_modes

LARGEST_LOSS, LARGEST_GAIN = 0.999, 0.9
_STIFFENED_SHARE = 0.04
LARGEST_SET = 24
ADDED_MASS, OTHER_MEMBER, OTHER_SUPPORT = RIVALS = "added mass", "other member", "other support"
"""These compete with the study's suspects, so that no suspect is blamed for what they did."""


class Kind(NamedTuple):
    """`odds` of being at fault: beside a member, or for all rivals of a kind beside all suspects.

    `severe` is the prior's share for losses near the whole; the rest falls off with `steepness`.
    """

    odds: Any
    typical_size: Any
    severe: Any
    steepness: Any = 3.0


KINDS = {
    "member": Kind(1.0, 0.2, 0.1),
    "joint": Kind(0.5, 2.0, 0.5),
    "support": Kind(1.0, 20.0, 0.8),
    OTHER_MEMBER: Kind(0.1, 0.2, 0.1),
    OTHER_SUPPORT: Kind(0.04, 20.0, 0.8),
    ADDED_MASS: Kind(0.2, 0.1, 0.0, 10.0),
}


@dataclass(frozen=True, eq=False)
class Suspects:
    """`action` [setting, suspect] is the power of its remaining stiffness in each factor."""

    names: tuple[str, ...]
    kinds: np.ndarray
    action: sparse.csc_array
    shares: np.ndarray
    stated: Marginal | None = None

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def traits(self) -> Kind:
        """Each field as an array over the suspects."""
        traits = Kind(*np.array([KINDS[kind] for kind in self.kinds]).T)
        for rivals in (self.kinds == kind for kind in RIVALS):
            traits.odds[rivals] *= min(len(self.reported) / max(rivals.sum(), 1), 2)
        return traits

    @property
    def reported(self) -> np.ndarray:
        return np.flatnonzero(~np.isin(self.kinds, RIVALS))

    def loss(self, which: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        return sizes / (1 + self.shares[which] * sizes)

    def size(self, which: np.ndarray, losses: np.ndarray | float) -> np.ndarray:
        return losses / (1 - self.shares[which] * losses)

    def limits(self, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        least, most = self.loss_limits
        return self.size(which, least[which]), self.size(which, most[which])

    def log_remaining(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logarithm of each suspect's remaining stiffness, and its derivative by the size."""
        whole, left = 1 + self.shares * sizes, 1 - (1 - self.shares) * sizes
        return np.log(left / whole), -1 / (left * whole)

    def log_density(self, which: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The prior of the sizes along the last axis, given that these suspects are damaged."""
        stretch = 2 * np.log1p(self.shares[which] * sizes)
        return np.sum(self.log_loss_density(which, self.loss(which, sizes)) - stretch, axis=-1)

    def log_loss_density(self, which: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Small losses are the likelier, but a member may be gone altogether, or have stiffened."""
        left = np.maximum(1 - losses, 1 - LARGEST_LOSS)
        severe = self.traits.severe[which]
        power = self.traits.steepness[which]
        mild = 0.85 * power * left ** (power - 1) + 0.15
        weakened = (1 - severe) * mild - severe / (left * np.log(1 - LARGEST_LOSS))
        stiffened = _STIFFENED_SHARE * 2 * (2 - left).clip(1e-9)
        density = np.log(np.where(left > 1, stiffened, (1 - _STIFFENED_SHARE) * weakened))
        if self.stated:
            stated = self.stated.log_density(left).clip(-50)
            return np.where(np.isin(self.kinds[which], RIVALS), density, stated)
        return density

    def log_prior(self, sets: np.ndarray) -> np.ndarray:
        """Even odds that nothing is wrong; k faults have probability 1 / (2 k (k + 1))."""
        count = sets.shape[-1]
        of_count = -np.log(2 * max(count * (count + 1), 1)) - self._log_totals[count]
        return of_count + np.log(self.traits.odds[sets]).sum(axis=-1)

    @cached_property
    def _log_totals(self) -> np.ndarray:
        """The summed odds of all sets of each count."""
        totals = np.eye(LARGEST_SET + 3)[0]
        for odds in self.traits.odds:
            totals[1:] += odds * totals[:-1].copy()
        return np.log(np.where(totals > 0, totals, np.inf))

    @cached_property
    def loss_limits(self) -> tuple[np.ndarray, np.ndarray]:
        least = np.full(len(self), -LARGEST_GAIN)
        most = np.where(self.kinds == ADDED_MASS, 0.75, LARGEST_LOSS)
        if self.stated:
            ends = np.clip(
                1 - self.stated.value(np.array([5.0, -5.0])), -LARGEST_GAIN, LARGEST_LOSS
            )
            least[self.reported], most[self.reported] = ends
        return least, most


class _Entry(NamedTuple):
    name: str
    kind: str
    settings: np.ndarray


def list_suspects(study: Study, model: Instrumented) -> Suspects:
    """The study's suspects, and after them the rivals that it did not name."""
    structure = model.structure
    named = _members(study, model) + _joints(study, model) + _supports(study, model)
    if not named:
        raise study.error("There are no suspects", "damage", "Name a member, or remove the key")
    entries = named + _rivals(study, model, named)
    names, kinds, moved = zip(*entries, strict=True)
    owners = np.arange(len(entries)).repeat([len(each) for each in moved])
    powers = np.where(np.array(kinds)[owners] == ADDED_MASS, -1.0, 1.0)
    action = sparse.csc_array((powers, (np.concatenate(moved), owners)), (model.size, len(entries)))
    shares = np.ones(model.size)
    if (modes := solve_modes(structure)).every:
        shares[model.places["members"]] = energy_shares(structure, None, modes).sum(axis=0)
    own = [
        1.0 if kind in ("support", OTHER_SUPPORT) else shares[each].mean()
        for _, kind, each in entries
    ]
    stated = study.keys.damage.stiffness
    marginal = read_marginal(stated, "damage.stiffness", study.file) if stated else None
    return Suspects(names, np.array(kinds), action, np.clip(own, 0, 1), marginal)


def _members(study: Study, model: Instrumented) -> list[_Entry]:
    damage, names, places = study.keys.damage, model.structure.members, model.places["members"]
    groups = {
        name: study.member_numbers(members, f"damage.groups.{name}")
        for name, members in damage.groups.items()
    }
    if damage.members is not None:
        singles = study.member_numbers(damage.members)
    else:
        singles = sorted(set(range(len(study.structure.members))).difference(*groups.values()))
    entries = [_Entry(names[at], "member", places[[at]]) for at in singles]
    return entries + [_Entry(name, "member", places[at]) for name, at in groups.items() if at]


def _joints(study: Study, model: Instrumented) -> list[_Entry]:
    structure, places = model.structure, model.places["joints"].reshape(-1, 2)
    # In a class whose joints are rigid or hinged, these suspects have no effect and are unseen.
    possible = structure.ends[~structure.is_spring]
    return [
        _Entry(f"joint {structure.nodes[node]}", "joint", places[structure.ends == node])
        for node in _nodes(study, "joints", possible)
    ]


def _supports(study: Study, model: Instrumented) -> list[_Entry]:
    structure, places = model.structure, model.places["members"]
    springs = range(len(study.structure.members), len(structure.members))
    nodes = _nodes(study, "supports", structure.ends[springs, 0])
    return [
        _Entry(structure.members[at], "support", places[[at]])
        for at in springs
        if structure.ends[at, 0] in nodes
    ]


def _nodes(study: Study, key: str, possible: np.ndarray) -> list[int]:
    asked, structure = getattr(study.keys.damage, key), study.structure
    if isinstance(asked, bool):
        return np.unique(possible).tolist() if asked else []
    nodes = [structure.node_index(name) for name in dict.fromkeys(asked)]
    for node in np.setdiff1d(nodes, possible):
        problem = f"Node '{structure.nodes[node]}' is not one of the model's {key}"
        raise study.error(problem, f"damage.{key}", f"Name other nodes, or write {key} = true")
    return nodes


def _rivals(study: Study, model: Instrumented, named: list[_Entry]) -> list[_Entry]:
    drawn, names, places = study.structure, model.structure.members, model.places
    others = np.setdiff1d(places["members"], np.concatenate([entry.settings for entry in named]))
    kinds = np.where(np.arange(len(names)) < len(drawn.members), OTHER_MEMBER, OTHER_SUPPORT)
    free_mass = drawn.system.full_mass.diagonal().reshape(-1, 6) * ~drawn.fixed
    return [_Entry(names[at], str(kinds[at]), places["members"][[at]]) for at in others] + [
        _Entry(f"added mass at {drawn.nodes[node]}", ADDED_MASS, places["masses"][[node]])
        for node in np.flatnonzero(free_mass.any(axis=1))
    ]
