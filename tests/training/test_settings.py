"""What becomes of an old trial's settings, and the source of its algorithm."""

import ast
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rnn_migrate.checkpoint.behaviour import behaviour_of, training_for
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.emitting import LINE_LENGTH, wrapped
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.old_defaults import flat_defaults, nested
from rnn_migrate.knowledge.targets import OLDEST_TARGET
from rnn_migrate.runtime.environment import end_episodes
from rnn_migrate.runtime.folder import SavedTraining, run_source
from rnn_migrate.runtime.learning import carry_training
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.training.recipe import ALGORITHMS, Recipe
from rnn_migrate.training.settings import training_of
from rnn_migrate.training.source import module_source

TARGETS = ("tf", "torch", "rlmodule")
RAY = (0, 7, 7)
FALLING = [[0, 1e-3], [9000, 0.0]]
# These reach the converted folder by way of each policy's entry.
ACTING = "clip_actions normalize_actions clip_rewards observation_filter vf_share_layers framework"


def another_value(default):
    if isinstance(default, bool):
        return not default
    return default + 3 if isinstance(default, int | float) else [[0, 7.0], [9, 7.0]]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_no_setting_is_dropped_without_a_line(algorithm, target):
    plain = training_of(algorithm, RAY, "tf", target, {})
    for key, default in flat_defaults(algorithm, RAY).items():
        if key.startswith("model.") or key in ACTING.split() or key == "multiagent.policies":
            continue
        if (key, default) == ("sample_async", True):  # turned off, it is what today's Ray does
            continue
        if key == "soft_horizon":  # which does nothing without a horizon
            continue
        value = 7 if key == "horizon" else another_value(default)
        changed = training_of(algorithm, RAY, "tf", target, nested({key: value}))
        is_kept = replace(changed, notes=plain.notes) != plain
        assert is_kept or any(key.rpartition(".")[2] in note for note in changed.notes), key


@pytest.mark.parametrize("target", TARGETS)
def test_nor_is_one_of_ray_2_or_one_of_a_single_policy(target):
    later = {"update_worker_filter_stats": False, "minibatch_size": 7, "num_epochs": 3}
    assert training_of("PPO", (2, 40, 0), "torch", target, later).settings.items() >= later.items()
    policies = {"left": {}, "right": {"sgd_minibatch_size": 7, "curiosity": 0.5}}
    notes = "\n".join(training_of("PPO", (1, 13, 0), "torch", target, {}, policies).notes)
    assert "right now has the algorithm's minibatch_size" in notes and "curiosity" in notes


@pytest.mark.parametrize("algorithm", ["A3C", "IMPALA"])
@pytest.mark.parametrize(
    ("ray", "given", "bonus"),
    [((0, 6, 4), -0.02, 0.02), ((0, 7, 1), -0.02, 0.02), ((0, 6, 5), 0.02, 0.02)],
)
def test_an_entropy_bonus_was_negative_in_early_releases(algorithm, ray, given, bonus):
    training = training_of(algorithm, ray, "tf", "torch", {"entropy_coeff": given})
    assert training.settings["entropy_coeff"] == bonus


def test_a_whole_default_config_gives_no_notes():
    params = {key: value for key, value in flat_defaults("PPO", RAY).items() if "." not in key}
    assert training_of("PPO", RAY, "tf", "tf", params).notes == []


@pytest.mark.parametrize(
    ("ray", "trained_on", "params", "wanted", "note"),
    [
        ((0, 7, 3), "tf", {"lr_schedule": [[0, 1], [5, 0]]}, {"lr_schedule": None}, "lr_schedule"),
        ((0, 7, 7), "tf", {"lr_schedule": [[0, 1]]}, {"lr_schedule": [[0, 1.0]]}, None),
        ((0, 7, 7), "tf", {"entropy_coeff": 0}, {"entropy_coeff": 0.0}, None),
        ((0, 7, 7), "tf", {"use_gae": False}, {"use_critic": False}, None),
        ((1, 0, 0), "tf", {"use_gae": False}, {"use_critic": True, "vf_loss_coeff": 0.0}, None),
        ((2, 4, 0), "tf", {"grad_clip": 0.5}, {"grad_clip": None}, "grad_clip"),
        ((2, 4, 0), "torch", {"grad_clip": 0.5}, {"grad_clip": 0.5}, None),
        ((1, 0, 1), "torch", {"lr_schedule": FALLING}, {"lr_schedule": None}, "lr_schedule"),
        ((1, 1, 0), "torch", {"lr_schedule": FALLING}, {"lr_schedule": FALLING}, None),
        ((0, 7, 7), "tf", {"horizon": 200}, {}, "horizon=200"),
    ],
)
def test_a_setting_means_what_it_did_in_that_release(ray, trained_on, params, wanted, note):
    training = training_of("PPO", ray, trained_on, "torch", params)
    assert repr({key: training.settings[key] for key in wanted}) == repr(wanted)
    assert [note in line for line in training.notes] == ([True] if note else [])


@pytest.mark.parametrize("schedule", [[[40, 0.5], [60, 0.1]], [[0, 0.5]], [[0, 0.5], [50, 0]]])
def test_the_new_stack_follows_a_schedule_as_the_old_one_did(schedule):
    from ray.rllib.utils.schedules import PiecewiseSchedule
    from ray.rllib.utils.schedules.scheduler import Scheduler

    points = training_of("PPO", RAY, "tf", "rlmodule", {"lr_schedule": schedule}).settings["lr"]
    Scheduler.validate(fixed_value_or_schedule=points, setting_name="lr", description="")
    old = PiecewiseSchedule(schedule, outside_value=schedule[-1][-1], framework=None)
    today = Scheduler(points, framework="torch")
    assert [today.update(step) for step in range(70)] == [old.value(step) for step in range(70)]


@pytest.mark.parametrize(
    ("algorithm", "trained_on", "params", "note"),
    [
        ("APPO", "tf", {}, "without V-trace"),
        ("DQN", "tf", {"prioritized_replay_beta": 0.7}, "moved to 0.4"),
        ("DQN", "torch", {"lr_schedule": FALLING}, "lr_schedule is left out"),
        ("IMPALA", "torch", {"lr_schedule": FALLING}, "lr_schedule is left out"),
    ],
)
def test_a_default_that_is_lost_gets_a_line_too(algorithm, trained_on, params, note):
    training = training_of(algorithm, (0, 8, 7), trained_on, "torch", params)
    assert any(note in line for line in training.notes) and not training.settings["lr_schedule"]


@pytest.mark.parametrize("target", ["torch", "rlmodule"])
def test_dqn_keeps_its_exploration_and_its_buffer(target):
    from ray.rllib.algorithms.dqn import DQNConfig

    exploration = {"final_epsilon": 0.2, "epsilon_timesteps": 5000}
    params = {"exploration_config": exploration, "buffer_size": 77, "prioritized_replay": False}
    training = training_of("DQN", (0, 8, 7), "tf", target, params)
    config = DQNConfig().api_stack(enable_rl_module_and_learner=target == "rlmodule")
    assert list(carry_training(config, SavedTraining("DQN", training.settings))) == []
    if target == "rlmodule":
        assert config.epsilon == [[0, 1.0], [5000, 0.2]]
    else:
        assert config.exploration_config.items() >= {"type": "EpsilonGreedy", **exploration}.items()
    assert config.replay_buffer_config["capacity"] == 77
    assert "Prioritized" not in config.replay_buffer_config["type"]
    assert not any("left to" in note for note in training.notes)


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        ("<ray.rllib.utils.replay_buffers.replay_buffer.ReplayBuffer>", "ReplayBuffer"),
        ("<class 'buffers.Mine'>", "buffers.Mine"),
    ],
)
def test_a_class_in_a_saved_config_gets_a_name_that_rllib_finds(saved, named):
    training = training_of("DQN", (2, 0, 0), "tf", "tf", {"replay_buffer_config": {"type": saved}})
    assert training.settings["replay_buffer_config"]["type"] == named


def test_the_wrapper_ends_episodes_as_the_trial_did():
    from ray.rllib.algorithms.ppo import PPOConfig

    def first_end(ray, **params):
        config = PPOConfig().environment("Pendulum-v1")  # whose own limit is 200
        episodes = training_of("PPO", ray, "tf", "torch", params).episodes
        assert list(end_episodes(config, episodes)) == []
        env = config.env({})
        env.reset()
        ends = (env.step(np.zeros(1, np.float32))[2:4] for _ in range(999))
        return next((step, *end) for step, end in enumerate(ends, 1) if any(end))

    assert first_end(RAY, horizon=5) == (5, True, False)
    assert first_end(RAY, horizon=5, soft_horizon=True) == (5, False, True)
    assert first_end(RAY, no_done_at_end=True) == (200, False, True)
    assert first_end(RAY, horizon=300) == (200, True, False)
    assert first_end((1, 13, 0), horizon=300) == (300, True, False)
    assert training_of("PPO", (2, 9, 3), "tf", "torch", {"horizon": -1}).episodes is None
    assert "horizon" in next(end_episodes(PPOConfig(), {"horizon": 5}))


def test_an_uncertain_release_is_noted_where_it_matters():
    def notes(params):
        trials = {"default_policy": Trial("PPO", ((0, 7, 0), (0, 7, 1)), params)}
        return training_for(params, trials, (0, 7, 0), "tf", "tf", []).notes

    assert notes({}) == [] and "--from-ray" in notes({"lr_schedule": [[0, 0.1], [9, 0.0]]})[0]
    with pytest.raises(MigrateError, match="wrong kind"):
        notes({"lr_schedule": [["soon"]]})


def test_an_rlmodule_keeps_the_reward_clipping_of_an_atari_game():
    screen = parse_space("Box(0, 255, (84, 84, 4), uint8)")
    trial = Trial("PPO", (RAY,), {"env": "PongNoFrameskip-v4"})
    assert behaviour_of(trial, screen, {}, (), "rlmodule", False).clip_rewards is True


def test_the_source_passes_ruff_and_holds_nothing_unused(tmp_path):
    recipes = [
        Recipe(algorithm, ray, target, trained_on)
        for algorithm in ALGORITHMS
        for target in TARGETS
        for ray, trained_on in (((0, 7, 3), "tf"), ((1, 13, 0), "tf2"), ((2, 9, 3), "torch"))
        if (target, trained_on) != ("tf", "torch")
    ]
    for number, recipe in enumerate(one for one in recipes if one.class_name):
        (tmp_path / f"case_{number}.py").write_text(module_source([recipe]))
    (tmp_path / "all.py").write_text(module_source(recipes, OLDEST_TARGET, ["OldResultKeys"]))
    for check in (["check", "--select=E,F,I"], ["format", "--check"]):
        command = [sys.executable, "-m", "ruff", *check, "--isolated", "-n", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
    ppo = module_source([Recipe("PPO", RAY, "torch")])
    assert "import tensorflow" not in ppo and "VTrace" not in ppo and "rnn_migrate" not in ppo
    assert Recipe("PPO", (2, 9, 3), "torch", "torch").class_name is None


def test_adam_for_pytorch_takes_tensorflows_steps_on_tiny_gradients():
    """The formula is the one in the documentation of tf.compat.v1.train.AdamOptimizer."""
    import torch

    source = run_source(module_source([Recipe("PPO", RAY, "torch")]), "classic.py")
    weight = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    optimizer, first, second, wanted = source.TensorFlowAdam([weight], 0.1, 1e-8), 0, 0, 0
    for step, gradient in enumerate([1e-7, -3e-8, 2e-7], 1):
        weight.grad = torch.full_like(weight, gradient)
        optimizer.step()
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        rate = 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        wanted -= rate * first / (np.sqrt(second) + 1e-8)
    assert weight.item() == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize(
    "statement",
    [
        "total = " + " + ".join(f"self.branch_{n}(inputs)" for n in range(12)),
        "return " + " * ".join(["scale_of_the_first_layer"] * 6) + ", [h, c]",
        "joined = torch.cat([" + ", ".join(["one_hot(previous, 3)"] * 9) + "], -1).relu()",
        "# " + "a remark " * 20,
    ],
)
def test_a_long_line_is_wrapped_and_means_the_same(statement):
    code = f"def forward(self):\n    {statement}\n    pass"
    assert max(map(len, wrapped(code).splitlines())) <= LINE_LENGTH
    assert ast.dump(ast.parse(wrapped(code))) == ast.dump(ast.parse(code))
