"""The embedded runtime computes what the real old libraries do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rnn_migrate.proof.checks.initial_weights import of_fresh_weights
from rnn_migrate.proof.comparison import Comparison, load_results
from rnn_migrate.proof.prover import Prover
from tests.proof.cases import MIGRATED, RECORDED, by_release
from tests.proof.models import ORIGINAL, edited, subject_in

RARE_IDIOMS = "import sonnet as snt\n" + edited(
    ORIGINAL,
    ("tf.nn.rnn_cell.LSTMCell", "tf.contrib.rnn.LSTMBlockCell"),
    (
        'obs = input_dict["obs"]',
        """wave = snt.BatchReshape([-1, 1])(input_dict["obs"])
        wave = snt.Sequential([snt.Conv1D(3, 2, stride=2), tf.tanh, snt.BatchFlatten()])(wave)
        obs = tf.contrib.layers.batch_norm(wave, is_training=input_dict["is_training"])
        obs += tf.contrib.layers.batch_norm(wave)  # always training, so its statistics are unread
        spread = tf.contrib.distributions.MultivariateNormalDiag(obs, tf.exp(obs))
        obs = obs * tf.tanh(spread.log_prob(wave) / 20)[:, None]""",
    ),
)


def assert_runtimes_agree(prover, real_prover, subject):
    with ThreadPoolExecutor() as pool:
        real, embedded = pool.map(lambda one: one.record(subject, RECORDED), (real_prover, prover))
    assert (real.problem, embedded.problem) == (None, None)
    assert [take.label for take in embedded.takes] == [take.label for take in real.takes]
    for expected, got in zip(real.takes, embedded.takes, strict=True):
        assert variables_of(got) == variables_of(expected)
        assert got.original.failures.keys() == expected.original.failures.keys()
        assert got.original.shared == expected.original.shared
        old, new = load_results(expected.arrays), load_results(got.arrays)
        comparison = Comparison(expected, old, new, "tf", expected.trials)
        checks = [*of_fresh_weights(comparison, set()), *comparison.of_group("draws")]
        checks += comparison.of_all_trials()
        assert [check for check in checks if check.status == "failed"] == []
        assert "logits" in {check.output for check in checks if check.status == "passed"}


def variables_of(take):
    """Checkpoints are matched by these, so the names and the order count too."""
    facts = ("name", "shape", "dtype", "trainable", "reached_by", "value_branch", "forget_bias")
    return [{fact: variable[fact] for fact in facts} for variable in take.original.variables]


@pytest.mark.parametrize("case", MIGRATED)
def test_golden_case(prover, real_prover, case):
    releases = list(by_release(case))
    assert releases
    for version, subject in releases:
        assert_runtimes_agree(prover, real_prover(version), subject)


def test_idioms_that_no_golden_case_has(prover, real_prover, tmp_path):
    assert_runtimes_agree(prover, real_prover("0.7.7"), subject_in(tmp_path, RARE_IDIOMS))


def test_the_real_runtime_ignores_the_callers_tensorflow_2(legacy_python, tmp_path, monkeypatch):
    monkeypatch.setenv("TF2_BEHAVIOR", "1")
    with Prover(legacy_python("0.7.7")) as real:
        assert real.record(subject_in(tmp_path, ORIGINAL), RECORDED).problem is None
