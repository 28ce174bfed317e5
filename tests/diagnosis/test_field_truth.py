"""The field benchmark's truth differs from its drawings only by the errors that it is given."""

import numpy as np
import pytest

import kingpost
from benchmarks.field_structures import STRUCTURES, write_model
from benchmarks.field_truth import as_drawn, solve


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_truth_without_errors_has_the_frequencies_of_the_drawings(structure, tmp_path):
    pytest.importorskip("openseespy.opensees")
    drawn = STRUCTURES[structure](np.random.default_rng(0))
    truth = solve(as_drawn(drawn), count=10)
    expected = kingpost.modes(write_model(drawn, tmp_path), count=10)["frequency"]
    np.testing.assert_allclose(truth.frequencies, expected, rtol=1e-6)
    # Temperature acts through the members' parts of the stiffness, so they must add up to it.
    warm, _ = truth.with_moduli(np.full(len(drawn.members), -0.02))
    np.testing.assert_allclose(warm, np.sqrt(0.98) * expected, rtol=1e-6)
