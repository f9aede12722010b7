"""A rule's example is its first test, and its page in the docs."""

import re

import pytest

from rnn_migrate.rules.registry import load
from tests.rewrite.helpers import HEADER, migrate_files, model_source
from tests.rewrite.rule_pages import MARK, PAGE, reference


def unwrapped(code):
    """Where a line is wrapped, and whether a comma then ends it, depends on the project."""
    return re.sub(r",?\s*(?=[)\]}])|\s", "", code)


@pytest.mark.parametrize("rule", load(), ids=lambda rule: rule.name)
def test_example(rule, tmp_path):
    is_method = rule.before.startswith("def ")
    source = model_source("", extra=rule.before + "\n") if is_method else model_source(rule.before)
    result = migrate_files(tmp_path, {"net.py": HEADER + source})
    if rule.after:
        assert unwrapped(rule.after) in unwrapped(result.files["net.py"])
    else:
        assert (result.statuses, result.changed) == ({"Net": "declined"}, {})


def test_the_docs_list_every_rule_and_code():
    assert PAGE.read_text().partition(MARK)[2] == reference()
