import re
import signal
import subprocess
from contextlib import contextmanager

from serve_support import get
from support import WATTSPLIT, free_port, wait_for
from wattsplit.web.client import Client


@contextmanager
def demo(folder, *options):
    """Gives its page's address, once it shows results."""
    port = free_port()
    command = [*WATTSPLIT, "demo", "--http-port", str(port), *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            assert any(re.search(r"load \d+ W = .*other \d+ W", line) for line in process.stdout)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 0


def test_the_demo_shows_live_results_serves_its_page_and_stops(tmp_path):
    with demo(tmp_path) as url:
        assert get(f"{url}/")[0] == 200
        metrics = get(f"{url}/metrics")[1]
    assert re.search(r'generation_watts\{meter="simulated-home",source="pv"\} [1-9]', metrics)
    assert not list(tmp_path.iterdir())


def test_its_fleet_goes_on_joining_after_a_home_is_forgotten(tmp_path):
    with demo(tmp_path, "--meters", "3") as url:
        client = Client(url, None)
        assert client.ask("meters/home-1", method="DELETE")["forgotten"] == "home-1"
        wait_for(lambda: "too soon to tell" in get(f"{url}/api/meters/home-2")[1], every_s=0.2)
