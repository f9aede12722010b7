"""Helper modules hold what a project reaches, and all that it leaves open."""

import ast
import builtins
import itertools

import pytest

from rnn_migrate.emitting.definitions import definitions, global_names, imports_in, packaged
from rnn_migrate.emitting.pruning import is_cut_from, pruned
from rnn_migrate.rules.project import pruning
from rnn_migrate.training.recipe import ALGORITHMS, Recipe
from rnn_migrate.training.source import module_source
from tests.project.helpers import migrate_project
from tests.rewrite.helpers import migrate_folder, write_files

TUNED = """
    from ray import tune
    tune.run("A2C", config={"env": "CartPole-v0", "num_workers": 1})
"""
BY_HAND = """
from ray.rllib.agents.a3c import A2CTrainer
trainer = A2CTrainer({"eager": True}, "Pendulum-v0")
trainer.restore("saved")
trainer.train()
trainer.compute_action([0, 0, 0])
"""
OPEN = """
    import argparse, json
    from ray import tune
    parser = argparse.ArgumentParser()
    for option in ("run", "config"):
        parser.add_argument(option)
    parser.add_argument("--env", default="CartPole-v0")
    args = parser.parse_args()
    tune.run(args.run, config={**json.loads(args.config), "env": args.env})
"""
MIXINS = ("KeepsItsSettings", "KeepsAllSamples", "HalveLogStdInEntropy", "EagerPolicy")


def helpers_of(result):
    return "".join(text for name, text in result.changed.items() if "_" in str(name))


def test_a_settled_project_gets_only_its_parts(tmp_path):
    text = helpers_of(migrate_project(tmp_path, {"train.py": TUNED}))
    unreached = ("WritesLogs", "ActsAsBefore", "RMSProp", "RENAMED_IDS", "ale_py", "shimmy")
    assert [word for word in (*MIXINS, *unreached) if word in text] == []
    assert "class ActorCriticLoss" in text and "class TimeLimit(" in text


def test_what_a_command_line_chooses_stays(tmp_path):
    text = helpers_of(migrate_project(tmp_path, {"train.py": OPEN}))
    reached = ("RMSProp", "Taxi-v2", "ale_py", "shimmy", '"buffer_size"', '== "DQN"')
    assert [word for word in (*MIXINS[1:], *reached) if word not in text] == []


@pytest.mark.parametrize("id", ['name + "-v0"', 'f"{name}-v0"', 'os.environ.get("ENV_ID")'])
def test_any_id_can_be_made_where_one_is_computed(tmp_path, id):
    play = f'import os, gym\nname = input()\ngym.make({id})\ngym.make("CartPole-v0")'
    result = migrate_project(tmp_path, {"train.py": TUNED, "play.py": play})
    assert '"Pendulum-v0": ' in result.changed["gym_compat.py"]


@pytest.mark.parametrize("folder", ["", "lab/"])
def test_two_modules_of_one_folder_share_their_mixins(tmp_path, folder):
    script = (
        "from ray.rllib.agents import dqn, ppo\ndqn.DQNTrainer(env='a')\nppo.PPOTrainer(env='a')"
    )
    files = {f"{folder}train.py": script, **({"lab/__init__.py": ""} if folder else {})}
    changed = migrate_project(tmp_path, files).changed
    assert "".join(changed.values()).count("class OldResultKeys") == 1
    package = folder.replace("/", ".")
    assert f"from {package}classic_algorithms import" in changed[f"{folder}trainer_compat.py"]
    later = "from ray.rllib.agents import dqn\ndqn.DQNTrainer(env='a').compute_action(0)"
    write_files(tmp_path / "new", {f"{folder}act.py": later})
    changed = migrate_folder(tmp_path / "new", models_only=False, from_ray=(0, 7, 7)).changed
    assert "def compute_single_action" in changed[f"{folder}trainer_compat.py"]


def test_a_later_run_brings_back_what_its_files_need(tmp_path):
    migrate_project(tmp_path, {"train.py": TUNED})
    write_files(tmp_path / "new", {"act.py": BY_HAND})
    text = helpers_of(migrate_folder(tmp_path / "new", models_only=False, from_ray=(0, 7, 7)))
    reached = ("class ActsAsBefore", "class WritesLogs", '"Pendulum-v0": ')
    assert [word for word in (*MIXINS, *reached) if word not in text] == []


def test_a_helper_that_its_owner_changed_is_not_taken_for_a_pruned_one():
    whole = "def f(x):\n    if x:\n        x = 1\n    return x\n"
    assert is_cut_from("def f(x):\n    return (x)\n", whole)
    assert not is_cut_from("def f(x):\n    return 2 * x\n", whole)


def _modules():
    mixins = ["OldResultKeys", "KeepsItsSettings", "ActsAsBefore"]
    recipes = [Recipe(name, (0, 7, 7), on, on) for name in ALGORITHMS for on in ("tf", "torch")]
    yield module_source(recipes, mixins=mixins)
    for name in ("gym_compat", "stock_models", "trainer_compat"):
        yield packaged(f"rules/project/emitted/{name}.py")


USED = [f"Classic{name}" for name in ALGORITHMS]
FACTS = {**pruning.UNLESS_MENTIONED, **pruning.UNLESS_CONFIGURED, **pruning.WITHOUT_FRAMEWORK}


@pytest.mark.parametrize("name", FACTS)
def test_each_fact_cuts_something_and_leaves_whole_modules(name):
    for fact in FACTS[name].items():
        pairs = [(text, pruned(text, dict([fact]), USED)) for text in _modules()]
        assert any(cut != pruned(text, {}, USED) for text, cut in pairs), fact
        for text, cut in pairs:
            assert cut == text or is_cut_from(cut, text), fact
            defined = itertools.chain(dict(definitions(cut)), imports_in(ast.parse(cut)))
            assert global_names(cut) <= {*defined, *dir(builtins), "__class__"}, fact
