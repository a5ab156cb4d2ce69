"""What forgetting a meter does not reach, or takes along, in words for whoever asks."""

from wattsplit.settings.config import Config
from wattsplit.store import erasing
from wattsplit.store.models import GivenModels
from wattsplit.web.forgetting import outlasting_anywhere


def outlasting(config: Config, given: GivenModels, meter: str) -> list[str]:
    notes = outlasting_anywhere(config, meter)
    notes += [f"Your model file {path} stays." for path in given.users_files(meter)]
    if config.model:
        notes.append(f"The shared model {config.model} stays.")
    if damaged := erasing.damaged_files(config.state_dir):
        notes.append(f"Damaged files went with it: {', '.join(path.name for path in damaged)}.")
    outside = "backups, exports, logs, and what subscribers or Prometheus have stored"
    return [*notes, f"What is outside the state folder stays: {outside}."]
