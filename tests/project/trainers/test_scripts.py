"""The code around a trainer, and what is listed as left to do."""

import shutil
from argparse import Namespace

import pytest
import yaml

from tests.project.helpers import migrate_project
from tests.project.trainers.helpers import final_config, migrate_script
from tests.proof.cases import rllib_of
from tests.rewrite.helpers import migrate_folder

TRAINER = 'agent = ppo.PPOTrainer(env="maze", config={})\n'


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("agent.compute_action(o, s, a)", "agent.compute_single_action(o, s, prev_action=a, clip_"),
        ('path = agent.save("out")', 'path = save_checkpoint(agent, "out")'),
        ("agent.workers.local_worker().env", "agent.env_runner.env"),
        ("agent.local_evaluator.policy_map", "agent.env_runner.policy_map"),
        ('agent.config["sample_batch_size"]', 'agent.config["rollout_fragment_length"]'),
        ('def end(info):\n    info["samples"]["dones"] = [0]', '["samples"]["terminateds"] = [0]'),
        ('batch = {}\nbatch["dones"] = [0]', 'batch["dones"] = [0]'),
        (
            'tune.run("PPO", config={}, trial_name_creator=lambda t: t.config["num_sgd_iter"])',
            't.config["num_epochs"]',
        ),
        (
            "from ray.rllib.agents.callbacks import DefaultCallbacks\nclass C(DefaultCallbacks):\n"
            '    def on_train_result(self, **info):\n        info["trainer"].workers',
            'info["algorithm"].env_runner_group',
        ),
        (
            "from ray.rllib.agents.callbacks import DefaultCallbacks\nclass C(DefaultCallbacks):\n"
            "    def on_train_result(self, trainer, result):\n"
            "        super().on_train_result(trainer=trainer, result=result)",
            "super().on_train_result(algorithm=algorithm, result=result)",
        ),
        ("agent.workers.local_worker().filters[p].rs.mean", "filters[p].running_stats.mean"),
        ("if os.path.isfile(p): agent.restore(p)", "if os.path.exists(p):"),
        ("p = agent.save()\nos.path.isfile(p), os.path.isfile(q)", "exists(p), os.path.isfile(q)"),
        ("tune.report(**agent.train())", "tune.report(agent.train())"),
        ("f = tune.function(func=lambda x: x)", "f = lambda x: x"),
        ("f = tune.function(func=lambda x: [\n x])", "f = (lambda x: [\n x])"),
        ("print(samples.total(), prices.total())", "samples.agent_steps(), prices.total()"),
        (
            "import ray.rllib.agents.callbacks\n"
            "class Log(ray.rllib.agents.callbacks.DefaultCallbacks):\n"
            "    def on_episode_step(self, **kwargs): ...",
            "class Log(StepsAtFirstReset, DefaultCallbacks):",
        ),
        ("import ray\nray.tune.util.merge_dicts(a, b)", "from ray.tune.utils import merge_dicts"),
        ("model.save(x)\nother.workers", "model.save(x)\nother.workers"),
        (
            'agent.train().get("episode_len_mean")',
            '.get("env_runners", {}).get("episode_len_mean")',
        ),
        (
            'def log(row):\n    return row["custom_metrics"]["a"]\nlog(agent.train())',
            'row["env_runners"]["custom_metrics"]["a"]',
        ),
        ('agent.train()["info"]["learner"][p]["kl"]', '["learner"][p]["learner_stats"]["kl"]'),
        ('mine = {"episode_len_mean": 1}\nmine["episode_len_mean"]', 'mine["episode_len_mean"]'),
        (
            'tune.run("PPO", config={}, stop=dict(episode_reward_mean=(9), training_iteration=2))',
            'dict(**{"env_runners/episode_reward_mean": (9)}, training_iteration=2)',
        ),
        (
            'def log(info):\n    print(info["result"]["episode_len_mean"])\n'
            'tune.run("PPO", config=dict(callbacks=dict(on_train_result=log)))',
            'info["result"]["env_runners"]["episode_len_mean"]',
        ),
        (
            "from ray.rllib.agents.registry import get_agent_class as find\n"
            'other = find(alg="PPO")(config={})\nother.compute_action(o)',
            "other.compute_single_action(o",
        ),
        ('tune.run("PPO", config={}, local_dir="out")', 'storage_path=os.path.abspath("out")'),
        ('t = tune.run("PPO", config=c, return_trials=True)', "c)).trials"),
        ('tune.run("PPO", config=c).get_best_trial("episode_len_mean")', '_len_mean", mode="max"'),
        (
            "from ray.tune.schedulers import PopulationBasedTraining as PBT, ASHAScheduler\n"
            'tune.run("PPO", config=c, scheduler=ASHAScheduler())\n'
            'PBT(hyperparam_mutations={"num_sgd_iter": [1]})',
            '    mode="max",\n))\nPBT(\n    hyperparam_mutations={"num_epochs": [1]},\n'
            '    metric="env_runners/episode_reward_mean",',
        ),
        (
            "from ray.rllib.agents.registry import get_agent_class\nget_agent_class(name)",
            "register_algorithms()\nget_trainable_cls(name)",
        ),
        ("policy.set_epsilon(0.0)", "policy.config.update(explore=False)"),
        (
            "from ray.rllib.agents.callbacks import DefaultCallbacks\nclass C(DefaultCallbacks):\n"
            "    def on_sample_end(self, samples):\n        print(samples['obs'])",
            "        samples = plain_batch(samples)\n",
        ),
        ('agent.config["multiagent"]["policies"]', 'agent.config["policies"]'),
        ('hasattr(agent, "workers")', 'hasattr(agent, "env_runner_group")'),
        ("agent.workers.local_worker().multiagent", "agent.env_runner.config.is_multi_agent"),
        ("agent.optimizer.num_steps_sampled", 'agent._counters["num_env_steps_sampled"]'),
        ('print(ppo.DEFAULT_CONFIG["lr"])', "print(5e-05)"),
        (
            "from ray.rllib.agents.ppo import DEFAULT_CONFIG as BASE\n"
            'c = dict(BASE)\nc["lr"] *= 2\nppo.PPOTrainer(c)',
            '"lr": 5e-05',
        ),
        (
            'tune.run(fit, resources_per_trial={"cpu": 1, "extra_cpu": 2})',
            'with_extras({"cpu": 1, "extra_cpu": 2})',
        ),
        (
            'p.add_argument("--to")\na = p.parse_args()\n'
            "tune.run(fit, local_dir=a.to, upload_dir=a.to)",
            "tune.run(fit, storage_path=a.to and os.path.abspath(os.path.expanduser(a.to)))",
        ),
        (
            'p.add_argument("--run")\na = p.parse_args()\ntune.run(a.run, config=load(a))',
            "config=upgraded(a.run, load(a))",
        ),
        (
            'tune.run("PPO", config={"lr": tune.sample_from(lambda s: s.config["num_sgd_iter"])})',
            'in s.config else "num_epochs"',
        ),
        (
            'tune.Experiment.from_json("a", {"run": "PPO", "config": {"num_sgd_iter": 1}})',
            '"num_epochs": 1',
        ),
        (
            'specs = dict((k, (None, o, a, {"num_sgd_iter": 1})) for k in "ab")\n'
            'ppo.PPOTrainer({"multiagent": {"policies": specs}})',
            '(None, o, a, {"num_epochs": 1})',
        ),
        (
            "from ray.rllib.utils.memory import ray_get_and_free\nray_get_and_free(x)",
            "from ray import get as ray_get_and_free",
        ),
        ("policy.compute_actions([a, b])", "policy.compute_actions(np.array([a, b]))"),
        (
            "from ray.rllib.agents.callbacks import DefaultCallbacks\nclass C(DefaultCallbacks):\n"
            "    def on_postprocess_trajectory(self, episode, batch):\n        batch['infos']",
            'align_infos(episode, kwargs["original_batches"])',
        ),
        ("find().optimizer.foreach_evaluator(f)", "find().env_runner_group.foreach_env_runner(f)"),
        ("group.remote_workers()", "remote_workers(group)"),
        ('tune.run("A3C", config={})', 'tune.register_trainable("A3C", ClassicA'),
    ],
)
def test_calls(tmp_path, old, new):
    assert new in migrate_script(tmp_path, f"{TRAINER}{old}\n").changed["train.py"]


@pytest.mark.parametrize(
    "options",
    [
        "@dataclass\nclass Options:\n    lstm: bool = False\n\noptions = Options(lstm=True)",
        "class Options:\n    lstm = False\n\noptions = Options()\noptions.lstm = True",
    ],
)
def test_a_class_s_default_is_not_taken_for_the_only_value(tmp_path, options):
    script = f'{options}\nppo.PPOTrainer({{"model": {{"use_lstm": options.lstm}}}})\n'
    assert '"stock_lstm" if options.lstm' in migrate_script(tmp_path, script).changed["train.py"]


def test_a_logger_goes_with_its_argument(tmp_path):
    script = """
        from ray.tune.logger import NoopLogger

        def quiet(config):
            return NoopLogger(config, "logs")

        ppo.PPOTrainer({}, logger_creator=quiet)
    """
    result = migrate_script(tmp_path, script)
    assert "NoopLogger" not in result.changed["train.py"] and result.codes == ["RNN308"]


def test_before_ray_0_7_3_tune_run_gave_the_trials(tmp_path):
    result = migrate_script(tmp_path, 'trials = tune.run("PPO", config=c)\n', ray="0.6.6")
    assert result.changed["train.py"].endswith(".trials\n")


@pytest.mark.parametrize(
    ("script", "code", "cause"),
    [
        ('tune.run("DDPG", config={"env": 1, "num_sgd_iter": 1})', "RNN304", "no DDPG"),
        ("from ray.rllib.agents import es\nes.ESTrainer({})", "RNN304", "no ES"),
        ("class Mine(ppo.PPOTrainer):\n    pass\nMine({})", "RNN303", "subclass"),
        ('tune.run("PPO", config={"sample_async": True})', "RNN302", "thread"),
        ('tune.run("PPO", config={}, upload_dir="s3://a")', "RNN301", "storage_path"),
        (f'{TRAINER}agent.restore("a/checkpoint_1/checkpoint-1")', "RNN301", "rnn-migrate check"),
        ('tune.run("DQN", config={"custom_eval_function": f})', "RNN302", "no arguments"),
        (f"{TRAINER}agent.optimizer.step()", "RNN301", "training_step"),
        ("from ray.rllib.agents import ars\nars.DEFAULT_CONFIG", "RNN304", "no ARS"),
        (
            "from ray.rllib.env import ExternalEnv\nclass Served(ExternalEnv):\n    pass",
            "RNN301",
            "refuses it",
        ),
        (
            'ppo.PPOTrainer({"multiagent": {"policies": {"a": (Mine, o, a, {})}}})',
            "RNN303",
            "`Mine` is not the algorithm's own",
        ),
        ("tune.checkpoint_dir(step=1)", "RNN301", "tune.report"),
        ("from ray.tune.trial import Resources\nResources(1)", "RNN301", "PlacementGroupFactory"),
        ('ppo.DEFAULT_CONFIG["lr"] = 1\nppo.PPOTrainer({})', "RNN30", "is gone"),
        (f"{TRAINER}partial(ppo.PPOTrainer, env=1)", "RNN302", "cannot be found"),
        ('tune.run("PPO", config={}, stop={"info": {"a": 1}})', "RNN301", "nested"),
        ('tune.run("PPO", config={})\nf"{a}/checkpoint-{n}"', "RNN301", "checkpoint_000003"),
        (f'{TRAINER}agent.config["soft_q"]', "RNN302", "no config has"),
        (
            'c = {"num_sgd_iter": 1}\nppo.PPOTrainer(c)\nfor k in ["num_sgd_iter"]:\n    c[k]',
            "RNN302",
            "is now `num_epochs`",
        ),
        (
            'c = {"num_sgd_iter": 1}\nppo.PPOTrainer(c)\n"{num_sgd_iter}".format(**c)',
            "RNN302",
            "is now `num_epochs`",
        ),
        (
            'c = {"num_sgd_iter": 1}\nppo.PPOTrainer(dict(c, env_config=c))\n'
            'def make(given):\n    return given["num_sgd_iter"]',
            "RNN302",
            "is now `num_epochs`",
        ),
    ],
)
def test_what_is_left_is_listed_on_every_run(tmp_path, script, code, cause):
    first = migrate_script(tmp_path, script + "\n")
    for result in (first, migrate_folder(tmp_path / "new", models_only=False)):
        assert any(code in line and cause in line for line in result.report.splitlines())


def test_a_reminder_is_listed_until_it_is_deleted(tmp_path):
    migrate_script(tmp_path, f'{TRAINER}agent.config["soft_q"]\n')
    script = tmp_path / "new/train.py"
    lines = script.read_text().splitlines(keepends=True)
    assert lines[-2].startswith("# TODO(rnn-migrate) RNN302")
    script.write_text("".join(lines[:-2]))
    assert migrate_folder(tmp_path / "new", models_only=False).codes == []


@pytest.mark.parametrize(
    ("launch", "new"),
    [
        (
            'name, e = next(iter(found.items()))\ntune.run(e["run"], config=e["config"])',
            'config=with_horizon(e["config"])',
        ),
        ('e = list(found.values())[0]\ntune.run(e["run"], config=e["config"])', "with_horizon("),
        ('tune.run(**found["a"])', 'dict(found["a"], config=with_horizon(found["a"]["config"]))'),
        ("tune.run_experiments(found)", "with_absolute_paths(found)"),
    ],
)
def test_an_experiment_is_followed_out_of_its_file(tmp_path, launch, new):
    text = "a:\n  run: PPO\n  local_dir: out\n  config:\n    horizon: 3\n    num_sgd_iter: 2\n"
    script = f'import yaml\nfound = yaml.safe_load(open("a.yaml"))\n{launch}\n'
    changed = migrate_script(tmp_path, script, files={"a.yaml": text}).changed
    assert new in changed["train.py"] and "ClassicPPO" in changed["train.py"]
    assert yaml.safe_load(changed["a.yaml"])["a"]["config"]["num_epochs"] == 2


def test_a_trainer_that_another_file_imports_keeps_its_name(tmp_path):
    files = {"common.py": "from ray.rllib.agents.ppo import PPOAgent\n"}
    result = migrate_script(tmp_path, "from common import PPOAgent\nPPOAgent({})\n", files=files)
    assert result.changed["common.py"] == "from classic_algorithms import ClassicPPO as PPOAgent\n"
    assert '"framework": "tf"' in result.changed["train.py"]


def test_a_trainer_whose_config_is_not_found_is_listed(tmp_path):
    assert "RNN302" in migrate_script(tmp_path, "launch(ppo.PPOTrainer)\n").codes


def test_a_removed_algorithm_s_config_stays(tmp_path):
    script = 'tune.run("DDPG", config={"env": 1, "sample_batch_size": 1})\n'
    assert migrate_script(tmp_path, script).files["train.py"].endswith(script)


def test_a_file_that_hides_dm_tree_is_listed(tmp_path):
    result = migrate_script(tmp_path, TRAINER, files={"tree.py": "LEAVES = 1\n"})
    assert "tree.py:1:1: RNN305" in result.report


def test_an_unpinned_release_is_told_from_the_code_and_stated(tmp_path):
    script = (
        "from ray.rllib.agents.ppo import PPOTrainer\n"
        'PPOTrainer({"model": {"vf_share_layers": True, "post_fcnet_hiddens": []}})\n'
    )
    result = migrate_project(tmp_path, {"train.py": script}, ray=None)
    assert '"vf_share_layers": True' in result.changed["train.py"]
    assert "RNN309 the defaults written out are those of Ray 1.4.0" in result.report


@pytest.mark.parametrize(
    ("code", "release"),
    [
        ('gpus = os.environ["RLLIB_NUM_GPUS"]', "1.0.1"),
        ("def choose(agent_id, episode, **kwargs): ...", "1.8.0"),
        ("trainer.compute_single_action(0)", "1.8.0"),
        ("trainer.compute_action(0)", "0.7.7"),
    ],
)
def test_the_release_is_told_from_how_rllib_is_called(tmp_path, code, release):
    result = migrate_script(tmp_path, f"trainer = ppo.PPOTrainer({{}})\n{code}\n", ray=None)
    assert f"RNN309 the defaults written out are those of Ray {release}" in result.report
    assert ('"normalize_actions": False' in result.changed["train.py"]) == (release < "1.5")


def test_a_later_run_keeps_the_release_that_the_first_one_told(tmp_path):
    migrate_script(tmp_path, "ppo.PPOTrainer({}).add_policy(1)\n", ray=None)
    (tmp_path / "new/more.py").write_text("from ray.rllib.agents import ppo\nppo.PPOTrainer({})\n")
    assert "those of Ray 1.8.0" in migrate_folder(tmp_path / "new", models_only=False).report


@pytest.mark.parametrize(
    "config",
    [
        'merge_dicts(d1={"gamma": 0.5}, d2={"num_sgd_iter": 3})',
        'merge_dicts({"num_sgd_iter": 3}, d2={"gamma": 0.5})',
        'deep_update(new_dict={"num_sgd_iter": 3}, original={})',
        'copy.deepcopy(x={"num_sgd_iter": 3})',
        'yaml.safe_load(stream=open("config.yaml"))',
    ],
)
def test_a_config_is_followed_through_calls_with_keywords(tmp_path, config):
    script = f"import copy, yaml\nfrom ray.rllib.utils import *\nppo.PPOTrainer({config})\n"
    result = migrate_script(tmp_path, script, files={"config.yaml": "num_sgd_iter: 3\n"})
    text = result.changed["train.py"] + result.changed.get("config.yaml", "")
    assert "num_epochs" in text
    assert "upgraded" not in text
    assert "RNN30" not in result.report


def test_a_trainer_is_followed_through_attributes_that_are_unpacked(tmp_path):
    script = """
        from ray.tune.logger import UnifiedLogger

        class Runner:
            def __init__(self, name):
                self.kind, self.config = {"ppo": (ppo.PPOTrainer, {"num_sgd_iter": 3})}[name]

            def logger(self, config):
                return UnifiedLogger(config, "logs")

            def build(self):
                return self.kind(config=self.config, logger_creator=self.logger)
    """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert '"num_epochs": 3' in text
    assert "ogger" not in text


@pytest.mark.parametrize(("ray", "is_listed"), [("0.8.7", True), ("1.5.0", False)])
def test_actions_that_only_the_environment_scaled_are_listed(tmp_path, ray, is_listed):
    result = migrate_script(tmp_path, 'ppo.PPOTrainer({"normalize_actions": True})', ray)
    assert ("RNN308 `normalize_actions`" in result.report) == is_listed


def test_a_recursive_merge_does_not_make_a_section_s_keys_the_trainer_s(tmp_path):
    script = """
        def merged(base, more):
            out = dict(base)
            for key, value in more.items():
                out[key] = merged(out[key], value) if isinstance(value, dict) else value
            return out

        ppo.PPOTrainer(merged({"num_sgd_iter": 1, "env_config": {"num_sgd_iter": 3}}, {}))
    """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert '{"num_epochs": 1, "env_config": {"num_sgd_iter": 3}}' in text


def test_use_lstm_stays_on_for_a_run_that_has_no_custom_model(tmp_path):
    script = """
        import tensorflow as tf
        from ray.rllib.models import Model, ModelCatalog

        class Net(Model):
            def _build_layers_v2(self, input_dict, num_outputs, options):
                return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]

        ModelCatalog.register_custom_model("net", Net)
        config = {"model": {"use_lstm": True}}
        if input():
            config["model"]["custom_model"] = "net"
        ppo.PPOTrainer(config)
    """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert '"use_lstm": True' in text and "with_stock_lstm(" in text
    assert "with_no_added_lstm(" in text or "with_own_lstm(" in text


def test_use_lstm_in_a_file_that_only_a_run_names_is_switched_then(tmp_path):
    script = """
        import json
        import tensorflow as tf
        from ray.rllib.models import Model, ModelCatalog

        class Net(Model):
            def _build_layers_v2(self, input_dict, num_outputs, options):
                return tf.layers.dense(input_dict["obs"], num_outputs), input_dict["obs"]

        ModelCatalog.register_custom_model("net", Net)
        ppo.PPOTrainer(json.loads(input()))
    """
    files = {"a.json": '{"model": {"custom_model": "net", "use_lstm": true}}'}
    text = migrate_script(tmp_path, script, files=files, all_options=True).changed["train.py"]
    assert 'register_custom_model("net_lstm", NetLSTM)' in text and "with_own_lstm(" in text


@pytest.mark.parametrize(
    "fallback",
    [
        'config.setdefault("sample_batch_size", 10)',
        'config["train_batch_size"] = 4 * config.get("sample_batch_size", 10)',
        'config["lr"] = 1 if "clip_actions" in config else 2',
        'config.setdefault("model", {"dim": 42})',
    ],
)
def test_no_default_is_written_where_the_project_has_its_own_fallback(tmp_path, fallback):
    script = f'config = {{"gamma": 1}}\n{fallback}\ntune.run("A2C", config=config)\n'
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert 'config = {"gamma": 1}' in text and 'upgraded("A2C", config)' in text


def test_use_lstm_stays_on_for_a_script_that_reads_it(tmp_path):
    script = 'c = {"model": {"use_lstm": True}}\nppo.PPOTrainer(c)\nprint(c["model"]["use_lstm"])\n'
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert '"use_lstm": True' in text and "with_stock_lstm(c)" in text


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            'a = ppo.PPOTrainer({"model": {"use_lstm": True}})\na.config["model"]["use_lstm"]',
            "is_recurrent",
        ),
        ("c = ppo.DEFAULT_CONFIG.copy()\nprint(k in c)\nppo.PPOTrainer(c)", "a computed key"),
        ("def fit(c, reporter):\n    log(reporter)\ntune.run(fit)", "no longer passes"),
        ('ppo.PPOTrainer({}).train()["info"]["grad_time_ms"]', "timers"),
    ],
)
def test_a_read_that_would_find_something_else_is_listed(tmp_path, script, cause):
    assert cause in migrate_script(tmp_path, script + "\n").report


def test_a_function_that_explores_gets_today_s_keys(tmp_path):
    script = """
        def explore(config):
            config["num_sgd_iter"] = config["sgd_minibatch_size"]

        tune.run("PPO", config={}, scheduler=schedule(custom_explore_fn=explore))
    """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert 'config["num_epochs"] = config["minibatch_size"]' in text


def test_a_python_that_is_too_old_is_raised(tmp_path):
    files = {"setup.py": 'setup(python_requires=">=3.6,<3.8", install_requires=["ray==0.7.7"])\n'}
    assert '">=3.11"' in migrate_script(tmp_path, TRAINER, files=files).changed["setup.py"]


def test_a_read_finds_an_old_key_that_only_a_run_puts_there(tmp_path):
    script = """
        config = {"sample_batch_size": 200}
        config.update(vars(args))
        config["train_batch_size"] = 20 * config["sample_batch_size"]
        tune.run("PPO", config=config)
    """
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert final_config(text, args=Namespace(sample_batch_size=10))["train_batch_size"] == 200
    assert final_config(text, args=Namespace())["train_batch_size"] == 4000


@pytest.mark.parametrize("store", ['["num_sgd_iter"] = 5', ".update(num_sgd_iter=5)"])
def test_a_store_overrules_what_only_a_run_put_there_before(tmp_path, store):
    script = f"""
        config = {{"num_sgd_iter": 200}}
        config.update(vars(args))
        config{store}
        config["train_batch_size"] = 100 * config["num_sgd_iter"]
        tune.run("PPO", config=config)
    """
    files, helpers = migrate_script(tmp_path, script).changed, {}
    exec(files["trainer_compat.py"], helpers)
    stated = final_config(files["train.py"], args=Namespace(num_sgd_iter=10))
    config = helpers["upgraded"]("PPO", stated)
    assert (config["num_epochs"], config["train_batch_size"]) == (5, 500)


def test_an_experiment_s_own_algorithm_hides_the_one_that_it_merges_in(tmp_path):
    text = "a: &a\n  run: PPO\n  env: CartPole-v0\n  config:\n    lr: 1.0\n"
    text += "b:\n  <<: *a\n  run: A2C\n  config:\n    lr: 2.0\n"
    found = yaml.safe_load(migrate_project(tmp_path, {"e.yaml": text}).changed["e.yaml"])
    assert [found[name]["config"]["rollout_fragment_length"] for name in "ab"] == [200, 20]


def test_comments_stay_in_a_config_that_has_nothing_else(tmp_path):
    script = 'config = {\n    # "lr": 1,\n}\nppo.PPOTrainer(config)\n'
    text = migrate_script(tmp_path, script).changed["train.py"]
    assert '{\n    # "lr": 1,\n    "enable_' in text and final_config(text)["framework"] == "tf"


def test_all_of_old_rllib_is_rewritten_without_a_fault_of_ours(tmp_path, legacy_python):
    shutil.copytree(rllib_of(legacy_python("0.7.7")), tmp_path / "rllib")
    result = migrate_folder(tmp_path, models_only=False)
    assert "RNN004" not in result.codes
    assert "ClassicPPO" in result.changed["rllib/examples/multiagent_two_trainers.py"]


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("import numpy as np\nvalue = np.product([2, 3]) + np.float(1) - 1 / np.Inf", 7),
        ("import numpy\nint = 3\nvalue = numpy.int(2.5) + int", 5),
        ("from numpy import alltrue\nvalue = alltrue([1, 0])", False),
        ("import collections\nvalue = isinstance({}, collections.Mapping)", True),
        ("from collections import (deque,\n Sized)\nvalue = isinstance(deque(), Sized)", True),
        ("import numpy as np\nvalue = max(np.NINF, np.math.factorial(3)) < np.NINF**2", True),
        ("import fractions\nvalue = fractions.gcd(4, 6)", 2),
    ],
)
def test_names_that_python_and_numpy_lost_are_mended(tmp_path, code, value):
    names = {}
    exec(migrate_script(tmp_path, TRAINER, files={"tools.py": code}).files["tools.py"], names)
    assert names["value"] == value


def test_a_lost_name_with_no_exact_equal_is_listed(tmp_path):
    result = migrate_script(tmp_path, "import numpy as np\nnp.in1d([1], [1])\n")
    assert "`numpy.in1d` is gone" in result.report
