"""A stand-in for Home Assistant's Supervisor, after its source and developers' documentation."""

import http.client
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml

ADDON = Path(__file__).parents[2] / "deploy/addon"
MANIFEST = yaml.safe_load((ADDON / "wattsplit/config.yaml").read_text())
TOKEN, ENTRY = "the-add-on-s-token", "/api/hassio_ingress/abc/"
ADDRESS = "127.0.0.2"  # from which it proxies
_HOP = ("content-length", "content-encoding", "transfer-encoding", "accept-encoding", "connection")


def state(entity, value, unit, name=None):
    attributes = {"unit_of_measurement": unit, "friendly_name": name}
    return {"entity_id": entity, "state": value, "attributes": attributes}


def fits_schema(options):
    """As far as the manifest uses its language."""
    for key, value in options.items():
        rule = MANIFEST["schema"][key]
        if isinstance(rule, list):
            pattern = re.fullmatch(r"match\((.*)\)\??", rule[0])[1]
            if not all(re.match(pattern, each) for each in value):
                return False
    return None not in options.values()


class StandIn(ThreadingHTTPServer):
    def __init__(self, mqtt, states, addon_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.mqtt, self.states, self.addon_port, self.options = mqtt, states, addon_port, None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/":
            frame = f'<iframe src="{ENTRY}" width="900" height="900"></iframe>'
            self._send(200, frame.encode(), [("Content-Type", "text/html")])
        elif self.path.startswith(ENTRY):
            self._proxy(body)
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._send(401, b"401: Unauthorized")
        else:
            status, answer = self._api(body)
            self._send(status, json.dumps(answer).encode())

    do_POST = do_GET

    def _api(self, body):
        ours = self.server
        if self.path == "/services/mqtt" and "mqtt:need" in MANIFEST["services"]:
            if not ours.mqtt:
                return 400, {"result": "error", "message": "Service not enabled"}
            return 200, {"result": "ok", "data": ours.mqtt | {"ssl": False, "protocol": "3.1.1"}}
        if self.path == "/addons/self/options" and fits_schema(json.loads(body)["options"]):
            ours.options = json.loads(body)["options"]
            return 200, {"result": "ok", "data": {}}
        if self.path.startswith("/core/api/states") and MANIFEST["homeassistant_api"]:
            if not (entity := self.path.removeprefix("/core/api/states")[1:]):
                return 200, ours.states
            found = [each for each in ours.states if each["entity_id"] == entity]
            return (200, found[0]) if found else (404, {"message": "Entity not found."})
        return 403, {"result": "error", "message": "Forbidden"}

    def _proxy(self, body):
        headers = {name: text for name, text in self.headers.items() if name.lower() not in _HOP}
        headers |= {"X-Ingress-Path": ENTRY[:-1], "X-Forwarded-Host": self.headers["Host"]}
        addon = http.client.HTTPConnection("127.0.0.1", self.server.addon_port, 60, (ADDRESS, 0))
        try:
            addon.request(self.command, self.path[len(ENTRY) - 1 :], body or None, headers)
            answer = addon.getresponse()
            kept = [pair for pair in answer.getheaders() if pair[0].lower() not in _HOP]
            self._send(answer.status, answer.read(), kept)
        except (OSError, http.client.HTTPException):
            self._send(502, b"502: Bad Gateway")
        finally:
            addon.close()

    def _send(self, status, body, headers=()):
        self.send_response(status)
        for pair in (*headers, ("Content-Length", len(body))):
            self.send_header(*pair)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
