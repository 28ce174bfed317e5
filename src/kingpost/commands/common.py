"""The parameters that several twins share."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from kingpost.files import PathLike
from kingpost.options import MOST_WORKERS, Option

if TYPE_CHECKING:
    from pandas import DataFrame, Series  # noqa: F401

    from kingpost.record import Record  # noqa: F401

# The forms that a `raw` option may take.
Names = str | Sequence[str] | None
Duration = str | float | timedelta | None
Time = str | float | datetime
_Limit = str | float | tuple[float | None, float | None]
Limits = _Limit | Sequence[str] | Mapping[str, _Limit] | None

Records = Annotated[
    "PathLike | Sequence[PathLike] | DataFrame | Series | Record",
    Option(
        "FILE...",
        "Logger files, or folders of them. In Python, also a DataFrame or a Series.",
        many=True,
    ),
]
StudyFile = Annotated[
    PathLike | None, Option("STUDY", "A study file (TOML). In Python, its keys may stand alone.")
]
Out = Annotated[
    PathLike | None,
    Option("DIR", "Folder for the results. In Python, nothing is written without it.", raw=True),
]
Title = Annotated[str | None, Option("TEXT", "The structure's name, for the report.")]
Report = Annotated[bool, Option(text="Write report.html.")]
Seed = Annotated[int, Field(ge=0), Option("N", "Seed of the random numbers.")]
Workers = Annotated[
    int | None, Field(ge=1, le=MOST_WORKERS), Option("N", "Cores to use on this machine.")
]
Scheduler = Annotated[str | None, Option("ADDRESS", "A Dask scheduler to work on.")]
Level = Annotated[
    float, Field(gt=0, lt=1), Option("SHARE", "The share of readings an interval should hold.")
]


def study_keys() -> Iterable[str]:
    from kingpost.diagnosis.study import StudyKeys

    return StudyKeys.model_fields
