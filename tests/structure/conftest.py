"""Small models that several test files use."""

import numpy as np
import pytest

STEEL = {"E": 2e11, "G": 8e10, "density": 7850.0, "A": 1e-3, "Iy": 2e-6, "Iz": 1e-6, "J": 1.5e-6}


@pytest.fixture(scope="session")
def ops():
    return pytest.importorskip("openseespy.opensees")


@pytest.fixture(scope="session")
def nine_bay(shared):
    return shared / "truss/nine-bay"


@pytest.fixture(scope="session")
def beam():
    """Keys of a straight steel beam along x, built in at N0 unless `fixed` says otherwise."""

    def keys(count=1, length=2.0, fixed=None, section=None, **more):
        fixed = {0: "all"} if fixed is None else fixed
        nodes = [
            {"node": f"N{i}", "x": length * i / count, "y": 0, "z": 0, "fixed": fixed.get(i, "")}
            for i in range(count + 1)
        ]
        members = [{"member": i + 1, "start": f"N{i}", "end": f"N{i + 1}"} for i in range(count)]
        sections = {"steel": STEEL | (section or {})}
        return {"nodes": nodes, "members": members, "sections": sections} | more

    return keys


@pytest.fixture(scope="session")
def random_frame():
    """Keys of a frame with uneven joints, springs, a rigid link, and nodes without mass."""

    def keys(seed, mass="lumped", count=7):
        rng = np.random.default_rng(seed)
        nodes = [
            dict(zip("xyz", rng.uniform(0, 3, 3), strict=True))
            | {"node": i, "fixed": "all" if i < 2 else "", "mass": rng.uniform(5, 50) * (i != 3)}
            for i in range(count)
        ]
        nodes[2]["mass_rx"] = 2.0
        pairs = [(i - back, i) for i in range(2, count) for back in (1, 2)]
        members = [
            {"member": n, "start": a, "end": b, "roll": rng.uniform(0, 180)}
            | {"section": "light" if 3 in (a, b) else "steel", "start_ry": 10 ** rng.uniform(4, 7)}
            | {"end_rz": rng.choice(["hinged", "rigid", "2e5"]), "end_y": 1e7, "start_x": 1e8}
            for n, (a, b) in enumerate(pairs)
        ]
        return {
            "nodes": nodes,
            "members": members,
            "springs": [
                {"spring": "s", "start": 4, "kx": 1e6, "krz": 1e5, "along_y": 1, "along_x": 2}
            ],
            "ties": [{"leader": 5, "followers": [6], "freedoms": "x y rz", "rigid": True}]
            * (seed % 2),
            "sections": {"steel": STEEL, "light": STEEL | {"density": 0.0, "Ay": 5e-4}},
            "joints": 1e6,
            "mass": mass,
            "damping": {"alpha": 0.5, "beta": 1e-4},
        }

    return keys
