import numpy as np
import pytest

from benchmarks.structure import roof_grid
from kingpost.structure import Factors, modal, read_model, sensitivities, sensor_rows, solve_modes


def unpack(structure, values):
    count = len(structure.members)
    return Factors(values[:count], values[count : 3 * count].reshape(-1, 2), values[3 * count :])


@pytest.mark.parametrize("mass", ["lumped", "consistent"])
@pytest.mark.parametrize("seed", range(4))
def test_derivatives_match_finite_differences(random_frame, seed, mass):
    structure = read_model(**random_frame(seed, mass))
    rows = sensor_rows(structure, ["3.x", "4.-z", "5.ry", {"member": 4}, "6.y"])
    size = 3 * len(structure.members) + len(structure.nodes)
    values, which = np.random.default_rng(seed).uniform(0.6, 1.5, size), [0, 2, 5]
    modes = solve_modes(structure, unpack(structure, values), 6)
    found = sensitivities(structure, unpack(structure, values), modes, rows, which)

    def observed(values):
        moved = solve_modes(structure, unpack(structure, values), 6)
        signs = np.sign((moved.shapes * modes.shapes).sum(axis=0))
        return np.vstack([moved.eigenvalues, rows @ moved.shapes * signs]).T[which]

    steps = 1e-4 * np.eye(size)
    slopes = np.stack([(observed(values + s) - observed(values - s)) / 2e-4 for s in steps], -1)
    analytic = np.concatenate([found.eigenvalues[:, None], found.shapes], axis=1)
    assert (np.abs(analytic - slopes) <= 2e-5 * np.abs(slopes).max(axis=2, keepdims=True)).all()


def test_sparse_derivatives_equal_the_full_modal_sum(monkeypatch):
    structure = read_model(**roof_grid(5), joints=1e5)
    rows = sensor_rows(structure, ["B1-2.z", "T2-3.x", "T1-1.rx"])
    dense = solve_modes(structure, count=12)
    monkeypatch.setattr(modal, "DENSE_UNKNOWNS", 10)
    sparse = solve_modes(structure, count=12)
    signs = np.sign((dense.shapes * sparse.shapes).sum(axis=0))[:, None, None]
    whole, partial = (sensitivities(structure, None, modes, rows) for modes in (dense, sparse))
    assert np.allclose(partial.eigenvalues, whole.eigenvalues, atol=1e-8 * whole.eigenvalues.max())
    assert np.allclose(partial.shapes * signs, whole.shapes, 0, 1e-6 * np.abs(whole.shapes).max())


def test_repeated_modes_and_mechanisms_have_finite_derivatives(beam):
    structure = read_model(**beam(4, fixed={0: "xyz"}, section={"Iz": 2e-6}))
    modes = solve_modes(structure, count=6)
    found = sensitivities(structure, None, modes, sensor_rows(structure, ["N4.y", "N2.z"]))
    assert modes.eigenvalues[2] == pytest.approx(modes.eigenvalues[3])
    assert np.abs(found.shapes).max() < 10 * np.abs(modes.shapes).max()
    assert found.eigenvalues[:, :4].sum(axis=1) == pytest.approx(modes.eigenvalues, abs=1e-6)
