"""What a column's heading says of its part in a table, where that is not to hold readings."""

import re
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as arrow

from kingpost import units
from kingpost.tables.cells import unquoted

ColumnRole = Literal["counter", "status", "label", "key", "unit", "value", "remark", ""]

_SENSOR = (
    "sensor|channel|gauge|gage|instrument|device|node|logger|station|point|pier|location|tag|series"
    "|signal|parameter|variable|quantity|measurand|metric|measurement|kanal|messstelle|capteur"
    "|датчик|测点|传感器|通道|測点"
)
_ROLES: dict[ColumnRole, str] = {
    "counter": r"(record|rec|row|line|scan|sample|seq|sequence|serial)?"
    r"( ?(no|nr|num|number|id|index|counter))?|unnamed \d+|序号",
    "status": r"(.* )?(status|flags?|quality|qc|qa|state|valid|error code|状态)( .*)?",
    "label": rf"({_SENSOR}) ?(id|no|nr|number|name|code|编号|名称)",  # Always names a sensor.
    "key": _SENSOR,  # Names a sensor if it holds words.
    "unit": "(eng(ineering)? )?units?( of measure(ment)?)?|uom|einheit|unit[éà]|unidade?|单位",
    "value": "values?|val|readings?|result|data|(mess)?wert|valeur|valor|数值|测值|值|значение",
    "remark": "remarks?|comments?|notes?|operator|observer|weather|备注",
}


@lru_cache(65536)
def plain_heading(heading: str) -> str:
    """A heading as words in lower case, without its unit: `SensorID (-)` is `sensor id`."""
    name = re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", units.split_unit(heading)[0])
    return re.sub(r"[\W_]+", " ", re.sub("[#№]", " no", name)).strip().lower() or heading


@lru_cache(65536)
def role_of(heading: str) -> ColumnRole:
    """The role that a heading names; "" for that of an ordinary channel."""
    for role, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain_heading(heading)):
            return role
    return ""


def is_bookkeeping(role: ColumnRole, values: np.ndarray) -> bool:
    """Whether a column's numbers fit a role other than readings. With no role, they must count."""
    known = values[np.isfinite(values)]
    if role in ("key", "value") or (known != np.round(known)).any():
        return False
    if role in ("remark", "unit"):
        return not len(known)
    return bool(role) or (len(known) > 2 and bool((np.diff(known) == 1).all()))


def labels_of(column: arrow.Array) -> tuple[np.ndarray, list[str]]:
    """A code for each row's label, and the labels. An empty cell has the label ''."""
    coded = column.cast(arrow.string()).fill_null("").dictionary_encode()
    texts = np.array([unquoted(text) for text in coded.dictionary.to_pylist()], object)
    codes, labels = pd.factorize(texts)
    return codes[coded.indices.to_numpy()], list(labels)
