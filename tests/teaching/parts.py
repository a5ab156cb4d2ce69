"""A service whose meter `home` learns, on a simulated home."""

from contextlib import contextmanager

import httpx

from serve_support import InThread, ask, readings, send
from support import Listener, wait_for, wattsplit
from wattsplit_models.catalogue import builtin
from wattsplit_models.discovery.lessons import Discovery
from wattsplit_models.discovery.signature import Signature

DAY_MIN = 1440
RECORDED_MIN = 7 * DAY_MIN + 60  # in the history that tests start from
QUICK = {"effort": 0.4}


class LearningService:
    def __init__(self, served, listener, home, sent):
        self.served, self.listener, self.home, self.sent = served, listener, home, sent
        self.url, self.learner = served.running.http_url, served.running.learner
        self.http = httpx.Client(
            base_url=f"{self.url}/api/meters/home/", trust_env=False, timeout=60
        )
        if token := served.config.http.read_token():
            self.http.headers["Authorization"] = f"Bearer {token}"

    def feed(self, minutes):
        """Send the home's next minutes, and return the last live result."""
        rows = readings(self.home, self.sent + minutes)[self.sent :]
        self.sent += minutes
        send(self.listener, "home", rows)
        ask(self.listener, "home")
        return self.listener.payloads("wattsplit/home/live")[-1]

    def state(self):
        return self.http.get("learning").json()

    def model(self):
        return self.served.service.context.model("home")

    def appliances(self):
        return {each["id"]: each for each in self.state()["appliances"]}

    def until(self, waiting_for="review", **more):
        def reached():  # without HTTP, which would take the processor from the round
            learning = self.learner.meters.get("home")
            return learning and learning.phase.waiting_for in (waiting_for, "retry")

        wait_for(reached)
        state = wait_for(lambda: (answer := self.state()).get("phase") and answer)
        assert state["waiting_for"] == waiting_for, state["text"]
        assert more.items() <= state.items(), state["text"]
        return state

    def until_learned(self):
        assert self.until(phase="adapting")["learned_model"]

    def lessons(self):
        """Their words, the oldest first, and their ids."""
        return {each["text"]: each["id"] for each in reversed(self.state()["lessons"])}

    def post(self, action, **lesson):
        return self.http.post(f"learning/{action}", json=lesson)

    def teach(self, *words):
        return wattsplit("teach", *words, "--url", self.url)

    def rounds(self, outcome):
        return self.served.metric("learning_rounds_total", outcome=outcome)


@contextmanager
def learning_service(broker, state_dir, home, sent=RECORDED_MIN, **settings):
    settings = {
        "broker": {"protocol": "3.1.1"},
        "http": {"port": 0},
        "learning": {"engine": "bphmm"},
        "fsync": False,
    } | settings
    with (
        Listener(broker.url, "#") as listener,
        InThread(broker.url, state_dir, **settings) as served,
    ):
        opened = LearningService(served, listener, home, sent)
        with opened.http:
            yield opened


def found(number, watts=2000, kind="kettle"):
    figures = {"minutes": 3, "runs": 9, "runs_per_week": 9, "kwh_per_week": 1, "hours": [1] * 24}
    signature = Signature.of(builtin()[kind], watts)
    return Discovery(
        id=f"unnamed_{number}", watts=watts, kind=kind, signature=signature, examples=(), **figures
    )


def kettle_of(appliances):
    """The discovery with the simulated kettle's watts."""
    found = [each for each in appliances.values() if each["found"]]
    return next(each for each in found if abs(each["found"]["watts"] - 2750) < 150)
