"""`wattsplit forget`."""

from typing import Annotated

from wattsplit.cli.groups import option
from wattsplit.cli.served import Yes, client_options, confirm
from wattsplit.settings.fields import ID_RULE, is_meter_id
from wattsplit.web.client import Client
from wattsplit_models.errors import InputError


@client_options
def command(
    client: Client, meter: Annotated[str, option("ID", "The meter to delete.")], yes: Yes = False
) -> None:
    if not is_meter_id(meter):
        raise InputError(ID_RULE)
    confirm(yes, f"Delete all that is stored about {meter}, with its counters?", "delete the meter")
    answer = client.ask(f"meters/{meter}", method="DELETE")
    print(f"Forgot {meter}.", *answer["notes"], sep="\n")
