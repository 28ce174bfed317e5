"""Commands that read and merge logger files."""

from collections.abc import Callable
from typing import Any

from kingpost.cli.options import DEFAULT_OUT, Out, conclude
from kingpost.cli.reading import Files, reads_records


@reads_records
def inspect(files: Files, **reading: Any) -> None:
    """Show what was read: channels, units, step, gaps, and every row set aside."""
    from kingpost import units
    from kingpost.commands import records

    table = records.inspect(files, **reading)
    print(table.attrs["answer"])
    shown = table.iloc[:, :9] if "mode" in table else table.drop(columns=["first", "last"])
    for name in {"step", "longest_gap"} & set(shown):
        shown[name] = shown[name].map(units.spell_duration, na_action="ignore")
    if len(shown):
        print(f"\n{shown.to_string(index=False, na_rep='-', float_format='{:.7g}'.format)}\n")
    for note in table.attrs["notes"]:
        print(note)


@reads_records
def convert(files: Files, out: Out = DEFAULT_OUT, **reading: Any) -> None:
    """Merge logger files into one record.csv, as stress or as means if asked."""
    from kingpost.commands import records

    table = records.convert(files, out=out, **reading)
    conclude("\n".join([*table.attrs["notes"], table.attrs["answer"]]), out)


COMMANDS: dict[str, Callable[..., None]] = {"inspect": inspect, "convert": convert}
