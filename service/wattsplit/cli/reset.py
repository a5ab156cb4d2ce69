"""`wattsplit reset`."""

import typer

from wattsplit.bus.remote import Remote
from wattsplit.cli.broker import broker_options, meter_options
from wattsplit.settings.broker import BrokerSettings

ANSWER_S = 9


@broker_options
@meter_options
def command(broker_settings: BrokerSettings, meter_ids: list[str]) -> None:
    with Remote(broker_settings) as remote:
        # Ask first: a reset left in the broker's queue would strike at some later start.
        if not remote.status_of(meter_ids[0], ANSWER_S):
            raise remote.silent()
        remote.order(meter_ids, "reset")
    typer.echo(f"Reset {' to '.join(dict.fromkeys([meter_ids[0], meter_ids[-1]]))}", err=True)
