"""The one way to store a state: an `.npz` of plain arrays, with a version and a JSON header.

Nothing is pickled, so opening a state runs no code from it.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kingpost.errors import InputError

Arrays = Mapping[str, np.ndarray]


def pack(arrays: Mapping[str, ArrayLike]) -> bytes:
    """The bytes of an `.npz` file that holds these arrays of numbers or text."""
    # `numpy.savez` can be told not to pickle only from NumPy 2.2. Before that, it stores the
    # keyword as one more array.
    plain: dict[str, Any] = {name: np.asarray(array) for name, array in arrays.items()}
    objects = [name for name, array in plain.items() if array.dtype.hasobject]
    if objects:
        raise TypeError(f"Python objects cannot be stored without pickle: {objects}")
    buffer = io.BytesIO()
    np.savez(buffer, **plain)
    return buffer.getvalue()


def unpack(blob: bytes) -> dict[str, np.ndarray]:
    """The arrays in the bytes of an `.npz` file."""
    with _reading(), np.load(io.BytesIO(blob), allow_pickle=False) as file:
        # Stores that Kingpost 0.1 wrote on NumPy 2.1 hold that keyword among their arrays.
        return {name: file[name] for name in file.files if name != "allow_pickle"}


def pack_array(array: np.ndarray) -> bytes:
    """The bytes of an `.npy` file, for stores that keep many small arrays one by one."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def unpack_array(blob: bytes) -> np.ndarray:
    """The array in the bytes of an `.npy` file."""
    with _reading():
        return np.load(io.BytesIO(blob), allow_pickle=False)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, EOFError, ValueError) as error:
        remedy = "Restore the store from a backup, or delete it to start afresh"
        raise InputError("The stored arrays are damaged", remedy=remedy) from error


class SavedState(NamedTuple):
    """A state taken apart: whatever JSON can hold, and its arrays."""

    header: dict[str, Any]
    arrays: Arrays


@dataclass(frozen=True)
class StateFormat:
    """How one kind of state is stored.

    `name` and `remedy` word the error for a state that cannot be read. `upgrades` has, for each
    older version that still opens, a function from its arrays to the present header and arrays.
    """

    name: str
    version: int
    remedy: str
    upgrades: Mapping[int, Callable[[Arrays], SavedState]] = field(default_factory=dict)

    def encode(self, header: Mapping[str, Any], arrays: Arrays) -> dict[str, np.ndarray]:
        """The state's arrays with two more, `version` and `header`, ready for `pack`."""
        text = np.frombuffer(json.dumps(header).encode(), np.uint8)
        return {"version": np.array(self.version), "header": text, **arrays}

    @contextmanager
    def decoding(self, stored: Arrays) -> Iterator[SavedState]:
        """Undo `encode`, upgrading an older version.

        The state is rebuilt inside the `with` block, where a missing or misshapen part is
        reported as damage.
        """
        try:
            version = int(stored["version"])
            if version == self.version:
                arrays = {
                    name: stored[name] for name in stored if name not in ("version", "header")
                }
                yield SavedState(json.loads(stored["header"].tobytes()), arrays)
            elif version in self.upgrades:
                yield self.upgrades[version](stored)
            else:
                problem = (
                    f"The saved {self.name} is of another version: format {version},"
                    f" not {self.version}"
                )
                raise InputError(problem, remedy=self.remedy)
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved {self.name} is damaged", remedy=self.remedy) from error


def matching(arrays: Arrays, blanks: Arrays) -> dict[str, np.ndarray]:
    """The arrays named in `blanks`, checked to have the same shapes and fields.

    Compiled code does not check its indices, so it must never be given any others.
    """
    checked = {}
    for name, blank in blanks.items():
        array = arrays[name]
        if array.shape != blank.shape or array.dtype != blank.dtype:
            raise ValueError(f"The array '{name}' has the wrong shape or type")
        # Equal types may still differ in their flags, for which Numba would compile afresh.
        checked[name] = np.ascontiguousarray(array).view(blank.dtype)
    return checked


def renamed(records: np.ndarray, dtype: np.dtype, old_names: Mapping[str, str]) -> np.ndarray:
    """Records copied field by field into `dtype`. `old_names` maps a field to its former name."""
    result = np.zeros(records.shape, dtype)
    for name in dtype.names or ():
        result[name] = records[old_names.get(name, name)]
    return result
