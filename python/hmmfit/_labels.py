"""Labels in their own type. The engine and model files know them only as the names of states."""

from typing import Any

import numpy as np

from ._base import Array
from ._table import Table, flat_labels

LOOKED_AT = 1000
"""The number of labels among which one is sought that shows their type."""
BOOLEANS = {"false": False, "true": True}


def label_type(labels: Any, table: Table) -> type | None:
    """bool, int, float or str, if the first labels show which. `labels` is as in `HMM.fit`."""
    if labels is None:
        return None
    if isinstance(labels, str):
        if labels not in table.names or table.matrix is not None:
            return None
        labels = table.columns[table.names.index(labels)]
    # NumPy would turn a series of integers into floats if one is missing.
    first = labels.head(LOOKED_AT).to_list() if hasattr(labels, "head") else flat_labels(labels)[0][:LOOKED_AT].tolist()
    for value in first:
        if type(value) in (bool, int, float, str) and value == value and value != "_":
            return type(value)
    return None


def state_labels(names: list[str], kind: type | None) -> Array | None:
    """The label of each state, or None if it is the state's number. Without a `kind`, the spelling decides."""
    if kind in (None, int) and names == [str(state) for state in range(len(names))]:
        return None
    values = [_value(name, kind) for name in names]
    kinds = {type(value) for value in values}
    if kind is None and str in kinds:
        # Among words, "1" is a word too. But the names of states without a label say nothing.
        words = [value for value in values if isinstance(value, str) and not value.startswith("unlabelled-")]
        values = [*names] if words else values
    return np.array(values, object if str in kinds else None)


def _value(name: str, kind: type | None) -> Any:
    """The value that is spelled so, or else the name itself."""
    if kind in (None, bool) and name in BOOLEANS:
        return BOOLEANS[name]
    for number in (int, float):
        if kind in (None, number):
            try:
                value = number(name)
            except ValueError:
                continue
            if kind is float or str(value) == name:
                return value
    return name
