"""What the analyses of a record share: some options, and how the record is read."""

from typing import TYPE_CHECKING, Annotated, Any

from kingpost.commands.common import Duration, Names
from kingpost.errors import InputError
from kingpost.options import Option
from kingpost.read_options import LoadOptions

if TYPE_CHECKING:
    from kingpost.record import Record

Step = Annotated[
    Duration, Option("DURATION", "The length of a step; by default the usual interval.", raw=True)
]
Temperature = Annotated[
    Names,
    Option(
        "NAME",
        "A thermometer, in place of those guessed from units and names; or none.",
        many=True,
        raw=True,
    ),
]
Driver = Annotated[
    Names, Option("NAME", "Another cause to allow for, such as water level.", many=True, raw=True)
]


def load_whole(source: Any, reading: LoadOptions) -> "Record":
    """The record with all its channels, since any may help those that were asked for."""
    from kingpost.series.loading import load_record

    record = load_record(source, reading.without("channel"))
    if len(record.frame) < 2:
        remedy = "Give a record with more readings"
        raise InputError("The record has fewer than two rows", file=record.origin, remedy=remedy)
    return record
