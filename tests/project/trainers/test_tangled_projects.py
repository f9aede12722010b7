"""Forms from large projects, in which values go round or come from many places."""

import pytest

from rnn_migrate.analysis.values.flow import MOST_VALUES
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from tests.project.helpers import migrate_project
from tests.project.trainers.helpers import final_config, migrate_script

SETTING_ANY_KEY = """
def put(table, path, value):
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value
    table.update(value)
"""


def test_values_of_values_in_a_loop_are_followed(tmp_path):
    script = """
    configs = {"a": {"sample_batch_size": 5}}
    for _ in range(1):
        configs = configs.values()
    for config in configs:
        ppo.PPOTrainer(config, "maze")
    """
    assert "rollout_fragment_length" in "".join(migrate_script(tmp_path, script).files.values())


def test_a_config_among_more_values_than_are_followed_is_upgraded_when_it_runs(tmp_path):
    tables = (
        f"c{n} = {{'a': {{'b': {{'lr': {n}}}}}}}\nput(c{n}, path, {{'gamma': {n}}})\n"
        for n in range(2 * MOST_VALUES)
    )
    script = f"{SETTING_ANY_KEY}{''.join(tables)}ppo.PPOTrainer(c0['a'], 'maze')\n"
    assert "upgraded('PPO', c0['a'])" in migrate_script(tmp_path, script).files["train.py"]


@pytest.mark.parametrize("cls", ["cast(type, ppo.PPOTrainer)", "[ppo.PPOTrainer, Own][n]"])
def test_the_calls_of_a_trainer_that_may_be_a_stock_one_are_mended(tmp_path, cls):
    own = "from typing import cast\n\nclass Own(ppo.PPOTrainer):\n    pass\n\n"
    script = f"{own}agent = {cls}(env='maze', config={{}})\npath = agent.save()\n"
    assert "save_checkpoint(agent)" in migrate_script(tmp_path, script).files["train.py"]


def test_an_import_for_an_annotation_in_a_string_is_moved(tmp_path):
    script = """
    from ray.rllib.evaluation import MultiAgentEpisode

    def length(episode: "MultiAgentEpisode"):
        return episode.length
    """
    assert "EpisodeV2 as MultiAgentEpisode" in migrate_script(tmp_path, script).files["train.py"]


def test_a_reminder_that_starts_on_its_second_line_stays_listed(tmp_path):
    script = "# TODO(rnn-migrate) RNN301\n#   `a.long.name` is\n#   gone\ntune.run(train)\n"
    assert "RNN301 `a.long.name` is gone" in migrate_script(tmp_path, script).report


def test_a_step_that_is_continued_with_backslashes_gets_its_fifth_value(tmp_path):
    env = """
    import gym

    class Maze(gym.Env):
        def step(self, action):
            return 0, \\
                1.0, \\
                True, \\
                {}
    """
    text = migrate_project(tmp_path, {"env.py": env}).files["env.py"]
    assert "True, \\\n            False, \\\n" in text


@pytest.mark.parametrize(
    ("name", "is_in_2_9"),
    [
        ("ray.rllib.execution.rollout_ops.SelectExperiences", False),
        ("ray.rllib.agents.callbacks.MultiCallbacks", True),
        ("ray.rllib.utils.check_env", True),
    ],
)
@pytest.mark.parametrize("target", [OLDEST_TARGET, NEWEST_TARGET])
def test_what_a_later_release_lost_is_listed(tmp_path, name, is_in_2_9, target):
    module, _, last = name.rpartition(".")
    script = f"from {module} import {last}\n\n{last}()\n"
    result = migrate_script(tmp_path, script, ray="1.13.0", to_ray=target)
    assert (f"{last}` is gone" in result.report) == (not is_in_2_9 or target == NEWEST_TARGET)


def test_an_import_is_not_moved_to_where_the_older_target_lacks_it(tmp_path):
    script = "from ray.rllib.utils.deprecation import Deprecated\n\nDeprecated()\n"
    result = migrate_script(tmp_path, script, ray="1.13.0", to_ray=OLDEST_TARGET)
    assert "ray.rllib.utils.deprecation" in result.files["train.py"]


def test_a_name_that_later_holds_an_outside_environment_is_mended_once(tmp_path):
    script = """
    import gym
    from robots import Arm

    env = gym.make("CartPole-v0")
    obs = env.reset()
    obs, reward, done, info = env.step(0)
    env = Arm()
    obs, reward, done, info = env.step(0)
    """
    assert "obs, _ = env.reset()\n" in migrate_project(tmp_path, {"a.py": script}).files["a.py"]


@pytest.mark.parametrize(
    ("name", "text", "release"),
    [
        ("setup/gpu.yml", "dependencies:\n- pip:\n  - ray==1.9.2\n", "1.9.2"),
        ("init/requirements.txt", "ray[default]==1.5.2\n", "1.5.2"),
        ("requirements.txt", "# ray[rllib]==1.0.0\n", "1.0.0"),
        ("requirements.txt", "ray[tune,rllib]>=1.6,<=1.10\nxarray>=2.0\n", "1.10.0"),
        ("requirements.txt", "ray >= 1.12.0, < 1.13.0\n", "1.12.0"),
    ],
)
def test_the_release_is_told_by_a_pin_anywhere(tmp_path, name, text, release):
    result = migrate_script(tmp_path, "ppo.PPOTrainer({}, 'maze')\n", None, {name: text})
    assert f"those of Ray {release}" in result.report


def test_a_conda_file_of_any_name_gets_todays_pins(tmp_path):
    files = {"gpu.yml": "dependencies:\n- pip:\n  - ray==1.9.2\n"}
    result = migrate_script(tmp_path, "ppo.PPOTrainer({}, 'maze')\n", None, files)
    assert "2.61" in result.changed["gpu.yml"]
    assert "as in Ray 1.9.2" in result.changed["classic_algorithms.py"]


OWN_MERGES = {
    "in place": """
def merge(target, changes):
    for key, value in changes.items():
        if isinstance(value, dict):
            target[key] = merge(target.get(key, {}), value)
        else:
            target[key] = value
    return target
""",
    "into a copy": """
def merge(base, changes):
    base = dict(base)
    for key in changes:
        both = isinstance(base.get(key), dict)
        base[key] = merge(base[key], changes[key]) if both else changes[key]
    return base
""",
    "by spreading": "def merge(base, changes):\n    return {**base, **changes}\n",
}


@pytest.mark.parametrize("merge", OWN_MERGES)
def test_a_project_s_own_merge_does_not_mix_the_dicts_of_its_calls(tmp_path, merge):
    script = """
game = merge({"num_sgd_iter": 1, "restore_seed": -1}, {"monitor": False})
config = merge({"num_sgd_iter": 2, "env_config": game}, {"sgd_minibatch_size": 3})
ppo.PPOTrainer(config, "maze")
"""
    text = migrate_script(tmp_path, OWN_MERGES[merge] + script).files["train.py"]
    config = final_config(text)
    assert OWN_MERGES[merge] in text
    assert config["env_config"] == {"num_sgd_iter": 1, "restore_seed": -1, "monitor": False}
    assert (config["num_epochs"], config["minibatch_size"], config["framework"]) == (2, 3, "tf")


def test_a_computed_key_is_never_renamed(tmp_path):
    script = "import ray\noptions = {}\noptions[name] = 1\nray.init(**options)\n"
    assert "options[name] = 1" in migrate_script(tmp_path, script).files["train.py"]


def test_pins_that_disagree_leave_the_release_a_guess(tmp_path):
    files = {"environment.yml": "dependencies:\n- pip:\n  - ray==0.7.6\n"}
    result = migrate_script(tmp_path, "ppo.PPOTrainer({}, 'maze')\n", "0.8.5", files)
    assert "RNN309" in result.codes


def test_a_function_that_fills_an_inner_dict_is_no_merge(tmp_path):
    script = """
    def put(table, entries, section):
        inner = table.setdefault(section, {})
        inner.update(entries)

    config = {"env_config": {}}
    put(config, {"num_sgd_iter": 1}, "env_config")
    ppo.PPOTrainer(config, "CartPole-v0")
    """
    text = migrate_script(tmp_path, script).files["train.py"]
    assert final_config(text)["env_config"] == {"num_sgd_iter": 1}
