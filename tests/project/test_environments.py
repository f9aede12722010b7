"""Migrated environments give what the originals gave under real gym."""

import ast
import os
import re
import subprocess
import sys

import pytest

from rnn_migrate.knowledge import gym_names
from tests.project.helpers import migrate_project
from tests.rewrite.helpers import GOLDEN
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


@pytest.mark.parametrize("name", gym_names.GONE)
def test_what_is_listed_as_gone_is_gone(name):
    import pkgutil

    with pytest.raises((AttributeError, ImportError)):
        pkgutil.resolve_name(f"gymnasium.{name}")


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
