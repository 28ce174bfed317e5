import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import kingpost
from benchmarks import frames
from benchmarks.structure import roof_grid
from kingpost.errors import InputError
from kingpost.structure import (
    Factors,
    modal,
    read_model,
    sensor_rows,
    solve_modes,
    with_flexible_supports,
)


def test_nine_bay_classes_have_the_reference_frequencies(nine_bay):
    expected = pd.read_csv(nine_bay / "frequencies.csv", index_col=0).to_numpy()
    for joints, hertz in zip(("hinged", "rigid", 1e4, 5e3, 2e4), expected, strict=True):
        modes = solve_modes(read_model(nine_bay / "model.toml", joints=joints), count=8)
        assert modes.frequencies == pytest.approx(hertz, abs=6e-6)
        assert [name[0] + name[-1] for name in modes.mechanisms] == ["Ty"] * (joints == "hinged")


@pytest.mark.parametrize("unbraced", frames.IASC_ASCE_HZ)
def test_iasc_asce_frame(unbraced):
    found = frames.iasc_asce_frequencies(unbraced)
    assert found == pytest.approx(frames.IASC_ASCE_HZ[unbraced], abs=0.02)


def test_bathe_and_wilson_frame():
    found = solve_modes(read_model(**frames.bathe_wilson()), count=3).eigenvalues
    assert found == pytest.approx(frames.BATHE_WILSON_SQUARES, rel=1e-5)


def test_shear_buildings(tmp_path):
    sliding = solve_modes(read_model(frames.write_model(frames.los_alamos(), tmp_path)))
    assert sliding.frequencies == pytest.approx([0, *frames.LOS_ALAMOS_NOMINAL_HZ], abs=0.05)
    assert len(sliding.mechanisms) == 1
    standing = solve_modes(read_model(**frames.dtu()))
    assert standing.frequencies == pytest.approx(frames.DTU_NOMINAL_HZ, rel=5e-4)


def test_dtu_storeys_can_fit_the_measured_frequencies(shared):
    measured = pd.read_csv(shared / "frames/dtu-modes.csv")["frequency"].to_numpy()
    assert frames.fitted_dtu(measured)[0] == pytest.approx(measured, rel=0.01)


def test_one_mass_on_a_spring():
    keys = frames.shear_building(["top"], [4.0], [100.0])
    assert solve_modes(read_model(**keys)).eigenvalues == pytest.approx([25])


def test_tip_mass_with_root_spring_and_shear(beam):
    keys = beam(plane="xz", joints=5e5, section={"density": 0.0, "Az": 4e-4})
    keys["nodes"][1]["mass_z"] = 10
    give = 2**3 / (3 * 2e11 * 2e-6) + 2**2 / 5e5 + 2 / (8e10 * 4e-4)
    assert solve_modes(read_model(**keys)).eigenvalues == pytest.approx(
        [1 / (10 * give)], rel=1e-12
    )


@pytest.mark.parametrize(("count", "mass"), [(30, "consistent"), (700, "lumped")])
def test_cantilever_converges_to_the_continuous_beam(beam, count, mass):
    modes = solve_modes(read_model(**beam(count, 20.0, plane="xz", mass=mass)), count=3)
    roots = np.array([1.875104069, 4.694091133, 7.854757438])
    assert modes.eigenvalues == pytest.approx((roots / 20) ** 4 * 2e11 * 2e-6 / 7.85, rel=3e-5)
    assert modes.mechanisms == ()


def test_a_free_beam_has_six_rigid_modes(beam):
    modes = solve_modes(read_model(**beam(8, fixed={}, mass="consistent")))
    assert len(modes.mechanisms) == (modes.eigenvalues == 0).sum() == 6


@pytest.mark.parametrize("more", [{}, {"mass": "consistent", "joints": {"rx": "hinged"}}])
def test_idle_rotations_of_a_skew_bar_are_dropped(beam, more):
    """Between two pins the beam can spin on its own axis, which moves no mass."""
    keys = beam(2, fixed={0: "xyz", 2: "xyz"}, **more)
    straight = solve_modes(read_model(**keys))
    for node in keys["nodes"]:
        node |= dict(zip("xyz", node["x"] * np.array([2, 3, 6]) / 7, strict=True))
    skew = solve_modes(read_model(**keys))
    assert skew.eigenvalues == pytest.approx(straight.eigenvalues, rel=1e-9)
    assert skew.mechanisms == ()


def test_a_loose_node_is_named(beam):
    keys = beam(2)
    keys["nodes"] += [{"node": "lost", "x": 0, "y": 1, "z": 1, "mass": 3}]
    keys["nodes"] += [{"node": "bare", "x": 0, "y": 2, "z": 1}]
    structure = read_model(**keys)
    modes = solve_modes(structure)
    assert modes.mechanisms == ("lost.x", "lost.y", "lost.z")
    assert modes.eigenvalues[3:] == pytest.approx(solve_modes(read_model(**beam(2))).eigenvalues)
    assert "left out: bare.x, bare.y and bare.z" in kingpost.modes(structure).attrs["answer"]
    with pytest.raises(InputError, match="bare.z"):
        sensor_rows(structure, ["bare.z"])


def test_tiny_rotary_masses_do_not_spoil_the_low_modes(beam):
    keys = beam(6)
    plain = solve_modes(read_model(**keys), count=8).eigenvalues
    for node in keys["nodes"]:
        node |= dict.fromkeys(("mass_rx", "mass_ry", "mass_rz"), 1e-15)
    assert solve_modes(read_model(**keys), count=8).eigenvalues == pytest.approx(plain, rel=1e-9)


def test_ties_may_chain_and_meet_a_support():
    keys = frames.shear_building(list("abcd"), [1.0, 2.0, 3.0, 4.0], [10.0, 20.0, 30.0, 60.0])
    pairs = ("cb", "ab", "ca")
    keys["ties"] = [{"leader": leader, "followers": [follower]} for leader, follower in pairs]
    keys["nodes"][1]["fixed"] = "x"
    assert solve_modes(read_model(**keys)).eigenvalues == pytest.approx([15])


def test_a_model_without_mass_is_refused(beam):
    with pytest.raises(InputError, match="No mass"):
        solve_modes(read_model(**beam(section={"density": 0.0})))


@settings(max_examples=12)
@given(seed=st.integers(0, 999), mass=st.sampled_from(["lumped", "consistent"]))
def test_modes_solve_the_equations_of_motion(random_frame, seed, mass):
    structure = read_model(**random_frame(seed, mass))
    system, rng = structure.system, np.random.default_rng(seed)
    ones = Factors.ones(structure)
    factors = Factors(
        *(rng.uniform(0.5, 2, v.shape) for v in (ones.members, ones.joints, ones.masses))
    )
    modes = solve_modes(structure, factors, 8)
    shapes, stiffness = modes.shapes[system.unknowns], system.stiffness(factors)
    momenta = system.mass(factors) @ shapes
    assert shapes.T @ momenta == pytest.approx(np.eye(8), abs=1e-8)
    assert stiffness @ shapes == pytest.approx(
        momenta * modes.eigenvalues, abs=1e-7 * modes.eigenvalues[-1]
    )
    energies = system.members.energies(factors, modes.shapes)
    assert energies.sum(axis=0) == pytest.approx(modes.eigenvalues)


@settings(max_examples=12)
@given(seed=st.integers(0, 999))
def test_turning_a_model_leaves_its_frequencies(beam, seed):
    keys, turn = (
        beam(3, mass="consistent", joints={"ry": 1e5, "rx": 1e4}),
        Rotation.random(rng=seed),
    )
    before = solve_modes(read_model(**keys)).eigenvalues
    for node in keys["nodes"]:
        node |= dict(zip("xyz", turn.apply([node["x"], 0, 0]), strict=True))
    for member in keys["members"]:
        member |= dict(zip(("up_x", "up_y", "up_z"), turn.apply([0, 0, 1]), strict=True))
    assert solve_modes(read_model(**keys)).eigenvalues == pytest.approx(before, rel=1e-7)


@pytest.mark.parametrize("held", [True, False])
def test_sparse_and_dense_solvers_agree_on_repeated_modes_and_mechanisms(monkeypatch, held):
    keys = roof_grid(5)
    for node in keys["nodes"]:
        node |= {"y": node["y"] / 1.15} | ({} if held else {"fixed": ""})
    structure = read_model(**keys)
    dense = solve_modes(structure, count=16)
    monkeypatch.setattr(modal, "DENSE_UNKNOWNS", 10)
    sparse = pickle.loads(pickle.dumps(solve_modes(structure, count=16)))
    assert sparse.full_spectrum is None
    assert sparse.eigenvalues == pytest.approx(dense.eigenvalues, rel=1e-8)
    assert len(sparse.mechanisms) == len(dense.mechanisms) == (0 if held else 6)


def test_flexible_supports_are_members_that_change_little(nine_bay):
    rigid = read_model(nine_bay / "model.toml")
    flexible = pickle.loads(pickle.dumps(with_flexible_supports(rigid)))
    assert flexible.members[100:103] == ("support BF0.x", "support BF0.y", "support BF0.z")
    assert flexible.groups[100:] == ("support",) * 10
    ratios = solve_modes(flexible, count=8).frequencies / solve_modes(rigid, count=8).frequencies
    assert ((ratios > 0.995) & (ratios < 1)).all()


def test_the_sparse_solver_finds_every_copy_of_a_repeated_mode(beam):
    one = beam(10, section={"Iz": 2e-6})
    keys = one | {"nodes": [], "members": []}
    for copy in range(20):
        keys["nodes"] += [node | {"node": f"{node['node']}/{copy}"} for node in one["nodes"]]
        keys["members"] += [{k: f"{v}/{copy}" for k, v in row.items()} for row in one["members"]]
    modes = solve_modes(read_model(**keys), count=44)
    assert modes.full_spectrum is None
    assert modes.eigenvalues == pytest.approx(
        solve_modes(read_model(**one)).eigenvalues.repeat(20)[:44]
    )


@pytest.mark.parametrize("stiffness", [1e21, 1e30])
def test_a_spring_too_stiff_to_resolve_is_refused_by_name(beam, stiffness):
    link = {"spring": "link", "start": "N1", "end": "N2", "kz": stiffness, "kry": stiffness}
    with pytest.raises(InputError, match="'link' is too stiff"):
        solve_modes(read_model(**beam(3, springs=[link])))


def test_modes_below_a_frequency(monkeypatch):
    structure = read_model(**roof_grid(5))
    every = solve_modes(structure).frequencies
    for name in ("DENSE_UNKNOWNS", "ALL_MODES_UNKNOWNS", "LARGE_MODEL_MODES"):
        monkeypatch.setattr(modal, name, 4)
    assert modal.modes_below(structure, None, every[10]).frequencies == pytest.approx(every[:16])
