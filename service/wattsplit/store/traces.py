"""Erases meters from what was set aside in a state folder: by damage, or by a restore."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path

from wattsplit.store import databases, erasing
from wattsplit.store.days.store import DayStore
from wattsplit.store.journal import Journal
from wattsplit.store.models import Archive, own_models
from wattsplit.store.snapshot import JOURNAL, REPLACED
from wattsplit_models.errors import InputError


def erase_set_aside(folder: Path, meters: Collection[str], *, is_known: bool) -> None:
    """A damaged file cannot be edited, and may hold a known meter's readings without its id."""
    for place in (folder, *folder.glob(f"{REPLACED}*/")):
        if place != folder:
            _erase_replaced(place, meters)
        damaged = erasing.damaged_files(place)
        if is_known or any(erasing.mentions(p, m.encode()) for p in damaged for m in meters):
            erasing.remove(*damaged)
    erasing.remove(*folder.glob(".wattsplit-*.tmp"))  # of a restore that was killed


def _erase_replaced(folder: Path, meters: Collection[str]) -> None:
    """It stays a state folder that can be restored, less any database that is damaged."""
    in_use: set[str] = set()
    try:
        with closing(Journal(folder)) as journal, journal.lent() as path:
            erasing.from_journal(path, meters)
            in_use = journal.models_in_use()
    except (InputError, erasing.DamagedFile) as error:
        if not _is_beyond_editing(error.__cause__):  # it is in use, or the disk is full
            raise OSError(str(error)) from error
        erasing.remove(*folder.glob(f"{JOURNAL}*"), folder / "spool")
    Archive(folder).keep_only(in_use)
    for name, erase in (("history", erasing.from_history), ("counters", erasing.from_counters)):
        try:
            if (path := folder / f"{name}.sqlite").exists():
                erase(path, meters)
        except erasing.DamagedFile:
            erasing.remove(*folder.glob(f"{name}.sqlite*"))
    with closing(DayStore(folder)) as days:
        for meter in meters:
            days.erase(meter)
    for meter in meters:
        erasing.remove(folder / "learning" / meter, *own_models(folder / "models", meter))


def _is_beyond_editing(cause: BaseException | None) -> bool:
    is_damage = isinstance(cause, Exception) and databases.is_damage(cause)
    return is_damage or isinstance(cause, databases.LaterFormat)
