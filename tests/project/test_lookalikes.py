"""Code that only looks like RLlib's or gym's stays, and so does what the project has set."""

import json
import textwrap

import pytest

from tests.project.helpers import migrate_project
from tests.project.trainers.helpers import final_config, migrate_script

SPACES = "    observation_space = action_space = 1\n\n    def reset(self):\n        return 0\n\n"
STEP = "    def step(self, action):\n        return {}\n"
FOUR = STEP.format("0, 1.0, True, {}")


def migrated(folder, code, **options):
    return migrate_project(folder, {"a.py": textwrap.dedent(code)}, **options)


def run(text):
    names = {}
    exec(text, names)
    return names


@pytest.mark.parametrize("result", ["1, 2, 3, 4, 5, 6", "1, 2, 3", ""])
def test_a_class_with_a_protocol_of_its_own_stays(tmp_path, result):
    code = f"class Game:\n{SPACES}{STEP.format(result)}\nenv = Game()\nobs = env.reset()\n"
    assert migrated(tmp_path, code).files["a.py"] == code


@pytest.mark.parametrize("base", ["class Base(*[gym.Env]):\n    pass", "class Base:\n    pass"])
def test_the_base_that_is_added_comes_last(tmp_path, base):
    closing = "\n\n    def close(self):\n        return 'own'"
    code = f"import gym\n\n{base}{closing}\n\nclass Game(Base):\n{SPACES}{FOUR}"
    game = run(migrated(tmp_path, code).files["a.py"])["Game"]()
    assert (game.close(), len(game.step(0))) == ("own", 5)


def test_a_multi_agent_base_that_cannot_be_followed_is_told_by_its_name(tmp_path):
    code = f"MultiAgentEnv, _ = imports()\n\nclass Game(MultiAgentEnv):\n{SPACES}{FOUR}"
    assert 'True, {"__all__": False}, {}' in migrated(tmp_path, code).files["a.py"]


def test_a_seed_parameter_of_its_own_keeps_its_default(tmp_path):
    code = (
        "import gym\n\nclass Game(gym.Env):\n    def reset(self, seed=-1):\n        return seed\n"
    )
    game = run(migrated(tmp_path, code + FOUR).files["a.py"])["Game"]()
    assert (game.reset(seed=None, options=None), game.reset(seed=3)) == ((-1, {}), (3, {}))


def test_another_library_that_steps_environments_is_listed(tmp_path):
    code = f"import gym\nfrom stable_baselines import PPO2\n\nclass Game(gym.Env):\n{SPACES}{FOUR}"
    assert "if `stable_baselines` gets one" in migrated(tmp_path, code).report


def test_a_step_whose_fields_are_read_is_listed(tmp_path):
    code = f"import gym\n\nclass Game(gym.Env):\n{SPACES}{STEP.format('Result(0, 1, 1, {})')}"
    assert "with no fields" in migrated(tmp_path, code + "\nr = Game().step(0)\nr.obs\n").report


def test_a_project_on_gymnasium_is_not_made_old_by_a_word(tmp_path):
    code = f"import gymnasium\nimport ray.rllib\n\nsample_batch_size = 1\n\nclass Game:\n{SPACES}"
    assert migrated(tmp_path, code + FOUR, ray="2.7.1").changed == {}


def test_no_default_overrules_what_cannot_be_followed(tmp_path):
    script = """
    from ray.rllib.utils import merge_dicts

    config = {**given(), "gamma": 0.5}
    tune.run_experiments({"a": {"run": "PPO", "env": "CartPole-v0", "config": config}})
    """
    text = migrate_script(tmp_path, script).files["train.py"]
    assert final_config(text, given=lambda: {"framework": "torch"})["framework"] == "torch"


def test_a_fragment_length_that_the_script_builds_on_stays(tmp_path):
    script = """
    config = {"rollout_fragment_length": 25, "train_batch_size": 1024}
    experiment = tune.Experiment("a", "PPO", config=config)
    later = experiment.spec["config"]
    later.update(train_batch_size=8 * later["rollout_fragment_length"])
    """
    result = migrate_script(tmp_path, script, "1.13.0")
    assert '"rollout_fragment_length": 25' in result.files["train.py"]
    assert "set `rollout_fragment_length` to 512" in result.report


def test_each_branch_keeps_the_trainer_that_it_imports(tmp_path):
    script = """
    def trainer_of(name):
        if name == "PPO":
            from ray.rllib.agents.ppo import PPOTrainer as Trainer
        elif name == "PG":
            from ray.rllib.agents.pg import PGTrainer as Trainer
        else:
            from ray.rllib.agents.ppo import DDPPOTrainer as Trainer
        return Trainer

    trainer_of(name)({}, "maze")
    """
    result = migrate_script(tmp_path, script, "1.13.0")
    for part in ("ClassicPPO as Trainer", "ClassicPG as Trainer", "return Trainer"):
        assert part in result.files["train.py"]
    assert "has no DDPPO" in result.report


@pytest.mark.parametrize(
    "line",
    [
        'table = dict(policies={"default": spec})\nprint(agent.get_policy("default"))',
        'fetch = lambda: {"behaviour_logits": 1}\nprint(info["behaviour_logits"])',
        "class Search:\n    def best(self, node):\n        return self.compute_actions([node])",
    ],
)
def test_a_name_that_the_project_gave_stays(tmp_path, line):
    script = f'agent = ppo.PPOTrainer({{}}, "maze")\n{line}\n'
    assert line in migrate_script(tmp_path, script).files["train.py"]


def test_a_policy_class_that_a_function_is_given_is_listed(tmp_path):
    script = """
    from ray.rllib.agents.ppo.ppo_policy import PPOTFPolicy

    policies = {"a": (frozen(PPOTFPolicy), obs, act, {})}
    ppo.PPOTrainer({"multiagent": {"policies": policies}}, "maze")
    """
    result = migrate_script(tmp_path, script)
    assert "frozen(PPOTFPolicy)" in result.files["train.py"]
    assert "RNN303" in result.codes


def test_a_callback_that_calls_its_base_still_gets_a_trainer(tmp_path):
    script = """
    from ray.rllib.agents.callbacks import DefaultCallbacks

    class Events(DefaultCallbacks):
        def on_train_result(self, *, trainer, result, **kwargs):
            super().on_train_result(trainer=trainer, result=result, **kwargs)
            print(trainer.workers.local_worker())
    """
    assert "(algorithm.env_runner)" in migrate_script(tmp_path, script, "1.0.1").files["train.py"]


def test_the_config_that_a_past_run_logged_stays(tmp_path):
    script = 'import yaml\nppo.PPOTrainer(yaml.safe_load(open(folder + "config.yaml")), "maze")\n'
    log = {"wandb/run-1/config.yaml": "synchronize_filters:\n  desc: null\n  value: true\n"}
    assert log.keys().isdisjoint(migrate_script(tmp_path, script, files=log).changed)


def test_pins_keep_what_the_rest_of_the_project_needs(tmp_path):
    pins = "dependencies:\n- python=3.9.13=h1\n- pip:\n  - ray[serve,debug]==1.4.0\n"
    result = migrate_script(tmp_path, "ppo.PPOTrainer({}, 'maze')\n", None, {"env.yml": pins})
    assert "python=3.11\n" in result.changed["env.yml"]
    assert "ray[rllib,serve]==" in result.changed["env.yml"]


def test_an_id_in_a_data_file_that_is_mapped_to_another_task_is_listed(tmp_path):
    files = {"a.py": "import gym\ngym.make(name())\n", "task.json": '{"id": "CarRacing-v0"}'}
    assert "task.json:1:9: RNN341 CarRacing-v0 is gone" in migrate_project(tmp_path, files).report


def test_ppo_filtered_its_observations_by_default_up_to_ray_0_6_3(tmp_path):
    script = 'config = {}\nppo.PPOAgent(config, "CartPole-v0")\n'
    configs = [
        final_config(migrate_script(tmp_path / ray, script, ray).files["train.py"])
        for ray in ("0.6.3", "0.6.4")
    ]
    assert [config.get("observation_filter") for config in configs] == ["MeanStdFilter", None]


def test_the_import_of_a_package_that_registers_environments_stays(tmp_path):
    package = 'from gym.envs import make, register\nregister("Own-v0", entry_point="a:B")\n'
    files = {"tasks/__init__.py": package, "a.py": 'import tasks\n\ntasks.make("Own-v0")\n'}
    assert "import tasks\n" in migrate_project(tmp_path, files).files["a.py"]


def test_a_package_that_the_project_installs_from_a_folder_is_its_own(tmp_path):
    files = {
        "gym-game/setup.py": 'from setuptools import setup\nsetup(install_requires=["gym"])\n',
        "gym-game/game/__init__.py": f"import gym\n\nclass Game(gym.Env):\n{SPACES}{FOUR}",
        "a.py": "from game import Game\n\nobs = Game().reset()\n",
    }
    result = migrate_project(tmp_path, files)
    assert "obs, _ = Game().reset()" in result.files["a.py"]
    assert "gymnasium" in result.files["gym-game/setup.py"]


@pytest.mark.parametrize(
    ("script", "note"),
    [
        (
            'a = ppo.DEFAULT_CONFIG.copy()\na["model"]["dim"] = 42\nppo.PPOTrainer(a, "maze")\n'
            'ppo.PPOTrainer(ppo.DEFAULT_CONFIG.copy(), "maze")',
            "also changed the default `model`",
        ),
        ('c = {"f": tune.function(print)}\nload()["f"].func()', "drop `.func`"),
        (
            "from other import OldEnv\nclass Mine(OldEnv): pass\nppo.PPOTrainer({}, Mine)",
            "if `other.OldEnv` is on gym",
        ),
    ],
)
def test_what_no_edit_keeps_is_listed(tmp_path, script, note):
    assert note in migrate_script(tmp_path, script + "\n").report


def test_a_patch_of_rllib_s_own_class_is_left_and_listed(tmp_path):
    code = "import ray\n\nray.rllib.agents.trainer.Trainer = Own\n"
    result = migrated(tmp_path, code)
    assert "ray.rllib.agents.trainer.Trainer = Own" in result.files["a.py"]
    assert "`ray.rllib.agents` is gone" in result.report


def test_a_notebook_s_commands_for_old_ray_are_listed(tmp_path):
    lines = ["!pip install ray[debug]==0.7.5", "import ray.rllib", "!rllib train --run PPO"]
    cells = [{"cell_type": "code", "metadata": {}, "source": [line]} for line in lines]
    notebook = json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    report = migrate_project(tmp_path, {"a.ipynb": notebook}).report
    assert "installs the old Ray" in report
    assert "`rllib` command is gone" in report


def test_a_reset_that_has_both_new_parameters_gains_none(tmp_path):
    head = "    def reset(self, seed=None, options=None):\n"
    code = f"import gym\n\nclass Game(gym.Env):\n{head}        return 0\n{FOUR}"
    assert f"{head}        return 0, {{}}" in migrated(tmp_path, code).files["a.py"]
