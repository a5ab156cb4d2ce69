"""Names in NATS for topics and meters. Topics convert as the MQTT listener converts them."""

from wattsplit_models.errors import InputError

INPUT = "wattsplit-in"  # the mappings give <INPUT>.<partition>.<meter>.<reading or command>
KEPT = "$MQTT.msgs."  # the listener stores a message of QoS 1 or 2 under this and its subject
RETAINED_STREAM, RETAINED = "$MQTT_rmsgs", "$MQTT.rmsgs."  # and a retained one here

_TO_KEY, _FROM_KEY = str.maketrans(".:", "/="), str.maketrans("/=", ".:")


def key_of(meter: str) -> str:
    """A key may hold neither a colon nor two dots in a row."""
    return meter.translate(_TO_KEY)


def meter_of(key: str) -> str:
    return key.translate(_FROM_KEY)


def subject_of(topic: str) -> str:
    levels = topic.split("/")
    if any(map(str.isspace, topic)) or {"*", ">"} & set(levels):
        raise InputError(f"NATS cannot carry the topic {topic!r}: rename it on the device")
    return ".".join(level.replace(".", "//") or "/" for level in levels)


def subjects_of(wanted: str) -> list[str]:
    """For a topic, or a tree such as `a/#`, which includes `a`."""
    root = subject_of(wanted.removesuffix("/#"))
    return [root, f"{root}.>"] if wanted.endswith("/#") else [root]


def topic_of(subject: str) -> str:
    """The topic on which a message in an input stream was published."""
    levels = subject.removeprefix(KEPT).split(".")
    if levels[0] == INPUT:
        levels[:2] = ["wattsplit"]
    if "/" in subject:
        levels = ["" if level == "/" else level.replace("//", ".") for level in levels]
    return "/".join(levels)
