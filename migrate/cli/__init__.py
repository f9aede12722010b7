"""Arguments and printing only."""

from __future__ import annotations

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from typing import Any

import click

from rnn_migrate import __version__
from rnn_migrate.errors import MigrateError

# Each is `command` in the module of its name, imported only when it runs.
COMMANDS = ("rewrite", "verify", "checkpoint", "export", "explain")
EXIT_INTERRUPTED = 130


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    """Runs `rewrite` when the first argument names no command."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or args[0] not in (*COMMANDS, "--version"):
            args = ["rewrite", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MigrateError as error:
            raise _Failure(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(EXIT_INTERRUPTED)
        except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception as error:
            # Python's own exit code would be 1, which scripts take for a finished run.
            import traceback

            traceback.print_exc()
            raise _Failure("this is a fault in rnn-migrate; please report it.") from error


@click.group("rnn-migrate", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="rnn-migrate %(version)s")
def main() -> None:
    """Rewrite legacy RLlib models as ModelV2 classes, and prove them equivalent."""
    # Leaving by an exception removes temporary folders and half-written output.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, before))
    atexit.register(gc.freeze)  # Python would otherwise take every syntax tree apart on leaving.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A path or name that the terminal cannot show must not end the run.
            stream.reconfigure(errors="backslashreplace")
