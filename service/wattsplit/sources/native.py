"""Our own reading: a JSON object on `wattsplit/<meter>/reading`. This is the fleet's hot path."""

from datetime import tzinfo

from wattsplit.settings.config import Limits
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.sources import decode
from wattsplit.sources.limits import Rejected, implausible
from wattsplit.sources.sample import Sample
from wattsplit_models.minutes import REGISTERS

MAX_KWH = 1e12


class NativeParser:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._largest = limits.largest() | dict.fromkeys(REGISTERS, MAX_KWH)

    def parse(self, meter: str, payload: bytes, arrival_s: float, zone: tzinfo) -> Sample:
        if not is_meter_id(meter):
            raise Rejected("bad_id", ID_RULE)
        decode.check_size(payload, self._limits)
        document = decode.load_json(payload)
        if type(document) is not dict:
            raise Rejected("malformed", "a reading is a JSON object")
        ts = document.pop("ts", None)
        values = {}
        for name, value in document.items():
            largest = self._largest.get(name)
            if largest is None:
                continue
            if type(value) is not float or not -largest <= value <= largest:
                value = decode.number(value, name)
                if value is None:
                    continue
                if abs(value) > largest:
                    raise implausible(name, largest)
            values[name] = value
        if len(values) < len(document):
            decode.check_nesting(document, self._limits.nesting)
        if "power_w" not in values:
            raise Rejected("no_power", "a reading needs a number in power_w")
        if ts is None:
            ts = arrival_s
        elif type(ts) is not int and type(ts) is not float:
            ts = decode.seconds(ts, zone, arrival_s)
        if not 0 <= ts < decode.LATEST_S:
            raise Rejected("bad_time", "ts is out of range: give seconds, not milliseconds")
        return Sample(meter, float(ts), values, arrival_s)
