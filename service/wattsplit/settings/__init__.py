"""Every setting, and how settings are read. It imports no feature."""
