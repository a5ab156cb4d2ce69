"""What an import brings to learning: more history, and appliances' columns, which are as plugs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from wattsplit.learning.lessons import Editor
from wattsplit.store.plugs import PlugMinutes
from wattsplit_models.arrays import Array, Arrays
from wattsplit_models.errors import InputError


class Imported(NamedTuple):
    now_ts: int  # the end of the meter's latest minute
    labels: Arrays  # by the column's name, (n, 2) times and watts
    is_news: bool  # history has changed
    is_replacing: bool


def take_labels(
    imported: Imported, plugs: PlugMinutes, teach: Callable[[Callable[[Editor], None]], None]
) -> tuple[bool, list[str]]:
    """Returns whether any watts were new, and the faults."""
    is_news, faults = False, []

    def take(editor: Editor, column: str) -> None:
        nonlocal is_news
        rows = imported.labels[column]
        is_news |= _add(plugs, editor.measure(column), rows, imported.is_replacing)

    for column in imported.labels:
        try:
            teach(partial(take, column=column))
        except (InputError, OSError) as error:
            faults.append(f"{column} is not learned from: {error}")
    return is_news, faults


def _add(plugs: PlugMinutes, appliance: str, rows: Array, is_replacing: bool) -> bool:
    before = plugs.read(appliance)
    plugs.add(appliance, list(map(tuple, rows.tolist())), is_replacing)
    return not np.array_equal(before, plugs.read(appliance))
