"""A paho client set up from the broker's settings."""

import hashlib
import secrets
import socket
import ssl
from contextlib import suppress
from typing import Any

import paho.mqtt.client as mqtt

from wattsplit.settings.broker import BrokerSettings
from wattsplit_models.errors import InputError


def make_client(
    settings: BrokerSettings,
    client_id: str = "",
    kind: type[mqtt.Client] = mqtt.Client,
    **options: Any,
) -> mqtt.Client:
    """Not yet connected. `options` go to paho."""
    if settings.is_nats:
        raise InputError(f"this command speaks MQTT: give --broker mqtt://{settings.host}:1883")
    if client_id == settings.client_id:
        client_id = session_name(settings)
    client_id = client_id or new_id()  # Azure Event Grid takes no client without one
    client = kind(mqtt.CallbackAPIVersion.VERSION2, client_id, **options)
    client.on_socket_open = _send_at_once
    if settings.username:
        client.username_pw_set(settings.username, read_password(settings))
    if settings.uses_tls:
        client.tls_set_context(tls_context(settings))
    return client


def hang_up(client: mqtt.Client) -> None:
    """For one that runs its own thread."""
    client.disconnect()
    with suppress(AttributeError):  # paho raises it if that thread ends just as it is joined
        client.loop_stop()


def new_id() -> str:
    """With the look's ending it has 23 letters, which every broker must take."""
    return f"wattsplit{secrets.token_hex(6)}"


def session_name(settings: BrokerSettings) -> str:
    """Whoever connects under a session's name can wipe its queue, and no ACL can forbid that.

    So the name that the user chose gets an ending that takes the password to know.
    """
    name, password = settings.client_id or "", read_password(settings)
    if not (name and password) or settings.exact_client_id:
        return name
    return (
        f"{name}-{hashlib.pbkdf2_hmac('sha256', password.encode(), name.encode(), 10_000, 6).hex()}"
    )


def _send_at_once(_client: mqtt.Client, _: None, sock: Any) -> None:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def read_password(settings: BrokerSettings) -> str | None:
    if not settings.password_file:
        return settings.password.get_secret_value() if settings.password else None
    try:
        return settings.password_file.read_text("utf-8-sig").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "not UTF-8 text")
        raise InputError(f"broker.password_file {settings.password_file}: {cause}") from None


def tls_context(settings: BrokerSettings) -> ssl.SSLContext:
    files = f"ca_file {settings.ca_file}"
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            files = f"cert_file {settings.cert_file} or its key"
            context.load_cert_chain(settings.cert_file, settings.key_file, password="")
    except OSError as error:
        raise InputError(f"broker.{files}: {error.strerror}") from error
    return context
