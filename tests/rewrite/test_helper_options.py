"""A helper is written without the options that no call gives, and is still sound."""

import ast
import itertools

import pytest

from rnn_migrate.emitting import Library
from rnn_migrate.emitting.definitions import Helper, global_names
from rnn_migrate.emitting.trimming import with_options
from rnn_migrate.export.helpers import complete
from rnn_migrate.rewrite.text.helper_library import library

SCALED = '''\
def scaled(x, gain=None, shift=0, negate=False):
    """Scales x.

    With `negate` it also turns it over.
    """
    y = x + shift
    if gain is not None:
        y *= gain
    if negate:
        return -y
    return y
'''


def test_an_option_goes_with_its_branch_and_its_paragraph():
    assert with_options(Helper(SCALED, {}), {0}).source == (
        'def scaled(x, shift=0):\n    """Scales x."""\n    return x + shift\n'
    )


@pytest.mark.parametrize("given", [{"*"}, {0, 1, 2, 3}, {0, "gain", "shift", "negate"}])
def test_an_option_that_may_be_given_stays(given):
    assert with_options(Helper(SCALED, {}), given).source == SCALED


def test_every_choice_of_options_leaves_a_whole_helper():
    exported = Library((), private=["export/emitted/layers.py", "export/emitted/recurrence.py"])
    functions = (h for h in library().values() if isinstance(h.node, ast.FunctionDef))
    for helper in (*functions, *exported.definitions.values()):
        takers = (n for n in ast.walk(helper.node) if isinstance(n, ast.FunctionDef))
        arguments = next(takers).args
        optional = [arg.arg for arg in arguments.args[::-1][: len(arguments.defaults)]]
        for given in [(), *zip(optional), *itertools.combinations(optional, len(optional[1:]))]:
            source = with_options(helper, given).source
            assert global_names(source) <= helper.names, source
            assert max(map(len, source.splitlines())) <= 100, source


def test_pytorch_helpers_have_only_the_options_that_are_used():
    text = complete("", "a = GRUCell(3, 4)\nb = BatchNorm(3, eps=1, momentum=1, scale=False)")
    assert not any(word in text for word in ("reset_after", "self.gate", "unbiased", "shift"))
    assert "if self.scale:" in text and "torch.sigmoid(x_keep + h_keep)" in text
