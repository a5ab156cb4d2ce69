"""A meter's state of learning, as `wattsplit teach` prints it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from wattsplit_models.appliance import title

Json = dict[str, Any]
Clock = Callable[[float], str]

_STATES = {
    "counted": "",
    "waiting": "not in the model yet",
    "proposed": "name it to have it counted",
    "dismissed": "dismissed",
    "merged": "merged",
}


def describe(state: Json) -> str:
    def clock(ts: float) -> str:
        return f"{datetime.fromtimestamp(ts, ZoneInfo(state['time_zone'])):%Y-%m-%d %H:%M}"

    parts = (
        list(_phase(state, clock)),
        [line for each in state["appliances"] for line in _appliance(each, clock)],
        list(_lessons(state.get("lessons", []))),
        [f"Undone: {each['text']}" for each in state.get("undone", [])],
    )
    return "\n\n".join("\n".join(lines) for lines in parts if lines)


def _lessons(lessons: list[Json]) -> Iterator[str]:
    if lessons:
        yield "What it was taught (`wattsplit teach undo NUMBER` takes one back):"
    for each in reversed(lessons):
        yield f"{each['id']:4}  {each['text']}"


def _phase(state: Json, clock: Clock) -> Iterator[str]:
    done = f" ({state['progress']:.0%})" if state.get("progress") else ""
    yield f"{state['meter']} ({state['time_zone']}) is {state['phase']}: {state['text']}{done}"
    if review := state.get("review"):
        drift = "" if state["drift"] is None else f"; drift is {state['drift']:.1%}"
        yield f"Last review, {clock(review['ts'])}: {review['reason']}{drift}"
    if watch := state.get("watch"):
        left_s = watch["until_ts"] - state["now_ts"]
        when = f"in {left_s:.0f} s or later" if left_s > 0 else "when you like"
        yield (
            f"Watching {watch['appliance']}: the load has changed by {watch['rise_w']:+,} W. "
            f"Switch it off {when}, and run `wattsplit teach off` as you do."
        )


def _appliance(each: Json, clock: Clock) -> Iterator[str]:
    remark = _STATES[each["state"]]
    yield f"{each['id']}: {each['label']}" + (f" ({remark})" if remark else "")
    if each["state"] in ("dismissed", "merged"):
        return
    if each["state"] == "counted" and (week := each["last_week"])["runs"]:
        runs = f"{week['runs']} run{'s' * (week['runs'] > 1)} of about {week['minutes']} min"
        yield f"    {runs} in the last 7 days, {week['energy_kwh']:.1f} kWh"
    elif found := each["found"]:
        hours = ", ".join(found["usual_hours"])
        guess = f"; perhaps: {title(found['kind'])}" if found["kind"] and each["is_unnamed"] else ""
        yield (
            f"    {found['watts']:,.0f} W for {found['minutes']:.0f} min, "
            f"{found['runs_per_week']:.0f} runs a week, "
            f"{'mostly ' + hours if hours else 'at any hour'}{guess}"
        )
        if each["is_unnamed"]:
            yield f"    ran at {', '.join(clock(start) for start, _ in found['examples'][-3:])}"
    if plug := each["plug"]:
        topic, minutes = f" on {plug['topic']}" if plug["topic"] else "", plug["minutes"] or 0
        yield f"    plug{topic}: {plug['text']}; {minutes:,} min stored"
    if each["note"]:
        yield f"    {each['note']}"
