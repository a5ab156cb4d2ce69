"""What users can say about their files, where the files do not say it themselves."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class FileOptions:
    columns: dict[str, str] = field(default_factory=dict)  # our name -> the file's: "a+b-c"
    appliances: tuple[str, ...] | None = None  # None takes all that can be; () takes none
    units: dict[str, str] = field(default_factory=dict)  # column, or "*" for all -> unit
    timezone: str | None = None  # of times that carry none
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    period_s: float | None = None
    hold_s: float | None = None
