"""Run the readers' property tests on many more, and fresh, examples than the test suite does."""

import argparse
import time

from hypothesis import HealthCheck, settings


def main(arguments):
    parser = argparse.ArgumentParser("fuzz", description=__doc__)
    parser.add_argument("--examples", type=int, default=1500, help="for each property")
    examples = parser.parse_args(arguments).examples
    settings.register_profile(
        "long",
        max_examples=examples,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("long")
    from tests.readers import test_properties as properties

    for test in (
        properties.test_damage_never_crashes,
        properties.test_a_record_is_read_exactly_or_asked_about,
        properties.test_our_own_record_reads_back,
        properties.test_any_text_is_a_value_or_refused,
    ):
        started = time.perf_counter()
        test()
        seconds = time.perf_counter() - started
        print(f"{test.__name__}: no failure in {examples:,} (target: none), {seconds:.0f} s")
