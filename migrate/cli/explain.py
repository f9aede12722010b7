"""`rnn-migrate explain [CODE]`"""

from __future__ import annotations

import textwrap

import click

from rnn_migrate.cli.options import echo
from rnn_migrate.diagnostics import CODES, Code
from rnn_migrate.errors import MigrateError, suggestion
from rnn_migrate.rules.registry import Fixer, Rule, fixers, load

_EFFECTS = {
    "error": "The run goes on with the other files, and exits 2.",
    "decline": "The class is left untouched, and the run exits 1.",
    "note": "Advice only: it does not change the exit code.",
}


@click.command("explain")
@click.argument("topic", metavar="[CODE]", required=False)
def command(topic: str | None) -> None:
    """List the rules and diagnostics, or show one by its code or name."""
    everything: list[Rule | Fixer] = [*load(), *fixers()]
    rules = {rule.name: rule for rule in everything}
    codes = {key.lower(): code for code in CODES.values() for key in (code.id, code.name)}
    if topic is None:
        echo(_index(list(rules.values())))
        return
    key = topic.lower()
    pages = [_rule_page(rules[key])] if key in rules else []
    pages += [_code_page(codes[key])] if key in codes else []
    if not pages:
        topics = [*rules, *CODES, *(code.name for code in CODES.values())]
        raise MigrateError(
            f"no rule or diagnostic is called {topic!r}. {suggestion(topic, topics)}"
        )
    echo("\n\n".join(pages))


def _index(rules: list[Rule | Fixer]) -> str:
    width = max(len(rule.name) for rule in rules)
    lines = [click.style("Rules", bold=True)]
    lines += [f"  {rule.name:{width}}  {rule.summary}" for rule in rules]
    lines += ["", click.style("Diagnostics", bold=True)]
    lines += [f"  {id}  {code.severity:7}  {code.summary}" for id, code in sorted(CODES.items())]
    return "\n".join([*lines, "", "For one of them: rnn-migrate explain CODE"])


def _rule_page(rule: Rule | Fixer) -> str:
    sections = [f"{click.style(rule.name, bold=True)}\n{rule.summary}"]
    untouched = "The class is declined." if isinstance(rule, Rule) else "It is listed, and stays."
    for title, source in (("Before", rule.before), ("After", rule.after)):
        code = textwrap.indent(textwrap.dedent(source).strip("\n"), "    ")
        sections.append(f"{click.style(title, bold=True)}\n{code or f'    {untouched}'}")
    return "\n\n".join(sections)


def _code_page(code: Code) -> str:
    title = click.style(f"{code.id} {code.name}", bold=True)
    return f"{title}\n{code.summary}\n{_EFFECTS[code.severity]}\n\nWhat to do: {code.advice}"
