"""Writes the reference part of docs/rules.md: python -m tests.rewrite.rule_pages"""

from pathlib import Path

from rnn_migrate.diagnostics import CODES
from rnn_migrate.rules.registry import fixers, load

PAGE = Path(__file__).parents[2] / "docs" / "rules.md"
MARK = "<!-- The rest is written by: python -m tests.rewrite.rule_pages -->\n"


def reference():
    lines = ["", "## Rules"]
    for rule in load():
        after = ["# after", rule.after] if rule.after else ["# after: declined"]
        example = ["```python", "# before", rule.before, *after, "```"]
        lines += ["", f"### {rule.name}", "", rule.summary, "", *example]
    lines += ["", "## Fixers"]
    for fixer in fixers():
        after = ["# after", fixer.after] if fixer.after else ["# after: listed"]
        language = "python" if fixer.file.endswith(".py") else ""
        example = [f"```{language}", f"# before, in {fixer.file}", fixer.before, *after, "```"]
        lines += ["", f"### {fixer.name}", "", fixer.summary, "", *example]
    lines += [
        "",
        "## Diagnostics",
        "",
        "| Code | Kind | Meaning | What to do |",
        "|---|---|---|---|",
    ]
    for code in sorted(CODES.values(), key=lambda code: code.id):
        lines.append(
            f"| {code.id} `{code.name}` | {code.severity} | {code.summary} | {code.advice} |"
        )
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + reference())
