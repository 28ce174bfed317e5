"""The report on modes identified from a record."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kingpost.record import Record
from kingpost.report.charts import chart, line, points, thin
from kingpost.report.page import Figure, Section, Table, page
from kingpost.vibration import IdentifiedModes
from kingpost.vibration.signals import principal_spectra
from kingpost.words import counted, listed

_NAMED, _DRAWN, _PER_CHART = 12, 24, 3


def modes_answer(modes: IdentifiedModes, sensors: Sequence[str], forces: Sequence[str]) -> str:
    drive = f"the response to {listed(forces)}" if forces else "the response alone"
    if not len(modes):
        return f"No mode stands above the noise in {drive}. A longer record may show some."
    named = ", ".join(f"{frequency:.4g}" for frequency in modes.frequencies[:_NAMED])
    more = f", and more up to {modes.frequencies[-1]:.4g} Hz" if len(modes) > _NAMED else ""
    count = counted(len(modes), "mode was", "modes were")
    dead = [
        name for name, unknown in zip(sensors, np.isnan(modes.shapes[0]), strict=True) if unknown
    ]
    left = f" Left out as not vibrating or mostly missing: {listed(dead)}." if dead else ""
    if not forces and any(name.startswith("column_") for name in sensors):
        left += (
            f" The columns have no names, so {listed(sensors, most=3)} counted as response."
            " Choose sensors with --channel, and name a shaker or ground motion with --force."
        )
    return f"{count} identified from {drive}, at {named} Hz{more}.{left}"


def modes_report(
    modes: IdentifiedModes, record: Record, responses: np.ndarray, rate: float, answer: str
) -> str:
    sections = [Section("Spectrum", [_spectrum(modes, responses, rate)])]
    if len(modes):
        sections.insert(0, Section("Modes", [_summary(modes)]))
    if len(modes) and len(record.channels) > 1:
        firsts = range(0, min(len(modes), _DRAWN), _PER_CHART)
        sections.append(Section("Shapes", [_shapes(modes, record.channels, at) for at in firsts]))
    if modes.dropped:
        rows = [(peak.frequency, peak.reason) for peak in modes.dropped]
        table = pd.DataFrame(rows, columns=["Frequency (Hz)", "Why it is left out"])
        sections.append(Section("Peaks not taken as modes", [Table(table)]))
    return page("Modes from a record", answer, [*sections, _record(modes, record, responses, rate)])


def _summary(modes: IdentifiedModes) -> Table:
    columns = {
        "Mode": np.arange(1, len(modes) + 1),
        "Frequency (Hz)": list(map(_plus_minus, modes.frequencies, modes.frequency_sd)),
        "Damping (%)": list(map(_plus_minus, 100 * modes.damping, 100 * modes.damping_sd)),
        "Shape error (%)": np.round(100 * np.sqrt(np.nansum(modes.shape_sd**2, axis=1)), 1),
    }
    caption = "One standard deviation. A shape's error is the length of its error over its own."
    return Table(pd.DataFrame(columns), caption, limit=150)


def _plus_minus(value: float, sd: float) -> str:
    digits = int(np.clip(1 - np.floor(np.log10(sd + 1e-300)), 0, 6))
    return f"{value:.{digits}f} ± {sd:.{digits}f}"


def _spectrum(modes: IdentifiedModes, responses: np.ndarray, rate: float) -> Figure:
    low, high = modes.band or (0, rate / 2)
    high = min(high, 1.5 * modes.frequencies[-1]) if len(modes) else high
    levels = principal_spectra(responses, rate, high / 600).loc[low / 2 : high]
    names = ("Strongest", "Second", "Third")
    curves = [thin(levels[rank]) for rank in levels.columns]
    traces = [line(curve.index, curve, names[rank], rank) for rank, curve in enumerate(curves)]
    dropped = np.array([peak.frequency for peak in modes.dropped if peak.frequency < high])
    for name, style, places in ("Mode", 3, modes.frequencies), ("Left out", 4, dropped):
        heights = np.interp(places, levels.index, levels[0])
        traces.append(points(places, heights, name, style))
    traces[-2] |= {"mode": "markers+text", "textposition": "top center", "cliponaxis": False}
    traces[-2] |= {"text": [str(number + 1) for number in range(len(modes))]}
    caption = (
        "The strongest independent motions at each frequency, with every channel scaled to unit "
        "variance. A mode beside a stronger one may show only in the lower curves."
    )
    axis = {"type": "log", "exponentformat": "power", "dtick": 1}
    return chart(traces, "Frequency (Hz)", "Spectral density (1/Hz)", caption, yaxis=axis)


def _shapes(modes: IdentifiedModes, sensors: Sequence[str], first: int) -> Figure:
    traces = []
    for i in range(first, min(first + _PER_CHART, len(modes))):
        largest, name = np.nanmax(abs(modes.shapes[i])), f"{i + 1}: {modes.frequencies[i]:.4g} Hz"
        bars = {"array": 2 * modes.shape_sd[i] / largest, "thickness": 1, "width": 3}
        trace = points(sensors, modes.shapes[i] / largest, name, i - first, error_y=bars)
        traces.append(trace | line(sensors, trace["y"], name, i - first, mode="lines+markers"))
    caption = "Bars span two standard deviations each way." if not first else ""
    axes = {"xaxis": {"type": "category"}, "yaxis": {"zeroline": True, "range": [-1.2, 1.2]}}
    return chart(traces, "Sensor", "Share of the largest reading", caption, showlegend=True, **axes)


def _record(modes: IdentifiedModes, record: Record, responses: np.ndarray, rate: float) -> Section:
    low, high = modes.band or (0, rate / 2)
    sentence = (
        f"{len(responses):,} samples at {rate:.6g} Hz ({len(responses) / rate:,.0f} s). "
        f"Modes were sought from {low:.3g} to {high:.4g} Hz."
    )
    columns = {
        "Sensor": record.channels,
        "Unit": [record.units.get(name) or "as logged" for name in record.channels],
        "Standard deviation": pd.DataFrame(responses).std(),
        "Noise": modes.noise,
    }
    table = Table(
        pd.DataFrame(columns), "Noise is the part that the other channels do not share.", 64
    )
    notes = [*record.notes, *modes.notes]
    return Section("The record", [sentence, table, notes] if notes else [sentence, table])
