"""What a column's name says of a meter: which one, which way, and for which tariff or phase."""

import re
from typing import NamedTuple

from wattsplit.importing import names
from wattsplit.importing.series import Series

Terms = list[tuple[int, Series]]  # a sum: each sign and column

_IMPORT = (
    r"import(ed|s)?|delivered|(netz)?bezug|afname|levering|soutirage|forward|from_grid|total_in"
    r"|purchased|bought|1_8(?=_\d)"
)
_EXPORT = (
    r"export(ed|s)?|return(ed)?|received|(netz)?einspeisung|teruglevering|inject(ion|ie)|feed_?in"
    r"|reverse|to_grid|total_out|sold|2_8(?=_\d)"
)
_USE = r"consumption|consumed|usage|used|verbrauch|verbruik|consommation"  # of the grid, or a load
_PRODUCTION = r"production|produced"  # export at a grid meter, and generation anywhere else
_TARIFF = r"(t|tarif+|rate)_?\d|off_?peak|peak|day|night|low|high|normal|dal|[hn]t|h[pc]|[1-4]"
_PHASE = r"l[123]|phase_[abc123]"
_PERIOD = r"today|daily|monthly|yearly"
_ENERGY = r"energy|energie|[km]?wh|summation|readings?|z(ä|ae)hlerstand|meterstand|yield\w*|[12]_8"
_POWER = r"power|watts?|k?w|leistung|vermogen|puissance"
_METER = r"(smart_?)?meter|grid|mains|electricity|p1|dsmr|utility|linky"
_PLAIN = (
    r"sensor|total|active|real|current|net|house|home|electric|counter|register|cumulative"
    r"|lifetime|interval|index|value|state|sum|tarif+|0"
)


class Register(NamedTuple):
    series: Series
    device: str  # "" for the grid meter
    sign: int  # 1 for import, -1 for export, and 0 if it does not say
    is_use: bool  # it says only that something was consumed
    tariff: str
    phase: str
    is_periodic: bool


def _find(words: str, text: str) -> re.Match[str] | None:
    return re.search(rf"(?<![^_])({words})(?![^_])", text)


def says_energy(header: str) -> bool:
    text = names.key(header)
    if _find(r"total_power_(im|ex)port", text) or names.why_no_appliance(text) == names.ENERGY:
        return True
    found = _find(_ENERGY, text)
    return bool(found and not _find(rf"{_POWER}|current|voltage|factor", text[found.end() :]))


def says_power(header: str) -> bool:
    return bool(_find(_POWER, names.key(header))) and not says_energy(header)


def register_of(series: Series) -> Register:
    text = re.sub(r"1_0_(?=[12]_8)", "", names.key(series.header))  # as in OBIS codes
    is_at_meter = _find(rf"{_METER}|(t|tarif+)_?\d", text)
    exports = f"{_EXPORT}|{_PRODUCTION}" if is_at_meter else _EXPORT
    found = []
    for words in (exports, _IMPORT, _USE, _PHASE, _TARIFF, _PERIOD):
        hits = []
        while hit := _find(words, text):
            hits.append(hit[0])
            text = text[: hit.start()] + text[hit.end() :]
        found.append("_".join(hits))
    exported, imported, used, phase, tariff, period = found
    while hit := _find(f"{_ENERGY}|{_POWER}|{_METER}|{_PLAIN}", text):
        text = text[: hit.start()] + text[hit.end() :]
    if not (exported or imported or used) and tariff.isdigit():  # as in plug_2_energy
        text, tariff = f"{text}_{tariff}", ""
    sign = -1 if exported else 1 if imported or used else 0
    is_use = bool(used and not imported and not is_at_meter)
    return Register(series, names.key(text).strip("_"), sign, is_use, tariff, phase, bool(period))


def net(registers: list[Register]) -> Terms:
    """One meter's import less its export, with each kWh once."""
    for one in registers:
        if not one.sign and _find("net", names.key(one.series.header)):
            return [(1, one.series)]
    drawn = _whole([one for one in registers if one.sign >= 0])
    returned = _whole([one for one in registers if one.sign < 0])
    return [(1, one) for one in drawn] + [(-1, one) for one in returned]


def _whole(registers: list[Register]) -> list[Series]:
    """The total if there is one, and else its tariffs or its phases."""

    def rank(one: Register) -> tuple[bool, ...]:
        return not one.sign, one.is_use, one.is_periodic, bool(one.phase), bool(one.tariff)

    best = min(map(rank, registers), default=None)
    parts: dict[tuple[str, str], Series] = {}
    for one in registers:
        if rank(one) == best:
            parts.setdefault((one.tariff, one.phase), one.series)
    return list(parts.values())
