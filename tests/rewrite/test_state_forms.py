"""Each way to write "unpack the state or create it" keeps the order in which RLlib fed it."""

import re

import pytest

from tests.rewrite.helpers import HEADER, migrate_files, model_source

MAKE = "else:\n    c = NEW\n    h = NEW\n"
STORE = "self.state_in = [c, h]"


def migrate(folder, form, ray):
    body = (
        "self.state_init = [np.zeros(4, np.float32)] * 2\n"
        + form.replace("NEW", "tf.placeholder(tf.float32, [None, 4])")
        + "\nself.state_out = [c + x, h * x]"
    )
    return migrate_files(folder, {"net.py": HEADER + model_source(body)}, from_ray=ray)


@pytest.mark.parametrize(
    "form",
    [
        "h = self.state_in[1] if self.state_in else NEW\n"
        f"c = self.state_in[0] if self.state_in else NEW\n{STORE}",
        f"c, h = self.state_in or (NEW, NEW)\n{STORE}",
        f"if self.state_in:\n    c, h = self.state_in[:2]\n{MAKE}{STORE}",
        f"if self.state_in:\n    c, h = self.state_in[0], self.state_in[1]\n{MAKE}{STORE}",
        f"if len(self.state_in) == 2:\n    c, h = self.state_in\n{MAKE}    {STORE}",
        f"if hasattr(self, 'state_in') and self.state_in:\n    c, h = self.state_in\n{MAKE}{STORE}",
        f"if self.state_in:\n    c, h = self.state_in\n{MAKE}    self.state_in += [c, h]",
        f"c, h = NEW, NEW\nif self.state_in:\n    c, h = self.state_in\n{STORE}",
        "if self.state_in:\n    c, h = self.state_in\nelse:\n    self.state_in = c, h = [NEW, NEW]",
    ],
)
def test_branches_that_agree_become_the_one_that_creates(tmp_path, form):
    text = migrate(tmp_path, form, (0, 7, 7)).changed["net.py"]
    assert re.search(r"state_in \+?= \[?c, h", text)
    assert "if self.state_in" not in text


@pytest.mark.parametrize(
    "form",
    [
        "c, h = self.state_in or (NEW, NEW)\nself.state_in = [h, c]",
        "c = self.state_in[1] if self.state_in else NEW\n"
        f"h = self.state_in[0] if self.state_in else NEW\n{STORE}",
        f"if self.state_in:\n    h, c = self.state_in\n{MAKE}{STORE}",
        "if not self.state_in:\n    x = 2 * x\n    self.state_in = [NEW, NEW]\n"
        "c, h = self.state_in",
    ],
)
def test_branches_that_differ_follow_the_release(tmp_path, form):
    assert migrate(tmp_path, form, (0, 7, 7)).codes == ["RNN104"]
    assert migrate(tmp_path, form, (0, 6, 6)).statuses == {"Net": "migrated"}


def test_a_second_test_does_not_take_the_branch_for_missing_state(tmp_path):
    form = (
        "self.state_in = self.state_in or [NEW, NEW]\n"
        "if self.state_in:\n    c, h = self.state_in\nelse:\n    c = h = tf.zeros_like(x)"
    )
    assert "c, h = state_in" in migrate(tmp_path, form, (0, 7, 7)).changed["net.py"]
    assert migrate(tmp_path, form, (0, 6, 6)).codes == ["RNN104"]
