"""Reference agents. Each is registered by name in ``clenvs.catalog``."""
