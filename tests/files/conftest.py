import pytest

from wattsplit.importing.homes import load
from wattsplit.importing.options import FileOptions


@pytest.fixture
def write(tmp_path):
    def write(*lines, name="data.csv"):
        path = tmp_path / name
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path

    return write


@pytest.fixture
def read():
    return lambda *paths, **options: load(paths, FileOptions(**options))
