"""The references list what the code has, and their examples are true."""

import re

import pytest
import yaml

from rnn_migrate.cli import COMMANDS, rewrite
from rnn_migrate.project import settings
from rnn_migrate.scenario import load
from rnn_migrate.scenario.spaces import parse_space

from .support import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def section(page, heading):
    return (CHECKOUT / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]


def first_column(page, heading):
    return set(re.findall(r"(?m)^\| `(?:rnn-migrate )?([\w-]+)", section(page, heading)))


def block(text, language):
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def test_the_cli_reference_is_complete():
    options = {name for param in rewrite.command.params for name in param.opts if name[0] == "-"}
    hooks = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text())
    assert first_column("docs/cli.md", "Options") == options
    assert first_column("docs/cli.md", "Command line") == {"PATH", *COMMANDS} - {"rewrite"}
    assert first_column("docs/cli.md", "Settings") == {*settings.KEYS, "scenario"}
    assert first_column("docs/cli.md", "pre-commit") == {hook["id"] for hook in hooks}


def test_the_settings_example_loads(write, tmp_path):
    write("pyproject.toml", block(section("docs/cli.md", "Settings"), "toml"))
    assert settings.find_settings(tmp_path).from_ray == (0, 7, 7)


def test_the_scenario_reference_is_complete(write):
    assert first_column("docs/scenarios.md", "Keys") == set(load.KEYS)
    example = write("s.toml", block(section("docs/scenarios.md", "Scenarios"), "toml"))
    assert load.load_scenarios(example)[0].model == "BoardPolicy"
    spaces = re.findall(r"`(\w+\(.*?\))`", section("docs/scenarios.md", "Spaces"))
    assert {parse_space(text).kind for text in spaces} == first_column(
        "docs/scenarios.md", "Spaces"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
