"""What forgetting a meter does not reach, or takes along, in words for whoever asks."""

from wattsplit.settings.config import Config
from wattsplit.store import erasing
from wattsplit.store.models import GivenModels


def outlasting(config: Config, given: GivenModels, meter: str) -> list[str]:
    notes = ["If it still publishes, it comes back as a new meter that counts from zero."]
    lists = {
        "meters": config.meters,
        "history.meters": config.history.meters,
        "homeassistant.meters": config.homeassistant.meters,
    }
    if names := [name for name, meters in lists.items() if meter in meters]:
        notes.append(
            f"The configuration still names it, under {' and '.join(names)}: take it out and "
            "restart, or it is listed and listened for as a new meter."
        )
    notes += [f"Your model file {path} stays." for path in given.users_files(meter)]
    if config.model:
        notes.append(f"The shared model {config.model} stays.")
    if damaged := erasing.damaged_files(config.state_dir):
        notes.append(f"Damaged files went with it: {', '.join(path.name for path in damaged)}.")
    outside = "backups, exports, logs, and what subscribers or Prometheus have stored"
    return [*notes, f"What is outside the state folder stays: {outside}."]
