"""Each line of the list, in plain words."""

from datetime import datetime, tzinfo

from wattsplit.learning.state import LearningState
from wattsplit.learning.taught import Taught
from wattsplit_models.appliance import title


def lines(state: LearningState, own_labels: dict[str, str], zone: tzinfo) -> dict[int, str]:
    """By id. Appliances go by today's names, but for the one that a `name` replaced."""
    now, then, texts = own_labels | state.labels(), dict(own_labels), {}
    for line in state.taught:
        labels = then if line.action == "name" else now
        subject, into = (title(name, labels.get(name, "")) for name in (line.appliance, line.into))
        texts[line.id] = _words(line, subject, into, zone)
        if line.label and (line.action == "name" or not then.get(line.appliance)):
            then[line.appliance] = line.label
    return texts


def _words(line: Taught, subject: str, into: str, zone: tzinfo) -> str:
    if line.span:
        start, stop = (datetime.fromtimestamp(ts, zone) for ts in line.span)
        day = "" if start.date() == stop.date() else f"{stop.day} {stop:%b}, "
        verb = {"mark": "ran", "absence": "was off", "switch": "was switched on"}[line.action]
        return f"{subject} {verb} from {start.day} {start:%b}, {start:%H:%M} to {day}{stop:%H:%M}"
    if line.action == "lend" and not line.plug:
        return f"{subject} was measured in an imported file"
    topic = f" on {line.plug.topic}" if line.plug else ""
    return {
        "kind": f"The home has: {subject}{_listed(line, subject)}",
        "lend": f"{subject} {'had' if line.is_taken_back else 'has'} a plug{topic}",
        "name": f"{subject} is called {line.label}",
        "merge": f"{subject} is a part of {into}",
        "dismiss": f"{subject} is dismissed",
        "count": f"{subject} is counted without a name",
    }[line.action]


def _listed(line: Taught, subject: str) -> str:
    kind = title(line.kind)
    facts = [kind not in subject and kind, line.watts and f"{line.watts:,.0f} W"]
    return f" ({', '.join(fact for fact in facts if fact)})" if any(facts) else ""
