"""Migrated environments give what the originals gave under real gym."""

import ast
import json
import os
import re
import subprocess
import sys

import pytest

from rnn_migrate.knowledge import gym_names
from tests.project.helpers import migrate_project
from tests.rewrite.helpers import GOLDEN, early_source
from tests.tool.support import CHECKOUT, ON_LOCAL_CLUSTER

CASE = GOLDEN / "environments"


def printed(*command, path=(), home=None):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))}
    environment |= {"PYTHONDONTWRITEBYTECODE": "1", "RLLIB_TEST_NO_TORCH_IMPORT": "1"}
    environment |= {"HOME": str(home)} if home else {}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_script_prints_what_it_did_on_gym(tmp_path, legacy_python, shimmy):
    files = {path.name: path.read_text() for path in (CASE / "project").glob("*.py")}
    result = migrate_project(tmp_path, files)
    assert set(result.codes) == {"RNN341"}
    old = printed(legacy_python("0.7.7"), CASE / "project/play.py", path=[CASE / "outside"])
    assert len(old) > 30
    assert "return (np.array([1, 0]), 2), {}" in result.changed["worlds.py"]
    assert printed(sys.executable, tmp_path / "new/play.py", path=[CASE / "outside", shimmy]) == old


def test_episodes_end_and_bootstrap_as_on_old_ray(tmp_path, legacy_python):
    result = migrate_project(tmp_path, {"sample.py": (CASE / "episodes/sample.py").read_text()})
    assert not [found.message for found in result.plan.diagnostics if found.code.by_hand]
    commands = [
        (
            legacy_python("0.7.7"),
            CHECKOUT / "tests/project/on_old_ray.py",
            tmp_path / "old/sample.py",
        ),
        (sys.executable, ON_LOCAL_CLUSTER, tmp_path / "new/sample.py"),
    ]
    old, new = (
        [line for line in printed(*command, home=tmp_path) if line.startswith("CHECK")]
        for command in commands
    )
    assert len(old) == 5 and "True" in old[1]
    assert new == old


def test_the_tables_of_ids_hold_for_gymnasium():
    import gymnasium

    assert {*gym_names.KEPT_IDS, *gym_names.RENAMED_IDS.values()} <= set(gymnasium.registry)
    assert not set(gym_names.RENAMED_IDS) & set(gymnasium.registry)
    source = (CHECKOUT / "rules/project/emitted/gym_compat.py").read_text()
    assert (
        ast.literal_eval(re.search(r"RENAMED_IDS = ({[^}]*})", source)[1]) == gym_names.RENAMED_IDS
    )


@pytest.mark.parametrize("name", [name for name in gym_names.GONE if "mujoco" not in name])
def test_what_is_listed_as_gone_is_gone(name):
    import pkgutil

    with pytest.raises((AttributeError, ImportError)):
        pkgutil.resolve_name(f"gymnasium.{name}")


@pytest.mark.parametrize(
    ("body", "new"),
    [
        (
            "class A(gym.Env, MultiAgentEnv):\n    def reset(self): return {}",
            "class A(MultiAgentEnv):",
        ),
        (
            "class A(CartPoleEnv):\n    def reset(self):\n"
            "        return self.np_random.rand(2, 2) + self.np_random.randint(2)",
            "self.np_random.random((2, 2)) + self.np_random.integers(2)",
        ),
        (
            "class A(gym.Env):\n    def reset(self):\n        return self.np_random.randint(2)",
            "options=None):\n        return self.np_random.randint(2), {}",
        ),
        (
            "class A(gym.Env):\n    def reset(self):\n        return self.state[:].copy()\n"
            "class B(A):\n    state = [1]",
            "np.array(self.state[:].copy())",
        ),
        (
            "class A(gym.Env):\n    action_space = Box(0, 1, (1,))\n"
            "    def step(self, a): return float(a[0]), float(2 * a), 0, {}",
            "float(a[0]), float(np.squeeze(2 * a))",
        ),
        (
            "class A(gym.Env):\n    action_space = Tuple([Box(0, 1, (1,))] * 2)\n"
            "    def step(self, a):\n        b, c = a\n        return 0, float(c), 0, {}",
            "float(np.squeeze(c))",
        ),
        (
            "class A(gym.Env):\n    def reset(self): return dict(a=[1], b=2)",
            "dict(a=np.array([1]), b=2)",
        ),
        (
            "class A(gym.Env):\n    def reset(self):\n"
            "        self.seen = {'a': [0]}\n        return self.seen",
            "self.seen = {'a': [0]}\n        return as_arrays(self.seen), {}",
        ),
        *(
            (
                f"class A(MultiAgentEnv):\n    def reset(self):\n        {held} = {{}}\n"
                f"        {held}[1] = [0]\n        return {held}",
                f"return as_arrays({held}), {{}}",
            )
            for held in ("obs", "self.obs")
        ),
        (
            "class A(gym.Env):\n    def step(self, a):\n"
            "        result = [a], 0, True, {}\n        return result",
            "result = np.array([a]), 0, True, {}",
        ),
        (
            "from gym.wrappers import TimeLimit as Limit\nLimit(CartPoleEnv(), 5)",
            "from gym_compat import TimeLimit\n",
        ),
        (
            "class A(gym.Wrapper):\n    pass\nx = A(CartPoleEnv())\nx.gravity",
            "return getattr(self.env, name)",
        ),
        (
            "class A(gym.Env):\n    def reset(self): return 0\nrun(A().reset)",
            "TODO(rnn-migrate) RNN340",
        ),
    ],
)
def test_classes(tmp_path, body, new):
    head = "import gym\nfrom gym.envs.classic_control import CartPoleEnv\n"
    source = f"{head}from ray.rllib.env import MultiAgentEnv\n{body}\n"
    assert new in migrate_project(tmp_path, {"a.py": source}).changed["a.py"]


def test_a_loop_over_an_environment_of_unclear_origin_is_listed(tmp_path):
    source = """
        import gym
        import robots

        env = robots.Arm() if robots.ATTACHED else gym.make("CartPole-v0")
        obs, reward, done, info = env.step(0)
    """
    result = migrate_project(tmp_path, {"run.py": source})
    assert "obs, reward, done, info = env.step(0)" in result.files["run.py"]
    assert result.codes == ["RNN340"]


def test_a_project_that_stays_old_is_not_migrated_twice(tmp_path):
    files = {path.name: path.read_text() for path in (CASE / "project").glob("*.py")}
    assert migrate_project(tmp_path, files, from_ray=(0, 7, 7)).changed


def test_other_objects_with_reset_and_step_stay(tmp_path):
    source = """
        import gym


        def train(optimizer, timer):
            loss = optimizer.step()
            return loss, timer.reset()
    """
    result = migrate_project(tmp_path, {"run.py": source})
    assert "loss = optimizer.step()\n    return loss, timer.reset()\n" in result.files["run.py"]


def test_a_project_without_rllib_keeps_its_gym(tmp_path):
    assert migrate_project(tmp_path, {"run.py": "import gym\n"}, ray=None).changed == {}


def test_a_value_that_is_only_taken_for_an_environment_is_noted(tmp_path):
    source = "import gym\n\n\ndef play(env):\n    obs = env.reset()\n    return env.step(obs)[1]\n"
    result = migrate_project(tmp_path, {"run.py": source})
    assert "obs, _ = env.reset()" in result.files["run.py"]
    assert result.codes == ["RNN343"]


def test_the_module_that_draws_is_imported_only_to_draw(tmp_path):
    source = """
        from gym.envs.classic_control import rendering


        def draw():
            return rendering.Viewer(9, 9).render(True)
    """
    result = migrate_project(tmp_path, {"run.py": source})
    assert result.files["run.py"].lstrip() == (
        "def draw():\n    from gymnasium.envs.classic_control import rendering\n\n"
        "    return rendering.Viewer(9, 9).render(True)\n"
    )
    assert result.codes == ["RNN340"]


def trained_on(folder, space, config="{}", trainer="ppo.PPOTrainer", ray="0.7.7"):
    source = f"""
        import numpy as np
        from gym import Env
        from gym.spaces import *
        from ray.rllib.agents import ppo, sac


        class World(Env):
            observation_space = {space}


        {trainer}({config}, World)
    """
    return migrate_project(folder, {"train.py": source}, ray)


@pytest.mark.parametrize(
    ("space", "differs"),
    [
        ("Discrete(3)", False),
        ("Box(0, 1, (3,))", False),
        ("Box(np.zeros(2), np.array([1, 2]))", False),
        ("Box(0, 1, shape=(84, 84, 4))", False),
        ("Dict(a=Box(0, 1, (3,)), b=Tuple([Discrete(2), MultiBinary(2)]))", False),
        ("MultiDiscrete([2, 3])", True),
        ("MultiBinary(2)", True),
        ("Box(0, 1, (3, 3))", True),
        ("Dict({'a': Tuple([Box(0, 1, (84, 84, 4))])})", True),
        ("Box(0, 1, np.load('shape.npy'))", True),
    ],
)
def test_the_old_network_is_named_wherever_today_s_may_differ(tmp_path, space, differs):
    assert ("with_stock_network(" in trained_on(tmp_path, space).files["train.py"]) == differs


@pytest.mark.parametrize(
    ("space", "options", "cause"),
    [
        ("MultiDiscrete([2])", {"config": "{'observation_filter': 'MeanStdFilter'}"}, "the filter"),
        ("MultiDiscrete([2])", {"trainer": "sac.SACTrainer"}, "one-hots"),
        ("Box(0, 1, (3, 3))", {"ray": "1.4.0"}, "a network of its own"),
        ("Box(0, 1, (9, 9, 3))", {"ray": "0.7.6"}, "a dense network"),
        (
            "Discrete(2)",
            {"config": "{'multiagent': {'observation_fn': lambda obs, episode: episode}}"},
            "gets no `episode`",
        ),
    ],
)
def test_an_observation_that_cannot_be_read_as_it_was_is_listed(tmp_path, space, options, cause):
    assert cause in trained_on(tmp_path, space, **options).report


def test_a_simulator_s_packages_are_pinned(tmp_path):
    source = 'from ray import tune\n\ntune.run("PPO", config={"env": "PongNoFrameskip-v4"})\n'
    result = migrate_project(tmp_path, {"train.py": source})
    assert "with_atari(with_gym_ids(" in "".join(result.files["train.py"].split())
    assert "ale-py" in result.files["requirements.txt"].split()


def test_a_space_is_seen_from_a_file_that_only_imports_the_trainer_s(tmp_path):
    files = {
        "fit.py": "from ray.rllib.agents import ppo\n\n\ndef fit(e):\n    ppo.PPOTrainer({}, e)\n",
        "main.py": "import gym\nfrom fit import fit\n\n\nclass World(gym.Env):\n"
        "    observation_space = gym.spaces.MultiDiscrete([2])\n\n\nfit(World)\n",
    }
    assert "with_index_inputs(" in migrate_project(tmp_path, files).files["fit.py"]


def test_another_package_s_class_as_the_environment_is_listed(tmp_path):
    source = "from ray.rllib.agents import ppo\nfrom robots import Arm\n\nppo.PPOTrainer({}, Arm)\n"
    assert migrate_project(tmp_path, {"train.py": source}).codes == ["RNN340"]


@pytest.mark.parametrize(
    ("line", "helper"),
    [
        ("action_space = Tuple([Box(0, 1, (2,), dtype=numpy.float16)])", "with_float_actions("),
        ("env = gym.make('CartPole-v0').unwrapped", "with_horizon("),
        ("spec = EnvSpec('Walk-v0', max_episode_steps=5)", "with_horizon("),
    ],
)
def test_what_old_rllib_read_from_an_environment_is_kept(tmp_path, line, helper):
    source = f"import gym\nfrom ray import tune\n{line}\ntune.run('PPO', config={{'env': Walk}})\n"
    assert helper in migrate_project(tmp_path, {"run.py": source}).changed["run.py"]


@pytest.mark.parametrize(
    ("body", "has_model"), [("pass", False), ("self.net = build(config)", True)]
)
def test_a_hand_coded_policy_needs_no_network(tmp_path, body, has_model):
    source = f"""\
from gym.spaces import Box
from ray import tune
from ray.rllib.policy import Policy


class Still(Policy):
    def __init__(self, observation_space, action_space, config):
        self.observation_space = observation_space
        {body}


space = Box(0, 1, (3, 3))
own = (None, space, space, {{"model": {{"custom_model": "mine"}}}})
policies = {{"a": own, "b": (Still, space, space, {{}})}}
tune.run("PPO", config={{"multiagent": {{"policies": policies}}}})
"""
    text = migrate_project(tmp_path, {"train.py": source}).files["train.py"]
    assert ("with_stock_network(" in text) == has_model and "with_index_inputs" not in text


def test_upgraded_knows_only_the_algorithms_that_are_run(tmp_path):
    start = "import json\nfrom ray import tune\n\nconfig = json.load(open('c.json'))\n"
    files = {f"{name}.py": start + f'tune.run("{name}", config=config)\n' for name in ("PPO", "PG")}
    text = migrate_project(tmp_path, files).files["trainer_compat.py"]
    tables = {}
    exec(text[text.index("OLD_DEFAULTS =") : text.index("def upgraded")], tables)
    assert sorted(tables["OLD_DEFAULTS"]) == ["PG", "PPO", "all"] and "InfoCallbacks" not in text


def test_a_model_that_is_given_indices_is_not_warned_of_one_hots(tmp_path):
    script = """\
from gym.spaces import MultiDiscrete
from ray import tune

from net import Net

observation_space = MultiDiscrete([2])
tune.run("PPO", config={"model": {"custom_model": "Net"}})
"""
    result = migrate_project(tmp_path, {"net.py": early_source(), "train.py": script})
    assert "with_index_inputs(" in result.files["train.py"] and "one-hots" not in result.report


def test_the_spaces_that_policies_are_given_come_before_the_environment_s(tmp_path):
    source = """\
import gym
from ray import tune

observation_space = load_space()
policies = {"a": (None, gym.spaces.Box(0, 1, (3,)), gym.spaces.Discrete(2), {})}
tune.run("PPO", config={"multiagent": {"policies": policies}})
"""
    assert "stock_models" not in migrate_project(tmp_path, {"train.py": source}).files["train.py"]


def test_a_config_from_json_is_read_by_its_old_keys_until_it_is_upgraded(tmp_path):
    source = """\
import json
from ray import tune

config = json.load(open(input()))
config["model"]["custom_options"]["size"] = 3
tune.run("PPO", config=config)
"""
    data = '{"model": {"custom_model": "Net", "custom_options": {}}}'
    files = {"net.py": early_source(), "train.py": source, "ppo.json": data}
    text = migrate_project(tmp_path, files).files["train.py"]
    scope = {"config": json.loads(data)}
    exec(re.search(r'(?ms)^config\["model.*?= 3$', text)[0], scope)
    assert scope["config"]["model"]["custom_options"] == {"size": 3} and "upgraded(" in text


def test_a_model_s_options_are_renamed_for_a_trainer_that_is_left(tmp_path):
    source = """\
from ray import tune
from ray.rllib.agents.pg import PGTrainer

config = {"model": {"custom_model": "Net", "custom_options": {}}}
tune.run(PGTrainer.with_updates(name="Own"), config=config)
"""
    result = migrate_project(tmp_path, {"net.py": early_source(), "train.py": source})
    assert '"custom_model_config": {}' in result.files["train.py"]


@pytest.mark.parametrize("also", ["", 'if __name__ == "__main__": ...'])
def test_a_module_that_is_imported_in_two_ways_finds_its_helpers_in_both(tmp_path, also):
    files = {
        "lab/__init__.py": "",
        "lab/dice.py": f"from gym.utils import seeding\n\nprint(seeding.hash_seed(7))\n{also}\n",
        "lab/train.py": "import ray.rllib\n" + "import dice\n" * (not also),
        "play.py": "import lab.dice\n",
    }
    migrate_project(tmp_path, files)
    for script in ("play.py", "lab/dice.py"):
        printed = subprocess.check_output([sys.executable, tmp_path / "new" / script], text=True)
        assert printed == "1026581797905912560\n"  # from gym 0.15.3


def test_math_gets_a_number_from_an_action_of_one(tmp_path):
    env = """
        import gym, math, ray.rllib, numpy as np

        class Drone(gym.Env):
            action_space = gym.spaces.Box(0, 1, (1,))

            def step(self, push):
                self.angle += push
                self.state, self.seen = np.zeros(2), [0]
                self.state[0] = push
                self.seen[0] = push
                return math.cos(self.angle), math.sin(self.time), False, {}
    """
    text = migrate_project(tmp_path, {"env.py": env}).changed["env.py"]
    assert "math.cos(np.squeeze(self.angle)), math.sin(self.time)" in text
    assert "self.state[0] = np.squeeze(push)\n        self.seen[0] = push" in text


@pytest.mark.parametrize("bases", ["gym.Env, Book, MultiAgentEnv", "MultiAgentEnv, Book"])
def test_rllib_s_base_does_not_hide_a_mixin(tmp_path, bases):
    env = f"""
        import gym
        from ray.rllib.env import MultiAgentEnv

        class Book:
            def __init__(self, depth): ...

        class Market({bases}):
            def reset(self):
                return {{}}
    """
    assert (
        "Market(Book, MultiAgentEnv):" in migrate_project(tmp_path, {"e.py": env}).changed["e.py"]
    )
