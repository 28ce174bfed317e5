"""Long tables, in which columns of labels say which sensor each row is from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kingpost.errors import InputError
from kingpost.readers import time_columns
from kingpost.readers.headings import is_bookkeeping, labels_of, role_of
from kingpost.readers.raw import RawTable, is_text
from kingpost.readers.reading import ReadContext

Columns = dict[str, np.ndarray | None]  # The numbers in each column; None for one of words.

MOST_CHANNELS = 20_000

# Telling a column of sensors' names from one of remarks. All by judgement.
LABELLED_ROWS = 50_000  # Rows in which the labels are counted.
FEW_LABELS = 50  # More labels than this must repeat,
MOST_DISTINCT = 0.9  # so that there are at most this many for each row.
SHARED_TIMES = 0.2  # Labels are sensors if this share of the rows has another label's time,
TURNS = 0.97  # or if the label changes in this share of them,
FEWEST_TURNS = 20  # over more rows than this.


class LabelVaries(Exception):
    """A column that named one sensor in the earlier rows names another here."""

    def __init__(self, column: str) -> None:
        super().__init__(column)
        self.column = column


class SensorRows(NamedTuple):
    label: str  # "" in a wide table.
    unit: str
    rows: np.ndarray | slice


def key_columns(
    table: RawTable, columns: Columns, times: np.ndarray, timed: np.ndarray, context: ReadContext
) -> list[str]:
    """The columns that say which sensor each row is from; none in a wide table."""
    if context.options.by:
        return [time_columns.find(name, table) for name in context.options.by]
    if table.verbatim or not timed.any():
        return []
    keys: list[str] = []
    group = np.zeros(timed.sum(), int)  # Each row's sensor, by the keys so far.
    has_value_column = any(role_of(name) == "value" for name in columns)
    for name, values in columns.items():
        if not _may_label(name, values, table):
            continue
        codes, labels = labels_of(table.columns[name])
        finer = pd.factorize(group * len(labels) + codes[timed])[0]
        worded, first_label = values is None, labels[codes[timed][0]]
        named = _names_sensors(name, worded, has_value_column)
        if finer.max() > group.max():
            is_key = named or _interleaves(times[timed], group, finer, worded)
        else:
            is_key = named and has_value_column and not keys and first_label != ""
        if named and not keys and name not in context.keys:
            # One station's name throughout is left out of its channels' names, until another comes.
            constant = "" if is_key else first_label
            if context.constants.setdefault(name, constant) != constant:
                raise LabelVaries(name)
        if is_key or name in context.keys:
            keys, group = [*keys, name], finer
    return keys


def _names_sensors(heading: str, worded: bool, has_value_column: bool) -> bool:
    role = role_of(heading)
    if role == "label" or (role == "key" and worded):
        return True
    is_general = heading.lower().strip("_") in ("name", "id", "label", "field")
    return is_general and worded and has_value_column


def _may_label(name: str, values: np.ndarray | None, table: RawTable) -> bool:
    role, column = role_of(name), table.columns[name]
    if values is None:
        fits = role in ("", "key", "label", "counter") and is_text(column)
        fits = fits and time_columns.shape_of(column) == "other"
    else:
        numbered = role in ("key", "label") or name.lower() == "id"
        fits = numbered and is_bookkeeping("label", values)
    most = min(MOST_CHANNELS, max(MOST_DISTINCT * len(column), FEW_LABELS))
    return fits and len(column[:LABELLED_ROWS].unique()) <= most


def _interleaves(times: np.ndarray, group: np.ndarray, finer: np.ndarray, worded: bool) -> bool:
    """Whether rows of different labels share their times, or take turns."""
    order = np.lexsort((finer, times, group))
    changes, shared = np.diff(finer[order]) != 0, np.diff(times[order]).astype(float) == 0
    if (changes & shared).mean() > SHARED_TIMES:
        return True
    return bool(
        worded and len(finer) > max(FEWEST_TURNS, 2 * finer.max()) and changes.mean() > TURNS
    )


def sensor_rows(
    table: RawTable, keys: list[str], unit: str | None, timed: np.ndarray, context: ReadContext
) -> Iterator[SensorRows]:
    """The timed rows of each sensor, and of each of its units if a `unit` column gives them."""
    if not keys:
        yield SensorRows("", "", slice(None) if timed.all() else timed)
        return
    each = " and ".join(map(repr, keys))
    context.decide(table.origin, f"the table is long, with a channel for each {each}")
    coded = [labels_of(table.columns[name]) for name in ([*keys, unit] if unit else keys)]
    rows = np.flatnonzero(timed)
    codes_by_row = pd.DataFrame({at: codes[rows] for at, (codes, _) in enumerate(coded)})
    groups = codes_by_row.groupby(list(codes_by_row.columns), sort=False)
    if groups.ngroups > MOST_CHANNELS:
        problem = f"'{keys[0]}' names over {MOST_CHANNELS:,} sensors"
        raise InputError(problem, file=table.origin, remedy="Name the right column with --by")
    for members in sorted(groups.indices.values(), key=lambda members: members[0]):
        own = rows[members]
        words = [labels[codes[own[0]]] for codes, labels in coded]
        if label := ".".join(filter(None, words[: len(keys)])):
            yield SensorRows(label, words[-1] if unit else "", own)
        else:
            context.set_aside(table.origin, f"no {keys[0]} is named", table.rows[own])
