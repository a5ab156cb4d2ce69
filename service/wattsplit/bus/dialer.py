"""Gets a connection accepted: when to try, with which version of MQTT, and when to give up."""

import logging
import random
import ssl
import time
from collections.abc import Callable

from wattsplit.bus.connection import Connection
from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError

RETRY_S = 0.1, 3.0  # the first and the longest wait: the broker's queue fills meanwhile
V5_PATIENCE_S = 1.0  # some 3.1.1 brokers never answer an MQTT 5 request

_BAD_LOGIN = ("Bad user name or password", "Not authorized", "Client identifier not valid")

log = logging.getLogger("wattsplit")


class Dialer:
    """A bad certificate or login raises InputError, unless the broker has accepted us before."""

    def __init__(self, settings: BrokerSettings) -> None:
        self.trouble = ""  # the last that was logged
        self._settings = settings
        self._was_accepted = self._was_v5 = False
        self._tries_v5 = settings.protocol != "3.1.1"
        self._retry_s, self._retry_at_s = RETRY_S[0], 0.0

    def dial(self, connect: Callable[[bool], Connection]) -> Connection | None:
        """`connect` is told whether to ask for MQTT 5."""
        if time.monotonic() < self._retry_at_s:
            return None
        try:
            return connect(self._tries_v5)
        except OSError as error:
            if isinstance(error, ssl.SSLCertVerificationError) and not self._was_accepted:
                raise InputError(
                    f"the certificate of {self._settings.url} is not trusted "
                    f"({error.verify_message}): check the host name and broker.ca_file"
                ) from error
            self._retry_later(error.strerror or str(error))
            return None

    def is_accepted(self, connection: Connection) -> bool:
        """Sets the connection's `loss` if it never will be."""
        answer = connection.answer
        if answer is not None and not answer.is_failure:
            self._was_accepted, self._was_v5 = True, connection.is_v5
            return True
        if answer is not None:
            connection.loss = str(answer)
        if connection.loss in _BAD_LOGIN and not self._was_accepted:
            raise InputError(
                f"{self._settings.url} refused the login ({answer}): "
                "check broker.username and broker.password"
            )
        if self._settings.protocol == "auto":
            self._choose_version(connection)
        return False

    def lost(self, connection: Connection, why: str) -> None:
        if time.monotonic() - connection.opened_s > RETRY_S[1]:
            self._retry_s = RETRY_S[0]
        self._retry_later(why)

    def _choose_version(self, connection: Connection) -> None:
        is_unsure = connection.answer is None and not self._was_v5
        if (
            is_unsure
            and connection.is_v5
            and time.monotonic() - connection.opened_s > V5_PATIENCE_S
        ):
            connection.loss = connection.loss or "no answer"
        if connection.loss and (is_unsure or connection.answer == "Unsupported protocol version"):
            self._tries_v5, self._was_v5 = not connection.is_v5, False
            if connection.is_v5:
                self.trouble = connection.loss  # not worth a warning: 3.1.1 is tried next

    def _retry_later(self, trouble: str) -> None:
        if trouble != self.trouble:
            log.warning("no connection to %s (%s); trying again", self._settings.url, trouble)
        self.trouble = trouble
        self._retry_at_s = time.monotonic() + self._retry_s * random.uniform(0.5, 1)
        self._retry_s = min(2 * self._retry_s, RETRY_S[1])
