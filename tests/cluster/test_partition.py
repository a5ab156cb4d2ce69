"""One partition in this process, turn by turn, with its stores damaged or its owner overtaken."""

import asyncio
import time
from contextlib import suppress
from types import SimpleNamespace

import orjson
import pytest

from serve_support import START
from wattsplit.core.jobs import SWAP, Saved, make_input
from wattsplit.outputs.metrics import Metrics
from wattsplit_models.errors import InputError

pytest.importorskip("nats")

from nats.js.errors import APIError

from cluster.spare import counted_kwh
from wattsplit.cluster import layout
from wattsplit.cluster.feeds import KEPT_STREAM, keep_apart
from wattsplit.cluster.health import Health
from wattsplit.cluster.journal import JournalStream
from wattsplit.cluster.models import upload
from wattsplit.cluster.pruning import Pruner, stored_models
from wattsplit.cluster.session import Outdated, end
from wattsplit.cluster.states import StateBucket, assign
from wattsplit.cluster.subjects import KEPT
from wattsplit.cluster.worker import Holding

pytestmark = pytest.mark.cluster


def health_of(partition):
    health, holding = Health(Metrics(), 1000), Holding(partition)
    health.worker = SimpleNamespace(
        is_connected=True, heard_s=time.monotonic(), holdings={0: holding}
    )
    return health, holding


def test_a_meter_whose_state_is_lost_stops_alone_until_it_is_reset(spare, bus):
    lost = {"flipped", "overwritten", "purged"}

    async def damage():
        await spare.save("sound", *lost)
        js, stream = spare.js, f"KV_{spare.bucket}"
        found = await js.get_last_msg(stream, spare.key("flipped"))
        headers = {name: found.headers[name] for name in ("Seq", "Model")}
        data = found.data[:-1] + bytes([found.data[-1] ^ 1])
        await spare.session.patiently(js.publish, spare.key("flipped"), data, 60, headers=headers)
        await spare.session.patiently(js.publish, spare.key("overwritten"), b"junk", 60)
        await spare.session.patiently(js.purge_stream, stream, subject=spare.key("purged"))

        partition = await spare.open()
        for meter in (*lost, "sound"):
            await spare.play(partition, meter, range(20, 30))
        assert set(partition.roster.lost) == lost
        assert "wattsplit reset --meter" in health_of(partition)[0].unready()
        for meter in lost:
            await spare.play(partition, meter, [], "reset")
        await partition.close()

        partition = await spare.open()  # which replays all of that
        assert health_of(partition)[0].unready() is None
        for meter in lost:
            await spare.play(partition, meter, range(30, 40))
        await partition.close()

    spare.run(damage)
    assert counted_kwh(bus, "sound", 30) == pytest.approx([0.1, 0.2, 0.3])
    assert counted_kwh(bus, "flipped", 40) == pytest.approx([0.1, 0.2, 0.3])
    assert counted_kwh(bus, "purged", 40) == pytest.approx([0.1, 0.2, 0.1])


@pytest.mark.parametrize("store", ["journal", "bucket"])
@pytest.mark.parametrize("is_deleted", [False, True], ids=["purged", "deleted"])
def test_a_partition_that_has_lost_a_store_stops(spare, store, is_deleted):
    async def lose():
        await spare.save("emptied")
        session, name = spare.session, getattr(spare, store)
        stream = name if store == "journal" else f"KV_{name}"
        config = (await session.stream(stream))["config"]
        await session.ask(f"STREAM.{'DELETE' if is_deleted else 'PURGE'}.{stream}")
        await session.ask(f"STREAM.CREATE.{stream}", config)
        with pytest.raises(InputError, match=f"{name} has lost data") as raised:
            await spare.open()
        return raised.value

    error = spare.run(lose)
    health, holding = health_of(None)
    for _ in range(3):
        holding.note_progress()  # as each replay does
        holding.note_failure(error)
    assert "has lost data" in health.unhealthy()


def test_an_owner_that_wakes_from_a_pause_publishes_nothing_old(spare, bus):
    async def wake():
        old = await spare.open()
        await spare.play(old, "paused", range(10))
        new = await spare.open()
        await spare.play(new, "paused", range(10, 20))
        connection = old.publisher._connection
        while not connection.loss:  # NATS cuts it off
            connection.read()
            await asyncio.sleep(0.02)
        with pytest.raises(Outdated):
            await old.publisher.send([("wattsplit/paused/window", b'"stale"', 1, True)])
        await spare.play(new, "paused", range(20, 30))
        await old.close()
        await new.close()

    spare.run(wake)
    assert list(dict.fromkeys(counted_kwh(bus, "paused", 30))) == pytest.approx([0.1, 0.2, 0.3])


def test_an_overtaken_worker_can_neither_append_nor_put_back_an_old_state(spare):
    async def race():
        session, number = spare.session, spare.number
        old, new = JournalStream(session, number, "old"), JournalStream(session, number, "new")
        old_states, new_states = StateBucket(session, number), StateBucket(session, number)
        await new.append([], 0)
        with pytest.raises(Outdated):
            await old.append([], 0)

        await new_states.store([Saved("raced", 20, "", b"later")])
        await old_states.store([Saved("raced", 10, "", b"earlier")])
        assert (await new_states.load(["raced"]))[0].state == b"later"
        await old_states.store([Saved("raced", 30, "", b"latest")])
        await new_states.store([Saved("raced", 40, "", b"last")])
        assert (await old_states.load(["raced"]))[0].state == b"last"

    spare.run(race)


def test_one_cancellation_ends_a_task_whenever_it_comes(cluster):
    async def ask_on(session):
        while True:
            await session.stream(layout.DAYS)

    async def survivors(session):
        found = []
        for rounds in range(30):
            task = asyncio.create_task(ask_on(session))
            for _ in range(rounds):  # of the loop. The answer is there for the next one.
                await asyncio.sleep(0)
                time.sleep(0.001)
            task.cancel()
            if (await asyncio.wait([task], timeout=5))[1]:
                found.append(rounds)
                await end(task)
        return found

    assert cluster.call(survivors) == []


def test_only_models_that_nothing_names_are_pruned(spare):
    keys = {"assigned", "journalled", "saved", "renewed", "unused"}

    async def prune():
        session, number = spare.session, spare.number

        async def ours():
            return {
                key: each for key, each in (await stored_models(session)).items() if key in keys
            }

        for key in keys:
            await upload(session, key, key.encode())
        await assign(session, number, "a", "assigned")
        swap = make_input(SWAP, "b", START, model="journalled")
        await JournalStream(session, number, "test").append([swap], 0)
        await StateBucket(session, number).store([Saved("c", 1, "saved", b"state")])
        pruner = Pruner(session, [number])
        await pruner.prune(await ours())
        listed = await ours()
        assert set(listed) == keys
        await upload(session, "renewed", b"renewed")  # as `assign` might, amid a round
        await pruner.prune(listed)
        assert set(await ours()) == keys - {"unused"}
        objects = await session.js.object_store(layout.MODELS)
        assert (await objects.get("renewed")).data == b"renewed"
        chunks = f"$O.{layout.MODELS}.C.{listed['unused'].chunks}"
        assert not (await session.js.stream_info(f"OBJ_{layout.MODELS}", chunks)).state.subjects

    spare.run(prune)
    copies = spare.config.state_dir / "cluster/archive"
    for key in ("saved", "unused"):
        (copies / key).touch()
    asyncio.run(spare.models.keep_only(asyncio.sleep(0, ["saved"])))
    assert {path.name for path in copies.iterdir()} == {"saved", spare.models.shared}


def test_an_input_stream_moves_off_the_server_that_leads_the_listeners(spare):
    async def move():
        session, name = spare.session, layout.input_stream(spare.number)

        async def leader(stream):
            return (await session.stream(stream))["cluster"].get("leader")

        await session.update((await session.stream(name))["config"], num_replicas=3)
        while await leader(name) != (kept := await leader(KEPT_STREAM)):
            with suppress(APIError):
                await session.ask(
                    f"STREAM.LEADER.STEPDOWN.{name}", {"placement": {"preferred": kept}}
                )
            await asyncio.sleep(0.1)
        while await leader(name) in (None, await leader(KEPT_STREAM)):
            await keep_apart(session, await session.stream(name))
            await asyncio.sleep(0.1)
        return kept, await leader(name)

    before, after = spare.run(move)
    assert before != after


def test_a_new_owner_has_the_last_ones_stand_ins(spare, bus):
    rows = [orjson.dumps({"ts": START + 60 * minute, "power_w": 600}) for minute in range(10)]

    async def take_over():
        subject, session = f"wattsplit-in.{spare.number}.heir.reading", spare.session
        old = await spare.open()
        for row in rows:
            await session.patiently(spare.js.publish, subject, row, 60, headers={"Nmqtt-Pub": "1"})
        await spare.play(old, "other", [])
        await old.close()
        new = await spare.open()
        await session.patiently(spare.js.publish, KEPT + subject, rows[-1], 60)
        while not new.journal.fed:
            await new.turn()
        await spare.play(new, "heir", [])
        await new.close()

    spare.run(take_over)
    assert counted_kwh(bus, "heir", 10) == pytest.approx([0.1])
