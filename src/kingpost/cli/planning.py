"""The command that plans sensors."""

from collections.abc import Callable
from typing import Annotated

from typer import Option

from kingpost.cli.options import DEFAULT_OUT, Out, Report, Scheduler, Seed, Study, Workers, conclude


def plan(
    study: Study,
    add: Annotated[int, Option(metavar="N", help="How many more sensors to place.")] = 3,
    loss: Annotated[float, Option(help="The loss of stiffness to be found.")] = 0.3,
    seconds: Annotated[float | None, Option(help="Length of the record assumed.")] = None,
    noise: Annotated[float, Option(help="Noise assumed, as a share of the response.")] = 0.1,
    out: Out = DEFAULT_OUT,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Show what the sensors can see, and where more would help."""
    options = dict(locals())
    from kingpost.commands.plan import plan

    conclude(plan(**options).answer, out)


COMMANDS: dict[str, Callable[..., None]] = {"plan": plan}
