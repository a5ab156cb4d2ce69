import shutil
import subprocess
import sys
from pathlib import Path

from wattsplit_models import kernels


def test_a_change_in_another_file_reaches_a_cached_kernel(tmp_path):
    package = tmp_path / "maths"
    package.mkdir()
    shutil.copy(Path(kernels.__file__), package)
    (package / "caller.py").write_text(
        "from maths.kernels import kernel\nfrom maths.limits import LIMIT\n"
        "@kernel\ndef limit():\n    return LIMIT\n"
    )
    command = [sys.executable, "-c", "from maths.caller import limit; print(limit())"]
    for value in (1, 22):
        (package / "limits.py").write_text(f"LIMIT = {value}\n")
        assert int(subprocess.check_output(command, cwd=tmp_path)) == value
    assert list(package.rglob("*.nbi"))
