"""The reader's errors name the commands' options. A Python caller is told the keywords instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from wattsplit_models.errors import InputError

# In order: each pattern takes what those before it left.
_REWORDINGS = (
    (r"--(column|unit) '([^']+)=([^'=]+)'", r'\1s={"\2": "\3"}'),
    (r"--(column|unit) ([^=,:']+)=([\w-]+)", r'\1s={"\2": "\3"}'),
    (r"--column (\w+)=", r'columns={"\1": ...}'),
    (r"(units=\{.*?)\} --unit (k?W)", r'\1, "*": "\2"}'),
    (r"--unit (k?W)", r'units="\1"'),
    (r"--(column|unit)\b", r"\1s="),
    (r"--date-order (dmy|mdy)", r'date_order="\1"'),
    (r"--(decimal|timezone) (point|comma|UTC|\w+/\w+)", r'\1="\2"'),
    (r"(?<!\S)--([a-z]+)-([a-z]+)", r"\1_\2="),
    (r"(?<!\S)--([a-z]+)", r"\1="),
    (r"=:", ":"),
    (r", or a plug's file", ""),
)


def for_python(message: str) -> str:
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message


@contextmanager
def worded_for_python() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        error.args = (for_python(str(error)),)
        raise
