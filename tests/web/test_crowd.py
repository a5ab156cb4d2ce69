"""A served process with the usual limit on open files, and more connections than that."""

import resource
import subprocess
import sys

import psutil

from serve_support import InProcess, readings, send
from support import Listener, wait_for

CROWD = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
held = [socket.create_connection(("127.0.0.1", int(sys.argv[1]))) for _ in range(1100)]
print("held", flush=True)
sys.stdin.read()
"""


def test_readings_go_on_through_a_broker_restart(mosquitto, tmp_path, model_path, home, capfd):
    with InProcess(mosquitto.url, tmp_path, "--model", model_path) as service:
        psutil.Process(service.process.pid).rlimit(resource.RLIMIT_NOFILE, (1024, 1024))
        command, pipe = [sys.executable, "-c", CROWD, str(service.port)], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe) as crowd:
            assert crowd.stdout.readline() == b"held\n"
            assert service.get("/healthz")[0] == 200
            mosquitto.stop()
            mosquitto.start()
            wait_for(lambda: service.metric("connections_total") >= 2)
            with Listener(mosquitto.url) as listener:
                send(listener, "home", readings(home, 3))
                listener.wait("wattsplit/home/live", 2)
    log = capfd.readouterr().err
    assert "open files" not in log
    assert len(log) < 5000
