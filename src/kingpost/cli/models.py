"""Commands on a structural model."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from kingpost.cli.options import DEFAULT_OUT, Out, Report, Scheduler, Seed, Study, Workers, conclude
from kingpost.cli.reading import reads_records


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [], ())}


def import_(
    script: Annotated[Path, Argument(metavar="SCRIPT", help="An OpenSeesPy or Tcl script.")],
    out: Out = DEFAULT_OUT,
    length: Annotated[str | None, Option(metavar="UNIT", help="The script's, such as in.")] = None,
    force: Annotated[str | None, Option(metavar="UNIT", help="The script's, such as kip.")] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="300 by default.")] = None,
) -> None:
    """Turn a linear OpenSees model into model files. This runs the script."""
    from kingpost.commands.import_model import import_model

    options = _given(length=length, force=force, timeout=timeout)
    conclude(import_model(script, out=out, **options).answer, out)


@reads_records
def modes(
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="A model or study (.toml), a record, or roving setups."),
    ],
    out: Out = DEFAULT_OUT,
    count: Annotated[int | None, Option(min=1, help="How many of a model's modes (30).")] = None,
    force: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A channel of measured force or ground motion (repeatable)."),
    ] = None,
    band: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="The band of a record to search, in Hz.")
    ] = None,
    study: Annotated[
        Path | None,
        Option(metavar="FILE", help="A study that places a record's sensors on a model."),
    ] = None,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
    **reading: Any,
) -> None:
    """Find the modes of a model, or identify them from a vibration record."""
    from kingpost.commands.modes import modes

    options = _given(count=count, force=force, band=band, study=study)
    options |= _given(workers=workers, scheduler=scheduler)
    table = modes(files, out=out, report=report, seed=seed, **options, **reading)
    conclude(table.attrs["answer"], out)


def simulate(
    study: Study,
    out: Out = DEFAULT_OUT,
    stiffness: Annotated[
        list[str] | None,
        Option(metavar="MEMBER=SHARE", help="Stiffness left in a member or group (repeatable)."),
    ] = None,
    model_class: Annotated[
        str | None, Option("--class", metavar="NAME", help="One of the study's classes.")
    ] = None,
    integrator: Annotated[
        str | None, Option(metavar="NAME", help="exact or newmark; the study's by default.")
    ] = None,
    noise: Annotated[float, Option(help="Noise, as a share of each channel's deviation.")] = 0.0,
    seconds: Annotated[float | None, Option(help="Use random loads of this length.")] = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="Use random loads at this rate.")
    ] = None,
    report: Report = True,
    seed: Seed = 0,
    workers: Workers = None,
    scheduler: Scheduler = None,
) -> None:
    """Compute the model's response at a study's sensors."""
    from kingpost.commands.simulate import simulate

    options = _given(stiffness=stiffness, model_class=model_class, integrator=integrator)
    options |= _given(noise=noise, seconds=seconds, rate=rate, workers=workers, scheduler=scheduler)
    conclude(simulate(study, out=out, report=report, seed=seed, **options).attrs["answer"], out)


COMMANDS: dict[str, Callable[..., None]] = {"import": import_, "modes": modes, "simulate": simulate}
