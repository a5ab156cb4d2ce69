"""Reads a user's additions to the catalogue of appliance kinds."""

from pathlib import Path

from wattsplit.importing.names import OUTPUT_NAMES
from wattsplit_models.catalogue import MAX_BYTES, Catalogue, builtin, parse
from wattsplit_models.discovery.lessons import Lesson, parse_kinds
from wattsplit_models.errors import InputError


def read_kinds(
    kinds: str | None, path: Path | None, volts: int | None
) -> tuple[tuple[Lesson, ...], Catalogue]:
    """What `--kinds`, `--catalogue` and `--volts` say."""
    catalogue = read_catalogue(path, volts)
    if kinds is None and (path or volts):
        raise InputError("--catalogue and --volts need --kinds, to name the appliances to find")
    lessons = () if kinds is None else parse_kinds(kinds, catalogue)
    for lesson in lessons:
        if lesson.name in OUTPUT_NAMES:
            raise InputError(f"{lesson.name} is a column of the results: choose another name")
    return lessons, catalogue


def read_catalogue(path: Path | None, volts: int | None = None) -> Catalogue:
    """The built-in kinds, changed by the file if there is one, and fixed to `volts` if given."""
    if volts not in (None, 120, 230):
        raise InputError(f"the supply is 120 V or 230 V, not {volts}: give the nearer one")
    catalogue = builtin()
    if path:
        with path.open("rb") as file:
            try:
                catalogue = parse(file.read(MAX_BYTES + 1))
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
    return {name: kind.at(volts) for name, kind in catalogue.items()} if volts else catalogue
