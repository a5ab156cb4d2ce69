"""Turns messages into inputs. All that depends on the moment of arrival is decided here."""

from collections.abc import Callable

import orjson

from wattsplit.core import jobs
from wattsplit.core.jobs import Input, make_input
from wattsplit.settings.config import Limits
from wattsplit.settings.fields import is_meter_id
from wattsplit.sources.limits import REASONS, Rejected
from wattsplit.sources.plugs import PlugTable
from wattsplit.sources.router import Router
from wattsplit.sources.sample import Sample

MAX_COMMAND_BYTES = 4096
MAX_COMMAND_BRACKETS = 32
OUTCOMES = (*REASONS, "ignored", "too_many_meters", "bad_command", "error")
_FRESH_START = {"command": "reset", "id": "fresh-start"}


class Intake:
    """`model_key` gives the key of a meter's model, or None to keep the one that it has.

    `first_inputs` gives those that a new meter gets before its first reading.
    """

    def __init__(
        self,
        limits: Limits,
        router: Router,
        plugs: PlugTable,
        model_key: Callable[[str], str | None],
        reject: Callable[[str, str], None],
        first_inputs: Callable[[str], list[Input]] = lambda meter: [],
    ) -> None:
        self._plugs, self._first_inputs = plugs, first_inputs
        self.models: dict[str, str] = {}  # every known meter, and the key of its model
        self.barred: set[str] = set()  # meters that are being forgotten
        self.age_s = 0.0  # of the newest reading, when it arrived
        # Is told what became of each message, but for native readings that were accepted.
        self.watch: Callable[[str, bytes, float, list[Sample] | Rejected], None] = lambda *_: None
        self.has_moved: Callable[[str], bool] = lambda meter: False  # to a new home, just now
        self._limits, self._router, self._model_key, self._reject = (
            limits,
            router,
            model_key,
            reject,
        )

    def inputs(self, topic: str, payload: bytes, arrival_s: float, retained: bool) -> list[Input]:
        """If a callback raises, nothing has changed and the message can be given again."""
        if self.barred and topic.startswith(tuple(f"wattsplit/{m}/" for m in self.barred)):
            return []  # not even as a refusal, which would list the meter
        if topic.endswith("/command") and topic.startswith("wattsplit/"):
            return self._command(topic, payload, arrival_s, retained)
        samples, reports = [], []
        try:
            if not retained:  # its age is unknown
                reports = self._plugs.parse(topic, payload, arrival_s)
            samples = self._router.parse(topic, payload, arrival_s, retained)
            if not samples or samples[0].piece:
                self.watch(topic, payload, arrival_s, samples)
            if not (samples or reports):
                self._reject("ignored", "")
        except Rejected as error:
            self._reject(error.reason, f"{topic!r}: {error}")
            self.watch(topic, payload, arrival_s, error)
        except Exception as error:
            self._reject("error", f"{topic!r}: {error!r}")
        samples = reports + samples if reports else samples
        if self.barred:
            samples = [each for each in samples if each.meter not in self.barred]
        inputs: list[Input] = []
        firsts = {
            s.meter: self._first_inputs(s.meter) for s in samples if s.meter not in self.models
        }
        for sample, key in [(each, self._model_key(each.meter)) for each in samples]:
            meter, ts = sample.meter, sample.ts
            current = self.models.get(meter)
            is_full = current is None and len(self.models) >= self._limits.max_meters
            if is_full and not self._router.is_configured(meter):
                self._reject("too_many_meters", f"{topic!r}: raise limits.max_meters")
            else:
                if self.has_moved(meter):
                    inputs.append(make_input(jobs.COMMAND, meter, arrival_s, **_FRESH_START))
                if current is None or (key is not None and key != current):
                    self.models[meter] = key or jobs.BLANK
                    inputs.append(make_input(jobs.SWAP, meter, arrival_s, model=self.models[meter]))
                    inputs += firsts.pop(meter, [])
                if sample in reports:
                    inputs.append(Input(jobs.PLUG, sample))
                else:
                    self.age_s = arrival_s - ts
                    inputs.append(Input(jobs.READING, sample))
        return inputs

    def _command(self, topic: str, payload: bytes, arrival_s: float, retained: bool) -> list[Input]:
        meter = topic.removeprefix("wattsplit/").removesuffix("/command")
        brackets = payload.count(b"[") + payload.count(b"{")
        try:
            if len(payload) > MAX_COMMAND_BYTES or brackets > MAX_COMMAND_BRACKETS:
                raise ValueError("too large")
            if retained:  # it would run again at every connection
                raise ValueError("a command must not be retained")
            if not is_meter_id(meter):
                raise ValueError("not a meter id")
            request = orjson.loads(payload)
            if not isinstance(request, dict):
                raise ValueError("not a JSON object")
        except ValueError as error:
            self._reject("bad_command", f"{topic!r}: {error}")
            return []
        values = {"command": request.get("command"), "id": request.get("id")}
        return [make_input(jobs.COMMAND, meter, arrival_s, **values)]
