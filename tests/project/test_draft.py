"""What a fixer can rely on when it reads and edits."""

import ast

import pytest

from rnn_migrate.analysis.project_origin import ProjectOrigin
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.project.tree import open_tree
from rnn_migrate.rules.codes import OLD_API
from rnn_migrate.rules.project.draft import Draft
from tests.rewrite.helpers import write_files


@pytest.fixture
def drafted(tmp_path):
    def make(text, **others):
        write_files(tmp_path, {"a.py": text} | {f"{n}.py": t for n, t in others.items()})
        tree = open_tree([tmp_path])
        origin = ProjectOrigin(True, True, None, "")
        draft = Draft(Workspace(tree), {}, Request(tree.requested), origin, tree.requested, ())
        return draft, draft.python(tmp_path / "a.py")

    return make


def committed(draft, file):
    draft.commit()
    return draft.text(file.path)


def test_names_resolve_through_aliases_and_other_files(drafted):
    draft, file = drafted(
        "import b\nfrom b import *\nS = b.spaces\nS.Box()\nspaces.Dict()\n"
        "def f(spaces):\n    spaces.Tuple()\n",
        b="from gym import spaces\n",
    )
    names = [draft.name(file, call.func) for call in file.nodes(ast.Call)]
    assert names == ["gym.spaces.Box", "gym.spaces.Dict", ""]


def test_wrapped_edits_nest_after_wide_characters(drafted):
    draft, file = drafted("x = 'é', f(g(1))\r\n")
    outer, inner = file.nodes(ast.Call)
    draft.wrap(file, inner, "[", "]")
    draft.wrap(file, outer.args[0].func, "(", ")")
    draft.wrap(file, outer, "h(", ")")
    draft.replace(file, inner.args[0], "2")
    draft.insert_after(file, file.tree.body[0], "y = 1")
    assert committed(draft, file) == "x = 'é', h(f([(g)(2)]))\r\ny = 1\r\n"


def test_imports_come_in_order_and_go_with_their_last_use(drafted):
    draft, file = drafted("import gym\nimport ray\n\nimport b\n\ngym.make(ray, b)\n", b="")
    draft.replace(file, file.nodes(ast.Attribute)[0], draft.imported(file, "ray.tune.run"))
    draft.insert_after(file, file.tree.body[-1], f"{draft.imported(file, 'os')}.sync()")
    assert committed(draft, file) == (
        "import os\n\nimport ray\nfrom ray.tune import run\n\nimport b\n\nrun(ray, b)\nos.sync()\n"
    )


def test_an_emptied_block_gets_a_pass_and_notes_follow_their_line(drafted):
    draft, file = drafted("if x:\n\ta()\n\tb()\nc()\n")
    draft.report(file, file.tree.body[1], OLD_API, "gone")
    for statement in file.tree.body[0].body:
        draft.remove(file, statement)
    assert committed(draft, file) == "if x:\n\tpass\nc()\n"
    assert [found.line for found in draft.reported()] == [3]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "from old import f\n\n\nclass A:\n    def f(self):\n        f()\n",
            "from new import f\n\n\nclass A:\n    def f(self):\n        f()\n",
        ),
        (
            "from new import f\nfrom old import f as g\n\nf(g)\n",
            "from new import f, f as g\n\nf(g)\n",
        ),
        (
            "f = 1\n\n\ndef g():\n    from old import f\n    f()\n",
            "f = 1\n\n\ndef g():\n    from new import f\n    f()\n",
        ),
    ],
)
def test_a_redirected_import_keeps_its_name_whatever_else_has_it(drafted, old, new):
    draft, file = drafted(old)
    draft.redirect_import(file, file.nodes(ast.alias)[-1], "new.f")
    assert committed(draft, file) == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("f(x)", "f(x, y)"),
        ("f((x))", "f((x), y)"),
        ("f(a, (  # (\n x  # )\n))", "f(a, (  # (\n x  # )\n), y)"),
        ("f(a,  # (\n x)", "f(a,  # (\n x, y)"),
        ("a, ((x)) = b", "a, ((x)), y = b"),
        ("class A((x)): pass", "class A((x), y): pass"),
    ],
)
def test_a_neighbour_goes_outside_the_parentheses_of_a_node(drafted, old, new):
    draft, file = drafted(old)
    draft.wrap(file, next(n for n in file.nodes(ast.Name) if n.id == "x"), "", ", y")
    assert committed(draft, file) == new


def test_statements_that_share_a_line_part_for_an_insertion(drafted):
    draft, file = drafted("class A:\n\tdef f(self): a(); b()  # why\n")
    first = file.nodes(ast.Expr)[0]
    draft.insert_before(file, first, "if x:\n    y()")
    draft.insert_after(file, first, "z(\n    1\n)")
    assert committed(draft, file) == (
        "class A:\n\tdef f(self):\n\t\tif x:\n\t\t\ty()\n\t\ta()\n"
        "\t\tz(\n\t\t\t1\n\t\t)\n\t\tb()  # why\n"
    )
