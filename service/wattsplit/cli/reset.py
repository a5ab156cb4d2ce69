"""`wattsplit reset`."""

from typing import TYPE_CHECKING

import typer

from wattsplit.cli.broker import broker_options, meter_options

if TYPE_CHECKING:
    from wattsplit.settings.broker import BrokerSettings

ANSWER_S = 9


@broker_options
@meter_options
def command(broker_settings: "BrokerSettings", meter_ids: list[str]) -> None:
    """Make the running service forget a meter's times, so that it takes older readings again.

    The lifetime kWh counters are kept.
    """
    from wattsplit.bus.remote import Remote

    with Remote(broker_settings) as remote:
        # Ask first: a reset left in the broker's queue would strike at some later start.
        if not remote.status_of(meter_ids[0], ANSWER_S):
            raise remote.silent()
        remote.order(meter_ids, "reset")
    typer.echo(f"Reset {' to '.join(dict.fromkeys([meter_ids[0], meter_ids[-1]]))}", err=True)
