"""What each command prints of its twin's result."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

Twin = Callable[..., Any]
_COLUMNS_OF_MODES = 9  # as many as fit a terminal


def answer(twin: Twin, given: Mapping[str, Any]) -> None:
    print(f"{twin(**given).answer}\nResults are in {given['out']}")


def demo(twin: Twin, given: Mapping[str, Any]) -> None:
    where = given["out"] / "report.html" if given["report"] else given["out"]
    print(f"{twin(**given).answer}\nResults are in {where}")


def convert(twin: Twin, given: Mapping[str, Any]) -> None:
    table = twin(**given)
    print(*table.notes, table.answer, f"Results are in {given['out']}", sep="\n")


def inspect(twin: Twin, given: Mapping[str, Any]) -> None:
    import pandas as pd

    from kingpost.units import spell_duration

    table, files = twin(**given), given["source"]
    print(table.answer)
    of_modes = "mode" in table
    shown = table.iloc[:, :_COLUMNS_OF_MODES] if of_modes else table.drop(columns=["first", "last"])
    for name in {"step", "longest_gap"} & set(shown):
        shown[name] = shown[name].map(spell_duration, na_action="ignore")
    if len(shown):
        with pd.option_context("display.unicode.east_asian_width", True):
            print(f"\n{shown.to_string(index=False, na_rep='-', float_format='{:.7g}'.format)}\n")
    if of_modes and (more := table.shape[1] - shown.shape[1]):
        print(f"The shapes have {more} more columns; convert writes all.")
    for note in table.notes:
        told = note.removeprefix(f"{files[0]}: ") if len(files) == 1 else note
        print(told if told == note else told[0].upper() + told[1:])


def notify(twin: Twin, given: Mapping[str, Any]) -> None:
    table = twin(**given)
    print(table.answer)
    sys.exit(0 if table["accepted"].all() else 1)
