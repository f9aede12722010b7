"""Keras names its unnamed layers itself, and refuses a model in which a name repeats."""

import pytest

from tests.rewrite.helpers import HEADER, migrate_files

MODEL = """
class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        x = tf.keras.layers.Dense(3)(input_dict["obs"])
        {other}
        return tf.layers.dense(x, num_outputs, name="out"), x
"""


@pytest.mark.parametrize(
    "other, is_named",
    [
        ('x = tf.layers.dense(x, 3, name="dense")', True),
        ('x = tf.keras.layers.Dense(3, name="dense_1")(x)', True),
        ('with tf.variable_scope("a"): x = tf.layers.dense(x, 3, name="b")\n'
         "        x = tf.layers.dense(x, 3)", True),
        ('with tf.variable_scope("a"): x = tf.layers.dense(x, 3, name="b")\n'
         "        x = tf.layers.Dense(3)(x)", True),
        ('x = tf.layers.dense(x, 3, name="hidden")', False),
        ("x = tf.layers.dense(x, 3)", False),
    ],
)  # fmt: skip
def test_an_unnamed_keras_layer_is_named_once_its_name_may_be_taken(tmp_path, other, is_named):
    result = migrate_files(tmp_path, {"net.py": HEADER + MODEL.format(other=other)})
    assert result.statuses == {"Net": "migrated"}, result.report
    assert ('scoped(default="keras_dense")' in result.files["net.py"]) == is_named
