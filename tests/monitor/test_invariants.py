"""A few random histories against the plain model. `benchmarks.invariants` runs many."""

from hypothesis import Phase

from benchmarks import invariants


def test_random_histories_end_as_the_model_has_them():
    invariants.run(histories=4, steps=14, derandomize=True, phases=[Phase.generate])
