"""Reading, inspecting and converting records."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kingpost.readers import read_record
from kingpost.readers.options import ReadOptions
from kingpost.record import Record

READING_KEYS = ("channel", "gauges", "every", *ReadOptions.model_fields)


def split(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that `load` takes, and the rest."""
    reading = {key: value for key, value in options.items() if key in READING_KEYS}
    return reading, {key: value for key, value in options.items() if key not in reading}


def load(
    source: Any, *, channel: Any = None, gauges: Any = None, every: Any = None, **options: Any
) -> Record:
    record = read_record(source, **options)
    if channel:
        record = record.select([channel] if isinstance(channel, str) else channel)
    return replace(record, frame=record.frame.resample(every).mean()) if every else record
