import re
import subprocess

import pytest

from support import WATTSPLIT, wattsplit
from wattsplit.cli.main import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    text = wattsplit(name, "--help")
    assert "Usage" in text
    assert not re.search(r"<\w.*>|…|\w\.\.\.$", text.partition("Options")[2], re.MULTILINE)


def test_the_list_of_commands_cuts_none_short():
    listed = " ".join(wattsplit("--help").split())
    assert [text for text in COMMANDS.values() if text.partition("\n")[0] not in listed] == []


@pytest.mark.parametrize(
    ("words", "start"),
    [("train absent.csv -o model", "absent.csv"), ("judge a.csv --decimal dot", "--decimal takes")],
)
def test_a_user_s_mistake_is_one_line(tmp_path, words, start):
    command = [*WATTSPLIT, *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert done.stderr.startswith(f"wattsplit: {start}")
    assert done.stderr.count("\n") == 1
