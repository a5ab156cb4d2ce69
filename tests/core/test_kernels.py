"""What is compiled, and when. Each case runs a small package in processes of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from wattsplit_models import kernels

FILES = {
    "limits": "import numpy as np\nLIMIT = 1\nTABLE = np.array([10])\nUNUSED = 0",
    "shapes": "from typing import NamedTuple\nclass Pair(NamedTuple):\n    a: int\n    b: int",
    "callee": """
from maths import limits
from maths.kernels import kernel
from maths.limits import TABLE
@kernel
def inner(x):
    return x * 100 + limits.LIMIT + TABLE[0]
""",
    "caller": """
from maths.callee import inner
from maths.kernels import kernel
from maths.shapes import Pair
@kernel
def outer(pair: Pair):
    return inner(pair.a)
print(outer(Pair(a=1, b=2)))
""",
}
COMPILING = "compiling for this processor"


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "maths"
    folder.mkdir()
    shutil.copy(Path(kernels.__file__), folder)
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text)
    return folder


def run(package, **variables):
    """The answer, and what was said."""
    env = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", "import maths.caller"]
    done = subprocess.run(command, cwd=package.parent, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout), done.stderr


def test_an_edit_recompiles_just_what_depends_on_it(package):
    def after(name, old, new):
        path = package / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        answer, said = run(package)
        return answer, said.count(COMPILING)

    assert after("limits", "", "") == (111, 1)
    assert after("limits", "UNUSED = 0", "UNUSED = 5") == (111, 0)
    assert after("limits", "LIMIT = 1", "LIMIT = 2") == (112, 1)
    assert after("limits", "[10]", "[30]") == (132, 1)
    assert after("callee", "* 100", "* 400") == (432, 1)
    assert after("shapes", "a: int\n    b", "b: int\n    a") == (432, 1)


def test_it_runs_with_nowhere_to_write(package):
    """A file in each folder's place stops root as well."""
    blocked = package / "__pycache__"
    blocked.touch()
    answer, said = run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert answer == 111 and "set NUMBA_CACHE_DIR" in said and len(said.splitlines()) == 2


@pytest.mark.parametrize("name", ["_optimize_final_module", "_finalize_final_module"])
def test_numba_still_calls_what_we_override(name, monkeypatch):
    calls, method = [], getattr(kernels._CalleeLibrary, name)
    monkeypatch.setattr(kernels._CalleeLibrary, name, lambda self: calls.append(method(self)))
    inner = kernels.kernel(lambda x: x + 1)
    assert kernels.numba.njit(lambda: inner(1) + inner(2))() == 5
    assert len(calls) == 1  # also for two literals


AFTER_COMPILE = """
import gc, sys
from wattsplit.cli.main import build
from wattsplit_models.kernels import _Kernel

def loaded_after(*lines):
    for line in lines:
        build()(line.split(), standalone_mode=False)
    used = [k for k in gc.get_objects() if type(k) is _Kernel and "dispatcher" in vars(k)]
    return {(k.__name__, types) for k in used for types in k.dispatcher.signatures}

ahead = loaded_after("compile")
assert not (late := loaded_after(*sys.argv[1:]) - ahead), late
"""


def test_nothing_is_left_to_compile_after_the_command(tmp_path, home_csv):
    shutil.copy(home_csv, tmp_path / "home.csv")
    lines = [
        "train home.csv --engine obsa -o m",
        "disaggregate home.csv --model m -o out.csv",
        "judge home.csv -o has.csv",
        "demo --seconds 0",
    ]
    subprocess.run([sys.executable, "-c", AFTER_COMPILE, *lines], cwd=tmp_path, check=True)


@kernels.kernel
def _total(rows):
    total = 0.0
    for row in rows:
        total += row[1:][0]
    return total


@kernels.kernel
def _doubled(rows):
    return 2 * rows


@kernels.kernel
def _tail(rows):
    return rows[1:]


@kernels.kernel
def _passed_around(rows):
    tail = _tail(_doubled(rows))
    return tail, _total(tail) + _total(_tail(rows))


def test_an_array_that_callees_borrow_or_return_is_neither_leaked_nor_freed_early():
    rows = np.arange(8.0).reshape(4, 2)
    references = sys.getrefcount(rows)
    answers = [_passed_around(rows) for _ in range(3)]
    assert [(tail.tolist(), total) for tail, total in answers] == [
        ((2 * rows[1:]).tolist(), 45)
    ] * 3
    assert sys.getrefcount(rows) == references
