"""What surrounds a ModelV2: its imports on a plain run, and its configs on the way to RLModule."""

import ast
import re

import pytest

from rnn_migrate.knowledge.modelv2_names import todays_name
from rnn_migrate.training.corrections import schedules
from tests.project.helpers import migrate_project
from tests.rlmodule.helpers import model_source

SCRIPT = """\
from ray import tune
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models import ModelCatalog

from model import Net

ModelCatalog.register_custom_model("net", Net)
"""
MODEL = 'training(model={"custom_model": "net"})'


def run(tmp_path, code, **options):
    files = {"model.py": model_source(), "train.py": f"{SCRIPT}{code}\n"}
    return migrate_project(tmp_path, files, ray=None, **options)


def mended(tmp_path, ray=None, **parts):
    return migrate_project(tmp_path, {"model.py": model_source(**parts)}, ray=ray)


def test_dead_imports_go(tmp_path):
    result = mended(tmp_path, imports="from ray.rllib.models import Model, ModelCatalog")
    assert "from ray.rllib.models import ModelCatalog\n" in result.changed["model.py"]
    assert result.codes == []


def test_a_dead_name_in_use_is_listed(tmp_path):
    result = mended(tmp_path, imports="from ray.rllib.utils.torch_ops import Swish", init="Swish()")
    assert "torch_ops.Swish` is gone" in result.report


def test_a_renamed_function_keeps_its_local_name(tmp_path):
    line = "from ray.rllib.models.torch.misc import valid_padding"
    result = mended(tmp_path, "0.8.5", imports=line, init="valid_padding((4, 4), 2, 1)")
    assert "import same_padding as valid_padding" in result.changed["model.py"]


def test_names_move_in_several_steps():
    old = "ray.rllib.utils.torch_ops.convert_to_non_torch_type"
    assert todays_name(old) == "ray.rllib.utils.numpy.convert_to_numpy"


def test_a_fixed_number_of_steps_is_kept(tmp_path):
    line = "from ray.rllib.policy.rnn_sequencing import add_time_dimension"
    call = 'add_time_dimension(state[0], max_seq_len=4, framework="torch")'
    text = mended(tmp_path, imports=line, forward=call).changed["model.py"]
    assert "torch.unflatten(state[0], 0, (-1, int(4)))" in text


def test_a_buffer_still_takes_a_percentile(tmp_path):
    parts = {"init": 'self.register_buffer("bar", torch.zeros(()))', "imports": "import numpy"}
    result = mended(tmp_path, forward="self.bar[...] = numpy.percentile(state, 50)", **parts)
    assert "torch.as_tensor(numpy.percentile(state, 50))" in result.changed["model.py"]


def test_a_config_in_steps_stays_on_the_old_stack(tmp_path):
    steps = "config = PPOConfig()\nconfig.experimental(_enable_new_api_stack=False)\n"
    steps += "config = config.rl_module(_enable_rl_module_api=False)"
    steps += ".training(_enable_learner_api=False)\n"
    steps += f"config = config.{MODEL}\nconfig.sgd_minibatch_size = 32"
    text = run(tmp_path, steps).changed["train.py"]
    assert "enable_rl_module_and_learner=False" in text
    assert "experimental" not in text
    assert "config = config\n" not in text
    assert "config.minibatch_size = 32" in text


def test_a_config_in_steps_moves(tmp_path):
    steps = 'model = {"custom_model": "net", "max_seq_len": 5}\nconfig = PPOConfig()\n'
    steps += 'config.env_runners(observation_filter="MeanStdFilter")\nconfig.training(model=model)'
    result = run(tmp_path, steps, to_rlmodule=True)
    text = result.changed["train.py"]
    assert '"preprocessed_by_connector": True' in text
    assert "RestoredFilter([Preprocess()])" in text
    assert not any(word in text for word in ("custom_model", "MeanStdFilter", "api_stack"))
    assert result.codes == []


def test_use_lstm_names_the_new_class(tmp_path):
    model = '{"custom_model": "net", "use_lstm": True, "lstm_use_prev_action": True}'
    result = run(tmp_path, f"PPOConfig().training(model={model})", to_rlmodule=True)
    text = result.changed["train.py"]
    assert "from model import NetLSTM" in text
    assert "AddPreviousStep(for_learner=True)" in text


@pytest.mark.parametrize(
    "config",
    [
        f"DQNConfig().{MODEL}",
        f'PPOConfig().{MODEL}.env_runners(exploration_config={{"type": "Curiosity"}})',
    ],
)
def test_a_config_that_cannot_move_is_listed_and_keeps_its_registration(tmp_path, config):
    result = run(tmp_path, config, to_rlmodule=True)
    assert set(result.codes) == {"RNN232"}
    assert "register_custom_model" in result.files["train.py"]


@pytest.mark.parametrize(
    "config",
    [
        f'PPOConfig().{MODEL}.multi_agent(policies={{"a": make_spec()}})',
        'PPOConfig().training(model={"custom_model": "net", "dim": tune.grid_search([1, 2])})',
        'PPOConfig().training(model={"custom_model": "net", **others})',
        'config = PPOConfig()\nconfig.model["custom_model"] = "net"',
        f"config = PPOConfig().{MODEL}\nif flag:\n    config.environment(clip_rewards=True)",
        f"self.config = PPOConfig().{MODEL}",
        f"config = PPOConfig().{MODEL}\ncomplete(config)",
        f"PPOConfig().environment(**settings).{MODEL}",
        f"def make():\n    return PPOConfig().{MODEL}",
        f"def make():\n    return PPOConfig()\nmake().{MODEL}",
    ],
)
def test_a_config_that_only_a_run_knows_moves_as_it_is_used(tmp_path, config):
    result = run(tmp_path, config, to_rlmodule=True)
    assert result.codes == ["RNN235"]
    assert "ClassicPPOConfig()" in result.files["train.py"]
    assert "Config(RegisteredModules, PPOConfig)" in result.files["classic_algorithms.py"]
    assert "register_custom_model" in result.files["train.py"]


def test_a_setting_of_a_dict_that_only_some_runs_have_is_read_as_it_is_used(tmp_path):
    code = 'config = {"env": "E", "framework": "torch", "model": {"custom_model": "net"}}\n'
    code += 'if flag:\n    config["clip_rewards"] = True\ntune.run("PPO", config=config)'
    files = {"model.py": model_source(), "train.py": f"{SCRIPT}{code}\n"}
    result = migrate_project(tmp_path, files, ray="1.13.0", to_rlmodule=True)
    assert "RNN235" in result.codes
    assert "ClipRewards" not in result.files["train.py"]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("[[0, rate], [9, 0]]", "lr=[[0, rate], [9, 0]]"),
        ("[[5, 0.2], [9, 0.1]]", "lr=[[0, 0.1], [4, 0.1], [5, 0.2], [9, 0.1]]"),
        ("[(0, 0.2)]", "lr=[[0, 0.2], [1, 0.2]]"),
        ("options.schedule", "lr_schedule=options.schedule"),  # It may be None.
    ],
)
def test_a_schedule_starts_at_step_zero(tmp_path, given, written):
    result = run(tmp_path, f"PPOConfig().{MODEL}.training(lr_schedule={given})", to_rlmodule=True)
    assert written in result.changed["train.py"]
    assert result.codes == ["RNN235"] * ("options" in given)


@pytest.mark.parametrize("points", [[[5, 0.2], [9, 0.1]], [[1, 0.2]], [[0, 0.2]], [[0, 1], [3, 2]]])
def test_a_schedule_that_moves_as_it_is_used_keeps_its_values(tmp_path, points):
    code = run(tmp_path, f"self.config = PPOConfig().{MODEL}", to_rlmodule=True)
    functions = ast.parse(code.files["rlmodule_configs.py"]).body
    (function,) = (node for node in functions if getattr(node, "name", "") == "from_step_zero")
    exec(ast.unparse(function), names := {})
    assert names["from_step_zero"](points) == schedules({"lr_schedule": points}, "rlmodule")["lr"]


@pytest.mark.parametrize(
    ("launch", "kept"),
    [
        ('tune.Tuner("PPO", param_space=config)', 'tune.register_trainable("PPO", ClassicPPO)'),
        ("tune.Tuner(args.run, param_space=config)", 'tune.register_trainable("PPO", ClassicPPO)'),
        ("tune.Tuner(trainable=PPO, param_space=config)", "trainable=ClassicPPO"),
    ],
)
def test_tune_gets_the_class_that_has_the_old_loss(tmp_path, launch, kept):
    code = f"from ray.rllib.algorithms.ppo import PPO\nconfig = PPOConfig().{MODEL}\n{launch}"
    assert kept in run(tmp_path, code, to_rlmodule=True).changed["train.py"]


def test_a_dict_for_an_algorithm_of_ray_2_keeps_the_old_loss(tmp_path):
    code = "from ray.rllib.algorithms.ppo import PPO\n"
    code += 'PPO(env="E", config={"framework": "torch", "model": {"custom_model": "net"}})'
    files = {"model.py": model_source(), "train.py": f"{SCRIPT}{code}\n"}
    result = migrate_project(tmp_path, files, ray="2.0.1", to_rlmodule=True)
    assert "ClassicPPO(" in result.changed["train.py"]
    again = migrate_project(tmp_path / "again", result.files, ray="2.0.1", to_rlmodule=True)
    assert again.changed == {}


@pytest.mark.parametrize(
    ("ray", "spec"), [("1.1.0", r"Spec\(\s*Net,"), ("1.2.0", r"Spec\(\s*NetLSTM,"), (None, None)]
)
def test_the_release_decides_whether_use_lstm_added_one(tmp_path, ray, spec):
    code = (
        "from ray.rllib.agents.ppo import PPOTrainer\nfrom ray.rllib.models import ModelCatalog\n"
    )
    code += 'from model import Net\nModelCatalog.register_custom_model("net", Net)\n'
    code += 'model = {"custom_model": "net", "use_lstm": True}\n'
    code += 'PPOTrainer(env="E", config={"framework": "torch", "model": model})\n'
    files = {"model.py": model_source(), "train.py": code}
    result = migrate_project(tmp_path, files, ray=ray, to_rlmodule=True)
    if spec:
        assert re.search(spec, result.changed["train.py"])
    else:
        assert (result.statuses, result.changed) == ({"Net": "declined"}, {})
        assert "give --from-ray" in result.report


def test_a_custom_loss_becomes_a_learner(tmp_path):
    model = model_source(extra="def custom_loss(self, losses, inputs): return losses")
    files = {"model.py": model, "train.py": f"{SCRIPT}PPOConfig().{MODEL}\n"}
    result = migrate_project(tmp_path, files, ray=None, to_rlmodule=True)
    assert re.search(r"Learner\(\s*CustomLossLearner,", result.files["classic_algorithms.py"])
    assert "class CustomLossLearner" in result.files["rlmodule_helpers.py"]


def test_only_ppo_kept_the_value_layers_apart(tmp_path):
    code = f"from ray.rllib.algorithms.impala import ImpalaConfig\nImpalaConfig().{MODEL}"
    assert '"vf_share_layers": True' in run(tmp_path, code, to_rlmodule=True).changed["train.py"]


def test_calls_on_policies_are_listed(tmp_path):
    code = f"policy = PPOConfig().{MODEL}.build().get_policy()\npolicy.compute_single_action([0])"
    assert run(tmp_path, code, to_rlmodule=True).codes == ["RNN233", "RNN233"]


def test_an_export_needs_the_spaces(tmp_path):
    keras = "from ray.rllib.models.tf.tf_modelv2 import TFModelV2\n\n\nclass K(TFModelV2):\n"
    keras += "    def forward(self, input_dict, state, seq_lens): ...\n"
    result = migrate_project(tmp_path, {"model.py": keras}, ray=None, to_rlmodule=True)
    assert (result.statuses, result.codes) == ({"K": "declined"}, ["RNN134"])


def test_a_stop_rule_that_is_spelled_with_keywords_is_renamed(tmp_path):
    launch = f"tune.run('PPO', config=PPOConfig().{MODEL}, stop=dict(episode_reward_mean=9))"
    result = run(tmp_path, f"from ray import tune\n{launch}", to_rlmodule=True, from_ray=(2, 9, 0))
    assert 'dict(**{"env_runners/episode_return_mean": 9})' in result.changed["train.py"]
