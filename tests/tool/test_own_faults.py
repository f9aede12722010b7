"""A bug in the tool is reported as the tool's, and never as something wrong with a class."""

import dataclasses
import json

import pytest

from rnn_migrate.rewrite.engine import converter, self_check
from rnn_migrate.rules import registry


def fail(*arguments):
    raise KeyError("a bug")


def run(cli, golden):
    model = golden("separate_value") / "model.py"
    before = model.read_text()
    result = cli(".", "--from-ray", "0.7.7", "--format", "json")
    found = json.loads(result.stdout)["diagnostics"]
    assert result.exit_code == 2
    assert [d["code"] for d in found if d["severity"] != "note"] == ["RNN004"]
    return model.read_text() != before


def test_a_rule_that_fails(cli, golden, monkeypatch):
    monkeypatch.setattr(converter.Converter, "run", fail)
    assert not run(cli, golden)


def test_new_text_that_fails_the_self_check(cli, golden, monkeypatch):
    monkeypatch.setattr(
        self_check, "unbound_names", lambda text: {"lost"} if "keras" in text else set()
    )
    assert not run(cli, golden)


@pytest.mark.parametrize("runs_on, is_migrated", [("old RLlib", True), ("models", False)])
def test_a_fixer_that_fails(cli, golden, monkeypatch, runs_on, is_migrated):
    broken = dataclasses.replace(registry.fixers()[0], run=fail, runs_on=runs_on, to_rlmodule=False)
    monkeypatch.setattr(registry, "fixers", lambda: [broken])
    assert run(cli, golden) == is_migrated
