"""Configs are followed to where they are written, and edited there."""

import json
import textwrap

import pytest
import yaml

from rnn_migrate.knowledge.targets import OLDEST_TARGET
from tests.project.helpers import migrate_project
from tests.project.trainers.helpers import WRITTEN_OUT, final_config, migrate_script
from tests.rewrite.helpers import HEADER, model_source

LAUNCH = "\nppo.PPOTrainer(config, Maze)\n"
EXPECTED = WRITTEN_OUT | {"num_epochs": 3, "model": {"dim": 42, "vf_share_layers": True}}
STYLES = {
    "literal": 'config = {"num_sgd_iter": 3, "vf_share_layers": True, "model": {"dim": 42}}',
    "keywords": "config = dict(num_sgd_iter=3, vf_share_layers=True, model=dict(dim=42))",
    "defaults": """
        config = ppo.DEFAULT_CONFIG.copy()
        config["num_sgd_iter"] = 3
        config["vf_share_layers"] = True
        config["model"] = {"dim": 42}""",
    "update": """
        config = {"model": {"dim": 42}}
        config.update({"num_sgd_iter": 3}, vf_share_layers=True)""",
    "copy": """
        import copy
        BASE = {"num_sgd_iter": 30, "model": {"dim": 42}}
        config = copy.deepcopy(BASE)
        config["num_sgd_iter"] = BASE["num_sgd_iter"] // 10
        config["vf_share_layers"] = True""",
    "rebound": """
        config = {"num_sgd_iter": 3, "vf_share_layers": True}
        config = dict(config, **{"model": {"dim": 42}})""",
    "spread": """
        common = {"num_sgd_iter": 3, "sample_batch_size": 200}
        config = {**common, "vf_share_layers": True, "model": {"dim": 42, "state_shape": None}}""",
    "functions": """
        def model():
            return {"dim": 42}
        def tweak(target, **more):
            target.update(more)
        def make():
            made = {"model": model(), "vf_share_layers": True}
            tweak(made, num_sgd_iter=3)
            return "PPO", made
        _, config = make()""",
    "attribute": """
        class Setup:
            def __init__(self):
                self.values = {"num_sgd_iter": 3, "model": {"dim": 42}, "vf_share_layers": True}
        config = Setup().values""",
    "loop": """
        config = {"model": {"dim": 42}, "vf_share_layers": True}
        for key, value in {"num_sgd_iter": 3}.items():
            config[key] = value""",
    "hanging": """
        config = {"num_sgd_iter": (3),  # passes
                  "model": {"dim": 42,
                            "vf_share_layers": False},
                  "vf_share_layers": True}""",
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_ends_in_the_same_config(tmp_path, style):
    result = migrate_script(tmp_path, textwrap.dedent(STYLES[style]) + LAUNCH)
    assert final_config(result.changed["train.py"]) == EXPECTED
    assert result.codes == []


def test_a_default_goes_under_what_only_some_runs_set(tmp_path):
    script = 'base = {"clip_actions": False} if wild else {}\nconfig = dict(base, lr=1.0)' + LAUNCH
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert [final_config(text, wild=wild)["clip_actions"] for wild in (True, False)] == [
        False,
        True,
    ]


def test_comments_and_layout_stay(tmp_path):
    script = """
        config = {
            # Sampling
            'sample_batch_size': 50,  # steps
            'memory': 0,

            'lr': 1e-3  # small
        }
        ppo.PPOTrainer(config, 'maze')
        """
    assert (
        "    # Sampling\n    'rollout_fragment_length': 50,  # steps\n\n    'lr': 1e-3,  # small\n"
        "    'enable_rl_module_and_learner': False,\n"
    ) in migrate_script(tmp_path, script).changed["train.py"]


def test_a_config_in_another_file_is_edited_and_a_lookalike_is_not(tmp_path):
    other = 'CONFIG = {"num_sgd_iter": 3}\nPLOT = {"num_sgd_iter": "passes", "custom_options": 1}\n'
    script = 'from settings import CONFIG\n\ntune.run("PPO", config=CONFIG)\n'
    text = migrate_script(tmp_path, script, files={"settings.py": other}).changed["settings.py"]
    assert '"num_epochs": 3' in text
    assert text.endswith(other.splitlines(keepends=True)[1])


def test_the_config_of_a_training_function_that_is_not_rllib_s_stays(tmp_path):
    script = 'def fit(config):\n    pass\n\n\ntune.run(fit, config={"num_sgd_iter": 3, "env": 1})\n'
    assert '{"num_sgd_iter": 3, "env": 1}' in migrate_script(tmp_path, script).files["train.py"]


def test_a_project_on_today_s_ray_stays(tmp_path):
    script = 'from ray import tune\n\ntune.run("PPO", config={"env": "a", "num_workers": 1})\n'
    assert migrate_project(tmp_path, {"train.py": script}, ray="2.61.0").changed == {}


def test_an_unpinned_project_with_a_config_builder_stays(tmp_path):
    script = (
        "from ray import tune\nfrom ray.rllib.algorithms.ppo import PPOConfig\n\n"
        'tune.run("PPO", config=PPOConfig().to_dict(), stop={"episode_reward_mean": 1})\n'
    )
    assert migrate_project(tmp_path, {"train.py": script}, ray=None).changed == {}


def test_grids_are_followed_and_not_multiplied(tmp_path):
    script = """
        tune.run("PPO", config={
            "model": tune.grid_search([{"custom_options": {}}, {"dim": 1}]),
            "num_sgd_iter": tune.grid_search([1, 2]),
            "train_batch_size": tune.sample_from(lambda spec: spec.config.num_sgd_iter * 9),
        })
        """
    text = migrate_script(tmp_path, script).changed["train.py"]
    for part in (
        '[{"custom_model_config": {}}',
        '"num_epochs": tune.grid',
        "config.num_epochs * 9",
    ):
        assert part in text


def test_ray_2_9_keeps_its_own_names(tmp_path):
    script = 'config = {"num_sgd_iter": 3, "sample_batch_size": 9}' + LAUNCH
    config = final_config(
        migrate_script(tmp_path, script, to_ray=OLDEST_TARGET).changed["train.py"]
    )
    assert (config["num_sgd_iter"], config["rollout_fragment_length"]) == (3, 9)
    assert config["_enable_new_api_stack"] is False


@pytest.mark.parametrize("ray", ["0.7.7", "0.8.7"])
def test_dqn_s_buffer_and_exploration_move_into_their_sections(tmp_path, ray):
    script = """
        config = {"buffer_size": 99, "prioritized_replay": False, "exploration_fraction": 0.5,
                  "schedule_max_timesteps": 100000, "exploration_final_eps": 0.1, "n_step": 6}
        tune.run("DQN", config=config)
        """
    config = final_config(migrate_script(tmp_path, script, ray).changed["train.py"])
    assert config["replay_buffer_config"] == {"capacity": 99, "type": "MultiAgentReplayBuffer"}
    assert config["exploration_config"] == {"final_epsilon": 0.1, "epsilon_timesteps": 50000}
    assert config["rollout_fragment_length"] == 6


EXPERIMENTS = """\
# Two mazes.
small:
    run: PPO
    env: maze
    checkpoint_freq: 5
    stop: {episode_reward_mean: 9}
    config: &common
        num_sgd_iter:
            grid_search: [1, 2]  # passes
        vf_share_layers: true
        lr_schedule: [
            [0, 0.1],
        ]

large:
    run: PPO
    env: maze
    config:
        <<: *common
        sample_batch_size: 7"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_folder_of_experiment_files(tmp_path, newline):
    result = migrate_project(tmp_path, {"a.yaml": EXPERIMENTS.replace("\n", newline)}, ray=None)
    text = result.changed["a.yaml"]
    small, large = yaml.safe_load(text).values()
    assert small["config"] == WRITTEN_OUT | {
        "num_epochs": {"grid_search": [1, 2]},
        "lr_schedule": [[0, 0.1]],
        "model": {"vf_share_layers": True},
    }
    assert large["config"] == small["config"] | {"rollout_fragment_length": 7}
    assert small["stop"] == {"env_runners/episode_reward_mean": 9}
    assert small["checkpoint_config"] == {"checkpoint_frequency": 5}
    assert text.startswith("# Two mazes.") and "[1, 2]  # passes" in text
    assert text.count("\n") == text.count(newline)
    assert 'register_trainable("PPO", ClassicPPO)' in result.changed["run_experiments.py"]


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_a_json_config_that_a_script_loads(tmp_path, indent):
    old = {"num_sgd_iter": 3, "model": {"dim": 42, "state_shape": []}, "vf_share_layers": True}
    script = 'import json, os\nconfig = json.load(open(os.path.join("conf", "a.json")))' + LAUNCH
    files = {name: json.dumps(old, indent=indent) for name in ("conf/a.json", "other/b.json")}
    changed = migrate_script(tmp_path, script, files=files).changed
    assert json.loads(changed["conf/a.json"]) == EXPECTED
    assert "other/b.json" not in changed


@pytest.mark.parametrize(
    ("script", "wrapped", "codes"),
    [
        ("import pickle\nppo.PPOTrainer(pickle.load(f))", '"PPO", pickle.load(f)', ["RNN307"]),
        ('c = {"env": 1}\nc[key] = 1\ntune.run("PPO", config=c)', '"PPO", c', ["RNN307"]),
        (
            'p.add_argument("--run", default="PPO")\nargs = p.parse_args()\n'
            'tune.run(args.run, config={"env": 1})',
            'args.run, {"env": 1}',
            [],
        ),
        (
            'c = {"env": 1}\ntune.run("PPO", config=c)\ntune.run("DQN", config=c)',
            '"DQN", c',
            ["RNN308"],
        ),
    ],
)
def test_what_only_a_run_knows_is_upgraded_then(tmp_path, script, wrapped, codes):
    result = migrate_script(tmp_path, script + "\n")
    assert f"upgraded({wrapped})" in result.changed["train.py"]
    assert result.codes == codes


def test_an_entry_stays_where_upgraded_will_look_for_it(tmp_path):
    script = """
        base = {"vf_share_layers": True}
        ppo.PPOTrainer(base, Maze)
        ppo.PPOTrainer({**base, **overrides(), "model": {}}, Maze)
        """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert 'base = {"vf_share_layers": True}' in text
    assert text.count("upgraded(") == 2


def test_a_key_that_only_one_of_two_algorithms_ignored_stays(tmp_path):
    script = """
        model = {"vf_share_layers": False}
        tune.run("PPO", config={"model": model})
        tune.run("IMPALA", config={"model": model})
        """
    changed = migrate_script(tmp_path, script).changed
    assert 'model = {"vf_share_layers": False}' in changed["train.py"]
    assert '"PPO": ["model.vf_share_layers"' in changed["trainer_compat.py"]


def test_the_options_of_another_package_s_model_stay(tmp_path):
    script = (
        'from lab import Net\nModelCatalog.register_custom_model("net", Net)\n'
        'config = {"model": {"custom_model": "net", "custom_options": {}}}'
    )
    result = migrate_script(tmp_path, script + LAUNCH)
    assert "custom_options" in result.changed["train.py"]
    assert "`lab.Net` is not in this project" in result.report


@pytest.mark.parametrize("name", ["Bad", "chosen"])
def test_a_declined_model_holds_its_config_and_its_script(tmp_path, name):
    script = (
        'from bad import Bad\ncls = Bad if x else y\nregister_custom_model("chosen", cls)\n'
        f'config = {{"num_sgd_iter": 3, "model": {{"custom_model": "{name}"}}}}{LAUNCH}'
    )
    files = {"bad.py": HEADER + model_source("x = slim.odd(x)", "Bad")}
    result = migrate_script(tmp_path, script, files=files)
    assert "train.py" not in result.changed
    assert "RNN306" in result.codes


@pytest.mark.parametrize(
    ("setting", "models"),
    [
        ('config = {"model": {"use_lstm": True}}', ["stock_lstm", "stock_lstm"]),
        ('config = {"model": {"use_lstm": on}}', ["stock_lstm", None]),
        (
            'config = {"model": {}}\nif on:\n    config["model"]["use_lstm"] = True',
            ["stock_lstm", None],
        ),
    ],
)
def test_rllib_s_own_lstm_keeps_its_network(tmp_path, setting, models):
    text = migrate_script(tmp_path, setting + LAUNCH).changed["train.py"]
    assert 'register_custom_model("stock_lstm", StockLSTM)' in text
    text = "\n".join(line for line in text.splitlines() if "StockLSTM" not in line)
    found = [final_config(text, on=on)["model"] for on in (True, False)]
    assert [model.get("custom_model") for model in found] == models
    assert not any(model.get("use_lstm") for model in found)


@pytest.mark.parametrize(
    "mapping",
    ["lambda agent: agent + 1", "pick", "{1: 2}.get", "lambda agent, step=1: agent + step"],
)
def test_the_policy_mapping_takes_today_s_arguments(tmp_path, mapping):
    script = f"""
        def pick(agent):
            return agent + 1
        policies = {{"a": (None, 0, 0, {{"vf_share_layers": True, "num_sgd_iter": 2}})}}
        config = {{"multiagent": {{"policy_graphs": policies, "policy_mapping_fn": {mapping}}}}}"""
    result = migrate_script(tmp_path, textwrap.dedent(script) + LAUNCH, ray="0.6.6")
    agents = final_config(result.changed["train.py"])["multiagent"]
    assert agents["policy_mapping_fn"](1, "episode", worker="worker") == 2
    assert agents["policies"]["a"][3] == {"num_epochs": 2, "model": {"vf_share_layers": True}}


@pytest.mark.parametrize("others", ["", '    "gamma": 0.9,\n'])
def test_an_entry_that_is_commented_out_still_wins_when_switched_on(tmp_path, others):
    switch = '# "model": {"custom_model": "mine"},'
    call = f'a3c.A3CTrainer({{\n    {switch}\n{others}}}, "e")'
    script = f"from ray.rllib.agents import a3c\n\n{call}"
    text = migrate_project(tmp_path, {"train.py": script}).changed["train.py"]
    assert text.index('"vf_share_layers"') < text.index(switch)


def test_a_key_moves_within_each_file_that_a_run_may_load(tmp_path):
    experiment = "{}:\n  run: PPO\n  env: maze\n  config:\n    vf_share_layers: {}\n"
    script = """
        import sys, yaml
        from ray import tune
        experiments = yaml.safe_load(open(sys.argv[1]))
        for spec in experiments.values():
            spec["config"].update(yaml.safe_load(open(sys.argv[2]))["b"]["config"])
        tune.run_experiments(experiments)
    """
    files = {"train.py": script, "a.yaml": experiment.format("a", "true")}
    result = migrate_project(tmp_path, files | {"b.yaml": experiment.format("b", "false")})
    assert "    model:\n      vf_share_layers: true\n" in result.changed["a.yaml"]
