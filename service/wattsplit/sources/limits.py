"""Why a message may be refused."""

REASONS = ("too_large", "too_deep", "bad_id", "malformed", "no_power", "bad_time", "implausible",
           "retained")  # fmt: skip


class Rejected(Exception):  # the text never quotes a payload: some hold a supply number
    """A message that cannot be used. `reason` is one of REASONS."""

    meter: str | None = None
    topic: str | None = None  # the configured source's

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def implausible(field: str, largest: float) -> Rejected:
    return Rejected("implausible", f"{field} is beyond ±{largest:,.0f}")
