"""The table that a twin returns."""

from collections.abc import Mapping, Sequence
from typing import Self

import pandas as pd


class Result(pd.DataFrame):
    """A DataFrame with the command's printed `answer`, its `notes` and its channels' `units`.

    The three are kept in `attrs`. Copies and slices keep them, and they go on describing the whole
    run. A subclass that attaches further tables lists their names in `_metadata`.
    """

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        answer: str,
        *,
        units: Mapping[str, str] | None = None,
        notes: Sequence[str] = (),
    ) -> Self:
        result = cls(table, copy=False)
        result.attrs = {"answer": answer, "units": dict(units or {}), "notes": tuple(notes)}
        return result

    @property
    def _constructor(self) -> type[Self]:
        return type(self)

    # Joining the results of different runs leaves no attrs.
    @property
    def answer(self) -> str:
        return self.attrs.get("answer", "")

    @property
    def notes(self) -> tuple[str, ...]:
        return self.attrs.get("notes", ())

    @property
    def units(self) -> dict[str, str]:
        return self.attrs.get("units", {})
