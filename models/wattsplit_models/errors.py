class InputError(ValueError):
    """The user's data, model or settings are at fault. The message is one line naming the cause."""
