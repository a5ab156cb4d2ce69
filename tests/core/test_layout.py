"""The boundaries between packages, read from the import statements."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import wattsplit
import wattsplit_models
from support import free_port


def importers(package, *modules):
    """The top-level parts of `package` that import any of `modules`."""
    root = Path(package.__file__).parent
    found = set()
    for path in root.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [getattr(node, "module", None) or alias.name for alias in node.names]
                if any(name.split(".")[0] in modules for name in names):
                    found.add(path.relative_to(root).parts[0])
    return found


def test_the_maths_does_not_touch_the_world():
    world = "wattsplit socket paho sqlite3 http urllib asyncio subprocess random typer"
    assert importers(wattsplit_models, *world.split()) == set()


@pytest.mark.parametrize(
    ("library", "owner"),
    [("paho", "bus"), ("amqtt", "bus"), ("sqlite3", "store"), ("starlette", "web")],
)
def test_each_library_that_does_io_has_one_owner(library, owner):
    assert importers(wattsplit, library) == {owner}


def test_no_two_classes_share_a_name():
    names = [
        node.name
        for package in (wattsplit, wattsplit_models)
        for path in Path(package.__file__).parent.rglob("*.py")
        for node in ast.parse(path.read_text()).body
        if isinstance(node, ast.ClassDef)
    ]
    assert [name for name, count in Counter(names).items() if count > 1] == []


@pytest.mark.parametrize(
    "words",
    [
        "teach status --url 127.0.0.1:{port}",
        "reset --meter home --broker mqtt://127.0.0.1:{port}",
        "init --broker mqtt://127.0.0.1:{port}",
        "parse --topic wattsplit/home/reading --payload 5",
    ],
)
def test_commands_that_only_talk_do_not_load_numba(words, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "wattsplit"]
    command += words.format(port=free_port()).split()
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "wattsplit.settings.sources" in imported
    assert "numba" not in imported
