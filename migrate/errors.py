"""The error that users are meant to read."""


class MigrateError(Exception):
    """Bad usage or input. The command prints the message and exits 2."""
