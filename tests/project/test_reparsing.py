"""A file that is parsed again in parts must be the file that a whole parse gives."""

import ast
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rnn_migrate.analysis.reparsing import reparsed
from rnn_migrate.analysis.source_text import PythonFile

PIECES = [
    "import os\n",
    "\n",
    "# é\n",
    "\x0c\n",
    "a = 1; b = 2\n",
    "def f(x):\n    return f'{x!r} {[y for y in x]}'\n",
    "def f(x):\r\n    return x\r\n",
    "    more = 1\n",
    "@wrapped\n",
    "@(\nwrapped)\ndef g(): pass\n",
    "class A:\n    def m(self, k=lambda v: v):\n        return k\n",
    "if a: b = 3\n",
    "else:\n    b = 4\n",
    '"""\n',
    "c = \\\n",
    "a = 1; \\\n",
    "d = (\n",
    "e); a = d\n",
    "def h():\n    global a\n    a = b\n",
    "last = None",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=7)


def parsed(text):
    return PythonFile(Path("file.py"), text, ast.parse(text))


def seen(file):
    names = [
        (file.code(n), type(file.scope(n)), type(file.parent[n])) for n in file.nodes(ast.Name)
    ]
    bound = {
        name: [file.range(binding.node) for binding in file.lookup(name, reads[0])]
        for name, reads in file.reads.items()
    }
    return ast.dump(file.tree, include_attributes=True), names, bound


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(TEXTS, st.lists(st.tuples(st.integers(0, 7), st.sampled_from(PIECES)), max_size=3))
def test_any_insertions_give_the_tree_of_a_whole_parse(pieces, insertions):
    try:
        old = parsed("".join(pieces))
    except SyntaxError:
        old = PythonFile(Path("file.py"), "".join(pieces), ast.Module([], []))
    seen(old)
    for place, piece in insertions:
        pieces.insert(place, piece)
    text = "".join(pieces)
    try:
        expected = seen(parsed(text))
    except SyntaxError:
        with pytest.raises(SyntaxError):
            reparsed(old, text)
    else:
        assert seen(reparsed(old, text)) == expected


def test_an_untouched_block_is_not_parsed_again_and_the_old_file_is_void():
    old = parsed("import os\n\ndef f():\n    return os\n")
    function = old.tree.body[1]
    new = reparsed(old, "import sys\n" + old.text)
    assert new.tree.body[2] is function
    assert new.code(function.body[0]) == "return os"
    with pytest.raises(AttributeError):
        old.code(function)
