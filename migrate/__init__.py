"""Moves old RLlib projects to today's Ray, and proves the result equivalent."""

__version__ = "0.2.0"
__all__ = ["Converted", "MigrateError", "assert_equivalent", "verify"]

TYPE_CHECKING = False  # Importing typing would slow every start of the command.
if TYPE_CHECKING:
    from rnn_migrate.api import MigrateError, assert_equivalent, verify
    from rnn_migrate.runtime.converted import Converted


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    module = "runtime.converted" if name == "Converted" else "api"
    return getattr(import_module(f"{__name__}.{module}"), name)
