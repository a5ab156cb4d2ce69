"""Which of a message's two arrivals counts."""

from types import SimpleNamespace

import pytest

from wattsplit.core.jobs import COMMAND, READING, make_input

pytest.importorskip("nats")

from wattsplit.cluster.arrivals import WAIT_S, Arrivals
from wattsplit.cluster.reader import Stored
from wattsplit.cluster.subjects import KEPT


def taken(stream, unfed_until=0, level="reading", every_s=1):
    """In `stream`, d3 is the direct copy of the reading at time 3, f3 its fed one, and z3 QoS 0."""
    kind = READING if level == "reading" else COMMAND
    arrivals = Arrivals(lambda _topic, data, *_: [make_input(kind, "m", int(data))])
    arrivals.unfed_until, inputs = unfed_until, []
    for seq, word in enumerate(stream.split(), 1):
        subject = KEPT * (word[0] == "f") + f"wattsplit-in.0.m.{level}"
        headers = {"Nmqtt-Pub": "0" if word[0] == "z" else "1"}
        message = SimpleNamespace(subject=subject, headers=headers, data=word[1:].encode())
        inputs += arrivals.inputs(Stored(seq, seq * every_s, message))
    return [each.sample.ts for each in inputs]


@pytest.mark.parametrize(
    ("stream", "times"),
    [
        pytest.param("d1 d2 f1 f2 z3", [1, 2, 3], id="all is well"),
        pytest.param("d3 f1 f2 f3", [1, 2, 3], id="the input stream had no leader"),
        pytest.param("d1 d2 d3 f3", [1, 2, 3], id="the listener's stream had none"),
        pytest.param("d3 d1 f1 d2 f2 d3 f3", [1, 2, 3], id="neither had, and the client repeats"),
        pytest.param("d2 d1 d3 f3", [1, 2, 3], id="neither had, and a repeat is cut short"),
    ],
)
def test_readings_count_once_and_in_order(stream, times):
    assert taken(stream) == times


def test_what_came_before_the_feed_has_only_its_direct_copy():
    assert taken("d1 d2 d3 f3", unfed_until=2, level="command") == [1, 2, 3]


def test_a_command_has_no_stand_in():
    assert taken("d1 d2 f2", level="command") == [2]


def test_direct_copies_are_not_kept_for_ever():
    assert taken("d1 d2 f2", every_s=WAIT_S + 1) == [2]
