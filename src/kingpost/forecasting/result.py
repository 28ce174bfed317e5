"""What `forecast` and `backtest` return, and what they record of the run."""

from typing import Any

import pandas as pd

from kingpost.forecasting.job import Job
from kingpost.forecasting.walk import Walk
from kingpost.results import Result


class ForecastTable(Result):
    """The forecasts, with the run's `scores` and, if it was asked for, its `sweep` of windows."""

    _metadata = ["scores", "sweep"]
    scores: pd.DataFrame | None = None
    sweep: pd.DataFrame | None = None


def forecast_table(
    table: pd.DataFrame,
    answer: str,
    job: Job,
    scores: pd.DataFrame,
    sweep: pd.DataFrame | None = None,
) -> ForecastTable:
    result = ForecastTable.of(table, answer, units=job.record.units, notes=job.record.notes)
    result.scores, result.sweep = scores, sweep
    return result


def run_facts(job: Job, walked: Walk) -> dict[str, Any]:
    """The entries of `run.json` that are particular to forecasts."""
    return {
        "model": job.method.model,
        "step_seconds": job.step,
        "origins": sum(len(plan.origins) for plan in job.schedules),
        "model_seconds": {name: round(spent, 3) for name, spent in walked.seconds.items()},
        "drivers_known_in_advance": list(job.drivers),
        "notes": [*job.record.notes, *job.notes],
    }
