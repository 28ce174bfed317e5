"""The parameters that several twins share."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field

from kingpost.files import PathLike
from kingpost.options import Option

Records = Annotated[
    Any,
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
Report = Annotated[bool, Option(text="Write report.html.")]
Seed = Annotated[int, Field(ge=0), Option("N", "Seed of the random numbers.")]
Workers = Annotated[int | None, Field(ge=1), Option("N", "Cores to use on this machine.")]
Scheduler = Annotated[str | None, Option("ADDRESS", "A Dask scheduler to work on.")]
Level = Annotated[
    float, Field(gt=0, lt=1), Option("SHARE", "The share of readings an interval should hold.")
]


def study_keys() -> Iterable[str]:
    from kingpost.diagnosis.study import StudyKeys

    return StudyKeys.model_fields
