"""What a model reads is told from its code, and never from its comments."""

import pytest

from tests.rewrite.helpers import HEADER, migrate_files, model_source


@pytest.mark.parametrize(
    "line, is_read",
    [
        ("# prev_rewards would help here", False),
        ('"""Unlike prev_rewards, this is scaled."""', False),
        ('x = x * input_dict["prev_rewards"][:, None]', True),
        ('x = x * dict(input_dict)["prev_rewards"][:, None]', True),
    ],
)
def test_only_code_counts_as_reading_an_input(tmp_path, line, is_read):
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(line)})
    (outcome,) = result.plan.outcomes
    assert ("prev_rewards" in outcome.model.words) == is_read
    assert ('view_requirements["prev_rewards"]' in result.files["net.py"]) == is_read
