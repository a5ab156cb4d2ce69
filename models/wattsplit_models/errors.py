"""The error that users can mend, and its wording."""

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """The user's data, model or settings are at fault. The message is one line naming the cause."""


class Fault(NamedTuple):
    place: tuple[str | int, ...]
    cause: str
    kind: str  # pydantic's

    def __str__(self) -> str:
        return ": ".join(filter(None, [dotted(self.place), self.cause]))


def first_fault(error: "ValidationError") -> Fault:
    """An unknown key comes first, since a misspelt one explains a missing one."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
    place = tuple(part for part in fault["loc"] if part != "[key]")
    return Fault(place, cause.removeprefix("Value error, "), fault["type"])


def dotted(place: tuple[str | int, ...]) -> str:
    """Lists count from 1."""
    return ".".join(str(part + 1 if isinstance(part, int) else part) for part in place)
