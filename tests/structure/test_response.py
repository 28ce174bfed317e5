import numpy as np
import pandas as pd
import pytest
from scipy.signal import lsim

from benchmarks.frames import dtu, shear_building
from benchmarks.structure import roof_grid
from kingpost.errors import InputError
from kingpost.structure import (
    Factors,
    displacements,
    load_patterns,
    member_stresses,
    modal,
    read_model,
    respond,
    sensor_rows,
    solve_modes,
)


def response(structure, sensors, points, force, step, count=None, **options):
    modes = solve_modes(structure, options.get("factors"), count)
    rows, loads = sensor_rows(structure, sensors), load_patterns(structure, [points])
    return respond(structure, modes, rows, loads, force[:, None], step, **options)


def burst(time):
    """A force that is band-limited to 0.4 of the rate at a step of 0.01 s."""
    return np.exp(-(((time - 1) / 0.15) ** 2)) * (1 + np.sin(2 * np.pi * 38 * time))


def test_newmark_matches_opensees_on_the_damaged_nine_bay_truss(nine_bay):
    structure = read_model(nine_bay / "model.toml")
    table = pd.read_csv(nine_bay / "opensees-noise-free.csv").to_numpy()
    factors = Factors.ones(structure)
    factors.members[[73, 74, 82]] = 0.85
    sensors = [f"B{side}{i}.z" for side in "FR" for i in (2, 3, 5, 6, 7)]
    points = ["TF4.z", "TF5.z", "TR4.z", "TR5.z"]
    found = response(
        structure, sensors, points, table[:, 1], 0.015, integrator="newmark", factors=factors
    )
    assert np.abs(found - table[:, 2:]).max() < 1e-8


@pytest.mark.parametrize(
    ("square", "rate"),
    [(5e4, 3.0), (100.0, 0.0), (100.0, 20.0), (100.0, 900.0), (0.0, 0.0), (0.0, 2.0)],
)
def test_exact_integration_keeps_the_amplitude_near_the_top_of_the_band(square, rate):
    keys = shear_building(["m"], [1.0], [square or 1.0])
    keys["springs"][0] |= {} if square else {"kx": 0, "ky": 1}
    structure = read_model(**keys, damping={"alpha": rate})
    fine = np.arange(30_000) * 1e-4
    system = (
        [[0, 1], [-square, -rate]],
        [[0], [1]],
        [[1, 0], [0, 1], [-square, -rate]],
        [[0], [0], [1]],
    )
    expected = lsim(system, burst(fine), fine)[1][::100]
    found = response(structure, ["m.x"] * 3, ["m.x"], burst(fine[::100]), 0.01, orders=[0, 1, 2])
    assert (np.abs(found - expected).max(axis=0) < 2e-4 * np.abs(expected).max(axis=0)).all()


@pytest.mark.parametrize("integrator", ["exact", "newmark"])
def test_ground_motion_gives_absolute_acceleration(integrator):
    """So the storey's force is the mass above it times what the accelerometers read."""
    structure = read_model(**dtu(), damping={"ratio": 0})
    sensors, ground = [f"floor{n}.x" for n in (1, 1, 2, 3, 4, 5)], burst(np.arange(400) * 0.01)
    found = response(
        structure, sensors, ["ground.x"], ground, 0.01, orders=[0, *[2] * 5], integrator=integrator
    )
    assert found[:, 1:] @ structure.node_masses[:, 0] == pytest.approx(
        -4070 * found[:, 0], abs=1e-9
    )


@pytest.mark.parametrize("integrator", ["exact", "newmark"])
def test_a_load_on_a_massless_node_gives_way_at_once(integrator):
    structure = read_model(**shear_building("ab", [1.0, 0.0], [400.0, 50.0]), damping={"ratio": 0})
    force = 1 + burst(np.arange(300) * 0.01)
    found = response(
        structure, ["a.x", "b.x"], ["b.x"], force, 0.01, orders=0, integrator=integrator
    )
    assert found[:, 1] - found[:, 0] == pytest.approx(force / 50, rel=1e-6)


def test_a_few_modes_with_residual_vectors_give_the_whole_response(monkeypatch):
    structure = read_model(**roof_grid(5), damping={"alpha": 1.0, "beta": 1e-4})
    arguments = (
        structure,
        ["B1-2.z", {"member": 130}],
        ["T2-2.z"],
        burst(np.arange(300) * 0.01),
        0.004,
    )
    whole = response(*arguments, orders=[2, 0])
    monkeypatch.setattr(modal, "DENSE_UNKNOWNS", 10)
    few = response(*arguments, count=3, orders=[2, 0])
    assert (np.abs(few - whole).max(axis=0) < 1e-5 * np.abs(whole).max(axis=0)).all()


@pytest.mark.parametrize("integrator", ["exact", "newmark"])
def test_batches_make_no_difference(monkeypatch, integrator):
    force = np.random.default_rng(0).normal(size=300)
    arguments = read_model(**roof_grid(2)), ["B1-1.z"] * 3, ["T1-1.z"], force, 0.001
    whole = response(*arguments, orders=[0, 1, 2], integrator=integrator)
    monkeypatch.setattr("kingpost.structure.response._BATCH_VALUES", 500)
    assert response(*arguments, orders=[0, 1, 2], integrator=integrator) == pytest.approx(whole)


def test_stress_in_a_loaded_cantilever(beam):
    forces = {"N2.x": -2000, "N2": {"z": "0.3 kN"}, "N2.-y": 400}
    keys = beam(2, load_cases={"tip": {"forces": forces}})
    keys["sections"]["steel"] = {"E": 2e11, "G": 8e10, "density": 0, "pipe": {"diameter": 0.1}}
    structure, area, modulus = read_model(**keys), np.pi * 0.05**2, np.pi * 0.1**3 / 32
    expected = -2000 / area - 500 * np.array([2, 1]) / modulus
    assert member_stresses(structure, None, "tip") == pytest.approx(expected)
    factors = Factors.ones(structure)
    factors.members[0] = 0.5
    assert member_stresses(structure, factors, "tip", area_lost=True) == pytest.approx(
        expected * [2, 1]
    )
    strain = sensor_rows(structure, [{"member": 1}]) @ displacements(structure, factors, "tip")
    assert strain == pytest.approx(-2000 / area / 1e11)


def test_self_weight_and_the_refusal_of_a_mechanism(beam, nine_bay):
    weight = {"dead": {"gravity": "-z"}}
    structure = read_model(**beam(4, mass="consistent", load_cases=weight))
    sag = 7.85 * 9.80665 * 2**4 / (8 * 2e11 * 2e-6)
    assert displacements(structure, None, "dead")[-4] == pytest.approx(-sag)
    hinged = read_model(nine_bay / "model.toml", joints="hinged", load_cases=weight)
    with pytest.raises(InputError, match=r"mechanism \(T.*\.y"):
        member_stresses(hinged, None, "dead")


def test_loads_that_cancel_across_a_tie_move_nothing(beam):
    ties = [{"leader": "N1", "followers": ["N2", "N3"], "freedoms": "x"}]
    cases = {"even": {"forces": {"N1.x": 100.1, "N2.x": 200.2, "N3.x": -300.3}}}
    structure = read_model(**beam(3, ties=ties, load_cases=cases))
    assert displacements(structure, None, "even") == pytest.approx(0, abs=1e-15)


@pytest.mark.parametrize("count", [2, 80])
@pytest.mark.parametrize("ratio", [1, 1e2, 1e4, 1e5, 1e6, 1e8])
def test_a_cantilever_on_a_lost_root_has_its_true_stress_or_none(beam, count, ratio):
    keys = beam(count, load_cases={"tip": {"forces": {f"N{count}.x": 1000}}})
    for member in keys["members"][1:]:
        member["A_factor"] = ratio
    structure = read_model(**keys)
    factors = Factors.ones(structure)
    factors.members[0] = 0
    try:
        stress = member_stresses(structure, factors, "tip")[0]
    except InputError as error:
        assert ratio > 1 and "mechanism" in error.problem
    else:
        assert stress == pytest.approx(1000 / structure.sections["A"][0], rel=0.011)


@pytest.mark.parametrize("mass", ["lumped", "consistent"])
@pytest.mark.parametrize("down", ["-z", "y"])
@pytest.mark.parametrize(
    ("supports", "joints", "divisor"),
    [
        (("x y z rx", "y z"), "rigid", 8),
        (("all", "all"), {"ry": "hinged", "rz": "hinged"}, 8),
        (("all", "rx ry rz"), "rigid", 3),
        (("all", "y z"), "rigid", 8),
        (("all", ""), "rigid", 2),
    ],
)
def test_a_beam_of_one_member_bends_under_its_own_weight(mass, down, supports, joints, divisor):
    section = {"E": 2e11, "G": 8e10, "A": 0.01, "I": 1e-4, "J": 1e-4, "mass_per_length": 500}
    nodes = [
        {"node": at, "x": 12 * at, "y": 0, "z": 0, "fixed": held}
        for at, held in enumerate(supports)
    ]
    structure = read_model(
        nodes=[*nodes, {"node": 2, "x": 0, "y": 0, "z": 1, "mass": 1}],
        members=[{"member": 1, "start": 0, "end": 1}],
        springs=[{"spring": "s", "start": 2, "kx": 1, "ky": 1, "kz": 1}],
        sections={"girder": section},
        load_cases={"dead": {"gravity": down}},
        joints=joints,
        mass=mass,
    )
    # With no modulus stated, the outer fibre is two radii of gyration out.
    expected = 500 * 9.80665 * 12**2 / divisor * 0.2 / 1e-4
    assert abs(member_stresses(structure, None, "dead")[0]) == pytest.approx(expected)
