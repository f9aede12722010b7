"""The tables of keys and defaults, held to the real old and new releases."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rnn_migrate.knowledge.algorithms import REMOVED, RUNS_ON
from rnn_migrate.knowledge.config_keys import ENVIRONMENT_KEYS, Renamed, fate
from rnn_migrate.knowledge.old_defaults import flat_defaults, flattened
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from rnn_migrate.knowledge.todays_settings import carried, is_idle, translated
from tests.proof.cases import legacy_python_for

RELEASES = {"0.6.6": (0, 6, 6), "0.7.3": (0, 7, 3), "0.7.7": (0, 7, 7), "0.8.7": (0, 8, 7)}
# They change what is logged, how batches travel or how long metrics are waited for.
NOT_TRAINING = {"log_level", "compress_observations", "eager_tracing", "collect_metrics_timeout"}
# Held to the old behaviour by running them, in test_real_runs.py.
CODE = {"callbacks", "evaluation_config", *ENVIRONMENT_KEYS}
NEVER_READ = {("SAC", "exploration_final_eps"), ("APPO", "use_critic")}  # the latter, under V-trace


@functools.cache
def ask(python, question=""):
    script = Path(__file__).with_name("real_defaults.py")
    environment = os.environ | {"RLLIB_TEST_NO_TF_IMPORT": "1"} if question else None
    done = subprocess.run(
        [python, script], input=question, capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def real(legacy_python):
    """From a release to the defaults of its algorithms that still run, less deprecated keys."""

    def defaults(release):
        found = ask(legacy_python(release))
        assert found.keys() <= {*RUNS_ON, *REMOVED}
        return {name: flattened(found[name]) for name in found if name in RUNS_ON}

    return defaults


@pytest.mark.parametrize("release", RELEASES)
def test_every_old_key_has_a_row(real, release):
    keys = {key for defaults in real(release).values() for key in defaults}
    assert len(keys) > 100
    assert {key for key in keys if fate(key, NEWEST_TARGET) is None} == set()


@pytest.mark.parametrize("release", RELEASES)
def test_old_defaults_are_the_real_ones(real, release):
    for algorithm, defaults in real(release).items():
        table = flat_defaults(algorithm, RELEASES[release])
        shared = {key for key in table.keys() & defaults.keys() - CODE if defaults[key] != -1}
        assert {key: table[key] for key in shared} == {key: defaults[key] for key in shared}


@pytest.mark.parametrize("target", [OLDEST_TARGET, NEWEST_TARGET])
def test_an_empty_config_ends_up_with_every_old_default(real, target):
    python = sys.executable
    if target == OLDEST_TARGET:
        python = str(legacy_python_for("0.7.7").parents[1] / "older-target" / "python")
    cases = [(release, algorithm) for release in RELEASES for algorithm in real(release)]
    configs = [[RUNS_ON[a], carried(a, {}, RELEASES[r], target).settings] for r, a in cases]
    wrong = set()
    for (release, algorithm), made in zip(cases, ask(python, json.dumps(configs)), strict=True):
        today = flattened(made)
        for key, value in real(release)[algorithm].items():
            is_compared = key not in NOT_TRAINING | CODE and not key.startswith("multiagent.")
            is_compared &= (algorithm, key) not in NEVER_READ
            if is_compared and not is_idle(algorithm, key, value, RELEASES[release]):
                for path, expected in translated(key, value, target).items():
                    found = today.get(path, BUFFER_DEFAULTS.get(path, "no such setting"))
                    if found != expected and (found or expected):
                        wrong.add(f"{algorithm} {path}: {found}, was {expected}")
    assert not wrong, "\n".join(sorted(wrong))


# Today these are defaults of the buffer's constructor, which its config need not hold.
BUFFER_DEFAULTS = {
    "replay_buffer_config.prioritized_replay_alpha": 0.6,
    "replay_buffer_config.prioritized_replay_beta": 0.4,
    "replay_buffer_config.prioritized_replay_eps": 1e-6,
    "replay_buffer_config.worker_side_prioritization": False,
    "num_steps_sampled_before_learning_starts": 0,  # MARWIL has no buffer to wait for
}


def test_the_target_decides_the_names():
    assert fate("num_sgd_iter", NEWEST_TARGET) == Renamed(("num_epochs",))
    assert fate("num_sgd_iter", OLDEST_TARGET) == Renamed(("num_sgd_iter",))


def test_what_cannot_be_carried_is_named():
    old = {"sample_async": True, "monitor": False, "typo": 1, "vf_share_layers": True}
    found = carried("PPO", old | {"model": {"vf_share_layers": False}}, (0, 7, 7), NEWEST_TARGET)
    assert set(found.lost) == {"sample_async", "typo"}
    assert found.settings["model"] == {"vf_share_layers": True}
