"""Puts a meter's results into a job's output, and counts them for the metrics."""

from wattsplit.core import lifetime
from wattsplit.core.counters import Counters
from wattsplit.core.jobs import JobOutput
from wattsplit.core.meter import Result
from wattsplit.core.payloads import compact


def publish(output: JobOutput, name: str, results: list[Result]) -> bool:
    """Says whether there was a window among them."""
    has_window = False
    for kind, payload in results:
        data = compact(payload)
        output.messages.append((name, kind, data))
        output.counts["results", kind] += 1
        if kind == "live":
            for flag in payload["flags"]:
                output.counts["result_flags", flag] += 1
        elif kind == "window":
            has_window = True
            if payload["appliances"]:
                output.distance_w.append(payload["pattern"]["distance_w"])
            if load_w := sum(payload["load_w"]):
                output.unexplained.append(sum(payload["other_w"]) / load_w)
        elif kind == "alert":
            output.alerts.append((name, payload))
        elif kind == "reply":
            output.counts["commands", "unknown" if "error" in payload else payload["command"]] += 1
    return has_window


def copy_counters(output: JobOutput, name: str, counters: Counters) -> bytes:
    output.counters.append((name, data := compact(lifetime.of(counters))))
    return data
