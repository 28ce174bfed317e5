"""`demo`: both jobs on simulated examples, which stay as files to copy and edit."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from kingpost.commands.forecast import forecast
from kingpost.commands.identify import identify
from kingpost.commands.records import load
from kingpost.diagnosis.result import Diagnosis
from kingpost.diagnosis.study import read_study
from kingpost.examples.bridge import TRUTH, write_bridge
from kingpost.examples.site import GAUGES, write_site
from kingpost.files import PathLike
from kingpost.outputs import Run, publish
from kingpost.report.demo import demo_page

_CHANNEL = GAUGES[2]


@dataclass(frozen=True)
class Demo:
    answer: str
    forecast: pd.DataFrame = field(repr=False)
    diagnosis: Diagnosis = field(repr=False)


def demo(
    out: PathLike = "kingpost-demo",
    *,
    report: bool = True,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Demo:
    """Write the examples under `out`, unless they are there already, and run both jobs on them."""
    run, folder = Run("demo", {}, seed), Path(out)
    site, bridge = folder / "site", folder / "bridge"
    fresh = not bridge.exists()
    _write_once(site, write_site, seed)
    _write_once(bridge, write_bridge, seed)
    common = {"report": report, "seed": seed, "workers": workers, "scheduler": scheduler}
    record = load(site / "logger", gauges=site / "gauges.toml", every="1h")
    ahead = forecast(record, out=folder / "forecast", channel=_CHANNEL, horizon="1-24", **common)
    found = identify(bridge / "study.toml", out=folder / "damage", **common)  # type: ignore[arg-type]
    study = read_study(bridge / "study.toml")
    answer = "\n".join(
        [
            f"Damage, in a simulated bridge{f' where {TRUTH} of its stiffness' * fresh}:",
            found.answer.partition("\n")[0],
            "Forecast, of a simulated strain gauge:",
            ahead.answer,
        ]
    )
    page = demo_page(answer, record, ahead, study, found) if report else None
    inputs, calls = [*record.sources, *study.inputs], found.likelihood_calls
    publish(folder, run, {"report.html": page}, inputs, likelihood_calls=calls)
    return Demo(answer, ahead, found)


def _write_once(folder: Path, write: Callable[[Path, int], Path], seed: int) -> None:
    """An example that exists may hold the user's edits, so it is left alone."""
    if not folder.exists():
        draft = folder.with_name(f".{folder.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        write(draft, seed)
        draft.rename(folder)
