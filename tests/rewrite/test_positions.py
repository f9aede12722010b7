import ast
from pathlib import Path

import pytest
from libcst.metadata import MetadataWrapper, PositionProvider

from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.positions import Position, Positions
from rnn_migrate.analysis.syntax import walk

AWKWARD = '''\
a = 1; b = f(
  2)
@decorated(a)
class C(Base):
	def f(self): x = 1; return x
	def g(self):
		try:
			y = "é" + \\
  z
		except E:
			y = """
""" + {
"k": 1,
				"l": 2}
		else: pass
		finally:
			(y).close()
match a:
    case 1:
        def inner(): ...
        c = [a,
             b]
'''


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_positions_agree_with_libcst_on_the_whole_file(newline):
    text = AWKWARD.replace("\n", newline)
    module = Module(Path("m.py"), text)
    positions = Positions(module, ast.parse(text))
    ranges = MetadataWrapper(module.tree, unsafe_skip_copy=True).resolve(PositionProvider)
    for node in walk(module.tree):
        at = ranges[node]
        assert positions.of(node) == Position(at.start.line, at.start.column + 1, at.end.line)
