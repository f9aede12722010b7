"""What a plain `import tensorflow` meant, and what follows from it."""

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.scenario.record import Scenario
from tests.rewrite.helpers import early_source, migrate_files, write_files

LSTM = "x = tf.keras.layers.LSTM(3)(x[:, None])"
ONE, TWO = "tensorflow==1.15.2", "tensorflow==2.1.0"
TRIPLE = "from ray.rllib.utils import try_import_tf\ntf1, tf, tfv = try_import_tf()"
AMBIGUOUS = [
    ("tf.nn.dropout(x, 0.25)", "tf.nn.dropout(x, rate=0.75)"),
    ("tf.where(x[0] > 0, x, -x)", "where_rows(x[0] > 0, x, -x)"),
    ("tf.image.resize(x, [2, 2])", "tf.compat.v1.image.resize(x, [2, 2])"),
    ("tf.losses.mean_squared_error(x, x)", "tf.compat.v1.losses.mean_squared_error(x, x)"),
]


@pytest.mark.parametrize(
    ("files", "forward", "stated", "is_old"),
    [
        ({"requirements.txt": ONE}, "", None, True),
        ({"requirements.txt": TWO}, "", None, False),
        ({"requirements.txt": TWO}, "x = tf.log(x)", None, True),
        ({"requirements.txt": TWO}, "x = tf.compat.v1.log(x)", None, False),
        ({"requirements.txt": ONE, "environment.yml": f"- {TWO}"}, "", None, True),
        ({"requirements.txt": TWO}, "", (1, 15), True),
        ({}, "", (2, 0), False),
    ],
)
def test_keras_defaults_follow_the_best_evidence(tmp_path, files, forward, stated, is_old):
    files = {"net.py": early_source(LSTM, forward), **files}
    result = migrate_files(tmp_path, files, scenarios=[Scenario("Net", tensorflow=stated)])
    assert result.statuses == {"Net": "migrated"}
    assert ("hard_sigmoid" in result.files["net.py"]) == is_old


@pytest.mark.parametrize("pin", [ONE, TWO])
@pytest.mark.parametrize(("call", "as_of_one"), AMBIGUOUS)
def test_a_call_keeps_the_meaning_that_it_had(tmp_path, call, as_of_one, pin):
    files = {"net.py": early_source(forward=f"x = {call}"), "requirements.txt": pin}
    result = migrate_files(tmp_path, files)
    assert f"x = {as_of_one if pin == ONE else call}\n" in result.changed["net.py"]
    assert result.codes == ["RNN202"]


def test_each_name_of_the_triple_import_keeps_its_meaning(tmp_path):
    kept = "tf.image.resize(tf.gather_nd(x, [[0]], 1), [2, 2], tf.image.ResizeMethod.GAUSSIAN)"
    source = early_source(forward=f"x = tf1.nn.dropout({kept}, 0.25)", imports=TRIPLE)
    text = "".join(migrate_files(tmp_path, {"net.py": source}).changed["net.py"].split())
    assert "".join(f"tf.nn.dropout({kept}, rate=0.75)".split()) in text


MASKED = """\
steps = tf.reshape(x, tf.concat([[-1], tf.shape(x)[1:], [1]], 0))
x = tf.keras.layers.SimpleRNN(3)(steps, mask=x > 0)"""


@pytest.mark.parametrize(("version", "verdict"), [((1, 14), "equivalent"), ((1, 15), "different")])
def test_a_mask_that_keras_lost_stays_lost(tmp_path, prover, version, verdict):
    files = {"net.py": early_source(MASKED), "requirements.txt": "tensorflow==1.14.0"}
    assert "mask=x > 0" in migrate_files(tmp_path / "old", files).changed["net.py"]
    result = migrate_files(tmp_path / "old", files, scenarios=[Scenario("Net", tensorflow=(1, 14))])
    assert result.codes == ["RNN210"]
    write_files(tmp_path / "new", result.files)
    subjects = find_subjects(
        tmp_path / "old", tmp_path / "new", [Scenario("Net", tensorflow=version)]
    )
    report = verify_subjects(
        prover, subjects, Thoroughness(seeds=[0], variations=False, long=False)
    )
    assert [proof.verdict for proof in report.proofs] == [verdict]


@pytest.mark.parametrize(("centered", "codes"), [(True, []), (False, ["RNN102"])])
def test_a_glimpse_is_kept_where_all_of_tensorflow_2_agrees(tmp_path, centered, codes):
    call = f"tf.image.extract_glimpse(x, [2, 2], x, {centered}, noise='zero')"
    result = migrate_files(tmp_path, {"net.py": early_source(f"x = {call}", imports=TRIPLE)})
    assert result.codes == codes and call in result.files["net.py"]
