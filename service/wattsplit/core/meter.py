"""One meter's pipeline, with no I/O: readings in, results out, state to save.

The results depend only on the order of the calls to `read`, `measure`, `tick`, `silence`, `swap`
and `unplug`.
"""

import zlib
from collections.abc import Iterable
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
import orjson

from wattsplit.core import runs
from wattsplit.core.alerts import Alerts
from wattsplit.core.clock import Clock
from wattsplit.core.counters import Counters
from wattsplit.core.day import day_payload
from wattsplit.core.kinds import kinds_of
from wattsplit.core.payloads import Payload, live_payload, window_payload
from wattsplit.core.plugs import MeterPlugs
from wattsplit.core.watch import Watch
from wattsplit.sources.sample import Sample
from wattsplit_models import minutes as m
from wattsplit_models.arrays import Array
from wattsplit_models.decoder import Decoder, Live, Window
from wattsplit_models.engines.hybrid import Hybrid
from wattsplit_models.errors import InputError
from wattsplit_models.grid import Timing, reading_row
from wattsplit_models.hindsight.pile import Shelf
from wattsplit_models.hindsight.work import Work
from wattsplit_models.model import Model
from wattsplit_models.plugs import with_plugs
from wattsplit_models.revision import Day, Past
from wattsplit_models.signals.signal import COLUMNS, Signal
from wattsplit_models.signals.trust import Trust

STATE_VERSION = 2  # 1 has no past, checks, clock or alerts, and a larger `hybrid` state

LONG_HOLD_S = 180  # a longer one is told in `live`, so that a slow meter is not taken for silent
_NO_MINUTES = np.empty((0, m.WIDTH))

Result = tuple[str, Payload]  # the topic's last level, and the payload


class Meter:
    __slots__ = (
        "_always_on_w",
        "_counters",
        "_revising",
        "alerts",
        "clock",
        "decoder",
        "past",
        "pieces",
        "plugs",
        "runs",
        "signal",
        "watch",
    )
    _counters: Counters | bytes

    def __init__(self, model: Model, timing: Timing, zone: tzinfo = UTC) -> None:
        self.clock, self.signal, self.alerts = Clock(), Signal(timing), Alerts()
        self.decoder = Decoder(model.unplugged or model)
        self.plugs: MeterPlugs | None = None
        self.counters, self.watch = Counters(), Watch()
        self.past = Past(zone)
        self._revising: Work[Day] | None = None
        self.runs: runs.Runs = {}
        self.pieces: dict[str, Any] = {}  # JSON: parts of a reading that spans several topics

    @property
    def model(self) -> Model:
        return self.decoder.model

    @property
    def counters(self) -> Counters:
        if isinstance(self._counters, bytes):
            self._counters = Counters.unpacked(self._counters)
        return self._counters

    @counters.setter
    def counters(self, counters: Counters) -> None:
        self._counters, self._always_on_w = counters, counters.always_on_w

    def rest(self, shelf: Shelf | None = None) -> None:
        """Give up the memory of what live minutes do not read."""
        if not isinstance(self._counters, bytes):
            self._counters = self._counters.packed()
        if shelf:
            self.past.shelve(shelf)

    @property
    def window_is_due(self) -> bool:
        """Whether `settle` has work. That may be put off: the next input does it otherwise."""
        return self.decoder.is_due

    def read(self, ts: float, values: dict[str, float], flags: int = 0) -> list[Result] | None:
        """Take one reading of any of COLUMNS. None means that its minute is already answered."""
        if (minutes := self.check(ts, values, flags)) is None:
            return None
        if not self.plugs:
            return self._step(minutes)
        if "power_w" in values:
            self.plugs.follow(ts, self.clock)
        results = self._step(self._measured(minutes))
        for name in self.plugs.forgotten():
            results += self.unplug(name)
        return results

    def check(self, ts: float, values: dict[str, float], flags: int) -> Array | None:
        """Without plugs, `read` is this, `decoder.step` of any minutes, and `answer`."""
        minutes, late = self.signal.push(reading_row(ts, values, COLUMNS), flags=flags)
        return None if late and not len(minutes) else minutes

    def answer(self, minutes: Array, decoded: list[Live | Window]) -> list[Result]:
        results = self._results(decoded)
        self.past.add(minutes, self.decoder.model.plugs)  # which the decoder has prepared
        return results + self.revise_all() if self.past.is_urgent else results

    def measure(self, name: str, report: Sample) -> list[Result]:
        """Take what a plug says. Its appliance is measured from then on."""
        results = self.settle()
        plugs = self.plugs = self.plugs or MeterPlugs()
        plugs.take(name, report, self.clock)
        if len(plugs.by_name) > (count := len(self.model.plugs)):
            self.decoder.replug(with_plugs(self.model, plugs.by_name), list(range(count)))
        return results + self._step(self._measured(_NO_MINUTES)) if plugs.waiting else results

    def unplug(self, name: str) -> list[Result]:
        """A plug was taken back. What it has measured is settled first."""
        if not (self.plugs and name in self.plugs.by_name):
            return []
        results = self._finish(_NO_MINUTES)
        kept = [place for place, each in enumerate(self.plugs.by_name) if each != name]
        del self.plugs.by_name[name]
        self.decoder.replug(with_plugs(self.model, self.plugs.by_name), kept)
        self.plugs = self.plugs if kept else None
        return results + self._end_runs([n for n in self.runs if n not in self.model.names])

    def rewind(self, ts: float) -> list[Result]:
        """A clock was put right. The minutes from `ts` on are new ones, and count."""
        results = self.silence() + self.revise_all()
        self.signal.rewind()
        self.past.rewind(ts)
        self.decoder, self.plugs = Decoder(with_plugs(self.model, ())), None
        self.counters.counted_until = min(self.counters.counted_until, int(ts) - m.MINUTE_S)
        return results

    def settle(self) -> list[Result]:
        return self._results(self.decoder.settle_due())

    def revise(self) -> list[Result]:
        """Work on the day that is due, for a few milliseconds. When it is done changes nothing."""
        self._revising = self._revising or self.past.revise_next(self.model)
        try:
            next(self._revising)
        except StopIteration as end:
            self._revising = None
            return [("day", day_payload(end.value))]
        except Exception:
            self._revising = None
            self.past = Past(self.past.zone)  # or the same day would fail every input from now on
            raise
        return []

    def revise_all(self) -> list[Result]:
        results = []
        while self.past.is_due:
            results += self.revise()
        return results

    def tick(self, ts: float) -> list[Result]:
        """The source's clock has reached `ts`: close the minutes of a fast source."""
        return self.read(ts, {}) or []

    def silence(self) -> list[Result]:
        """The source has stopped: answer what is open, settle it, and end the runs."""
        return self._finish(self.signal.finish()) + self._end_runs(list(self.runs))

    def swap(self, model: Model) -> list[Result]:
        """Carry on with another model. Counters, open windows and open runs carry over."""
        model = with_plugs(model, self.plugs.by_name if self.plugs else ())
        if model.id == self.model.id and model.names == self.model.names:
            self.decoder.model = model
            return []
        results = self.settle() + self.revise_all()
        results += self._end_runs([name for name in self.runs if name not in model.names])
        self.decoder.swap(model)
        return results

    def save(self) -> bytes:
        """A line of JSON, the raw arrays, and a checksum."""
        decoder = self.decoder
        grid, checks = self.signal.to_bytes()
        arrays = decoder.pending, decoder.generation_state, decoder.engine_state
        parts = [grid, *(array.tobytes() for array in arrays), self.past.to_bytes(), checks]
        header = {
            "version": STATE_VERSION,
            "model": self.model.id,
            "sizes": list(map(len, parts)),
            "ledger": self.counters,
            "runs": self.runs,
            "pieces": self.pieces,
            "clock": self.clock,
            "alerts": self.alerts,
            "watch": self.watch.save(),
            "restraint": decoder.restraint.tolist(),
        }
        if self.plugs:
            header |= {"plugs": self.plugs, "trust": decoder.trust}
        body = b"".join([orjson.dumps(header), b"\n", *parts])
        return body + zlib.crc32(body).to_bytes(4)

    @classmethod
    def restore(cls, saved: bytes, model: Model, timing: Timing, zone: tzinfo = UTC) -> "Meter":
        """The meter that was saved. If `model` is not the one that it had, as after a swap."""
        if not is_intact(saved):
            raise InputError("the saved state is damaged")
        line, _, raw = saved[:-4].partition(b"\n")
        header = orjson.loads(line)
        if header["version"] > STATE_VERSION:
            raise InputError(f"the state has format {header['version']}: upgrade wattsplit")
        grid, pending, generation, engine, *later = np.split(
            np.frombuffer(raw, np.uint8), np.cumsum(header["sizes"][:-1])
        )
        meter = cls(model, timing, zone)
        if header["version"] > 1:
            meter.past = Past.from_bytes(later[0].tobytes(), zone)
            meter.clock, meter.alerts = Clock(**header["clock"]), Alerts(**header["alerts"])
            meter.watch = Watch.restore(header["watch"])
        if "plugs" in header:
            meter.plugs = MeterPlugs.restore(header["plugs"])
            meter.decoder = Decoder(model := with_plugs(model, meter.plugs.by_name))
            meter.decoder.trust = tuple(Trust(**each) for each in header["trust"])
        meter.counters, meter.pieces = Counters(**header["ledger"]), header["pieces"]
        meter.runs = runs.restore(header["runs"], model.names)
        meter.signal.restore(*(part.tobytes() for part in (grid, *later[1:])))
        if header["version"] == 1 and np.isfinite(until := meter.signal.answered_until):
            meter.clock = Clock(until - m.MINUTE_S, until - m.MINUTE_S)
        width = m.WIDTH + len(model.plugs)
        meter.decoder.pending = np.frombuffer(pending.tobytes()).reshape(-1, width)
        meter.decoder.restraint[:] = header.get("restraint", 0)
        meter.decoder.generation_state = _fill(meter.decoder.generation_state, generation)
        if header["model"] == model.id:
            if header["version"] == 1 and isinstance(model.engine, Hybrid):
                engine = model.engine.from_format_1(engine)
            _fill(meter.decoder.engine_state, engine)
        else:
            meter.decoder.swap(model)
        return meter

    def _measured(self, minutes: Array, *, may_wait: bool = True) -> Array:
        if not self.plugs:
            return minutes
        arrival_s = self.clock.arrival_s if may_wait else None
        return self.plugs.measure(minutes, self.signal.period_s >= m.MINUTE_S, arrival_s)

    def _finish(self, minutes: Array) -> list[Result]:
        results = self._step(self._measured(minutes, may_wait=False))
        return results + self._results(self.decoder.finish())

    def _step(self, minutes: Array) -> list[Result]:
        return self.answer(minutes, self.decoder.step(minutes)) if len(minutes) else []

    def _results(self, parts: Iterable[Live | Window]) -> list[Result]:
        results: list[Result] = []
        for part in parts:
            if isinstance(part, Window):
                results.append(("window", self._window(part)))
                results += [
                    ("alert", each) for each in self.watch.settled(self.model, part, self.runs)
                ]
            else:
                for minute in zip(*map(np.ndarray.tolist, part), strict=True):
                    results += self._live(*minute)
        return results

    def _live(self, row: list[float], estimate: list[list[float]], other_w: float) -> list[Result]:
        model, open_runs, flags = self.decoder.model, self.runs, int(row[m.FLAGS])
        live = live_payload(model, self._always_on_w, row, estimate, other_w)
        results, ts = [("live", live)], live["ts"]
        for alert in self.alerts.after(ts, flags, row[m.LOAD_W]):
            results.append(("alert", alert))
        if self.signal.hold_s > LONG_HOLD_S and self.signal.period_s >= m.MINUTE_S:
            live["hold_s"] = round(self.signal.hold_s)
        for place, (name, result) in enumerate(live["appliances"].items()):
            if result["on"] or name in open_runs:
                appliance, kind = model.appliances[place], kinds_of(model)[name]
                for event in runs.track(open_runs, appliance, kind, ts, result):
                    results.append(("event", event | {"model": model.id, "flags": live["flags"]}))
        for alert in self.watch.live(model, live, flags, open_runs):
            results.append(("alert", alert))
        return results

    def _window(self, window: Window) -> Payload:
        shares = self.counters.add(self.model.names, window)
        self._always_on_w = self.counters.always_on_w
        return window_payload(self.model, self.counters, window, shares)

    def _end_runs(self, names: list[str]) -> list[Result]:
        common = {"model": self.model.id, "flags": ()}
        return [("event", each | common) for name in names for each in runs.end(self.runs, name)]


def is_intact(saved: bytes) -> bool:
    return len(saved) > 4 and zlib.crc32(saved[:-4]).to_bytes(4) == saved[-4:]


def _fill(array: Array, raw: Array) -> Array:
    if array.nbytes != raw.nbytes:
        raise InputError("the saved state does not fit its model")
    array.reshape(-1).view(np.uint8)[:] = raw
    return array
