"""How much longer the rewrite makes a project: python benchmarks/output_size.py FOLDER [FILE...]

Counts the non-blank lines of the migrated classes and of all that their hooks reach. The second
figure adds the net growth of every changed or new file. Nothing is written.
"""

import ast
import sys
from pathlib import Path

from rnn_migrate.analysis.request import Request
from rnn_migrate.project.tree import open_tree
from rnn_migrate.rewrite.engine.planner import plan_rewrite


def non_blank(text: str) -> int:
    return sum(bool(line.strip()) for line in text.splitlines())


def sizes(folder: Path, names: list[str]) -> tuple[int, int]:
    tree = open_tree([folder])
    files = [tree.base / name for name in names] or tree.requested
    plan = plan_rewrite(tree, Request(files, models_only=True))
    lines = set()
    for model in (outcome.model for outcome in plan.outcomes if outcome.status == "migrated"):
        nodes = ast.walk(ast.parse(tree.read(model.path)))
        own = next(n for n in nodes if isinstance(n, ast.ClassDef) and n.name == model.name)
        spans = [(span.path, span.first_line, span.last_line) for span in model.reached]
        for path, first, last in [*spans, (model.path, own.lineno, own.end_lineno or 0)]:
            lines |= {(path, number) for number in range(first, last + 1)}
    before = sum(non_blank(tree.read(path).splitlines()[number - 1]) for path, number in lines)
    changes = {path: text for group in plan.changes for path, text in group.items()}
    old = sum(non_blank(tree.read(path)) for path in changes if path.exists())
    return before, before + sum(map(non_blank, changes.values())) - old


if __name__ == "__main__":
    print("{} lines become {}".format(*sizes(Path(sys.argv[1]), sys.argv[2:])))
