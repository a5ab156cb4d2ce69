"""An order to forget a meter, in a partition that is turned by hand."""

import pytest

pytest.importorskip("nats")

from cluster.spare import Spare, counted_kwh
from wattsplit.cluster import days, erasure, layout
from wattsplit.cluster.feeds import KEPT_STREAM
from wattsplit.cluster.models import upload
from wattsplit.cluster.pruning import stored_models
from wattsplit.cluster.reader import read_all
from wattsplit.cluster.session import Outdated
from wattsplit.cluster.states import assign, key_subject
from wattsplit.cluster.subjects import RETAINED_STREAM
from wattsplit.core.jobs import Saved

pytestmark = pytest.mark.cluster


async def order(spare, meter):
    await spare.session.patiently(spare.js.publish, key_subject(spare.number, "forget", meter), b"")


async def carry_out(spare, partition, meter):
    while await spare.session.last(
        f"KV_{spare.bucket}", key_subject(spare.number, "forget", meter)
    ):
        await partition.turn()


async def mentions(spare, meter):
    """The streams in which any message names it."""
    own = layout.input_stream(spare.number), spare.journal, f"KV_{spare.bucket}"
    found = {
        stream
        for stream in (*own, layout.DAYS, RETAINED_STREAM)
        async for *_, message in read_all(spare.session, stream)
        if meter in message.subject or meter.encode() in message.data
    }
    kept = await spare.session.ask(f"STREAM.INFO.{KEPT_STREAM}", {"subjects_filter": ">"})
    return found | {KEPT_STREAM for each in kept["state"].get("subjects", ()) if meter in each}


@pytest.fixture(autouse=True)
def _hurry(monkeypatch):
    for name in ("partition.IDLE_S", "partition.ASSIGNMENTS_S", "erasure.ASSIGNING_S"):
        monkeypatch.setattr(f"wattsplit.cluster.{name}", 0.02)


@pytest.mark.parametrize("killed_at", ["_clear_retained", "purge"])
def test_all_of_a_meter_goes_and_nothing_else(cluster, bus, tmp_path, monkeypatch, killed_at):
    spare = Spare(cluster, tmp_path, results={"retain": True})
    meter, other = f"leaver{spare.number}", f"stayer{spare.number}"

    async def die(*_):
        raise Outdated

    async def forget():
        session = spare.session
        await spare.save(meter, other)
        partition = await spare.open()
        await spare.send(other, range(20, 25), command=None)  # into one record of the journal
        await spare.play(partition, meter, [20, 1800])
        await partition.close()
        await spare.send(meter, range(1801, 1805))  # sent before the order, and still unread
        await upload(session, f"of-{meter}", b"model")
        await assign(session, spare.number, meter, f"of-{meter}")
        assert len(await mentions(spare, meter)) >= 5
        await order(spare, meter)

        partition = await spare.open()
        with monkeypatch.context() as patch:
            patch.setattr(session if killed_at == "purge" else erasure, killed_at, die)
            with pytest.raises(Outdated):
                await carry_out(spare, partition, meter)
        await partition.close()
        partition = await spare.open()
        await carry_out(spare, partition, meter)
        assert not await mentions(spare, meter)
        assert f"of-{meter}" not in await stored_models(session)
        assert (await session.last(layout.DAYS, days.FORGOTTEN)).data == days.digest(meter)
        assert set(partition.intake.models) == {other}
        await partition.close()

        partition = await spare.open()
        await spare.play(partition, other, range(25, 30))
        await spare.play(partition, meter, range(100, 110))
        assert not partition.roster.lost
        assert partition.batcher.dropped_s < 0
        await partition.close()

    spare.run(forget)
    assert counted_kwh(bus, other, 30) == pytest.approx([0.1, 0.2, 0.3])
    assert counted_kwh(bus, meter, 110)[-1] == pytest.approx(0.1)


def test_a_model_that_another_meter_has_stays(spare):
    async def forget():
        await upload(spare.session, "twice", b"model")
        await assign(spare.session, spare.number, "tenant", "twice")
        await assign(spare.session, 0, "landlord", "twice")
        await order(spare, "tenant")
        partition = await spare.open()
        await carry_out(spare, partition, "tenant")
        await partition.close()
        await assign(spare.session, 0, "landlord", None)
        return await stored_models(spare.session)

    assert "twice" in spare.run(forget)


def test_a_partition_opens_without_its_only_meter_and_an_old_owner_cannot_put_it_back(spare):
    async def forget():
        await spare.save("alone")
        old = await spare.open()
        await order(spare, "alone")
        new = await spare.open()
        await carry_out(spare, new, "alone")
        await new.close()
        with pytest.raises(Outdated):
            await old._states.store([Saved("alone", 99, "", b"state")])
        await old.close()
        await (await spare.open()).close()
        return await mentions(spare, "alone")

    assert not spare.run(forget)


def test_the_others_are_found_when_the_order_was_the_buckets_last_message(spare):
    async def forget():
        await spare.save("gone", "quiet")
        await order(spare, "gone")
        partition = await spare.open()
        await carry_out(spare, partition, "gone")
        await partition.close()
        partition = await spare.open()
        await partition.close()
        return set(partition.intake.models)

    assert spare.run(forget) == {"quiet"}
