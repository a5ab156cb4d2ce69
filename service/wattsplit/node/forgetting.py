"""Takes requests to forget a meter, and sees each through: also after a failure or a crash."""

import logging
import time
from collections import deque
from concurrent.futures import Future

from wattsplit.node.erasure import Erasure, Steps
from wattsplit.store import erasing
from wattsplit.store.intents import Intents
from wattsplit.web.backend import UnknownMeter

PATIENCE_S = 20.0  # with the broker, before whoever asked is told
RETRY_S = 30.0

log = logging.getLogger("wattsplit")


class Forgetting:
    """Meters that are asked for while others are being erased go together, after those."""

    def __init__(self, erasure: Erasure, barred: set[str]) -> None:
        """No reading of a meter in `barred` is taken."""
        self._erasure, self._barred = erasure, barred
        self._intents = Intents(erasure.config.state_dir)
        barred.update(self._intents.read())
        self._asked: deque[tuple[str, Future[None]]] = deque()
        self._answers: list[tuple[str, Future[None]]] = []
        self._unknown: set[str] = set()
        self._steps: Steps | None = None
        self._retry_at_s = self._moved_s = 0.0
        self._is_closed = False

    def forget(self, meter: str) -> None:
        """From another thread. Raises UnknownMeter or OSError."""
        self._asked.append((meter, answer := Future[None]()))
        if self._is_closed:
            raise OSError("the service is stopping: ask again when it is back")
        self._erasure.wake()
        answer.result()

    def step(self) -> None:
        while self._asked:
            meter, answer = self._asked[0]
            try:
                self._begin(meter)
                self._answers.append((meter, answer))
            except OSError as error:
                answer.set_exception(OSError(f"nothing was forgotten: {error}"))
            self._asked.popleft()
        if not self._barred or time.monotonic() < self._retry_at_s:
            return
        self._steps = self._steps or self._see_through(sorted(self._barred))
        try:
            if not next(self._steps):
                self._moved_s = time.monotonic()
            elif time.monotonic() - self._moved_s > PATIENCE_S:
                self._put_off("the broker is away, or the service is behind with its readings")
        except StopIteration:
            self._steps = None
            self._erasure.wake()  # more may have been asked for
        except Exception as error:
            self._steps, self._retry_at_s = None, time.monotonic() + RETRY_S
            log.error("a meter is not all forgotten yet: %s", error)
            self._put_off(str(error))

    def close(self) -> None:
        self._is_closed = True
        while self._asked:
            self._asked.popleft()[1].set_exception(OSError("nothing was forgotten: it is stopping"))
        self._put_off("the service is stopping")
        self._erasure.close()
        if self._steps:
            self._steps.close()

    def _begin(self, meter: str) -> None:
        erasure = self._erasure
        if meter not in self._barred:
            if not erasure.link.is_subscribed:
                raise OSError("the service is not connected to its broker, which retains a part")
            erasing.check_room(erasure.config.state_dir)
            is_known = erasure.knows(meter)
            self._intents.write({*self._barred, meter})
            self._barred.add(meter)
            if not is_known:  # free pages may still hold one that expired long ago
                self._unknown.add(meter)
        self._retry_at_s, self._moved_s = 0.0, time.monotonic()

    def _see_through(self, meters: list[str]) -> Steps:
        yield from self._erasure.steps(meters, is_known=not self._unknown.issuperset(meters))
        self._intents.write(self._barred.difference(meters))
        self._barred.difference_update(meters)
        if count := len(set(meters) - self._unknown):
            log.info("forgot %s", "a meter" if count == 1 else f"{count} meters")
        for meter, answer in self._answers:
            if meter in meters and meter in self._unknown:
                answer.set_exception(UnknownMeter())
            elif meter in meters:
                answer.set_result(None)
        self._answers = [each for each in self._answers if each[0] not in meters]
        self._unknown.difference_update(meters)

    def _put_off(self, cause: str) -> None:
        text = f"it is not all forgotten yet ({cause}): the service finishes that when it can"
        while self._answers:
            self._answers.pop()[1].set_exception(OSError(f"{text}. Ask again to be sure."))
