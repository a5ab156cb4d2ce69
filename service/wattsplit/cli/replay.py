"""`wattsplit replay`."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli.broker import Copies, broker_options, numbered
from wattsplit.cli.data import Data, counted, file_options, open_files, telling
from wattsplit.cli.groups import option
from wattsplit.cli.plant import Simulation, plant_options
from wattsplit.importing.options import FileOptions
from wattsplit.outputs.progress import progress_bar
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit_models.errors import InputError

if TYPE_CHECKING:
    from wattsplit.bus.replay import Replay
    from wattsplit.importing.gather import Tables
    from wattsplit.importing.long_table import LongTable
    from wattsplit.library.meters import MeterData
    from wattsplit.settings.broker import BrokerSettings
    from wattsplit_models.arrays import Array

    Session = Callable[[list[str]], AbstractContextManager[Replay]]


@plant_options
@file_options
@broker_options
def command(
    data: Data,
    options: FileOptions,
    simulation: Simulation,
    broker_settings: "BrokerSettings",
    meter: Annotated[
        str | None, option("ID", "The meter's id. A long table needs none, and this picks one.")
    ] = None,
    meters: Copies = 1,
    speed: Annotated[str, option("X|max", "Times real time; 60 is a minute each second.")] = "60",
    reset: Annotated[bool, typer.Option("--reset", help="Reset the meters first.")] = False,
    settle: Annotated[
        bool, typer.Option(help="Settle the last windows. Say no if another file follows on.")
    ] = True,
) -> None:
    from wattsplit.importing.long_table import LongTable

    pace = _parse_speed(speed)
    if meter is None and meters > 1:
        raise InputError("--meters makes copies of one meter: name it with --meter")
    ids = [] if meter is None else numbered(meter, meters)
    opened = open_files(data, options, meter, keeps_one=True, may_rename=True)
    session = partial(_session, broker_settings, reset=reset, settle=settle)
    if isinstance(opened, LongTable):
        _replay_each(opened, simulation, session, pace)
    elif ids:
        _replay(_read(opened, options, simulation), ids, session, pace)
    else:
        raise InputError("the data has no meter_id column: give the meter's id with --meter")


def _replay(rows: "Array", ids: list[str], session: "Session", pace: float) -> None:
    from wattsplit.bus.replay import log, unanswered

    with session(ids) as replay:
        until = replay.answered_until()
        latest = f"meter {ids[until.index(max(until))]}"
        try:
            rows, word = unanswered(rows, until)
        except InputError as error:
            raise InputError(f"{latest} {error}") from None
        if word:
            log.warning("%s %s", latest, word)
        _play(replay, rows, pace)
    typer.echo(f"Replayed {len(rows) * len(ids):,} readings", err=True)


def _replay_each(
    table: "LongTable", simulation: Simulation, session: "Session", pace: float
) -> None:
    from wattsplit.bus.replay import unanswered
    from wattsplit.library.meters import each_meter

    found: dict[str, Array] = {}
    with progress_bar("Checking") as progress:
        tally = each_meter(table, partial(_read_meter, simulation), found.__setitem__, progress)
    sent = 0
    if found:
        with session(list(found)) as replay:
            wanted = {}
            for meter, until in zip(replay.meters, replay.answered_until(), strict=True):
                with tally.trying(meter):
                    wanted[meter], word = unanswered(found.pop(meter), [until])
                    tally.note(meter, (word,) if word else ())
            replay.meters = list(wanted)
            if wanted:
                rows, owners = _in_time_order(list(wanted.values()))
                wanted.clear()
                _play(replay, rows, pace, owners)
                sent = len(rows)
    with telling(tally):
        typer.echo(f"Replayed {sent:,} readings of {counted(tally.done)}", err=True)


def _in_time_order(parts: "list[Array]") -> "tuple[Array, Array]":
    """Their rows, and the place of each row's part. A part may lack the last columns."""
    import numpy as np

    owners = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
    rows, start = np.full((len(owners), max(part.shape[1] for part in parts)), np.nan), 0
    for part in parts:
        rows[start : (start := start + len(part)), : part.shape[1]] = part
    order = np.argsort(rows[:, 0], kind="stable")
    return rows[order], owners[order]


@contextmanager
def _session(
    settings: "BrokerSettings", ids: list[str], *, reset: bool, settle: bool
) -> "Iterator[Replay]":
    from wattsplit.bus.remote import Remote
    from wattsplit.bus.replay import Replay

    with Remote(settings) as remote:
        replay = Replay(remote, ids)
        if reset:
            if not replay.has_service:
                raise remote.silent()
            remote.order(ids, "reset")
        yield replay
        replay.finish(settle=settle)


def _play(replay: "Replay", rows: "Array", pace: float, owners: "Array | None" = None) -> None:
    with progress_bar("Replaying") as progress:
        for done in replay.play(rows, pace, owners):
            progress(done / len(rows))


def _parse_speed(text: str) -> float:
    try:
        speed = math.inf if text.lower() == "max" else float(text.lower().removesuffix("x"))
    except ValueError:
        speed = math.nan
    if not speed > 0:
        raise InputError(f"--speed takes a number above 0, or max, not {text!r}")
    return speed


def _read_meter(simulation: Simulation, data: "MeterData") -> "Array":
    import numpy as np

    if not is_meter_id(data.id):
        raise InputError(ID_RULE)
    rows = _read(data.tables, data.options, simulation)
    if not len(rows):
        raise InputError("has no reading that is sound")
    last = np.flatnonzero(~np.isnan(rows).all(axis=0))[-1]
    return rows[:, : last + 1].copy()  # all meters are in memory at once, and most fields are empty


def _read(data: "Tables", options: FileOptions, simulation: Simulation) -> "Array":
    from wattsplit.bus.replay import as_readings
    from wattsplit.importing.homes import read_readings
    from wattsplit_models.home import Home
    from wattsplit_models.minutes import MINUTE_S

    rows, timing = readings = read_readings(data, options)
    is_fast = timing.period_s < MINUTE_S
    is_in_parts = any(map(math.isnan, rows[:, 1]))  # the service refuses a reading with no power
    if not (simulation or is_fast or is_in_parts):
        return rows
    minutes = readings.minutes()
    home = simulation.apply(Home(minutes, (), minutes[:, :0]))
    return as_readings(home.minutes, with_held=is_fast)
