"""Commands that read and merge logger files."""

from collections.abc import Callable
from typing import Any

from kingpost.cli.options import DEFAULT_OUT, Out, conclude
from kingpost.cli.reading import Files, reads_records


@reads_records
def inspect(files: Files, **reading: Any) -> None:
    """Show what was read: channels, units, step, gaps, and every row set aside."""
    import pandas as pd

    from kingpost import units
    from kingpost.commands import records

    table = records.inspect(files, **reading)
    print(table.attrs["answer"])
    shown = table.iloc[:, :9] if "mode" in table else table.drop(columns=["first", "last"])
    for name in {"step", "longest_gap"} & set(shown):
        shown[name] = shown[name].map(units.spell_duration, na_action="ignore")
    if len(shown):
        with pd.option_context("display.unicode.east_asian_width", True):
            print(f"\n{shown.to_string(index=False, na_rep='-', float_format='{:.7g}'.format)}\n")
    if "mode" in table and shown.shape != table.shape:
        print(
            f"The shapes have {table.shape[1] - shown.shape[1]} more columns; convert writes all."
        )
    for note in table.attrs["notes"]:
        told = note.removeprefix(f"{files[0]}: ") if len(files) == 1 else note
        print(told if told == note else told[0].upper() + told[1:])


@reads_records
def convert(files: Files, out: Out = DEFAULT_OUT, **reading: Any) -> None:
    """Merge logger files into one record.csv, as stress or as means if asked."""
    from kingpost.commands import records

    table = records.convert(files, out=out, **reading)
    conclude("\n".join([*table.attrs["notes"], table.attrs["answer"]]), out)


COMMANDS: dict[str, Callable[..., None]] = {"inspect": inspect, "convert": convert}
