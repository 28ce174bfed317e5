"""`modes` of a vibration record."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from kingpost.commands.records import load
from kingpost.errors import InputError, blaming
from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.readers import select
from kingpost.record import Record
from kingpost.report.vibration import modes_answer, modes_report
from kingpost.vibration import IdentifiedModes, check_record, identify_modes, to_table


def record_modes(
    source: Any,
    *,
    force: str | Sequence[str] | None = None,
    channel: str | Sequence[str] | None = None,
    band: str | Sequence[float] | None = None,
    out: PathLike | None = None,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    **reading: Any,
) -> pd.DataFrame:
    """Frequencies (Hz), damping ratios and shapes, with their standard deviations.

    `force` names channels of measured force or ground motion; by default, any named "force".
    The result uses no random numbers and one core, whatever `seed` and `workers` say.
    """
    run = Run("modes", {"force": force, "channel": channel, "band": band, **reading}, seed)
    limits, record = _band(band), load(source, **reading)
    forces, sensors = _roles(record, force, channel)
    values, rate = check_record(select(record, [*sensors, *forces]))
    responses, loads = values[:, : len(sensors)], values[:, len(sensors) :] if forces else None
    with blaming(record.origin):
        modes: IdentifiedModes = identify_modes(responses, rate, loads, band=limits)
        table = to_table(modes, sensors)
    answer = modes_answer(modes, sensors, forces)
    table.attrs = {"answer": answer, "units": {"frequency": "Hz", "frequency_sd": "Hz"}}
    if out is not None:
        shown = record.select(sensors)
        page = modes_report(modes, shown, responses, rate, answer) if report else None
        publish(out, run, {"modes.csv": table, "report.html": page}, record.sources, rate=rate)
    return table


def _roles(
    record: Record, force: str | Sequence[str] | None, channel: str | Sequence[str] | None
) -> tuple[list[str], list[str]]:
    def named(names: str | Sequence[str]) -> list[str]:
        chosen = [names] if isinstance(names, str) else list(dict.fromkeys(names))
        return select(record, chosen).channels if chosen else []

    sensors = named(channel or record.channels)
    forces = named(
        [name for name in sensors if name.casefold() == "force"] if force is None else force
    )
    sensors = [name for name in sensors if name not in forces]
    if not sensors:
        raise InputError("The record has no channel of response", file=record.origin)
    return forces, sensors


def _band(band: str | Sequence[float] | None) -> tuple[float, float] | None:
    if band is None:
        return None
    try:
        low, high = map(float, band.split(",") if isinstance(band, str) else band)
    except (TypeError, ValueError) as error:
        remedy = "Give two frequencies in Hz, such as 0.5,20"
        raise InputError(f"'{band}' is not a band", place="band", remedy=remedy) from error
    return low, high
