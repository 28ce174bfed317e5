"""Options that many commands share, and the closing words of each."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

DEFAULT_OUT = Path("kingpost-out")

Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
Report = Annotated[bool, Option("--report/--no-report", help="Write report.html.")]
Seed = Annotated[int, Option(min=0, help="Seed of the random numbers.")]
Workers = Annotated[int | None, Option(min=1, help="Cores to use on this machine.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to work on.")]
Study = Annotated[Path, Argument(metavar="STUDY", help="A study file (TOML).")]


def conclude(answer: str, out: Path) -> None:
    print(f"{answer}\nResults are in {out}")
