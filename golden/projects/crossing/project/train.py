import json

import ray
try:
    from ray.rllib.agents.agent import get_agent_class
except ImportError:
    from ray.rllib.agents.registry import get_agent_class
from ray import tune
from ray.rllib.agents.ppo.ppo_policy_graph import PPOPolicyGraph
from ray.tune.registry import register_env

from intersection import make_create_env

HORIZON = 10
N_ROLLOUTS = 4
N_CPUS = 0
params = dict(exp_tag="lights", n=3)


def on_episode_start(info):
    info["episode"].user_data["n"] = 0


def on_episode_step(info):
    info["episode"].user_data["n"] += 1


def on_episode_end(info):
    env = info["env"].get_unwrapped()[0]
    info["episode"].custom_metrics["time"] = env.time
    info["episode"].custom_metrics["calls"] = info["episode"].user_data["n"]


def setup_exps():
    alg_run = "PPO"
    agent_cls = get_agent_class(alg_run)
    config = agent_cls._default_config.copy()
    config["num_workers"] = N_CPUS
    config["train_batch_size"] = HORIZON * N_ROLLOUTS
    config["sample_batch_size"] = HORIZON
    config["sgd_minibatch_size"] = min(16, config["train_batch_size"])
    config["gamma"] = 0.999
    config["model"].update({"fcnet_hiddens": [8, 8]})
    config["use_gae"] = True
    config["lambda"] = 0.97
    config["kl_target"] = 0.02
    config["num_sgd_iter"] = 2
    config["clip_actions"] = False
    config["horizon"] = HORIZON
    config["observation_filter"] = "NoFilter"
    config["env_config"]["flow_params"] = json.dumps(params, sort_keys=True, indent=4)
    config["env_config"]["run"] = alg_run
    config["callbacks"]["on_episode_start"] = tune.function(on_episode_start)
    config["callbacks"]["on_episode_step"] = tune.function(on_episode_step)
    config["callbacks"]["on_episode_end"] = tune.function(on_episode_end)
    create_env, name = make_create_env(params=params, version=0)
    register_env(name, create_env)
    test_env = create_env()
    graphs = {"av": (PPOPolicyGraph, test_env.observation_space, test_env.action_space, {})}

    def policy_mapping_fn(_):
        return "av"

    config.update({"multiagent": {"policy_graphs": graphs, "policy_mapping_fn": tune.function(policy_mapping_fn),
                                  "policies_to_train": ["av"]}})
    return agent_cls, name, config


if __name__ == "__main__":
    cls, name, config = setup_exps()
    ray.init(num_cpus=N_CPUS + 1, redirect_output=False)
    agent = cls(env=name, config=config)
    result = agent.train()
    print("CHECK", round(float(result["episode_reward_mean"]), 3), result["episodes_total"], result["timesteps_this_iter"])
    print("CHECK", sorted((k, float(v)) for k, v in result["custom_metrics"].items()))
    print("CHECK", result["info"]["num_steps_sampled"], result["config"]["horizon"], result["config"]["lambda"])
