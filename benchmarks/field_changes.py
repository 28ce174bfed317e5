"""What may befall a simulated structure, drawn without regard to where its sensors are."""

import numpy as np

from benchmarks.field_truth import NO_CHANGE, STATIONS, Change, Crack, log_uniform

MEMBER_LOSS, CLUSTER_LOSS, CORROSION_LOSS = (0.1, 0.9), (0.15, 0.7), (0.1, 0.4)
COMMON_LOSS, COMMON_UNEVENNESS = (0.07, 0.15), 0.15
CLUSTER_UNEVENNESS = 0.4  # each member's loss is within this share of its cluster's
CRACK_LENGTH, CRACK_STIFFNESS = (3, 10), (0.02, 0.5)  # per cent of the member; the share left
CORRODED_MEMBERS = (2, 5)
ADDED_MASS = (0.001, 0.01)  # as a share of the whole structure's


def one_of(rng, choices):
    return choices[rng.integers(len(choices))]


def uneven(rng, members, losses, unevenness=CLUSTER_UNEVENNESS):
    each = rng.uniform(*losses) * (1 + unevenness * rng.uniform(-1, 1, len(members)))
    return dict(zip(members, (1 - each).tolist(), strict=True))


def gone(rng, members):
    """Cut through and left hanging, or taken away with their mass."""
    nothing = dict.fromkeys(members, 0.0)
    return Change(stiffness=nothing, mass=nothing if rng.random() < 0.5 else {})


def sound(drawn, rng):
    return NO_CHANGE


def added_mass(drawn, rng):
    total = sum(drawn.masses.values()) + sum(map(drawn.member_mass, drawn.members))
    node = one_of(rng, [node for node in drawn.nodes if node not in drawn.supports])
    return Change(added_mass={node: total * log_uniform(rng, ADDED_MASS)})


def weakened(drawn, rng):
    return Change(stiffness={one_of(rng, list(drawn.members)): 1 - rng.uniform(*MEMBER_LOSS)})


def removed(drawn, rng):
    return gone(rng, [one_of(rng, [name for name, each in drawn.members.items() if each.brace])])


def crack(drawn, rng):
    """Half of all cracks start at a connection, as fatigue cracks tend to."""
    length = int(rng.integers(*CRACK_LENGTH, endpoint=True))
    first, last = STATIONS[1], STATIONS[-2] - length
    start = one_of(rng, (first, last) if rng.random() < 0.5 else range(first, last + 1))
    cut = Crack(start, start + length, float(log_uniform(rng, CRACK_STIFFNESS)))
    return Change(cracks={one_of(rng, list(drawn.members)): cut})


def panel_weakened(drawn, rng):
    return Change(stiffness=uneven(rng, one_of(rng, drawn.panels), CLUSTER_LOSS))


def panel_removed(drawn, rng):
    return gone(rng, one_of(rng, drawn.panels))


def joint(drawn, rng):
    node = one_of(rng, list(drawn.nodes))
    members = [name for name, each in drawn.members.items() if node in (each.start, each.end)]
    return Change(stiffness=uneven(rng, members, CLUSTER_LOSS))


def corroded(drawn, rng):
    """Steel that rusts away takes its mass along."""
    line, count = one_of(rng, drawn.lines), rng.integers(*CORRODED_MEMBERS, endpoint=True)
    first = rng.integers(len(line) - count, endpoint=True)
    left = uneven(rng, line[first : first + count], CORROSION_LOSS)
    return Change(stiffness=left, mass=left)


def two_places(drawn, rng):
    def nodes(change):
        members = [drawn.members[name] for name in (*change.stiffness, *change.cracks)]
        return {node for member in members for node in (member.start, member.end)}

    kinds = weakened, removed, crack, panel_weakened, corroded
    while True:
        first, second = (one_of(rng, kinds)(drawn, rng) for _ in range(2))
        if nodes(first).isdisjoint(nodes(second)):
            return first | second


def common(drawn, rng):
    return Change(stiffness=uneven(rng, list(drawn.members), COMMON_LOSS, COMMON_UNEVENNESS))


# Each kind's count in 60 cases of a structure. A quarter are sound.
KINDS = {
    sound: 10,
    added_mass: 5,
    weakened: 8,
    removed: 7,
    crack: 7,
    panel_weakened: 4,
    panel_removed: 3,
    joint: 4,
    corroded: 5,
    two_places: 5,
    common: 2,
}


def kind_in_turn(turn):
    """Kinds are dealt from a shuffled pack, so that a run of cases has its share of each."""
    pack = [kind for kind, count in KINDS.items() for _ in range(count)]
    return pack[np.random.default_rng(0).permutation(len(pack))[turn % len(pack)]]
