"""How code is laid out does not change what it is migrated to."""

import ast

import libcst as cst
import pytest

from tests.rewrite.helpers import GOLDEN, HEADER, migrate_files, model_source

SPACE = cst.SimpleWhitespace(" ")


class WithParentheses(cst.CSTTransformer):
    def on_leave(self, original_node, updated_node):
        if not isinstance(updated_node, (cst.Arg, cst.Assign, cst.Return, cst.Element)):
            return updated_node
        if not (value := updated_node.value):
            return updated_node
        left, right = [cst.LeftParen(), *value.lpar], [*value.rpar, cst.RightParen()]
        return updated_node.with_changes(value=value.with_changes(lpar=left, rpar=right))


class OnOneLine(cst.CSTTransformer):
    def leave_IndentedBlock(self, original_node, updated_node):
        if all(isinstance(line, cst.SimpleStatementLine) for line in updated_node.body):
            return cst.SimpleStatementSuite([s for line in updated_node.body for s in line.body])
        return updated_node


class WithBackslashes(cst.CSTTransformer):
    def on_leave(self, original_node, updated_node):
        joined = cst.SimpleWhitespace(" \\\n            ")
        if isinstance(updated_node, cst.AssignTarget):
            return updated_node.with_changes(whitespace_after_equal=joined)
        if isinstance(updated_node, cst.Comma) and updated_node.whitespace_after.deep_equals(SPACE):
            return updated_node.with_changes(whitespace_after=joined)
        return updated_node


def meanings(folder, files):
    result = migrate_files(folder, files, models_only=False, from_ray=(0, 7, 7))
    return {name: ast.unparse(ast.parse(text)) for name, text in result.files.items()}


@pytest.mark.parametrize("layout", [WithParentheses, OnOneLine, WithBackslashes])
def test_a_project_is_migrated_alike_in_any_layout(tmp_path, layout):
    project = GOLDEN / "projects/curriculum/project"
    files = {p.relative_to(project).as_posix(): p.read_text() for p in project.rglob("*.py")}
    relaid = {name: cst.parse_module(text).visit(layout()).code for name, text in files.items()}
    assert relaid != files
    assert meanings(tmp_path / "relaid", relaid) == meanings(tmp_path / "plain", files)


@pytest.mark.parametrize("bases", ["mixin(), Net", "  # (why):\n    Net,\n"])
def test_a_subclass_is_found_whatever_stands_before_its_base(tmp_path, bases):
    child = f"from net import Net\n\n\nclass Child({bases}):\n    size = 2\n"
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(""), "child.py": child})
    assert result.statuses.keys() == {"Net", "Child"}
