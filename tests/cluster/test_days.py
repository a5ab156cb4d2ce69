"""Revision, `day` and `alert` with no model, while a partition changes hands."""

import asyncio
import math

import orjson
import pytest

from serve_support import START

pytest.importorskip("nats")

from cluster.spare import Spare, counted_kwh
from wattsplit.cluster import days, layout
from wattsplit.cluster.batching import BATCH
from wattsplit.cluster.reader import read_all
from wattsplit.core.meter import Meter
from wattsplit.core.pacing import SMALL_BATCH
from wattsplit_models import builtin
from wattsplit_models.grid import Timing

pytestmark = pytest.mark.cluster

# The end of a day, and the morning on which it falls due, with a hole in between.
EVENING, MORNING = range(1380, 1440), range(1795, 1805)


def unbroken(minutes):
    meter, results = Meter(builtin.builtin_model(), Timing()), []
    for minute in minutes:
        results += meter.read(START + 60 * minute, {"power_w": 600})
    return [(kind, orjson.dumps(payload)) for kind, payload in results + meter.revise_all()]


@pytest.mark.parametrize("end", ["killed", "moved"])
@pytest.mark.parametrize("when", ["due", "sent"])
def test_a_day_and_an_alert_come_once(spare, bus, when, end):
    meter = f"{end}-when-{when}"

    async def change_hands():
        old = await spare.open()
        async with spare.shared.revising:  # as while another partition is at it
            await spare.play(old, meter, [*EVENING, *MORNING], command=None)
            await old.turn()
        assert old.output.days_due
        while when == "sent" and old.output.days_due:
            await old.turn()
        if end == "moved":
            await old.hand_over()
        await old.close()
        new = await spare.open()
        await new.turn()
        while new.output.days_due:
            await new.turn()
        await spare.play(new, meter, [])
        await new.close()
        stored = read_all(spare.session, layout.DAYS, days.day_subject(meter))
        return [each.message.data async for each in stored]

    stored, expected = spare.run(change_hands), unbroken([*EVENING, *MORNING])
    bus.wait(f"wattsplit/{meter}/reply")
    for kind in ("day", "alert"):
        wanted = [data for each, data in expected if each == kind]
        assert wanted
        assert bus.raw(f"wattsplit/{meter}/{kind}") == wanted
    assert stored == bus.raw(f"wattsplit/{meter}/day")


def test_readings_and_leases_have_their_turns_amid_revision(spare, bus, monkeypatch):
    monkeypatch.setattr("wattsplit.cluster.partition.GATHER_S", 0)  # so a turn has one slice
    monkeypatch.setattr("wattsplit.cluster.partition.REVISE_SLICE_S", 1e-4)
    meters = [f"street-{number}" for number in range(5)]

    async def revise():
        partition = await spare.open()
        async with spare.shared.revising:
            for meter in meters:
                await spare.play(partition, meter, [EVENING[-1], MORNING[-1]], command=None)
        await spare.play(partition, "punctual", [0], command=None)
        assert partition.output.days_due

        revising, seen = asyncio.create_task(partition._revise(math.inf)), set()
        while not revising.done():
            seen.add(partition.output.days_due)
            await asyncio.sleep(0)
        await partition.close()
        return seen

    assert spare.run(revise) >= {1, 2, 3, 4}
    bus.wait(f"wattsplit/{meters[-1]}/day")
    topics = [topic for topic, _ in bus.messages]
    assert topics.index("wattsplit/punctual/live") < topics.index(f"wattsplit/{meters[-1]}/day")


def test_days_go_on_under_a_steady_load_but_wait_for_a_neighbours_backlog(spare, bus, monkeypatch):
    monkeypatch.setattr("wattsplit.cluster.partition.GATHER_S", 0)
    monkeypatch.setattr("wattsplit.cluster.partition.REVISE_SLICE_S", 60)  # a slice does it all

    async def revise():
        partition, other = await spare.open(), await spare.neighbour()
        await other.send("flood", range(BATCH + SMALL_BATCH + 1), command=None)
        neighbour = await other.open()
        await neighbour.turn()
        await spare.play(partition, "patient", [EVENING[-1], MORNING[-1]], command=None)
        await partition.turn()
        assert partition.output.days_due

        while len(neighbour.batcher.incoming):
            await neighbour.turn()
        for first in range(0, 20 * SMALL_BATCH, 2 * SMALL_BATCH):  # no turn is idle, or small
            await spare.send("steady", range(first, first + 2 * SMALL_BATCH), command=None)
            await partition.turn()
            if not partition.output.days_due:
                break
        assert not partition.output.days_due
        await partition.close()
        await neighbour.close()

    spare.run(revise)
    bus.wait("wattsplit/patient/day")


def test_a_stray_gives_up_its_place_and_keeps_its_counters(cluster, bus, tmp_path):
    spare = Spare(cluster, tmp_path, limits={"stray_s": 0.01, "max_meters": 2})

    async def expire():
        partition = await spare.open()
        await spare.play(partition, "lasting", range(110))
        for meter in ("first-stray", "second-stray", "third-stray"):
            await spare.play(partition, meter, range(10))
            while meter in partition.intake.models:
                await partition.turn()
        assert set(partition.intake.models) == {"lasting"}
        await partition.hand_over()
        await partition.close()

        partition = await spare.open()
        while len(partition.intake.models) > 1:
            await partition.turn()
        await spare.play(partition, "third-stray", range(10, 20))
        await partition.close()
        return [await spare.session.last(f"KV_{spare.bucket}", spare.key("first-stray"))]

    assert spare.run(expire) == [None]  # there are more than limits.max_meters
    assert counted_kwh(bus, "third-stray", 20) == pytest.approx([0.1, 0.2])
