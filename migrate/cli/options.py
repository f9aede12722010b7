"""Options and output that several commands share."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.project.tree import Tree
from rnn_migrate.scenario.versions import parse_version

if TYPE_CHECKING:
    from rnn_migrate.scenario.record import Scenario


def _version(ctx: click.Context, param: click.Parameter, text: str | None) -> RayVersion | None:
    try:
        return None if text is None else parse_version(text)
    except MigrateError as error:
        raise click.BadParameter(str(error)) from None


scenario_option = click.option(
    "--scenario",
    "scenario_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A TOML file of spaces, options and Ray versions. Default: those in pyproject.toml.",
)
from_ray_option = click.option(
    "--from-ray",
    metavar="X.Y.Z",
    callback=_version,
    help="The Ray version that the models ran on.",
)


def scenarios_for(tree: Tree, scenario_file: Path | None) -> Sequence[Scenario]:
    if scenario_file is None:
        return tree.settings.scenarios
    from rnn_migrate.scenario.load import load_scenarios

    return load_scenarios(scenario_file)


def echo(text: str, err: bool = False) -> None:
    """Print text styled with `click.style`: in colour on a terminal, unless NO_COLOR is set."""
    color = False if os.environ.get("NO_COLOR") else True if os.environ.get("FORCE_COLOR") else None
    click.echo(text, err=err, color=color)
