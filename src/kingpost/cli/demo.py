"""The demonstration."""

from collections.abc import Callable
from pathlib import Path

from kingpost.cli.options import Out, Report, Scheduler, Seed, Workers, conclude


def demo(
    out: Out = Path("kingpost-demo"),
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Run both jobs on simulated examples, and leave them as files to copy and edit."""
    options = dict(locals())
    from kingpost.commands.demo import demo

    conclude(demo(**options).answer, out / "report.html" if report else out)


COMMANDS: dict[str, Callable[..., None]] = {"demo": demo}
